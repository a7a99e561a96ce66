"""What `make test-fast` promises."""

from pathlib import Path

import coverage
import pytest

from kdrift_nb.sandbox.control_plane import Sandbox

ROOT = Path(__file__).parents[2]


def test_every_file_that_must_be_covered_exists():
    """Coverage passes over a file that was renamed, and would report 100% for the rest."""
    files = coverage.Coverage(config_file=ROOT / ".coveragerc").get_option("run:include")
    assert files
    assert [name for name in files if not (ROOT / name).is_file()] == []


@pytest.mark.parametrize("fixture", ["sandbox", "old_sandbox", "space", "shared_space", "proxy"])
def test_a_unit_test_cannot_ask_for_a_server(request, fixture):
    with pytest.raises(pytest.fail.Exception, match="belongs in tests/server"):
        request.getfixturevalue(fixture)


def test_a_unit_test_cannot_start_a_server(monkeypatch):
    monkeypatch.setattr(Sandbox, "__init__", lambda self: None)  # It would download the server's programs.
    with pytest.raises(pytest.fail.Exception, match="belongs in tests/server"), Sandbox():
        pass
