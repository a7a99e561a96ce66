"""The guided notebooks and the docstrings' examples, on the sandbox of `kdrift-nb lab`."""

from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb.api import starter
from kdrift_nb.sandbox.control_plane import Sandbox
from kdrift_nb.sandbox.shop import Shop
from tests.docstrings import examples, failures_of
from tests.harness import verdicts
from tests.notebooks import executed


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with Sandbox() as sandbox:
        shop = Shop(sandbox)
        assert list(shop.stages())[-1] == "drifted"
        starter.create_absent(folder, starter.notebook_files())
        yield shop, folder, shop.as_project(folder)


@pytest.fixture
def shop(lab, monkeypatch):
    shop, folder, env = lab
    monkeypatch.chdir(folder)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    return shop


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("schemas", "openapi-v3"),
        ("replacements", "erases volume orders-disk"),
        ("terraform", "shop/exporter:0.9.1"),
        ("history", "first_seen"),
        ("inventory", "night-shift"),
        ("client", "configmap/shop/opening-hours"),
        ("fleet", "sandbox-retired"),
    ],
)
def test_a_guided_notebook_shows_the_sandbox(shop, name, words):
    outputs = executed(f"notebooks/{name}.ipynb")
    assert '"output_type": "error"' not in outputs
    assert (words in outputs, "recorded demo" in outputs) == (True, False)
    if name == "fleet":
        partitions = sorted(path.name for path in Path("fleet-out/fields").iterdir())
        assert partitions == ["context=sandbox", "context=sandbox-viewer"]


def test_the_plan_gives_the_verdicts_of_the_recorded_demo(shop):
    assert verdicts(shop.plan_snapshot().audit()) == verdicts(kd.demo("terraform").audit())


@pytest.mark.parametrize("example", examples(in_the_lab=True), ids=lambda example: example.name)
def test_the_example_prints_what_it_shows(shop, example):
    assert failures_of(example) == ""
