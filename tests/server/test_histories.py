"""The audit foretells what the real deployer does next. `make histories` runs many more of these."""

import pytest

from tests.histories import trial


@pytest.mark.parametrize("deployer", trial.DEPLOYERS)
def test_the_deployer_does_what_the_audit_said(space, deployer):
    trial.prepare(space)
    assert trial.run_batch(space, deployer, range(40)).with_dry_runs == {}
