"""The audit foretells what the real deployer does next. `make histories` runs many more of these."""

import pytest

from tests.histories import cascades, hand_edits, releases, trial


@pytest.mark.parametrize("deployer", trial.DEPLOYERS)
def test_the_deployer_does_what_the_audit_said(space, deployer):
    trial.prepare(space)
    assert trial.run_batch(space, deployer, range(40)).with_dry_runs == {}


@pytest.mark.parametrize("deployer", ["kubectl", "helm4"])
def test_a_change_of_several_objects_ends_as_the_audit_said(space, deployer):
    assert cascades.run_batch(space, deployer, range(12)) == {}


def test_terraform_applies_a_plan_of_releases_as_the_audit_said(space, monkeypatch):
    wrong, failures = releases.run_batch(space, range(14), monkeypatch)
    assert (wrong, 0 < failures < 7) == ({}, True)


@pytest.mark.parametrize(("deployer", "seed"), [("helm3", 342), ("helm4", 153), ("helm4", 435)])
def test_rare_histories(space, deployer, seed):
    """A dropped empty `data`, and conflicts over a default in an atomic list and over the spelling of an amount."""
    trial.prepare(space)
    assert trial.run_batch(space, deployer, [seed]).with_dry_runs == {}


@pytest.mark.parametrize("cleared", [False, True], ids=["with managedFields", "with none"])
@pytest.mark.parametrize("way", [*trial.DEPLOYERS, *hand_edits.OTHER_WAYS])
def test_any_one_edit_by_kubectl_is_drift(space, way, cleared):
    trial.prepare(space)
    found = hand_edits.run_batch(space, way, range(100 * cleared, 100 * cleared + 16), cleared=cleared)
    assert (found.false_drift, found.missed, found.edits >= 8) == ({}, {}, True)
