"""Links in a chart and in a kustomization, held against what the real programs read."""

from pathlib import Path

import pytest

import kdrift_nb as kd
from tests.harness import config_map, drift, verdicts
from tests.helm import audit_of, install

PRINTS_ITS_FILES = config_map(files="{{ range $name, $_ := .Files }}{{ $.Files.Get $name | trim }};{{ end }}")
PRIVATE = "not-for-the-report"


def link(name, target):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).symlink_to(target)


@pytest.fixture
def chart(space):
    space.chart("chart", [PRINTS_ITS_FILES])
    space.write("private/key.txt", PRIVATE)


@pytest.mark.parametrize(
    ("links", "ignored", "is_read"),
    [
        ({"key.txt": "../private/key.txt"}, "", True),
        ({"files": "../private"}, "", True),
        ({"a.txt": "b.txt", "b.txt": "../private/key.txt"}, "b.txt", True),
        ({"docs/key.txt": "../../private/key.txt", "files": "docs"}, "docs/", True),
        ({"docs/key.txt": "../../private/key.txt"}, "/key.txt\nkey.txt/\n# key.txt\n*/*/key.txt", True),
        ({"docs/key.txt": "../../private/key.txt"}, "*.txt", False),
        ({"docs/key.txt": "../../private/key.txt"}, "docs/*.txt\r\n", False),
        ({"docs/key.txt": "../../private/key.txt"}, "/docs", False),
        ({"files": "../private"}, "files/", False),
        ({"copy.yaml": "values.yaml"}, "", False),
    ],
)
def test_a_chart_is_refused_if_helm_would_read_a_file_outside(space, chart, links, ignored, is_read):
    for name, target in links.items():
        link(f"chart/{name}", target)
    Path("chart/.helmignore").write_text(f".helmignore\n{ignored}")
    assert (PRIVATE in space.sh("helm template ./chart")) is is_read
    if is_read:
        with pytest.raises(kd.KdriftError, match=r"A link leads out of the chart chart, .*helm package"):
            audit_of("app", chart="./chart")
    else:
        assert verdicts(audit_of("app", chart="./chart")) == {"it": ("missing", "create")}


def test_a_linked_library_chart_is_audited_as_a_package(space):
    space.write("library/Chart.yaml", "{apiVersion: v2, name: library, version: 1.0.0, type: library}")
    space.write("library/templates/_size.tpl", '{{ define "size" }}l{{ end }}')
    install(space, config_map(size="s"))
    space.chart("chart", [config_map(size="{{ include `size` . }}")])
    link("chart/charts/library", "../../library")
    with pytest.raises(kd.KdriftError, match="is not read: charts/library"):
        audit_of("app", chart="chart")
    space.sh("helm package chart")
    assert drift(audit_of("app", chart="demo-0.1.0.tgz"), "declared") == {"data.size": "l"}


def test_a_chart_may_be_named_through_a_link(space, chart):
    link("current", "chart")
    assert verdicts(audit_of("app", chart="./current")) == {"it": ("missing", "create")}


@pytest.mark.parametrize("entry", ["resources: [it.json]", "configMapGenerator: [{name: it, files: [it.json]}]"])
def test_kustomize_refuses_a_link_to_a_file_outside(space, entry):
    space.write("private/it.json", [config_map(key=PRIVATE)])
    space.write("overlay/kustomization.yaml", entry)
    link("overlay/it.json", "../private/it.json")
    with pytest.raises(kd.KdriftError, match="is not in or below") as raised:
        kd.collect(kd.kustomize("overlay"))
    assert PRIVATE not in str(raised.value)
