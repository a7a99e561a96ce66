"""`-f` on a repository: `exclude`, stray files and overlays."""

import json
from pathlib import Path

import pytest

import kdrift_nb as kd
from tests.harness import config_map, loaded

FILES = ["a.yaml", "a.sample.yaml", "deploy/b.yaml", "deploy/tests/c.yaml", "deploy/x/y/drafts/d.yaml"]


@pytest.fixture(autouse=True)
def a_checkout(tmp_path, monkeypatch):
    (tmp_path / "tests/repo").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "tests/repo")


def write(name, text=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text or json.dumps(config_map(Path(name).stem)))


def names(*paths, **options):
    return {one.ref.name for one in loaded(kd.manifests(*paths, **options)).objects}


@pytest.mark.parametrize("is_absolute", [False, True])
@pytest.mark.parametrize(
    ("pattern", "left_out"),
    [
        ("*.sample.yaml", {"a.sample"}),
        ("tests", {"c"}),
        ("tests/**", {"c"}),
        ("./deploy/tests/", {"c"}),
        ("deploy/*.yaml", {"b"}),
        ("deploy/**/drafts", {"d"}),
        ("**/drafts/*", {"d"}),
        ("deploy", {"b", "c", "d"}),
    ],
)
def test_a_pattern(pattern, left_out, is_absolute):
    for name in FILES:
        write(name)
    assert names(".") - names(Path.cwd() if is_absolute else ".", exclude=pattern) == left_out


def test_a_globs_matches_can_be_excluded():
    for name in FILES:
        write(name)
    assert names("deploy/**/*.yaml", exclude=["tests", "x"]) == {"b"}


def test_a_pattern_that_matches_nothing_is_named():
    write("a.yaml")
    assert [one.message for one in loaded(kd.manifests(".", exclude="chrats")).notices] == [
        "exclude: chrats matches no file."
    ]


def test_excluding_everything_is_an_error():
    write("a.yaml")
    with pytest.raises(kd.KdriftError, match="not excluded"):
        names(".", exclude="*")


def test_all_stray_files_are_named_at_once():
    write("a.yaml")
    write("chart/templates/a.yaml", "{{- if .Values.a }}\nkind: Pod")
    write("tsconfig.json", '{\n// A comment.\n"a": [}')
    with pytest.raises(kd.KdriftError, match=r"(?s)templates/a\.yaml.*tsconfig\.json.*--exclude"):
        names(".")
    assert names(".", exclude=["chart", "tsconfig.json"]) == {"a"}


@pytest.mark.parametrize(
    "entry",
    [
        "patches: [path: patch.yaml]",
        "patchesStrategicMerge: [./patch.yaml]",
        "configMapGenerator: [{name: a, files: [key=patch.yaml]}]",
    ],
)
def test_an_overlays_patch_is_no_object(entry):
    write("prod/kustomization.yaml", f"resources: [own.yaml]\n{entry}")
    write("prod/own.yaml")
    write("prod/patch.yaml")
    assert names("prod") == {"own"}
    assert any("patch.yaml is a patch" in one.message for one in loaded(kd.manifests("prod")).notices)


@pytest.mark.parametrize("name", ["kustomization.yaml", "Kustomization"])
def test_a_folder_with_a_kustomization_names_the_right_source(name):
    write(f"prod/{name}", "resources: [own.yaml]")
    write("prod/own.yaml")
    assert ["kd.kustomize" in one.message for one in loaded(kd.manifests("prod")).notices] == [True]
