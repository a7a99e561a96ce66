"""The gate and the report, as CI runs them. `make test` also runs every notebook as it is shipped."""

import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import kdrift_nb as kd
from kdrift_nb.sandbox.control_plane import Sandbox
from kdrift_nb.sandbox.lab import copy_notebooks
from kdrift_nb.sandbox.shop import Shop
from tests.harness import verdicts, workload

REPORTS = Path(__file__).parents[2] / "notebooks/reports"
GATE = REPORTS / "gate.ipynb"


def nbval(notebook, flag="--nbval-lax", **env):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", flag, notebook]
    return subprocess.run(command, env=os.environ | env, text=True, capture_output=True)


@pytest.fixture(scope="module")
def saved(shared_space):
    """A folder with snapshots from before and after somebody set a variable, and rules that accept it."""
    with shared_space() as space:
        space.deploy(workload())
        space.audit().snapshot.save("before.kdrift")
        space.sh("kubectl set env deploy/it DEBUG=1")
        audit = space.audit()
        audit.snapshot.save("after.kdrift")
        audit.suggest_rules().to_file("rules.yaml")
    return space.folder


@pytest.fixture
def beside_snapshots(saved, monkeypatch):
    monkeypatch.chdir(saved)


def test_the_gate_passes_with_no_drift(beside_snapshots):
    assert nbval(GATE, KDRIFT_SNAPSHOT="before.kdrift").returncode == 0


def test_the_gate_fails_on_drift_and_names_it(beside_snapshots):
    failed = nbval(GATE, KDRIFT_SNAPSHOT="after.kdrift")
    assert failed.returncode == 1
    assert 'env[name="DEBUG"].value' in failed.stdout


def test_the_gate_passes_drift_that_the_rules_accept(beside_snapshots):
    assert nbval(GATE, KDRIFT_SNAPSHOT="after.kdrift", KDRIFT_RULES="rules.yaml").returncode == 0


def test_the_gate_does_not_pass_on_the_demo_when_its_variable_is_empty(beside_snapshots):
    assert nbval(GATE, KDRIFT_SNAPSHOT="").returncode == 1


def test_the_report_fails_where_its_saved_outputs_differ(beside_snapshots):
    assert nbval(REPORTS / "report.ipynb", "--nbval", KDRIFT_SNAPSHOT="after.kdrift").returncode == 1


def test_the_gate_takes_sources_as_parameters(space):
    space.declare(workload())
    notebook = nbformat.read(GATE, as_version=4)
    [parameters] = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    parameters.source += "\nmanifests = 'app.json'"
    nbformat.write(notebook, "gate.ipynb")
    assert f"deployment.apps/{space.name}/it: missing" in nbval("gate.ipynb").stdout


def test_the_guided_notebooks_run_on_the_labs_sandbox(tmp_path, monkeypatch):
    copy_notebooks(tmp_path)
    with Sandbox() as sandbox:
        shop = Shop(sandbox)
        assert list(shop.stages())[-1] == "drifted"
        env = shop.environment()
        for name in ("schemas", "replacements", "terraform", "fleet"):
            done = nbval(tmp_path / f"{name}.ipynb", **env)
            assert done.returncode == 0, done.stdout
        monkeypatch.setenv("PATH", env["PATH"])
        assert verdicts(shop.plan_snapshot().audit()) == verdicts(kd.demo("terraform").audit())
    partitions = sorted(path.name for path in (tmp_path / "fleet-out/fields").iterdir())
    assert partitions == ["context=sandbox", "context=sandbox-viewer"]
