import pytest

from scripts import fuzz


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_only_kdrift_errors_come_out(target):
    counts = fuzz.run(target, runs=60 if target == "snapshots" else 3000)
    assert counts["accepted"]
    assert counts["refused"]
