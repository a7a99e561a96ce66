"""What sources make of files and arguments, before any cluster is asked."""

import json
from pathlib import Path

import pytest

import kdrift_nb as kd
from tests.harness import config_map, loaded, obj


def names_in(*paths):
    return [desired.body["metadata"]["name"] for desired in loaded(kd.manifests(*paths)).objects]


def warnings_about(*paths):
    return [notice.message for notice in loaded(kd.manifests(*paths)).notices]


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))

    return write


@pytest.fixture
def untidy_folder(tree):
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


@pytest.mark.parametrize("path", ["d", "d/**", "d/*"])
def test_a_folder_gives_its_manifests_and_not_its_litter(untidy_folder, path):
    assert sorted(names_in(path)) == ["b", "c", "deep"]


@pytest.mark.parametrize("path", ["d", "d/**", "d/*"])
def test_yaml_that_is_no_manifest_is_skipped_with_a_warning(untidy_folder, path):
    kustomization, values = sorted(warnings_about(path))
    assert "kustomization.yaml" in kustomization
    assert "values.yaml" in values


def test_a_glob_reads_only_what_it_matches(untidy_folder):
    assert names_in("d/**/*.yml") == ["deep"]
    assert warnings_about("d/**/*.yml") == []


def test_a_file_that_is_named_twice_is_read_once(untidy_folder):
    assert names_in("d/b.yaml", "d/b.yaml") == ["b"]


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
    assert names_in("l.json") == ["plain", "typed", "own"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: 1", "holds no Kubernetes object"),
        ("\n\nkind: Pod\nmetadata: {name: a}", "line 3: this object has no apiVersion"),
        ("apiVersion: v1\nkind: Pod", "line 1: this object has no metadata.name"),
        ("apiVersion: v1\nkind: Pod\nmetadata: {name: 12}", "name is not text"),
        ("apiVersion: v1\nkind: List\nItems: []", "line 1: this List has no list under items"),
        ("apiversion: v1\nKind: Pod", "line 1: this object has no apiVersion"),
        (json.dumps(config_map()) + "\n---\n- a", "line 3: this document is not"),
    ],
)
def test_a_file_that_is_no_manifest(tree, text, words):
    tree({"x.yaml": text})
    with pytest.raises(kd.KdriftError, match=f"x.yaml.*{words}"):
        names_in("x.yaml")


@pytest.mark.parametrize(("path", "words"), [("nope/*.yaml", "No file or folder matches"), ("d", "holds no")])
def test_a_path_that_leads_nowhere(tree, path, words):
    tree({"d/readme.md": ""})
    with pytest.raises(kd.KdriftError, match=words):
        names_in(path)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"version": 3, "lineage": "x"}, "state version 3"),
        ({"format_version": "2.0"}, "format version 2.0"),
        ({"version": 3, "backend": {}}, "state pull"),
        ({"encrypted_data": "x"}, "encrypted"),
        ({"version": 4, "lineage": "x", "resources": [{}]}, "damaged"),
        (config_map(), "neither"),
    ],
)
def test_a_file_that_is_no_terraform_state(tree, content, words):
    tree({"state.json": content})
    with pytest.raises(kd.KdriftError, match=f"state.json.*{words}"):
        loaded(kd.terraform("state.json"))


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
