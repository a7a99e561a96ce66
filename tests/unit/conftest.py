"""A unit test fails if it asks for a server or a browser."""

import pytest
from playwright.sync_api import BrowserType

from kdrift_nb.sandbox.control_plane import Sandbox


def refuse_server(*_):
    pytest.fail("A test that needs an API server belongs in tests/server.")


def refuse_browser(*_, **__):
    pytest.fail("A test that needs a browser belongs in tests/browser.")


@pytest.fixture(scope="session")
def sandbox():
    refuse_server()


@pytest.fixture(scope="session")
def old_sandbox():
    refuse_server()


@pytest.fixture
def in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="package", autouse=True)
def no_server_or_browser():
    """Catches a test that starts one without a fixture."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(Sandbox, "__enter__", refuse_server)
        monkeypatch.setattr(BrowserType, "launch", refuse_browser)
        monkeypatch.setattr(BrowserType, "launch_persistent_context", refuse_browser)
        yield
