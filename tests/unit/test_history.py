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


def test_a_snapshot_is_not_an_audit(audits):
    with pytest.raises(kd.KdriftError, match="Expected an Audit"):
        kd.changes(kd.demo(), audits["drifted"])
