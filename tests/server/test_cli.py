import json

from kdrift_nb.cli import main
from tests.harness import config_map, obj


def run(capsys, *arguments):
    code = main(["audit", *map(str, arguments)])
    return code, *capsys.readouterr()


def test_a_clean_audit_exits_with_0(space, capsys):
    space.deploy(config_map(a="1"))
    assert run(capsys, "-f", "app.json")[:2] == (0, "No drift in 1 resource (context sandbox).\n")


def test_drift_exits_with_1(space, capsys):
    space.deploy(config_map(a="1"))
    space.sh("kubectl label cm/it x=y")
    code, out, _ = run(capsys, "-f", "app.json", "-o", "json")
    assert (code, json.loads(out)["drift"][0]["path"]) == (1, "metadata.labels.x")


def test_comparing_nothing_exits_with_2(space, capsys):
    assert run(capsys, "--last-applied", "-n", space.name)[0] == 2


def test_an_error_outranks_drift(space, capsys):
    space.deploy(config_map(a="1"))
    space.declare(config_map(a="2"), obj("Pod", api="v0"))
    assert run(capsys, "-f", "app.json")[0] == 2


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


def test_a_progress_bar_shows_on_a_terminal_only(space, capsys, monkeypatch):
    space.deploy(config_map(a="1"))
    assert run(capsys, "-f", "app.json")[2] == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "#] 1/1" in run(capsys, "-f", "app.json")[2]
