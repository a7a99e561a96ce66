import json

import pytest

from kdrift_nb.cli import main
from tests.harness import config_map, obj


def run(capsys, *arguments):
    code = main(["audit", *map(str, arguments)])
    return code, *capsys.readouterr()


def test_exit_codes_and_files(space, capsys):
    space.deploy(config_map(a="1"))
    assert run(capsys, "-f", "app.json")[:2] == (0, "No drift in 1 resource (context sandbox).\n")
    space.sh("kubectl label cm/it x=y")
    code, out, _ = run(capsys, "-f", "app.json", "--save", "s.kdrift", "--html", "s.html", "-o", "json")
    assert (code, json.loads(out)["drift"][0]["path"]) == (1, "metadata.labels.x")
    assert "kubectl-label" in (space.folder / "s.html").read_text()
    space.write("rules.yaml", "computed_fields: [metadata.labels.x]")
    assert run(capsys, "--snapshot", "s.kdrift", "--rules", "rules.yaml")[0] == 0
    assert run(capsys, "--last-applied", "-n", space.name)[0] == 2  # Nothing was compared.
    space.declare(config_map(a="1"), obj("Pod", api="v0"))
    assert run(capsys, "-f", "app.json")[0] == 2  # An error outranks drift.


def test_sources_mix(space, capsys):
    space.chart("chart", [config_map("from-helm")])
    space.write("k/kustomization.yaml", "configMapGenerator: [{name: k, options: {disableNameSuffixHash: true}}]")
    space.sh("helm install app ./chart; kubectl apply -k k")
    config = space.kubeconfig("auditor")
    for helm in (["--helm", "app"], ["--all-releases"]):
        code, out, _ = run(
            capsys, *helm, "-k", "k", "-n", space.name, "--kubeconfig", config, "--context", "sandbox", "-o", "markdown"
        )
        assert (code, out.splitlines()[0]) == (0, "### No drift in 2 resources")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Say what to audit"),
        (["--demo", "-f", "x"], "take no source"),
        (["--snapshot", "absent"], "Cannot read"),
        (["-f", "x"], "no current context"),
        (["--demo", "--html", "/"], "Name a file"),
    ],
)
def test_an_error_is_a_message(capsys, arguments, words):
    code, out, err = run(capsys, *arguments)
    assert (code, out) == (2, "")
    assert words in err
    assert "Traceback" not in err


def test_the_demo(capsys):
    code, out, _ = run(capsys, "--demo")
    assert code == 1
    assert "data-loss" in out


def test_a_progress_bar_shows_on_a_terminal_only(space, capsys, monkeypatch):
    space.deploy(config_map(a="1"))
    assert run(capsys, "-f", "app.json")[2] == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "#] 1/1" in run(capsys, "-f", "app.json")[2]
