"""The commands of docs/merges.md, as they are written, up to the pull request workflow that they lead to."""

import json
from pathlib import Path

import pytest
import yaml

from tests.gitops import PRUNE, application, commit, flux_source
from tests.harness import config_map, obj
from tests.manual import ROOT, assert_shows, commands
from tests.registries import CLAIM, write_chart
from tests.server.test_workflows import PULL_REQUEST, run, with_tools

STEPS = commands(ROOT / "docs/merges.md")
OF_ARGO, OF_FLUX, OF_THE_GATE = STEPS[:3], STEPS[3:6], STEPS[6:]


def with_argo(space, argo, shelf):
    source = {
        "repoURL": shelf.url,
        "chart": "demo",
        "targetRevision": "0.1.0",
        "helm": {"valuesObject": {"disk": True}},
    }
    child = application("cache", source=source, syncPolicy=PRUNE)
    write_chart(space)
    shelf.publish("0.1.0")
    space.write("git/root/cache.yaml", yaml.safe_dump(child))
    commit(space)
    argo.sync(config_map(colour="red", version="0.1.0"), CLAIM, name="cache", source=source, syncPolicy=PRUNE)
    argo.sync(child, name="root", source={"path": "root"}, syncPolicy=PRUNE)
    return OF_ARGO


def with_flux(space, flux, shelf):
    chart = {"spec": {"chart": "demo", "version": "0.1.0", "sourceRef": {"kind": "HelmRepository", "name": "shelf"}}}
    release = obj("HelmRelease", "app", "helm.toolkit.fluxcd.io/v2", spec={"interval": "1m", "chart": chart})
    write_chart(space, for_flux=True)
    shelf.publish("0.1.0")
    space.write("git/root/release.yaml", yaml.safe_dump(release))
    flux.push(flux_source("HelmRepository", "shelf", url=shelf.url), path="root")
    flux.reconcile("root")
    flux.install(chart="chart")
    space.sh("sed -i 's/disk: true/disk: false/' chart/values.yaml")
    shelf.publish("0.2.0")
    return OF_FLUX


@pytest.mark.parametrize(("tool", "deploy"), [("argo", with_argo), ("flux", with_flux)])
def test_from_a_clone_to_a_gate(request, space, shelf, monkeypatch, tool, deploy):
    steps = deploy(space, request.getfixturevalue(tool), shelf)
    with_tools(space)
    space.env["XDG_CACHE_HOME"] = str(space.folder / "cache")
    space.sh("git -C git config user.name test; git -C git config user.email test@test.example")
    for command, shown in [*steps, *OF_THE_GATE]:
        printed = space.sh(f"cd git; set +e; {command.replace('-n argocd', '-n $NS')}", check=False).stdout
        assert_shows(shown, printed.replace(f"/{space.name}/", "/shop/").replace("context sandbox", "context prod"))
    monkeypatch.chdir("git")
    done = run(space, PULL_REQUEST)
    assert (done.step, done.code) == ("Gate", 1)
    results = json.loads(Path("drift.sarif").read_text())["runs"][0]["results"]
    [place] = [one["locations"][0]["physicalLocation"] for one in results if one["ruleId"] == "delete"]
    changed = Path(place["artifactLocation"]["uri"]).read_text().splitlines()[place["region"]["startLine"] - 1]
    assert f"+{changed}" in space.sh("git -C git show").splitlines()
    space.sh("kubectl delete applications --all", check=False)
