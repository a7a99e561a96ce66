"""Kustomize and last-applied."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import kdrift_nb as kd
from kdrift_nb.sandbox.tools import fetch
from tests.harness import CLIENT_SIDE, MAIN, config_map, drift, verdicts, warned, workload


@pytest.fixture(params=["kustomize", "kubectl"])
def only_one_builder(request, space, monkeypatch):
    """Audits find that program on PATH, and not the other."""
    if request.param == "kustomize":
        monkeypatch.setenv("PATH", str(fetch("kustomize") / "bin"))
    else:
        monkeypatch.setenv("PATH", str(Path(shutil.which("kubectl")).parent))


def test_a_kustomization_is_built(space, only_one_builder):
    space.write("k/app.json", [workload()])
    space.write("k/kustomization.yaml", "{resources: [app.json], namePrefix: my-, images: [{name: app, newTag: '5'}]}")
    space.sh("kubectl apply -k k; kubectl set image deploy/my-it main=app:6")
    assert drift(kd.collect(kd.kustomize("k")).audit(), "declared") == {f"{MAIN}.image": "app:5"}


def test_a_failed_build_quotes_no_secret(space, only_one_builder):
    space.write("k/kustomization.yaml", "secretGenerator: [{name: s, literals: [A=hush-one, hush-two]}]")
    with pytest.raises(kd.KdriftError, match="literal") as failure:
        kd.collect(kd.kustomize("k"))
    assert "hush" not in str(failure.value)


def test_a_kustomization_needs_one_of_the_programs(space, monkeypatch):
    space.write("k/kustomization.yaml", "resources: []")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(kd.KdriftError, match="kustomize or kubectl on PATH"):
        kd.collect(kd.kustomize("k"))


@pytest.fixture(scope="module")
def last_applied(shared_space):
    """Audits of one namespace and of all, with a DaemonSet whose revision has a copy of the annotation."""
    with shared_space() as space:
        space.deploy(workload("DaemonSet"), config_map("same"), how=CLIENT_SIDE)
        space.wait("kubectl get controllerrevisions -o name | grep it-")
        space.sh("kubectl set image ds/it main=app:2")
        return SimpleNamespace(
            here=kd.collect(kd.last_applied()).audit(),
            everywhere=kd.collect(kd.last_applied(all_namespaces=True, enable_resources=False)).audit(),
        )


def test_last_applied_compares_each_object_with_its_annotation(last_applied):
    assert verdicts(last_applied.here) == {"it": ("drifted", "update"), "same": ("in-sync", "none")}


def test_a_copy_of_the_annotation_is_no_second_definition(last_applied):
    assert not warned(last_applied.here, "duplicate-resource")


def test_last_applied_in_all_namespaces(last_applied):
    assert set(last_applied.here.resources.index) <= set(last_applied.everywhere.resources.index)


def test_last_applied_does_not_pass_over_what_it_may_not_list(space):
    space.deploy(config_map(), how="kubectl apply -f")
    audit = kd.collect(kd.last_applied(), kubeconfig=space.allow("get,list", "configmaps")).audit()
    assert audit.resources.loc[[f"configmap/{space.name}/it", f"secret/{space.name}/*"], "status"].tolist() == [
        "in-sync",
        "error",
    ]
