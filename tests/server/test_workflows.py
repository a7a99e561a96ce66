"""The workflows of docs/ci.md: actionlint reads them, and their shell steps run against a real server."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from kdrift_nb.sandbox.tools import fetch
from tests.gitops import url_of
from tests.harness import CLIENT_SIDE, config_map, merged, obj, workload

DOC = Path(__file__).parents[2] / "docs/ci.md"
PULL_REQUEST, NIGHTLY = re.findall(r"```yaml\n(.*?)```", DOC.read_text(), re.S)
APP = [workload(), config_map(a="1"), obj("Secret", stringData={"a": "1"})]


@pytest.fixture
def repository(space):
    space.deploy(*APP, how=CLIENT_SIDE)
    space.write("kdrift.yaml", "rules: rules.yaml\nsources: [manifests: app.json]")
    space.write("rules.yaml", "# Ours.\n")
    with_tools(space)
    return space


def with_tools(space):
    space.write("bin/gh", '#!/bin/sh\ncp "$5" comment.md\n')  # In place of GitHub, which takes the comment.
    (space.folder / "bin/gh").chmod(0o755)
    space.env["PATH"] = os.pathsep.join(
        [str(space.folder / "bin"), str(Path(sys.executable).parent), space.env["PATH"]]
    )


def run(space, workflow, user="auditor"):
    """Runs the shell steps up to the first that fails, but for the installation."""
    [job] = yaml.safe_load(workflow)["jobs"].values()
    values = {
        "secrets.KUBECONFIG": space.kubeconfig(user).read_text(),
        "secrets.DIGEST_KEY": "a key of this test alone",
    }
    temporary = Path(tempfile.mkdtemp(dir=space.folder))
    summary = temporary / "summary"
    summary.touch()
    runner = {"KUBECONFIG": os.devnull, "RUNNER_TEMP": str(temporary), "GITHUB_STEP_SUMMARY": str(summary)}
    for step in (step for step in job["steps"] if "run" in step and step["name"] != "Install"):
        own = {name: values.get(text.strip("${} "), "1") for name, text in step.get("env", {}).items()}
        env = space.env | runner | job.get("env", {}) | own
        done = subprocess.run(["bash", "-e", "-c", step["run"]], env=env, text=True, capture_output=True)
        if done.returncode:
            break
    return SimpleNamespace(step=step["name"], code=done.returncode, summary=summary.read_text())


@pytest.mark.parametrize("workflow", [PULL_REQUEST, NIGHTLY], ids=["pull-request", "nightly"])
def test_actionlint_finds_nothing(workflow):
    programs = fetch("actionlint", "shellcheck") / "bin"
    command = [programs / "actionlint", "-shellcheck", programs / "shellcheck", "-"]
    done = subprocess.run(command, input=workflow, text=True, capture_output=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_an_intended_change_passes_and_is_told_from_an_edit(repository):
    repository.patch("cm/it", {"data": {"a": "by hand"}})
    repository.declare(workload(container={"image": "app:2"}), *APP[1:])
    assert run(repository, PULL_REQUEST).code == 0
    change, edits = Path("comment.md").read_text().split("#### Edits in the cluster")
    assert ("`app:1` → `app:2`" in change, "`by hand`" in edits) == (True, True)
    assert {result["level"] for result in json.loads(Path("drift.sarif").read_text())["runs"][0]["results"]} == {"note"}


def test_a_replacement_fails_after_the_comment(repository):
    labels = {"tier": "web"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}
    repository.declare(merged(workload(), {"spec": spec}))
    done = run(repository, PULL_REQUEST)
    assert (done.step, done.code) == ("Gate", 1)
    assert "The gate fails on replace (1 resource)" in Path("comment.md").read_text()
    assert "immutable" in repository.sh(f"{CLIENT_SIDE} app.json", check=False).stderr


def test_a_pull_request_that_cannot_be_checked_fails(repository):
    assert run(repository, PULL_REQUEST, user="viewer").code == 2
    repository.write("app.json", "{")
    assert run(repository, PULL_REQUEST).step == "Collect"


def test_drift_fails_each_night_until_it_is_mended_or_accepted(repository):
    assert run(repository, NIGHTLY).code == 0
    repository.patch("secret/it", {"stringData": {"a": "2"}})
    first, second = run(repository, NIGHTLY), run(repository, NIGHTLY)
    assert (first.code, second.code) == (1, 1)
    assert ("new (1 resource)" in first.summary, "new (1 resource)" in second.summary) == (True, False)
    repository.sh("cp last.kdrift earlier.kdrift; kubectl set image deploy/it main=app:9")
    assert run(repository, NIGHTLY, user="viewer").code == 2
    assert run(repository, NIGHTLY).code == 1
    assert "1 appeared, 0 changed, 0 resolved, 1 persists" in repository.sh(
        "kdrift-nb changes earlier.kdrift last.kdrift"
    )
    repository.sh("""
        export KDRIFT_DIGEST_KEY='a key of this test alone'
        kdrift-nb accept --reason hotfix --expires 2999-01-01 --only 'secret/*'""")
    assert run(repository, NIGHTLY).code == 1
    repository.sh("kubectl set image deploy/it main=app:1")
    assert run(repository, NIGHTLY).code == 0


def test_the_drift_of_the_first_night_is_not_taken_for_granted(repository):
    repository.patch("cm/it", {"data": {"a": "by hand"}})
    nights = [run(repository, NIGHTLY) for _ in range(2)]
    assert [(night.code, "by hand" in night.summary) for night in nights] == [(1, True), (1, True)]


def test_a_pull_request_in_a_clone_that_argo_cd_deploys(space, argo, monkeypatch):
    with_tools(space)
    kept = config_map(a="red")
    argo.deploy(kept, config_map("old"), syncPolicy={"automated": {"prune": True}})
    space.sh("kubectl delete applications -A --field-selector=metadata.namespace!=$NS; cd git; kdrift-nb init")
    argo.push(config_map(a="blue"), config_map("old"))
    monkeypatch.chdir("git")
    assert run(space, PULL_REQUEST).code == 0
    assert "`red` → `blue`" in Path("comment.md").read_text()
    argo.push(kept)
    done = run(space, PULL_REQUEST)
    assert (done.step, done.code) == ("Gate", 1)
    assert "The gate fails on delete (1 resource)" in Path("comment.md").read_text()
    assert run(space, NIGHTLY).code == 0

    space.sh(f"git clone -q --depth=1 file://$PWD/git shallow; git -C shallow remote set-url origin {url_of('git')}")
    monkeypatch.chdir("../shallow")
    assert run(space, PULL_REQUEST).code == 2
    assert "The clone is shallow" in Path("comment.md").read_text()


@pytest.mark.parametrize("workflow", [PULL_REQUEST, NIGHTLY], ids=["pull-request", "nightly"])
def test_the_checkout_has_the_history(workflow):
    [job] = yaml.safe_load(workflow)["jobs"].values()
    assert job["steps"][0] == {"uses": "actions/checkout@v4", "with": {"fetch-depth": 0}}
