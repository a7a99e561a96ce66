"""What a sync would do under each option. kubectl, which Argo CD embeds, is the judge."""

import pytest

import kdrift_nb as kd
from tests.gitops import ARGO, annotated
from tests.harness import MAIN, config_map, drift, merged, obj, records, row, service, verdicts, warned, workload

SERVER_SIDE, REPLACE = ["ServerSideApply=true"], ["Replace=true"]
DEBUG = f'{MAIN}.env[name="DEBUG"]'
WEB = workload(container={"env": [{"name": "MODE", "value": "a"}]}, replicas=2)
SETTINGS = config_map(colour="red")


def ignoring(**entry):
    return {"ignoreDifferences": [{"group": "apps", "kind": "Deployment", **entry}]}


@pytest.mark.parametrize("options", [[], SERVER_SIDE, REPLACE], ids=["default", "server-side", "replace"])
def test_what_was_just_synced_is_in_sync(argo, options):
    argo.deploy(WEB, service("web"), obj("Secret", "key", stringData={"a": "b"}), options=options)
    assert set(verdicts(argo.audit()).values()) == {("in-sync", "none")}


@pytest.mark.parametrize("options", [[], SERVER_SIDE, REPLACE], ids=["default", "server-side", "replace"])
@pytest.mark.parametrize("manager", ["kubectl-set", "tracing-agent"])
def test_it_foretells_whether_a_sync_removes_a_variable(space, argo, options, manager):
    argo.deploy(WEB, options=options)
    space.sh(f"kubectl set env deployment/it DEBUG=1 --field-manager={manager}")
    [(_, action)] = verdicts(argo.audit()).values()
    argo.send(WEB, options=options)
    was_removed = "DEBUG" not in space.sh("kubectl get deployment/it -o json")
    assert (action, was_removed) == (("update", True) if options == REPLACE else ("none", False))


@pytest.mark.parametrize("options", [[], SERVER_SIDE, REPLACE], ids=["default", "server-side", "replace"])
def test_every_sync_removes_a_key_that_kubectl_apply_added(space, argo, options):
    argo.deploy(SETTINGS, options=options)
    space.deploy(config_map(colour="red", extra="x"), how="kubectl apply -f")
    space.declare(SETTINGS)
    for audit in (argo.audit(), space.audit()):  # With -f, the deployer and its options are inferred.
        assert drift(audit, "why") == {"data.extra": "the next apply removes it"}
        assert verdicts(audit) == {"it": ("drifted", "update")}
    argo.send(SETTINGS, options=options)
    assert space.sh("kubectl get configmap/it -o jsonpath={.data.extra}") == ""


def test_with_the_migration_off_the_key_stays(space, argo):
    argo.deploy(SETTINGS, options=[*SERVER_SIDE, "ClientSideApplyMigration=false"])
    space.deploy(config_map(colour="red", extra="x"), how="kubectl apply -f")
    assert verdicts(argo.audit()) == {"it": ("drifted", "none")}


@pytest.mark.parametrize("only_out_of_sync", [False, True])
def test_replace_with_force_recreates_at_every_sync(space, argo, only_out_of_sync):
    forced = annotated(config_map("forced", a="1"), f"{ARGO}/sync-options", "Force=true")
    untouched = merged(forced, {"metadata": {"name": "untouched"}})
    options = [*REPLACE, "Force=true", *["ApplyOutOfSyncOnly=true"] * only_out_of_sync]
    argo.deploy(forced, untouched, config_map("plain", a="1"), options=options)
    for name in ("forced", "plain"):
        space.patch(f"configmap/{name}", {"data": {"a": "2"}})
    audit = argo.audit()
    assert verdicts(audit) == {
        "forced": ("drifted", "replace"),
        "plain": ("drifted", "update"),  # Force among the Application's options does nothing.
        "untouched": ("in-sync", "none" if only_out_of_sync else "replace"),
    }
    assert [one["path"] for one in records(audit.replacements)] == ["data.a", *["."] * (not only_out_of_sync)]
    assert set(audit.replacements["evidence"]) == {"sync-option"}


def test_options_on_the_live_object_count_too(space, argo):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    argo.deploy(obj("PersistentVolumeClaim", spec=spec))
    space.sh(f"kubectl annotate pvc/it {ARGO}/sync-options=Replace=true,Force=true")
    assert argo.audit().resources["impact"].item().startswith("data-loss")


def test_a_forced_apply_with_a_typo_puts_the_old_object_back(space, argo):
    forced = annotated(SETTINGS, f"{ARGO}/sync-options", "Force=true")
    argo.deploy(forced)
    argo.push(mistyped := merged(forced, {"metadata": {"labels": {"tier": "a b"}}}))
    [said] = records(argo.audit(revision="HEAD").resources)
    assert (said["action"], said["fails"]) == ("replace", True)
    uid = "kubectl get configmap/it -o jsonpath={.metadata.uid}"
    before = space.sh(uid)
    space.declare(mistyped)
    assert space.sh("kubectl apply --force -f app.json", check=False).returncode != 0
    assert space.sh(uid) not in ("", before)


def test_an_application_may_name_the_manager_to_migrate_from(space, argo):
    argo.deploy(SETTINGS, options=SERVER_SIDE)
    space.patch("configmap/it", {"data": {"extra": "x"}}, "old-tool")
    assert verdicts(argo.audit()) == {"it": ("drifted", "none")}
    space.sh(f"kubectl annotate application/app {ARGO}/client-side-apply-migration-manager=old-tool")
    assert verdicts(argo.audit()) == {"it": ("drifted", "update")}


@pytest.mark.parametrize(("allows_empty", "action"), [(False, "none"), (True, "delete")])
def test_no_sync_leaves_an_application_empty_unless_that_is_allowed(argo, allows_empty, action):
    argo.deploy(SETTINGS, syncPolicy={"automated": {"prune": True, "allowEmpty": allows_empty}})
    argo.push()
    assert verdicts(argo.audit(revision="HEAD")) == {"it": ("orphaned", action)}


def test_only_marked_objects_are_pruned_and_their_own_option_wins(space, argo):
    own = [annotated(config_map(word), f"{ARGO}/sync-options", f"Prune={word}") for word in ("true", "confirm")]
    unmarked = merged(own[0], {"metadata": {"name": "unmarked"}})
    argo.deploy(
        SETTINGS,
        config_map("plain"),
        unmarked,
        *own,
        options=["Prune=false"],
        syncPolicy={"automated": {"prune": True}},
    )
    space.sh(f"kubectl annotate configmap/unmarked {ARGO}/tracking-id-")
    argo.push(SETTINGS, obj("Lease", "lease", "coordination.k8s.io/v1"))
    actions = {name: action for name, (_, action) in verdicts(argo.audit(revision="HEAD")).items()}
    assert actions == {
        "it": "none",
        "plain": "none",
        "unmarked": "none",
        "true": "delete",
        "confirm": "delete",
        "lease": "unknown",
    }


def test_a_replace_that_the_server_would_refuse_is_a_warning(space, argo):
    claim = obj(
        "PersistentVolumeClaim", spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    )
    argo.deploy(claim, options=REPLACE)
    space.patch("pvc/it", {"spec": {"volumeName": "bound"}}, "kube-controller-manager")
    audit = argo.audit()
    assert "immutable" in warned(audit, "dry-run-rejected")[0]["message"]
    assert "immutable" in space.sh("kubectl replace -f sent.json", check=False).stderr


def test_a_hook_that_stays_is_no_drift_and_no_orphan(space, argo):
    argo.deploy(SETTINGS, annotated(config_map("hook"), f"{ARGO}/hook", "PreSync"))
    for repo in ("git", None):
        assert verdicts(argo.audit(repo=repo)) == {"it": ("in-sync", "none"), "hook": ("untracked", "unknown")}
    assert verdicts(kd.collect(kd.last_applied()).audit())["hook"] == ("in-sync", "none")


@pytest.mark.parametrize(
    "entry",
    [
        {"jsonPointers": ["/spec/template/spec/containers/0/env/1"]},
        {"jqPathExpressions": ['.spec.template.spec.containers[]?.env[] | select(.value == "1")']},
        {"managedFieldsManagers": ["kubectl-set"], "name": "it", "namespace": "$NS"},
    ],
    ids=["pointer", "jq", "manager"],
)
def test_an_ignore_setting_covers_what_it_names_and_no_more(space, argo, entry):
    argo.deploy(WEB, **ignoring(**entry))
    space.sh("kubectl set env deployment/it DEBUG=1")
    space.patch("deployment/it", {"spec": {"replicas": 3}})
    audit = argo.audit()
    assert list(drift(audit)) == ["spec.replicas"]
    assert row(audit, f"{DEBUG}.value")["ignored_as"] == "computed"


def test_a_select_finds_an_element_that_was_put_first(space, argo):
    path = '.spec.template.spec.tolerations[] | select(.key == "spot")'
    argo.deploy(
        workload(pod={"tolerations": [{"key": "gpu", "operator": "Exists"}]}), **ignoring(jqPathExpressions=[path])
    )
    added = [{"key": key, "operator": "Exists"} for key in ("spot", "other")]
    space.patch(
        "deployment/it", [{"op": "add", "path": "/spec/template/spec/tolerations/0", "value": one} for one in added]
    )
    assert sorted(drift(argo.audit(), "live").values()) == ["Exists", "other"]


@pytest.mark.parametrize("entry", [{"name": "another"}, {"group": ""}, {"namespace": "elsewhere"}])
def test_an_ignore_setting_for_other_objects_hides_nothing(space, argo, entry):
    argo.deploy(WEB, **ignoring(jsonPointers=["/spec/replicas"], **entry))
    space.patch("deployment/it", {"spec": {"replicas": 3}})
    assert list(drift(argo.audit())) == ["spec.replicas"]


def test_a_jq_path_that_is_not_understood_hides_nothing_and_says_so(space, argo):
    argo.deploy(WEB, **ignoring(jqPathExpressions=[".spec | select(.replicas > 1)"]))
    space.patch("deployment/it", {"spec": {"replicas": 3}})
    audit = argo.audit()
    assert list(drift(audit)) == ["spec.replicas"]
    assert ".replicas > 1" in warned(audit, "untranslated-ignore")[0]["message"]


@pytest.mark.parametrize(
    ("options", "verdict"), [([], ("drifted", "replace")), (["RespectIgnoreDifferences=true"], ("in-sync", "none"))]
)
def test_a_sync_sends_an_ignored_field_unless_it_respects_the_setting(space, argo, options, verdict):
    ignore = {"ignoreDifferences": [{"kind": "ConfigMap", "jsonPointers": ["/data/colour"]}]}
    argo.deploy(SETTINGS | {"immutable": True}, options=options, **ignore)
    argo.push(config_map(colour="blue") | {"immutable": True})
    audit = argo.audit(revision="HEAD")
    assert verdicts(audit) == {"it": verdict}
    assert audit.warnings.empty


def test_the_installations_settings_count(space, argo):
    data = {
        "application.resourceTrackingMethod": "label",
        "application.instanceLabelKey": "example.com/app",
        "resource.exclusions": "[{apiGroups: [''], kinds: [Endpoints]}]",
        "resource.customizations.ignoreDifferences.apps_Deployment": "jsonPointers: [/spec/replicas]",
    }
    space.provide(config_map("argocd-cm", **data))
    argo.push(WEB, obj("Endpoints", "excluded"))
    argo.sync(merged(WEB, {"metadata": {"labels": {"example.com/app": "app"}}}))
    space.patch("deployment/it", {"spec": {"replicas": 3}})
    assert verdicts(argo.audit()) == {"it": ("in-sync", "update"), "excluded": ("untracked", "unknown")}
