"""An audit that builds on an earlier one gives what it would give alone."""

import dataclasses
from datetime import timedelta

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import kdrift_nb as kd
from kdrift_nb.analysis.verdict import Judge
from kdrift_nb.api.snapshot import Provenance
from tests.harness import FRAMES

SNAPSHOTS = [kd.demo(stage) for stage in ("deployed", "hotfixed", "drifted", "inventory")]
TODAY = SNAPSHOTS[2].taken_at.date()
ENTRIES = [
    *kd.demo("inventory").audit().suggest_rules().ignore,
    {"paths": ["spec.replicas"]},
    {"kind": "Deployment", "paths": ["spec.template", "spec.typo"], "expires": str(TODAY)},
    {"namespace": "mail"},
    {"managers": ["kubectl-set"]},
    {"name": "absent"},
]
STEPS = st.tuples(
    st.sampled_from(SNAPSHOTS),
    st.lists(st.sampled_from(ENTRIES), max_size=4),
    st.sampled_from([[], [], [], ["spec.replicas", "data.banner"]]),
    st.sampled_from([0, 0, 2]),  # Days later.
    st.sampled_from([0, 0, 3]),  # Records that are left out.
)


def audited(step, provenance):
    snapshot, entries, computed, days, left_out = step
    contents = dataclasses.replace(snapshot.contents, lines=snapshot.contents.lines[left_out:], receipts={})
    changed = kd.Snapshot("it", snapshot.server_version, snapshot.taken_at + timedelta(days), contents, provenance)
    return changed.audit(kd.Rules(computed, entries))


@settings(max_examples=20)
@given(st.lists(STEPS, min_size=3, max_size=3))
def test_the_frames_do_not_depend_on_earlier_audits(steps):
    shared = Provenance()
    for step in steps:
        audit, alone = audited(step, shared), audited(step, Provenance())
        for name in FRAMES:
            pd.testing.assert_frame_equal(getattr(audit, name), getattr(alone, name))
        pd.testing.assert_frame_equal(audit.select(path="spec.template"), alone.select(path="spec.template"))
        assert list(audit.fields.index.levels[1]) == list(alone.fields.index.levels[1])


def test_one_more_rule_judges_only_the_resource_that_it_names(monkeypatch):
    audit, judged, verdict = kd.demo().audit(), [], Judge.verdict
    monkeypatch.setattr(
        Judge, "verdict", lambda self, one, **how: judged.append(str(one.ref)) or verdict(self, one, **how)
    )
    audit.snapshot.audit(kd.Rules(ignore=[{"kind": "Deployment", "name": "web"}]))
    assert judged == ["deployment.apps/shop/web"]
