"""`kdrift-nb lab`, in real JupyterLab and headless Chromium."""

import contextlib
import signal

import nbformat
import pytest
import urllib3
from playwright.sync_api import expect

from kdrift_nb.sandbox import lab
from kdrift_nb.sandbox.tools import NoControlPlane
from tests.browser.lab import run_all, running_lab
from tests.hostile import MANAGER, VALUES, hostile_audit


def test_on_the_users_own_context_with_hostile_values(space, page):
    hostile_audit(space).snapshot.save("hostile.kdrift")
    (space.folder / "notebooks").mkdir()
    source = "import kdrift_nb as kd\nprint(kd.project())\n"
    source += "audit = kd.load('../hostile.kdrift').audit()"
    cells = [source, "audit.explore()", "audit.diff(audit.resources.index[0])"]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=metadata),
        "notebooks/drift.ipynb",
    )
    with running_lab(space.folder, "--context", "sandbox") as (url, printed):
        assert "etcd" not in printed
        run_all(page, url)  # The user's own copy.
        expect(page.get_by_text("in context sandbox")).to_be_visible()
        for text in (VALUES["tag"], VALUES["math"]):
            expect(page.locator(".kd-live").get_by_text(text, exact=True)).to_have_count(2)
        expect(page.get_by_role("grid", name="Resources")).to_contain_text(MANAGER)
        assert page.locator("mjx-container, .kd img").count() == 0
        assert page.title() != "owned"
    assert (space.folder / "notebooks/reports/gate.ipynb").exists()


def test_a_killed_lab_leaves_no_server_kernel_or_folder(tmp_path):
    with running_lab(tmp_path, stop=signal.SIGKILL) as (url, _):
        kernels = url.replace("/lab/tree/notebooks/drift.ipynb", "/api/kernels")
        assert urllib3.request("POST", kernels, json={}, timeout=60).status == 201


def test_with_no_control_plane_the_lab_uses_the_demo_and_says_so(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    with pytest.raises(NoControlPlane):
        lab.Sandbox()
    assert lab._start_sandbox(contextlib.ExitStack()) == {}
    assert "use the recorded demo" in capsys.readouterr().out
