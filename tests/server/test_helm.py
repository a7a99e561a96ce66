"""Releases made by the real Helm 3 and Helm 4."""

import base64
import contextlib
import gzip
import json
import tempfile
from types import SimpleNamespace

import pytest

import kdrift_nb as kd
from kdrift_nb.io import limits
from kdrift_nb.sandbox.tools import fetch
from tests.harness import MAIN, config_map, drift, everything_shown, merged, obj, service, verdicts, warned, workload
from tests.helm import SETTINGS, audit_of, install, use_helm


@pytest.fixture(scope="module", params=[3, 4], ids=["helm3", "helm4"])
def helm_space(request, shared_space):
    """`shared_space`, with each version of helm."""

    @contextlib.contextmanager
    def open_space():
        with shared_space() as space, pytest.MonkeyPatch.context() as monkeypatch:
            use_helm(request.param, space)
            monkeypatch.setenv("PATH", space.env["PATH"])
            yield space

    return open_space


@pytest.fixture(scope="module")
def without_helm(helm_space):
    """Audits of a release, made with no program on PATH."""
    hook = merged(config_map("hook"), {"metadata": {"annotations": {"helm.sh/hook": "pre-upgrade"}}})
    with helm_space() as space, pytest.MonkeyPatch.context() as monkeypatch:
        install(space, SETTINGS, workload(), service("gone"), hook)
        monkeypatch.setenv("PATH", "")
        installed = audit_of("app")
        space.sh("kubectl set image deploy/it main=app:2; kubectl delete service gone")
        return SimpleNamespace(namespace=space.name, installed=installed, edited=audit_of("app"))


def test_a_release_just_installed_is_in_sync(without_helm):
    assert set(verdicts(without_helm.installed).values()) == {("in-sync", "none")}


def test_edits_to_a_release_come_from_the_cluster(without_helm):
    assert drift(without_helm.edited, "origin") == {f"{MAIN}.image": "cluster", ".": "cluster"}


def test_objects_are_declared_in_a_revision(without_helm):
    assert set(without_helm.edited.resources["declared_in"]) == {f"release {without_helm.namespace}/app, revision 1"}


def test_a_preview_needs_the_helm_program(space, monkeypatch):
    install(space)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(kd.KdriftError, match="needs the program helm"):
        audit_of("app", values={})


def test_a_conflict_is_foreseen_exactly_when_the_upgrade_fails(space, helm_version):
    install(space)
    space.patch("cm/settings", {"data": {"fixed": "no"}})
    conflicts = [warning["path"] for warning in warned(audit_of("app"), "apply-conflict")]
    assert conflicts == {3: [], 4: ["data.fixed"]}[helm_version]
    assert bool(space.sh("helm upgrade app ./chart", check=False).returncode) == bool(conflicts)


def test_a_helm_3_release_keeps_an_edit_to_a_custom_resource(space, helm_version):
    helm3 = fetch("kubernetes-helm 3.19.*") / "bin/helm"
    space.chart("chart", [space.install({"n": {"type": "integer"}})(n=1)])
    space.sh(f"{helm3} install app ./chart")
    space.patch(f"gizmos.{space.group}/it", {"spec": {"n": 2}})
    audit = audit_of("app")
    assert [warning["path"] for warning in warned(audit, "not-reverted")] == ["spec.n"]
    assert verdicts(audit) == {"it": ("drifted", "none")}
    space.sh("helm upgrade app ./chart")
    assert list(drift(audit_of("app"))) == ["spec.n"]


@pytest.fixture(scope="module")
def previews(helm_space):
    """Previews of a release that was installed with --set and then edited by hand."""
    with helm_space() as space, pytest.MonkeyPatch.context() as monkeypatch:
        install(space, flags="--set size=m")
        space.patch("cm/settings", {"data": {"fixed": "no"}})
        space.write("values.yaml", "colour: green")
        temporary_folder = space.folder / "temporary"
        temporary_folder.mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(temporary_folder))
        monkeypatch.setenv("HELM_KUBECONTEXT", "some-other-cluster")  # A preview must not follow it.
        return SimpleNamespace(
            new_values=audit_of("app", values=["values.yaml", {"colour": "blue"}], reuse_values=True),
            reset_values=audit_of("app", chart="chart", reuse_values=False),
            temporary_folder=temporary_folder,
        )


def test_a_preview_tells_the_source_from_a_hotfix(previews):
    found = drift(previews.new_values, "declared", "origin")
    assert found == {"data.colour": ("blue", "source"), "data.fixed": ("yes", "cluster")}


def test_a_preview_can_leave_out_the_deployed_values(previews):
    assert drift(previews.reset_values, "declared")["data.size"] == "s"


def test_a_preview_leaves_no_file_behind(previews):
    assert list(previews.temporary_folder.iterdir()) == []


@pytest.fixture(scope="module")
def new_chart(helm_space):
    """The preview of a chart that drops a field and several objects, and adds one."""
    kept = merged(config_map("kept"), {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
    with helm_space() as space:
        install(space, config_map(a="1", b="1"), config_map("dropped"), config_map("gone"), kept)
        space.sh("kubectl delete cm gone")
        space.chart("next", [config_map(a="1"), config_map("new")])
        return SimpleNamespace(namespace=space.name, audit=audit_of("app", chart="next"))


def test_a_new_chart_gives_each_object_its_action(new_chart):
    assert verdicts(new_chart.audit) == {
        "it": ("drifted", "update"),
        "new": ("missing", "create"),
        "dropped": ("orphaned", "delete"),
        "kept": ("orphaned", "none"),
        "gone": ("in-sync", "none"),
    }


def test_what_a_new_chart_changes_comes_from_the_source(new_chart):
    assert set(new_chart.audit.drift["origin"]) == {"source"}


def test_a_field_that_a_new_chart_drops_is_not_in_the_dry_run(new_chart):
    dry_run = new_chart.audit.resources_map("dry_run")[f"configmap/v1/{new_chart.namespace}/it"]
    assert json.loads(dry_run)["data"] == {"a": "1"}


def test_a_chart_that_the_record_cannot_reproduce_is_asked_for(space):
    space.chart("chart/charts/part", [config_map("part")])
    install(space)
    with pytest.raises(kd.KdriftError, match="Pass chart="):
        audit_of("app", values={"a": 1})


def test_a_render_error_has_helms_words_and_no_secret(space, helm_version):
    install(space)
    space.chart("bad", [config_map(a="{{ fail (cat `cannot use` .Values.key) }}")])
    with pytest.raises(kd.KdriftError, match=r"cannot use \(secret\)"):
        audit_of("app", chart="bad", values={"key": "top-secret-key"}, sensitive=["key"])


@pytest.fixture(scope="module")
def new_password(helm_space):
    """The preview of a new value for a sensitive password."""
    uses = config_map(
        url="db://{{ .Values.db.pass }}@host", basic="{{ cat `u` .Values.db.pass | b64enc }}", plain="seen"
    )
    with helm_space() as space:
        install(space, uses, flags="--set db.pass=first-password")
        return audit_of("app", values={"db": {"pass": "second-password"}}, sensitive=["db", "typo"])


def test_a_changed_sensitive_value_is_drift(new_password):
    hidden = ("(secret)", "(secret)")
    assert drift(new_password, "declared", "live") == {"data.basic": hidden, "data.url": hidden}


def test_sensitive_values_old_and_new_are_hidden_and_others_are_not(new_password, tmp_path):
    shown = everything_shown(new_password, tmp_path)
    assert "-password" not in shown
    assert "seen" in shown


def test_a_sensitive_key_that_matches_nothing_warns(new_password):
    assert "typo" in warned(new_password, "unused-rule")[0]["message"]


def test_a_failed_upgrade_warns(space, helm_version):
    install(space)
    space.chart("bad", [service(ports=[{"port": 70000}])])
    space.sh("! helm upgrade app ./bad")
    assert "revision 2 is failed" in warned(audit_of("app"), "release-state")[0]["message"]


def test_a_failed_install_is_an_error(space, helm_version):
    space.chart("bad", [service(ports=[{"port": 70000}])])
    space.sh("! helm install broken ./bad")
    assert "no deployed revision" in audit_of("broken").resources["error"].dropna().item()


def test_a_release_in_configmaps_is_found_and_previewed(space):
    space.env["HELM_DRIVER"] = "configmap"
    install(space)
    assert list(drift(audit_of("app", values={"size": "l"}))) == ["data.size"]


def test_an_absent_release_raises(space):
    install(space)
    with pytest.raises(kd.KdriftError, match=f"'ap' was not found in namespace '{space.name}'"):
        audit_of("ap")


def test_an_unreadable_release_raises(space):
    install(space)
    with pytest.raises(kd.KdriftError, match="secrets is forbidden"):
        kd.collect(kd.helm("app"), kubeconfig=space.allow("list", "configmaps"))


def test_an_uninstalled_release_raises(space):
    install(space)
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


@pytest.fixture(scope="module")
def mapped(helm_space):
    """Audits of a release that was only scaled, and of the same after three of its objects were edited."""
    role = obj("ClusterRole", "$NS", "rbac.authorization.k8s.io/v1")
    with helm_space() as space:
        install(space, workload(replicas=1), obj("Secret", stringData={"k": "one"}), config_map("gone"), role)
        space.sh("kubectl scale deploy/it --replicas=3")
        scaled, scaled_again = audit_of("app"), audit_of("app")
        space.patch("secret/it", {"stringData": {"k": "two"}})
        space.sh("kubectl set image deploy/it main=app:2; kubectl delete cm gone")
        return SimpleNamespace(
            scaled=scaled,
            scaled_again=scaled_again,
            edited={compare: kd.collect(kd.helm("app"), compare=compare).audit() for compare in ("server", "local")},
            namespace=space.name,
            role=f"clusterrole.rbac.authorization.k8s.io/v1//{space.name}",
            config_map=f"configmap/v1/{space.name}/gone",
            deployment=f"deployment.apps/v1/{space.name}/it",
            secret=f"secret/v1/{space.name}/it",
        )


def test_resources_map_has_a_key_for_each_object(mapped):
    assert list(mapped.scaled.resources_map()) == [mapped.role, mapped.config_map, mapped.deployment, mapped.secret]


def test_resources_map_leaves_out_what_a_subresource_wrote(mapped):
    assert mapped.scaled.resources_map("live") == mapped.scaled.resources_map("dry_run")


def test_resources_map_is_the_same_on_every_run(mapped):
    assert mapped.scaled.resources_map() == mapped.scaled_again.resources_map()


def test_resources_map_leaves_out_the_servers_metadata(mapped):
    deployment = json.loads(mapped.scaled.resources_map()[mapped.deployment])
    assert deployment["metadata"] == {"name": "it", "namespace": mapped.namespace}


@pytest.mark.parametrize("compare", ["server", "local"])
def test_the_sides_of_resources_map_differ_for_the_edited_objects(mapped, compare):
    live, wanted = mapped.edited[compare].resources_map("live"), mapped.edited[compare].resources_map("dry_run")
    differing = [key for key in wanted if live.get(key) != wanted[key]]
    assert differing == [mapped.config_map, mapped.deployment, mapped.secret]


@pytest.mark.parametrize("compare", ["server", "local"])
def test_a_deleted_object_is_not_in_the_live_resources_map(mapped, compare):
    assert mapped.config_map not in mapped.edited[compare].resources_map("live")


@pytest.mark.parametrize("compare", ["server", "local"])
def test_the_dry_run_side_of_resources_map_undoes_an_edit(mapped, compare):
    wanted = mapped.edited[compare].resources_map("dry_run")
    assert wanted[mapped.deployment] == mapped.scaled.resources_map()[mapped.deployment]
