import pytest

import kdrift_nb as kd


@pytest.fixture(scope="module")
def audits():
    return {stage: kd.demo(stage).audit() for stage in ("drifted", "deployed", "hotfixed")}


@pytest.fixture(scope="module")
def timeline(audits):
    """The audits are given out of order."""
    return kd.timeline(audits.values())


def test_a_drift_that_was_fixed_is_resolved(audits, timeline):
    banner = timeline.loc[("configmap/shop/settings", "data.banner")]
    hotfixed_at = audits["hotfixed"].snapshot.taken_at
    assert (banner["first_seen"], banner["last_seen"], banner["state"]) == (hotfixed_at, hotfixed_at, "resolved")


def test_a_current_drift_was_last_seen_in_the_newest_audit(audits, timeline):
    assert timeline.loc["deployment.apps/mail/mailer", "last_seen"].tolist() == [audits["drifted"].snapshot.taken_at]


def test_a_timeline_displays_as_a_chart(timeline):
    assert "Drifted fields over time" in timeline._repr_html_()


def test_in_a_single_audit_every_drift_has_appeared(audits):
    assert set(kd.timeline(audits["drifted"])["state"]) == {"appeared"}


def test_a_clean_audit_has_an_empty_timeline(audits):
    assert kd.timeline([audits["deployed"]]).empty


def test_two_clean_audits_have_no_changes(audits):
    assert kd.changes(audits["deployed"], audits["deployed"]).empty


def test_a_snapshot_or_its_file_is_judged_under_the_rules_of_the_other_side(tmp_path):
    kd.demo("hotfixed").save(tmp_path / "before")
    after = kd.demo().audit(kd.Rules(ignore=[{"name": "settings"}]))
    for before in (kd.demo("hotfixed"), tmp_path / "before"):
        assert set(kd.changes(before, after)["state"]) == {"persists", "appeared"}
        assert "resolved" not in set(kd.timeline([before, after])["state"])
    with pytest.raises(kd.KdriftError, match="a snapshot, an audit or a file's path, not a DataFrame"):
        kd.changes(after.drift, after)
