"""The commands of docs/terraform.md and docs/helm.md, as they are written."""

import json
from pathlib import Path

import pytest

from tests.harness import config_map
from tests.helm import use_helm
from tests.manual import ROOT, assert_shows, blocks, commands
from tests.registries import CLAIM
from tests.server.test_workflows import with_tools
from tests.terraform import prepare


@pytest.fixture
def chart(space):
    use_helm(3, space)
    with_tools(space)
    space.chart("charts/shop", [config_map("settings", colour="{{ .Values.colour }}")], {"colour": "red", "disk": True})
    space.write("charts/shop/templates/disk.yaml", "{{ if .Values.disk }}\n" + json.dumps(CLAIM) + "\n{{ end }}")


def follow(space, page):
    for command, shown in commands(page):
        printed = space.sh(f"set +e; {command.replace('-n shop', '-n $NS')}", check=False).stdout
        assert_shows(shown, printed.replace(f"/{space.name}/", "/shop/").replace("context sandbox", "context prod"))


def test_the_terraform_guide(space, chart):
    page = ROOT / "docs/terraform.md"
    space.write("main.tf", blocks(page, "hcl")[0].replace('namespace = "shop"', 'namespace = "$NS"'))
    prepare(space, provider="helm")
    space.env["PATH"] = f"{Path(space.env['TF']).parent}:{space.env['PATH']}"
    follow(space, page)


def test_the_helm_guide(space, chart):
    space.sh("helm install shop charts/shop")
    follow(space, ROOT / "docs/helm.md")
