"""The rows that are no difference are built only for `fields`, and the other frames agree with it."""

import pandas as pd
import pytest

import kdrift_nb as kd
from kdrift_nb.model.vocabulary import Change
from kdrift_nb.results.fields_frame import FieldsBuilder
from tests.stories.recording import snapshot_file

SNAPSHOTS = {mode: lambda mode=mode: kd.load(snapshot_file(mode)) for mode in ("server", "local")}
SNAPSHOTS |= {stage: lambda stage=stage: kd.demo(stage) for stage in ("drifted", "terraform", "inventory")}


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_the_differences_are_those_of_the_fields_frame(name):
    audit = SNAPSHOTS[name]().audit(kd.Rules(["spec.replicas"], [{"kind": "ConfigMap", "paths": ["data"]}]))
    fields = audit.fields
    pd.testing.assert_frame_equal(audit.result.differences, fields[fields["change"] != "same"])
    pd.testing.assert_frame_equal(audit.drift, fields[fields["is_drift"]])
    assert fields["manager"].notna().sum() == sum(
        one.manager is not None for _, verdict in audit.result.judged(audit.result.refs) for one in verdict.findings
    )


def test_a_rule_for_a_field_that_does_not_differ_is_in_use():
    rules = kd.Rules(["data.banner"], [{"kind": "Service", "paths": ["spec.ports[*].port", "spec.typo"]}])
    [message] = kd.demo("deployed").audit(rules).warnings["message"]
    assert message.endswith("matches no field at spec.typo.")


def test_no_gate_and_no_report_builds_the_rows_that_are_the_same(monkeypatch):
    changes, add = set(), FieldsBuilder.add

    def noted(self, findings, topic_of):
        changes.update(one.change for one in findings)
        return add(self, findings, topic_of)

    monkeypatch.setattr(FieldsBuilder, "add", noted)
    audit = kd.demo().audit()
    audit.check(fail_on="delete")
    for report in (audit.to_text, audit.to_html, audit.to_markdown, audit.to_json, audit.to_junit, audit.to_sarif):
        report()
    assert changes == {Change.CHANGED, Change.MISSING, Change.EXTRA}
    assert "same" in set(audit.fields["change"])
