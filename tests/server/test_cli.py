import json
import sys
from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from tests.harness import CLIENT_SIDE, config_map, obj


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


def piped(space, producer, arguments):
    config = space.kubeconfig("auditor")
    return space.sh(f"{producer} | {sys.executable} -m kdrift_nb audit --kubeconfig {config} {arguments}", check=False)


def test_manifests_from_standard_input(space):
    space.deploy(config_map(a="1"))
    assert piped(space, "cat app.json", "-f -").stdout.startswith("No drift in 1 resource")


def test_an_empty_pipe_is_not_clean(space):
    done = piped(space, "true", "-f -")
    assert (done.returncode, "<stdin>: The file is empty" in done.stdout) == (2, True)


def test_a_terraform_state_from_standard_input(space):
    state = Path(kd.__file__).parent / "sandbox/shop/terraform/plan.json"
    assert json.loads(piped(space, f"cat {state}", "--terraform - -o json").stdout)["resources"]


def test_a_release_in_another_namespace(space, capsys, monkeypatch):
    space.chart("chart", [config_map()])
    space.sh("helm install $NS ./chart")
    space.write("config", [space.sandbox.config("auditor", "default")])
    monkeypatch.setenv("KUBECONFIG", "config")
    assert run(capsys, "--helm", f"{space.name}/{space.name}", "-n", "default")[0] == 0
    assert run(capsys, "--helm", space.name, "-A")[0] == 0
    assert run(capsys, "--helm", space.name)[0] == 2


def test_all_namespaces_for_last_applied(space, capsys):
    space.deploy(config_map(), how=CLIENT_SIDE)
    out = run(capsys, "--last-applied", "-A", "-n", "default", "-o", "json")[1]
    assert f"configmap/{space.name}/it" in out


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--set b=flag",
        "--values values.yaml",
        "--values empty.yaml",
        "--values values.yaml,more.yaml --set b=flag",
        "--set b=flag --reuse-values",
        "--set b=flag --reset-then-reuse-values",
        "--reset-values",
    ],
)
def test_a_previews_flags_mean_what_helms_do(space, helm_version, capsys, flags):
    templates = [config_map(**{key: f"{{{{ .Values.{key} }}}}" for key in "abc"})]
    space.chart("chart", templates, dict.fromkeys("abc", "old default"))
    space.sh("helm install app ./chart --set a=deployed")
    space.chart("chart", templates, dict.fromkeys("abc", "new default"))
    for name, text in (("values", "b: file"), ("more", "c: file"), ("empty", "# Nothing.")):
        space.write(f"{name}.yaml", text)
    report = json.loads(run(capsys, "--helm", "app", "--chart", "./chart", *flags.split(), "-o", "json")[1])
    before = json.loads(space.sh("kubectl get cm/it -o json"))["data"]
    space.sh(f"helm upgrade app ./chart {flags}")
    foretold = before | {row["path"].removeprefix("data."): row["declared"] for row in report["drift"]}
    assert foretold == json.loads(space.sh("kubectl get cm/it -o json"))["data"]
