"""The `Audit` facade, and the gate behind it."""

import pytest

import kdrift_nb as kd
from kdrift_nb.results.result import overall_status

IMAGE = ("deployment.apps/shop/web", 'spec.template.spec.containers[name="web"].image')


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        (["in-sync"], "in-sync"),
        (["in-sync", "untracked"], "in-sync"),
        (["in-sync", "drifted"], "drifted"),
        (["in-sync", "missing"], "drifted"),
        (["untracked", "orphaned"], "drifted"),
        (["in-sync", "error"], "error"),
        (["drifted", "error"], "error"),
        (["untracked"], "error"),
        ([], "error"),
    ],
)
def test_the_gate(statuses, expected):
    assert overall_status(statuses) == expected


def test_status_is_plain_text(demo):
    assert (type(demo.status), demo.status) == (str, "drifted")


def test_rules_are_read_only():
    audit = kd.demo().audit()
    with pytest.raises(AttributeError, match=r"snapshot\.audit\(rules\)"):
        audit.rules += audit.suggest_rules()


def test_the_snapshot_is_read_only():
    audit = kd.demo().audit()
    with pytest.raises(AttributeError, match=r"snapshot\.audit\(rules\)"):
        audit.snapshot = kd.demo("deployed")


@pytest.mark.parametrize(
    "name", ["resources", "fields", "drift", "replacements", "warnings", "schemas", "schema_fields"]
)
def test_each_frame_is_a_copy(name):
    audit = kd.demo().audit()
    edited = getattr(audit, name)
    edited.insert(0, "mine", 1)
    assert "mine" not in getattr(audit, name).columns


def test_a_kind_may_carry_its_group(demo):
    assert set(demo.select(kind="Deployment.apps")["kind"]) == {"Deployment"}


def test_a_kind_of_another_group_selects_nothing(demo):
    assert demo.select(kind="Deployment.example.com").empty


def test_why_is_a_categorical_after_the_older_columns(demo):
    for frame in (demo.fields, demo.drift):
        assert list(frame.columns[-5:]) == ["why", "user", "written_at", "topic", "candidates"]
        assert frame["why"].dtype.name == "category"


def test_why_has_the_users_reason(demo):
    audit = demo.snapshot.audit(kd.Rules(ignore=[{"name": "web", "paths": [IMAGE[1]], "reason": "a hotfix"}]))
    assert audit.fields.loc[IMAGE, "why"] == "a hotfix"


def test_a_field_that_is_the_same_has_no_why(demo):
    fields = demo.snapshot.audit(kd.Rules(ignore=[{"name": "web", "reason": "all of it"}])).fields
    assert set(fields.loc[fields["change"] == "same", "why"].isna()) == {True}
