"""Every notebook, on data that is not the demo's."""

import os
import re
from pathlib import Path

import nbformat
import pytest

import kdrift_nb as kd
from tests import estate
from tests.harness import everything_shown, obj
from tests.notebooks import executed

SETTINGS = {
    "terraform": ('os.environ.get("KDRIFT_SHOP_PLAN")', '"plan.json"'),
    "fleet": ('os.environ.get("KDRIFT_SHOP_FLEET", "").split()', repr(estate.CONTEXTS)),
    "inventory": ("other = None", f"other = {estate.CONTEXTS[1]!r}"),
}
SHOWN = {
    "drift": ["Drift in 4 of 5 resources", "Cut here: 104 more", "The page has"],
    "client": [],
    "schemas": ["spec.filters"],
    "replacements": ["spec.mount.pier.serial"],
    "terraform": ["stargazer (the whole resource)"],
    "inventory": [
        "ClusterRole cluster-admin to User intern",
        "scratchpad",
        "kubectl-client-side-apply at",
        "Differences in",
    ],
    "history": ["data.mode 20", "changed", "revert "],
    "fleet": ["observatory-east", "Drift in 5 of 5 resources", "Drift in 4 of 5 resources", "observatory-gone"],
    "questions": ["dome:2", "2048.0", "304"],
    "reports/report": ["comet", "148 unchanged lines"],
    "reports/gate": ["Drift in 4 of 5 resources"],
}


@pytest.fixture(scope="module")
def deployed(shared_space):
    with shared_space() as space:
        estate.deploy(space)
        yield space, os.environ["KUBECONFIG"]


@pytest.fixture
def observatory(deployed, monkeypatch):
    space, kubeconfig = deployed
    monkeypatch.setenv("KUBECONFIG", kubeconfig)
    monkeypatch.chdir(space.folder)
    return space


def texts_of(file):
    """Of each cell's outputs, as a reader sees them."""
    for cell in nbformat.read(file, 4).cells:
        for output in cell.get("outputs", ()):
            text = output.get("data", {}).get("text/html") or output.get("text") or output.get("evalue") or ""
            yield " ".join(re.sub(r"(?s)<style>.*?</style>|<[^>]*>", "", text.replace("</div>", " ")).split())


@pytest.mark.parametrize("name", SHOWN)
def test_a_notebook_answers_in_full(observatory, name):
    file = Path(f"notebooks/{name}.ipynb")
    notebook = nbformat.read(file, 4)
    assert notebook.cells[0].source.startswith("# ")
    for cell in notebook.cells if name in SETTINGS else ():
        cell.source = cell.source.replace(*SETTINGS[name])
    nbformat.write(notebook, file)
    if name == "history":
        kd.project().history()
        observatory.patch("cm/zenith", {"data": {"mode": "fisheye"}})
    outputs, shown = executed(file), " ".join(texts_of(file))
    assert ('"output_type": "error"' in outputs) == (name == "reports/gate"), shown
    assert [words for words in SHOWN[name] if words not in shown] == [], shown
    assert "configmap/shop/settings" not in shown


def test_the_two_strays_stand_out_with_no_source_named(observatory):
    audit = kd.collect(kd.last_applied(), kd.inventory()).audit()
    first, second, *_ = audit.explore("inventory").selection.itertuples()
    assert (first.name, first.claim, second.name, str(second.applied_in)) == (
        "backdoor",
        "applied",
        "scratchpad",
        "nan",
    )
    assert "binds ClusterRole cluster-admin to User intern" in kd.collect(kd.inventory()).audit().to_text()


def test_a_sensitive_subject_is_hidden_in_an_inventory_too(observatory, tmp_path):
    audit = kd.collect(kd.inventory(), sensitive_fields=["subjects[*].name"]).audit()
    assert audit.inventory["binds"].dropna().item() == "ClusterRole cluster-admin to User (secret)"
    assert not re.search(r"\bintern\b", everything_shown(audit, tmp_path))


def test_what_one_side_did_not_read_comes_after_the_differences(observatory):
    unread = kd.collect(kd.manifests("app.json", enable_resources=False))
    view = kd.compare(observatory.audit(), unread)._repr_html_()
    assert ("5 resources not read on both sides" in view, "(not read)" in view) == (True, False)


def test_a_revert_script_takes_another_context(observatory):
    audit = kd.collect(kd.manifests("app.json"), context=estate.CONTEXTS[0]).audit()
    Path("revert.sh").write_text(audit.revert_script(audit.drift.query("topic == 'capacity'")))
    observatory.sh("bash revert.sh sandbox")  # That kubeconfig lacks the auditor's context.
    topics = set(observatory.audit().drift["topic"])
    observatory.sh(f"kubectl set resources deploy/{estate.LONG} --limits=memory=3Gi")  # For the other tests.
    assert topics == {"image", "config"}


def test_a_long_value_has_numbers_marks_and_its_folds_in_the_yaml(observatory):
    view = observatory.audit().diff(f"configmap/{observatory.name}/zenith", yaml=True)
    assert re.findall(r"# (\d+) unchanged lines", view) == ["148", "147"]
    assert re.search(r'kd-plus".*data-number="154".*<mark class="kd-as-">comet</mark>', view)


def test_a_release_that_is_uninstalled_elsewhere_claims_nothing(observatory):
    kept = {"namespace": "$NS", "annotations": {"helm.sh/resource-policy": "keep"}}
    observatory.chart("chart", [obj("ConfigMap", "left", metadata=kept)])
    observatory.sh(
        "helm install away chart -n $NS-away --create-namespace; helm uninstall away -n $NS-away --keep-history"
    )
    assert kd.collect(kd.inventory()).audit().inventory.loc[f"configmap/{observatory.name}/left", "claim"] == "none"
