"""The notebooks on real clusters. `make test` also runs them on the demo, as they are shipped."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from tests.harness import CLIENT_SIDE, config_map, workload
from tests.notebooks import executed

REPORTS = Path(__file__).parents[2] / "notebooks/reports"
GATE = REPORTS / "gate.ipynb"


def nbval(notebook, flag="--nbval-lax", **env):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", flag, notebook]
    return subprocess.run(command, env=os.environ | env, text=True, capture_output=True)


def outcome(done, words):
    """The exit code, and whether the output has the words. A code alone could come from any error."""
    return done.returncode, words in done.stdout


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
    assert outcome(nbval(GATE, KDRIFT_SNAPSHOT="before.kdrift"), "4 passed") == (0, True)


def test_the_gate_fails_on_drift_and_names_it(beside_snapshots):
    failed = nbval(GATE, KDRIFT_SNAPSHOT="after.kdrift")
    assert failed.returncode == 1
    assert 'env[name="DEBUG"].value' in failed.stdout


@pytest.mark.parametrize(
    ("baseline", "code", "words"), [("after.kdrift", 0, "4 passed"), ("before.kdrift", 1, "fails on new")]
)
def test_the_gate_can_fail_only_on_what_is_new(beside_snapshots, baseline, code, words):
    done = nbval(GATE, KDRIFT_SNAPSHOT="after.kdrift", KDRIFT_FAIL_ON="new", KDRIFT_BASELINE=baseline)
    assert outcome(done, words) == (code, True), done.stdout


def test_the_gate_passes_drift_that_the_rules_accept(beside_snapshots):
    assert outcome(nbval(GATE, KDRIFT_SNAPSHOT="after.kdrift", KDRIFT_RULES="rules.yaml"), "4 passed") == (0, True)


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({}, "Nothing to audit"),
        ({"KDRIFT_SNAPSHOT": ""}, "Nothing to audit"),
        ({"KDRIFT_SNAPSHOTS": "x"}, "Did you mean"),
    ],
)
def test_the_gate_fails_where_nothing_is_named(beside_snapshots, env, words):
    failed = nbval(GATE, **env)
    assert (failed.returncode, words in failed.stdout) == (1, True)


def test_the_gate_passes_on_the_demo_where_that_is_asked_for(tmp_path):
    (tmp_path / "kdrift.yaml").write_text("demo: deployed")
    assert outcome(nbval(GATE, KDRIFT_PROJECT=str(tmp_path)), "4 passed") == (0, True)


@pytest.mark.parametrize("name", ["reports/gate", "reports/report", "fleet"])
def test_a_notebook_audits_the_named_context_and_not_the_current_one(space, monkeypatch, name):
    space.declare(config_map())
    config = space.sandbox.config("auditor", space.name)
    config["contexts"].append({"name": "prod", "context": config["contexts"][0]["context"] | {"namespace": "default"}})
    Path(os.environ["KUBECONFIG"]).write_text(json.dumps(config))
    space.sh("kubectl apply -f app.json")
    main(["init", "-f", "app.json"])
    monkeypatch.setenv("KDRIFT_CONTEXT", "prod")
    assert "configmap/default/it" in executed(f"notebooks/{name}.ipynb")


def test_the_view_role_gets_the_local_comparison_and_a_line_on_what_is_left_out(space, monkeypatch):
    space.deploy(config_map(a="1"), how=CLIENT_SIDE)
    space.patch("cm/it", {"data": {"a": "by hand"}})
    space.sh("kubectl create rolebinding view --clusterrole=view --user=viewer")
    space.wait("kubectl auth can-i list configmaps --as=viewer")
    monkeypatch.setenv("KUBECONFIG", str(space.kubeconfig("viewer")))
    main(["init"])
    outputs = executed("notebooks/drift.ipynb")
    assert '"output_type": "error"' not in outputs
    assert "by hand" in outputs
    assert "Helm releases that are stored in Secrets are left out" in outputs


def test_an_error_shows_as_its_message(tmp_path):
    shutil.copy(GATE, tmp_path)
    executed(tmp_path / "gate.ipynb")
    [first, *_] = (out for cell in nbformat.read(tmp_path / "gate.ipynb", 4).cells for out in cell.get("outputs", ()))
    assert first.traceback == [f"{first.ename}: {first.evalue}"]


def test_a_saved_notebook_has_no_progress_widget(space):
    space.deploy(config_map())
    main(["init", "-f", "app.json"])
    outputs = executed("notebooks/reports/gate.ipynb")
    assert "No drift" in outputs
    assert "widget-view" not in outputs
    assert "<progress" not in outputs


def test_ones_own_report_passes_strictly_in_another_folder_while_the_drift_stays(space):
    space.deploy(workload())
    space.sh("kubectl set image deploy/it main=app:2")
    space.patch("deploy/it", {"metadata": {"annotations": {"synced": "at noon"}}}, manager="some-controller")
    main(["init", "-f", "app.json"])
    assert "app:2" in executed("notebooks/reports/report.ipynb")
    space.sh("sleep 1; mkdir checkout; mv app.json kdrift.yaml rules.yaml notebooks checkout")
    space.patch("deploy/it", {"metadata": {"annotations": {"synced": "at night"}}}, manager="some-controller")
    done = nbval("checkout/notebooks/reports/report.ipynb", "--nbval")
    assert outcome(done, "3 passed") == (0, True), done.stdout


def test_the_history_notebook_saves_a_snapshot_and_finds_what_appeared(space):
    space.deploy(config_map(a="1"))
    main(["init", "-f", "app.json"])
    assert '"output_type": "error"' not in executed("notebooks/history.ipynb")
    [first] = Path("snapshots").iterdir()
    first.rename("snapshots/z.kdrift")
    space.patch("cm/it", {"data": {"a": "2"}})
    outputs = executed("notebooks/history.ipynb")
    assert ("appeared" in outputs, "resolved" in outputs) == (True, False)


def test_the_report_fails_where_its_saved_outputs_differ(beside_snapshots):
    done = nbval(REPORTS / "report.ipynb", "--nbval", KDRIFT_SNAPSHOT="after.kdrift")
    assert (*outcome(done, "Cell outputs differ"), "execution caused an exception" in done.stdout) == (1, True, False)


def test_the_gate_takes_sources_as_parameters(space):
    space.declare(workload())
    notebook = nbformat.read(GATE, as_version=4)
    [parameters] = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    parameters.source += "\nmanifests = 'app.json'"
    nbformat.write(notebook, "gate.ipynb")
    assert f"deployment.apps/{space.name}/it: missing" in nbval("gate.ipynb").stdout


def test_the_fleet_notebook_opens_the_drifted_cluster_and_shows_no_earlier_run(space):
    space.deploy(workload())
    config = space.sandbox.config("auditor", space.name)
    own = config["contexts"][0]["context"]
    config["contexts"] += [
        {"name": "earlier", "context": own},
        {"name": "z", "context": own | {"namespace": "default"}},
    ]
    Path(os.environ["KUBECONFIG"]).write_text(json.dumps(config))
    main(["init", "-f", "app.json"])
    kd.project().fleet(["earlier"], out="fleet-out")
    notebook = Path("notebooks/fleet.ipynb")
    notebook.write_text(notebook.read_text().replace("project = kd", "contexts = ['sandbox', 'z']; project = kd"))
    outputs = executed(notebook)
    assert "Drift in 1 of 1 resource (context z)" in outputs
    assert ("app:1" in outputs, "earlier" in outputs) == (True, False)
