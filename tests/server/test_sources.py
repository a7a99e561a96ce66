"""Manifests on disk, Kustomize and last-applied."""

import json
import shutil
from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb.sandbox.tools import fetch
from tests.harness import MAIN, config_map, drift, obj, verdicts, warned, workload


def loaded(*paths):
    found = kd.manifests(*paths).load(None)
    return [desired.body["metadata"]["name"] for desired in found.objects], [notice.message for notice in found.notices]


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))

    return write


def test_folders_and_globs(tree):
    tree(
        {
            "d/b.yaml": config_map("b"),
            "d/a/deep.yml": config_map("deep"),
            "d/c.json": config_map("c"),
            "d/notes.txt": "{{",
            "d/empty.yaml": "# nothing\n---\n",
            "d/values.yaml": "a: 1",
            "d/.ipynb_checkpoints/b-checkpoint.yaml": config_map("old"),
            "d/._b.yaml": "\0",
            "d/kustomization.yaml": {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"},
        }
    )
    Path("d/a/loop").symlink_to("..")
    for path in ("d", "d/**", "d/*"):
        names, skipped = loaded(path)
        assert sorted(names) == ["b", "c", "deep"]
        assert len(skipped) == 2
    assert loaded("d/**/*.yml") == (["deep"], [])
    assert loaded("d/b.yaml", "d/b.yaml")[0] == ["b"]


def test_lists_are_unpacked(tree):
    typed = {"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "typed"}}]}
    tree(
        {
            "l.json": {
                "apiVersion": "v1",
                "kind": "List",
                "items": [config_map("plain"), typed, obj("AllowList", "own", "x.example/v1")],
            }
        }
    )
    assert loaded("l.json")[0] == ["plain", "typed", "own"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: 1", "holds no Kubernetes object"),
        ("\n\nkind: Pod\nmetadata: {name: a}", "line 3: this object has no apiVersion"),
        ("apiVersion: v1\nkind: Pod", "line 1: this object has no metadata.name"),
        ("apiVersion: v1\nkind: Pod\nmetadata: {name: 12}", "name is not text"),
        (json.dumps(config_map()) + "\n---\n- a", "line 3: this document is not"),
    ],
)
def test_a_file_that_is_no_manifest(tree, text, words):
    tree({"x.yaml": text})
    with pytest.raises(kd.KdriftError, match=f"x.yaml.*{words}"):
        loaded("x.yaml")


def test_a_path_that_leads_nowhere(tree):
    tree({"d/readme.md": ""})
    for path, words in (("nope/*.yaml", "No file or folder matches"), ("d", "holds no")):
        with pytest.raises(kd.KdriftError, match=words):
            loaded(path)


@pytest.mark.parametrize(
    "call",
    [
        lambda: kd.collect(),
        lambda: kd.collect("deploy/"),
        lambda: kd.manifests(),
        lambda: kd.manifests(["a"]),
        lambda: kd.collect(kd.helm(), schema="v2"),
        lambda: kd.collect(kd.helm(), compare="both"),
        lambda: kd.collect(kd.helm(), timeout=0),
        lambda: kd.collect(kd.helm(), concurrency=0),
        lambda: kd.helm("a,b"),
        lambda: kd.helm(values={}),
        lambda: kd.helm("a", "ns", all_namespaces=True),
    ],
)
def test_wrong_arguments(call):
    with pytest.raises(kd.KdriftError) as failure:
        call()
    assert "kubeconfig" not in str(failure.value)


@pytest.mark.parametrize("program", ["kustomize", "kubectl"])
def test_kustomize(space, monkeypatch, program):
    space.write("k/app.json", [workload()])
    space.write("k/kustomization.yaml", "{resources: [app.json], namePrefix: my-, images: [{name: app, newTag: '5'}]}")
    space.sh("kubectl apply -k k; kubectl set image deploy/my-it main=app:6")
    folder = fetch("kustomize") / "bin" if program == "kustomize" else Path(shutil.which("kubectl")).parent
    monkeypatch.setenv("PATH", str(folder))
    assert drift(kd.collect(kd.kustomize("k")).audit(), "declared") == {f"{MAIN}.image": "app:5"}
    space.write("k/kustomization.yaml", "secretGenerator: [{name: s, literals: [A=hush-one, hush-two]}]")
    with pytest.raises(kd.KdriftError, match="literal") as failure:
        kd.collect(kd.kustomize("k"))
    assert "hush" not in str(failure.value)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(kd.KdriftError, match="kustomize or kubectl on PATH"):
        kd.collect(kd.kustomize("k"))


def test_last_applied(space):
    space.deploy(workload("DaemonSet"), config_map("same"), how="kubectl apply -f")
    space.wait("kubectl get controllerrevisions -o name | grep it-")  # It has a copy of the annotation.
    space.sh("kubectl set image ds/it main=app:2")
    audit = kd.collect(kd.last_applied()).audit()
    assert verdicts(audit) == {"it": ("drifted", "update"), "same": ("in-sync", "none")}
    assert not warned(audit, "duplicate-resource")
    everywhere = kd.collect(kd.last_applied(all_namespaces=True, enable_resources=False)).audit()
    assert set(audit.resources.index) <= set(everywhere.resources.index)


def test_last_applied_does_not_pass_over_what_it_may_not_list(space):
    space.deploy(config_map(), how="kubectl apply -f")
    audit = kd.collect(kd.last_applied(), kubeconfig=space.allow("get,list", "configmaps")).audit()
    assert audit.resources.loc[[f"configmap/{space.name}/it", f"secret/{space.name}/*"], "status"].tolist() == [
        "in-sync",
        "error",
    ]
