"""What `kd.helm` previews with set, version, repo and program, held against the real Helm."""

import json
import random
import re
import shutil
import subprocess

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from kdrift_nb.sandbox.tools import fetch
from kdrift_nb.sources.helm.values import with_set
from tests.harness import config_map, crd, drift, everything_shown, job, merged, obj, row, verdicts, warned
from tests.helm import SETTINGS, VALUES, audit_of, chart_repository, install, use_helm

SAYS_ITS_VERSION = config_map(helm="{{ substr 0 2 .Capabilities.HelmVersion.Version }}", size="{{ .Values.size }}")


def random_pair(rng):
    name = rng.choice(["a", "b.c", "b.d", r"e\.f", "g[0]", "g[2]", "h[1].i", "j[0][1]"])
    values = ["1", "0", "007", "-3", "+4", "1.5", "TRUE", "null", "", "x y", r"x\,y", "a=b", "{p,2}", "{}", r"{q\},}"]
    values += ["9" * 19, "12345678", "caf\u00e9", "{r,}"]
    return f"{name}={rng.choice(values)}"


def test_set_is_read_as_helm_reads_it(space, helm_version):
    rng = random.Random(14)
    space.chart("chart", [])
    for _ in range(25):
        text = ",".join(random_pair(rng) for _ in range(4))
        space.env["TEXT"] = text
        printed = space.sh('helm install app ./chart --dry-run=client -o json --set "$TEXT"')
        assert with_set({}, text, "it") == json.loads(printed)["config"], text


def test_a_number_from_set_is_an_integer_and_one_from_values_is_not(space, helm_version):
    install(space, config_map(a="{{ .Values.a }}", b="{{ index .Values `b.c` | toString }}"))
    audit = audit_of("app", values={"a": 12345678}, set=[r"b\.c[0]=12345678"])
    assert drift(audit, "declared") == {"data.a": '"1.2345678e+07"', "data.b": '"[12345678]"'}


@pytest.mark.parametrize("text", ["key=top,secret", "key={top,secret", "size.below=secret"])
def test_a_malformed_set_does_not_repeat_its_text(space, text):
    install(space)
    with pytest.raises(kd.KdriftError, match="Entry 2 of set") as raised:
        audit_of("app", set=["size=m", text])
    assert "secret" not in str(raised.value)


def test_an_absent_release_previews_its_install(space, helm_version):
    space.chart("chart", [config_map("{{ .Values.name }}", first="{{ .Release.IsInstall }}")])
    audit = audit_of("app", chart="chart", set=["name=new"])
    assert verdicts(audit) == {"new": ("missing", "create")}
    assert audit.resources["declared_in"].item() == f"install of release {space.name}/app"
    assert json.loads(*audit.resources_map("dry_run").values())["data"] == {"first": "true"}


def test_an_install_preview_creates_no_crd(space, helm_version):
    space.chart("chart", [config_map()])
    space.write("chart/crds/gizmos.json", [crd(space.group, {})])
    audit_of("app", chart="chart")
    assert space.sh(f"kubectl get crd gizmos.{space.group} --ignore-not-found") == ""


def test_an_uninstalled_release_previews_its_install(space, helm_version):
    install(space)
    space.sh("helm uninstall app --keep-history")
    assert verdicts(audit_of("app", chart="chart")) == {"settings": ("missing", "create")}


def test_a_chart_comes_from_a_repository_in_the_version_asked_for(space, helm_version):
    template = config_map(version="{{ .Chart.Version }}")
    install(space, template)
    with chart_repository(space, "chart", ["0.2.0", "0.3.0"]) as url:
        audit = audit_of("app", chart="demo", repo=url, version="0.2.0")
    assert drift(audit, "declared") == {"data.version": "0.2.0"}


@pytest.fixture
def key_left_out(space):
    install(space, flags="--set colour=blue,size=m")
    space.write("next.yaml", "size: l")


def test_by_default_the_preview_is_what_helm_upgrade_does(space, key_left_out):
    audit = audit_of("app", values="next.yaml")
    assert drift(audit, "declared") == {"data.colour": "red", "data.size": "l"}
    assert audit.warnings.empty
    space.sh("helm upgrade app ./chart -f next.yaml")
    assert audit.resources_map("dry_run") == audit_of("app").resources_map("live")


@pytest.mark.parametrize(
    ("arguments", "flags", "colour"),
    [
        ({"values": "next.yaml"}, "--values next.yaml", "red"),
        ({"set": ["size=l"]}, "--set size=l", "red"),
        ({"chart": "./chart"}, "--chart ./chart", None),
        ({"values": "next.yaml", "reuse_values": True}, "--values next.yaml --reset-then-reuse-values", None),
        ({"reuse_values": False}, "--reset-values", "red"),
    ],
)
def test_python_the_project_file_and_the_command_preview_one_upgrade(
    space, key_left_out, capsys, arguments, flags, colour
):
    space.write("kdrift.yaml", [{"sources": [{"helm": {"name": "app", **arguments}}]}])
    main(["audit", "--helm", "app", *flags.split(), "-o", "json"])
    of_command = {row["path"]: row["declared"] for row in json.loads(capsys.readouterr().out)["drift"]}
    assert drift(audit_of("app", **arguments), "declared") == drift(kd.project().audit(), "declared") == of_command
    assert of_command.get("data.colour") == colour


def test_a_release_that_an_interrupted_upgrade_left_pending_is_an_error(space, helm_version):
    install(space)
    space.chart("slow", [SETTINGS, merged(job(), {"metadata": {"annotations": {"helm.sh/hook": "pre-upgrade"}}})])
    command = [shutil.which("helm"), "upgrade", "app", "./slow"]
    with subprocess.Popen(command, env=space.env) as upgrade:  # Nothing runs its hook, so it waits.
        try:
            space.wait("kubectl get job/it")
        finally:
            upgrade.kill()
    assert "in progress" in space.sh("helm upgrade app ./chart", check=False).stderr
    for audit in (audit_of("app"), audit_of()):
        assert verdicts(audit) == {"settings": ("in-sync", "none"), "sh.helm.release.v1.app": ("error", "unknown")}
        error = audit.resources["error"].dropna().item()
        assert "Revision 2 is pending-upgrade, so the next upgrade fails" in error
    space.sh(error.split("`")[1])
    assert audit_of("app").status == "in-sync"


def test_releases_in_a_database_are_not_taken_for_none(space, monkeypatch):
    monkeypatch.setenv("HELM_DRIVER", "sql")
    with pytest.raises(kd.KdriftError, match="HELM_DRIVER is sql"):
        audit_of()


@pytest.mark.parametrize("chart", ["chart", None])
def test_values_that_are_drawn_anew_are_unstable(space, chart, tmp_path):
    drawn = config_map(token="{{ randAlphaNum 20 }}", time="{{ now | unixEpoch }}", size="{{ .Values.size }}")
    install(space, drawn, obj("Secret", "drawn", stringData={"key": "k-{{ randAlphaNum 20 }}-k"}))
    audit = audit_of("app", chart=chart, set=["size=l"])
    assert list(drift(audit)) == ["data.size"]
    assert {row(audit, path)["ignored_as"] for path in ("data.token", "data.key")} == {"unstable"}
    assert "secret/" in warned(audit, "unstable-render")[0]["message"]
    assert not re.search(r"k-\w{20}-k", everything_shown(audit, tmp_path))


@pytest.fixture
def programs(space, monkeypatch):
    """A release of Helm 3, and a folder on PATH in which `helm` is Helm 4."""
    use_helm(3, space)
    install(space, SAYS_ITS_VERSION)
    folder = space.folder / "bin"
    folder.mkdir()
    (folder / "helm").symlink_to(fetch("kubernetes-helm 4.*") / "bin/helm")
    monkeypatch.setenv("PATH", str(folder))
    return folder


def test_the_program_of_the_releases_version_renders_it(space, programs):
    (programs / "helm3").symlink_to(shutil.which("helm", path=space.env["PATH"]))
    audit = audit_of("app", chart="chart", set=["size=l"])
    assert list(drift(audit)) == ["data.size"]
    assert audit.warnings.empty


def test_a_program_of_another_version_warns(programs):
    [warning] = warned(audit_of("app", chart="chart"), "release-state")
    assert "deployed with Helm 3" in warning["message"]


def test_a_named_program_is_used_without_a_warning(programs):
    audit = audit_of("app", chart="chart", program=programs / "helm")
    assert drift(audit, "declared") == {"data.helm": "v4"}
    assert audit.warnings.empty


def hook(body, events="pre-upgrade", **annotations):
    return merged(body, {"metadata": {"annotations": {"helm.sh/hook": events} | annotations}})


def test_a_healthy_release_with_hooks_has_no_warning_and_passes_the_gate(space, helm_version):
    hooks = [hook(config_map("seed"), "pre-install,pre-upgrade"), hook(config_map("check"), "test")]
    install(space, SETTINGS, *hooks)
    assert (verdicts(audit_of("app")), audit_of("app").warnings.empty) == ({"settings": ("in-sync", "none")}, True)
    audit = audit_of("app", chart="./chart")
    assert (verdicts(audit)["seed"], audit.warnings.empty) == (("untracked", "create"), True)
    assert audit.exit_code(fail_on="drift,replace,rejected") == 0


@pytest.mark.parametrize(
    "body",
    [
        hook(obj("Job", "it", "batch/v1", spec={"template": {"spec": {"containers": []}}})),
        hook(config_map("seed"), **{"helm.sh/hook-delete-policy": "hook-failed"}),
    ],
    ids=["invalid", "left from an earlier run"],
)
def test_a_hook_that_fails_the_upgrade(space, helm_version, body):
    install(space, SETTINGS, hook(config_map("seed"), "pre-install"))
    space.chart("chart", [SETTINGS, body], VALUES)
    is_foreseen = audit_of("app", chart="./chart").exit_code(fail_on="rejected") == 1
    assert is_foreseen == bool(space.sh("helm upgrade app chart", check=False).returncode)
    assert is_foreseen or (helm_version, body["kind"]) == (4, "ConfigMap")


def test_helms_own_force(space, helm_version):
    install(space)
    space.patch("cm/settings", {"data": {"hotfix": "on", "size": "l"}})
    if helm_version == 3:
        assert drift(audit_of("app", force=True), "dry_run") == {"data.hotfix": None, "data.size": "s"}
        space.sh("helm upgrade app chart --force")
        assert audit_of("app").status == "in-sync"
    else:
        with pytest.raises(kd.KdriftError, match="force_conflicts"):
            audit_of("app", force=True)
        assert [audit_of("app", force_conflicts=is_on).exit_code(fail_on="rejected") for is_on in (False, True)] == [
            1,
            0,
        ]


@pytest.mark.parametrize("script", ["sed s/red/green/", "grep -v '^#'"])
def test_the_preview_of_a_post_rendered_release_needs_its_program(space, monkeypatch, script):
    use_helm(3, space)
    monkeypatch.setenv("PATH", space.env["PATH"])
    space.write("post.sh", f"#!/bin/sh\n{script}\n")
    (space.folder / "post.sh").chmod(0o755)
    install(space, flags="--post-renderer ./post.sh")
    with pytest.raises(kd.KdriftError, match="--post-renderer"):
        audit_of("app", chart="./chart")
    for chart in ("./chart", None):
        assert list(drift(audit_of("app", chart=chart, set=["size=l"], post_renderer="./post.sh"))) == ["data.size"]
