"""Releases made by the real Helm 3 and Helm 4."""

import base64
import gzip
import json
import os
import tempfile

import pytest

import kdrift_nb as kd
from kdrift_nb.io import limits
from kdrift_nb.sandbox.tools import fetch
from tests.harness import MAIN, config_map, drift, everything_shown, merged, obj, service, verdicts, warned, workload

SETTINGS = config_map("settings", colour="{{ .Values.colour }}", size="{{ .Values.size }}", fixed="yes")
VALUES = {"colour": "red", "size": "s"}


@pytest.fixture(params=[3, 4], ids=["helm3", "helm4"])
def version(request, space, monkeypatch):
    """That version is `helm`, for set-up and for previews."""
    folder = fetch("kubernetes-helm 3.19.*" if request.param == 3 else "kubernetes-helm 4.*") / "bin"
    space.env["PATH"] = f"{folder}{os.pathsep}{space.env['PATH']}"
    monkeypatch.setenv("PATH", space.env["PATH"])
    return request.param


def install(space, *templates, flags=""):
    space.chart("chart", templates or [SETTINGS], VALUES)
    space.sh(f"helm install app ./chart {flags}")


def audit_of(*arguments, **options):
    return kd.collect(kd.helm(*arguments, **options)).audit()


def test_a_release_needs_no_helm_program(space, version, monkeypatch):
    hook = merged(config_map("hook"), {"metadata": {"annotations": {"helm.sh/hook": "pre-upgrade"}}})
    install(space, SETTINGS, workload(), service("gone"), hook)
    monkeypatch.setenv("PATH", "")
    assert set(verdicts(audit_of("app")).values()) == {("in-sync", "none")}
    with pytest.raises(kd.KdriftError, match="needs the program helm"):
        audit_of("app", values={})
    monkeypatch.undo()
    monkeypatch.setenv("KUBECONFIG", str(space.kubeconfig("auditor")))
    space.sh("kubectl set image deploy/it main=app:2; kubectl delete service gone")
    audit = audit_of("app")
    assert drift(audit, "origin") == {f"{MAIN}.image": "cluster", ".": "cluster"}
    assert set(audit.resources["declared_in"]) == {f"release {space.name}/app, revision 1"}


def test_a_conflict_is_foreseen_exactly_when_the_upgrade_fails(space, version):
    install(space)
    space.patch("cm/settings", {"data": {"fixed": "no"}})
    conflicts = [warning["path"] for warning in warned(audit_of("app"), "apply-conflict")]
    assert conflicts == ["data.fixed"] * (version == 4)
    assert bool(space.sh("helm upgrade app ./chart", check=False).returncode) == bool(conflicts)


def test_a_helm_3_release_keeps_an_edit_to_a_custom_resource(space, version):
    helm3 = fetch("kubernetes-helm 3.19.*") / "bin/helm"
    space.chart("chart", [space.install({"n": {"type": "integer"}})(n=1)])
    space.sh(f"{helm3} install app ./chart")
    space.patch(f"gizmos.{space.group}/it", {"spec": {"n": 2}})
    audit = audit_of("app")
    assert [warning["path"] for warning in warned(audit, "not-reverted")] == ["spec.n"]
    assert verdicts(audit) == {"it": ("drifted", "none")}
    space.sh("helm upgrade app ./chart")
    assert list(drift(audit_of("app"))) == ["spec.n"]


def test_a_preview_tells_the_source_from_a_hotfix(space, version, monkeypatch):
    install(space, flags="--set size=m")
    space.patch("cm/settings", {"data": {"fixed": "no"}})
    space.write("values.yaml", "colour: green")
    monkeypatch.setattr(tempfile, "tempdir", str(space.folder / "chart/charts"))
    (space.folder / "chart/charts").mkdir()
    monkeypatch.setenv("HELM_KUBECONTEXT", "some-other-cluster")
    audit = audit_of("app", values=["values.yaml", {"colour": "blue"}])
    assert drift(audit, "declared", "origin") == {"data.colour": ("blue", "source"), "data.fixed": ("yes", "cluster")}
    assert not list((space.folder / "chart/charts").iterdir())
    assert drift(audit_of("app", chart="chart", reuse_values=False), "declared")["data.size"] == "s"


def test_a_new_chart_drops_fields_and_objects(space, version):
    kept = merged(config_map("kept"), {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
    install(space, config_map(a="1", b="1"), config_map("dropped"), config_map("gone"), kept)
    space.sh("kubectl delete cm gone")
    space.chart("next", [config_map(a="1"), config_map("new")])
    audit = audit_of("app", chart="next")
    assert verdicts(audit) == {
        "it": ("drifted", "update"),
        "new": ("missing", "create"),
        "dropped": ("orphaned", "delete"),
        "kept": ("orphaned", "none"),
        "gone": ("in-sync", "none"),
    }
    assert set(audit.drift["origin"]) == {"source"}
    assert json.loads(audit.resources_map("dry_run")[f"configmap/v1/{space.name}/it"])["data"] == {"a": "1"}


def test_a_chart_that_the_record_cannot_reproduce_is_asked_for(space):
    install(space, config_map(token="{{ randAlphaNum 12 }}"))
    with pytest.raises(kd.KdriftError, match="Pass chart="):
        audit_of("app", values={"a": 1})


def test_a_render_error_has_helms_words_and_no_secret(space, version):
    install(space)
    space.chart("bad", [config_map(a="{{ fail (cat `cannot use` .Values.key) }}")])
    with pytest.raises(kd.KdriftError, match=r"cannot use \(secret\)"):
        audit_of("app", chart="bad", values={"key": "top-secret-key"}, sensitive=["key"])


def test_sensitive_values_old_and_new(space, version):
    uses = config_map(
        url="db://{{ .Values.db.pass }}@host", basic="{{ cat `u` .Values.db.pass | b64enc }}", plain="seen"
    )
    install(space, uses, flags="--set db.pass=first-password")
    audit = audit_of("app", values={"db": {"pass": "second-password"}}, sensitive=["db", "typo"])
    assert drift(audit, "declared", "live") == dict.fromkeys(["data.basic", "data.url"], ("(secret)", "(secret)"))
    shown = everything_shown(audit, space.folder)
    assert "-password" not in shown
    assert "seen" in shown
    assert "typo" in warned(audit, "unused-rule")[0]["message"]


def test_a_failed_upgrade_and_a_failed_install_warn(space, version):
    install(space)
    space.chart("bad", [service(ports=[{"port": 70000}])])
    space.sh("! helm upgrade app ./bad; ! helm install broken ./bad")
    assert "revision 2 is failed" in warned(audit_of("app"), "release-state")[0]["message"]
    assert "no deployed revision" in warned(audit_of("broken"), "release-state")[0]["message"]


def test_a_release_in_configmaps_is_found_and_previewed(space):
    space.env["HELM_DRIVER"] = "configmap"
    install(space)
    assert list(drift(audit_of("app", values={"size": "l"}))) == ["data.size"]


def test_absent_uninstalled_and_unreadable_releases_raise(space):
    install(space)
    with pytest.raises(kd.KdriftError, match=f"'ap' was not found in namespace '{space.name}'"):
        audit_of("ap")
    with pytest.raises(kd.KdriftError, match="secrets is forbidden"):
        kd.collect(kd.helm("app"), kubeconfig=space.allow("list", "configmaps"))
    space.sh("helm uninstall app --keep-history")
    with pytest.raises(kd.KdriftError, match="was uninstalled"):
        audit_of("app")


@pytest.mark.parametrize(
    ("data", "words"), [(b"not json", "damaged"), (b" " * 2**21, "more than the limit")], ids=["damaged", "huge"]
)
def test_one_bad_record_is_an_error_and_stops_nothing(space, monkeypatch, data, words):
    install(space)
    monkeypatch.setattr(limits, "FILE_BYTES", 2**20)
    labels = {"owner": "helm", "name": "bad", "status": "deployed", "version": "1"}
    release = base64.b64encode(gzip.compress(data)).decode()
    space.provide(
        obj("Secret", "sh.helm.release.v1.bad.v1", metadata={"labels": labels}, stringData={"release": release})
    )
    resources = audit_of(all_namespaces=True).resources
    assert resources.loc[resources["namespace"] == space.name, "status"].tolist() == ["in-sync", "error"]
    with pytest.raises(kd.KdriftError, match=words):
        audit_of("bad")


def test_resources_map(space, version):
    role = obj("ClusterRole", "$NS", "rbac.authorization.k8s.io/v1")
    install(space, workload(replicas=1), obj("Secret", stringData={"k": "one"}), config_map("gone"), role)
    space.sh("kubectl scale deploy/it --replicas=3")
    fresh = audit_of("app")
    keys = [f"clusterrole.rbac.authorization.k8s.io/v1//{space.name}"]
    keys += [
        f"{kind}/v1/{space.name}/{name}"
        for kind, name in (("configmap", "gone"), ("deployment.apps", "it"), ("secret", "it"))
    ]
    assert list(fresh.resources_map()) == keys
    assert fresh.resources_map("live") == fresh.resources_map("dry_run") == audit_of("app").resources_map()
    assert json.loads(fresh.resources_map()[keys[2]])["metadata"] == {"name": "it", "namespace": space.name}
    space.patch("secret/it", {"stringData": {"k": "two"}})
    space.sh("kubectl set image deploy/it main=app:2; kubectl delete cm gone")
    for compare in ("server", "local"):
        audit = kd.collect(kd.helm("app"), compare=compare).audit()
        live, wanted = audit.resources_map("live"), audit.resources_map("dry_run")
        assert [key for key in wanted if live.get(key) != wanted[key]] == keys[1:]
        assert keys[1] not in live
        assert wanted[keys[2]] == fresh.resources_map()[keys[2]]
