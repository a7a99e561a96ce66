"""An object is judged in the cluster as the whole change leaves it."""

import base64
import shutil

import pytest

import kdrift_nb as kd
from tests.gitops import ARGO, FLUX, PRUNE, annotated, application, commit, errors, flux_source, kustomization
from tests.harness import (
    CLIENT_SIDE,
    MAIN,
    config_map,
    crd,
    drift,
    everything_shown,
    gizmo,
    merged,
    obj,
    records,
    verdicts,
    warned,
    workload,
)
from tests.helm import use_helm

SPEC = {"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Gi"}}}
CLAIM = obj("PersistentVolumeClaim", "data", spec=SPEC)
STAYS = config_map("stays")
FINALIZER = {"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}
REGISTRY = flux_source("OCIRepository", "chart", url="oci://127.0.0.1:1/chart", ref={"tag": "1.0.0"})
RELEASE = obj(
    "HelmRelease",
    "app",
    "helm.toolkit.fluxcd.io/v2",
    spec={"interval": "1m", "chartRef": {"kind": "OCIRepository", "name": "chart"}},
)
DELETED, LEFT = ("orphaned", "delete"), ("in-sync", "none")
MODE = {"mode": {"type": "string", "enum": ["a"]}}


def by_name(audit, column):
    return {row["name"]: row[column] for row in records(audit.resources)}


def own(space, target, *owners):
    uids = [space.sh(f"kubectl get configmap/{name} -o jsonpath={{.metadata.uid}}") for name in owners]
    references = [
        {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid}
        for name, uid in zip(owners, uids, strict=True)
    ]
    space.patch(target, {"metadata": {"ownerReferences": references}}, "an-operator")


def install(space, *objects):
    space.chart("chart", objects)
    space.sh("helm install app ./chart")


def upgrade(space, *objects, **options):
    space.chart("chart", objects)
    return kd.collect(kd.helm("app", chart="chart"), **options).audit()


def test_an_owner_takes_its_dependants_along_and_the_reports_show_one_deletion(space):
    install(space, STAYS, config_map("owner"), config_map("middle"), config_map("shared"))
    space.provide(CLAIM)
    own(space, "configmap/middle", "owner")
    own(space, "pvc/data", "middle")
    own(space, "configmap/shared", "owner", "stays")
    audit = upgrade(space, STAYS, config_map("middle"), config_map("shared"))
    assert verdicts(audit) == {"owner": DELETED, "middle": DELETED, "shared": LEFT, "stays": LEFT}
    claim, middle = f"persistentvolumeclaim/{space.name}/data", f"configmap/{space.name}/middle"
    assert by_name(audit, "impact")["owner"] == f"data-loss: it takes along {claim} and 1 more object."
    assert audit.drift.loc[middle, "why"].item() == f"it is deleted with configmap/{space.name}/owner"
    with pytest.raises(kd.DriftError, match="data-loss"):
        audit.check(fail_on="data-loss")
    for report in (audit.to_text(), audit.to_markdown()):
        assert (report.count("applying deletes it"), report.count(middle)) == (1, 1)
    assert "With it:" in audit.to_html()
    assert "It is deleted with configmap/" in audit.to_junit()
    assert f"with it: {middle}" in everything_shown(audit, space.folder)
    audit.snapshot.save("saved.kdrift")
    assert kd.load("saved.kdrift").audit().to_text() == audit.to_text()


def test_the_parts_of_a_workload_are_not_named(space):
    install(space, STAYS, workload(replicas=1))
    space.wait("kubectl get replicasets -o name | grep -q it")
    assert by_name(upgrade(space, STAYS), "impact")["it"] == "downtime: its Pods stop."


def test_only_a_deletion_costs_requests_and_a_kind_that_cannot_be_listed_makes_it_unknown(space):
    install(space, STAYS, config_map("notes"))
    space.forget_requests()
    upgrade(space, STAYS, config_map("notes", a="1"))
    assert not [one for one in space.requests() if "persistentvolumeclaims" in one]
    narrow = space.allow("get,list,patch", "configmaps,secrets")
    assert by_name(upgrade(space, STAYS), "impact")["notes"].startswith("removed")
    assert by_name(upgrade(space, STAYS, kubeconfig=narrow), "impact")["notes"].startswith("unknown")


def test_an_encrypted_value_of_an_object_that_is_taken_along_stays_hidden(space):
    install(space, STAYS, config_map("owner"))
    space.provide(config_map(word="abc"))
    own(space, "configmap/it", "owner")
    cipher = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]"
    space.declare(config_map(word=cipher) | {"sops": {"mac": cipher, "version": "3.9.0"}})
    space.chart("chart", [STAYS])
    snapshot = kd.collect(kd.helm("app", chart="chart"), kd.manifests("app.json"))
    assert verdicts(snapshot.audit())["it"] == DELETED
    assert b'"abc"' not in b"".join(snapshot.contents.lines)


def test_a_definition_loses_data_only_if_it_has_objects(space):
    install(space, STAYS, crd(space.group, MODE))
    space.wait(f"kubectl get gizmos.{space.group}")
    name = f"gizmos.{space.group}"
    assert by_name(upgrade(space, STAYS), "impact")[name].startswith("removed")
    space.provide(gizmo())
    assert by_name(upgrade(space, STAYS), "impact")[name].startswith("data-loss: deleting the definition deletes its 1")


def test_nothing_can_be_created_in_a_namespace_that_the_change_deletes(space):
    install(space, STAYS, obj("Namespace", "$NS-inner"))
    audit = upgrade(space, STAYS, merged(config_map("late"), {"metadata": {"namespace": "$NS-inner"}}))
    assert by_name(audit, "fails")["late"]


@pytest.mark.parametrize("has_finalizer", [True, False])
def test_a_child_application_that_goes_with_its_folder(space, argo, has_finalizer):
    kept = [annotated(config_map("opts-out"), f"{ARGO}/sync-options", "Delete=false")]
    kept.append(annotated(config_map("kept"), "helm.sh/resource-policy", "keep"))
    child = merged(application(), FINALIZER if has_finalizer else {})
    argo.push(CLAIM, *kept, path="child")
    argo.push(child, STAYS)
    argo.sync(CLAIM, *kept, name="child", source=child["spec"]["source"])
    argo.sync(child, STAYS, syncPolicy=PRUNE)
    shutil.rmtree(space.folder / "git/child")
    argo.push(STAYS)
    every, named = (argo.audit(name, revision="HEAD") for name in (None, "app"))
    space.patch("application/child", {"metadata": {"finalizers": None}})
    claim = DELETED if has_finalizer else LEFT
    assert verdicts(every) == {"child": DELETED, "data": claim, "opts-out": LEFT, "kept": LEFT, "stays": LEFT}
    for audit in (every, named):
        assert errors(audit) == {}
        assert by_name(audit, "impact")["child"].startswith("data-loss" if has_finalizer else "removed")


@pytest.mark.parametrize(
    ("settings", "deletes"),
    [
        ({}, True),
        ({"prune": False}, False),
        ({"prune": False, "deletionPolicy": "Delete"}, True),
        ({"deletionPolicy": "Orphan"}, False),
        ({"suspend": True}, False),
    ],
)
def test_a_kustomization_that_is_dropped(space, flux, settings, deletes):
    flux.push(CLAIM, annotated(config_map("kept"), f"{FLUX}/prune", "disabled"), path="child")
    flux.deploy(kustomization(**settings), STAYS)
    flux.reconcile("child", **settings)
    shutil.rmtree(space.folder / "git/child")
    flux.push(STAYS)
    audit = flux.audit(None, revision="HEAD")
    assert verdicts(audit) == {"child": DELETED, "data": DELETED if deletes else LEFT, "kept": LEFT, "stays": LEFT}


def test_a_new_kustomization_is_rendered(space, flux):
    flux.deploy(STAYS)
    flux.push(CLAIM, path="child")
    flux.push(STAYS, kustomization())
    new = ("missing", "create")
    assert verdicts(flux.audit(None, revision="HEAD")) == {"stays": LEFT, "child": new, "data": new}


def test_a_helm_release_that_is_dropped_is_uninstalled(space, flux):
    space.chart("git/chart", [CLAIM, annotated(config_map("kept"), "helm.sh/resource-policy", "keep")])
    flux.push(RELEASE, REGISTRY, path="root")
    flux.reconcile("root")
    flux.install()
    space.sh("kubectl annotate pvc/data helm.sh/resource-policy=keep")  # An uninstall reads only the manifest.
    flux.push(REGISTRY, path="root")
    said = verdicts(flux.audit(None, revision="HEAD"))
    assert (said["app"], said["data"], said["kept"]) == (DELETED, DELETED, LEFT)
    space.sh("helm uninstall app --wait")
    assert space.sh("kubectl get pvc/data configmap/kept --ignore-not-found -o name").split() == ["configmap/kept"]


@pytest.mark.parametrize("prunes", [True, False])
def test_a_claim_that_moves_to_another_kustomization(space, flux, prunes):
    flux.push(config_map("other"), path="other")
    flux.deploy(CLAIM, STAYS, prune=prunes)
    flux.reconcile("other")
    flux.push(STAYS)
    flux.push(config_map("other"), CLAIM, path="other")
    audit = flux.audit(None, revision="HEAD")
    assert (by_name(audit, "action")["data"], by_name(audit, "fails")["data"]) == (
        "replace" if prunes else "update",
        False,
    )
    assert list(audit.replacements["evidence"]) == ["prune"] * prunes


@pytest.mark.parametrize(("colour", "status"), [("red", "in-sync"), ("blue", "drifted")])
def test_two_kustomizations_that_declare_one_object(space, flux, colour, status):
    flux.push(config_map(colour=colour), path="other")
    flux.deploy(config_map(colour="red"))
    flux.reconcile("other")
    audit = flux.audit(None)
    assert audit.status == status
    assert ("declares it differently" in everything_shown(audit, space.folder)) == (status == "drifted")


@pytest.mark.parametrize(
    ("change", "force", "expected"),
    [
        ({"spec": {"accessModes": ["ReadWriteMany"]}}, True, ("replace", False)),
        ({"spec": {"accessModes": ["ReadWriteMany"]}}, False, ("replace", True)),
        ({"metadata": {"labels": {"tier": "a b"}}}, True, ("delete", True)),
        ({"metadata": {"labels": {"tier": "a b"}}}, False, ("unknown", True)),
    ],
)
def test_what_force_does_under_flux(flux, change, force, expected):
    flux.deploy(CLAIM, force=force)
    flux.push(merged(CLAIM, change))
    [said] = records(flux.audit(revision="HEAD").resources)
    assert (said["action"], said["fails"]) == expected


def test_force_deletes_nothing_that_a_policy_forbids(space, flux):
    flux.deploy(CLAIM, force=True)
    space.policy("persistentvolumeclaims", "!('tier' in object.metadata.labels)", reason="Forbidden")
    flux.push(merged(CLAIM, {"metadata": {"labels": {"tier": "a"}}}))
    assert verdicts(flux.audit(revision="HEAD")) == {"data": ("drifted", "unknown")}


def test_flux_leaves_out_a_blank_bundle_and_undoes_a_restart(space, flux):
    def definition(**client):
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://127.0.0.1:1/", **client}}
        return crd(space.group, MODE, conversion={"strategy": "Webhook", "webhook": webhook})

    flux.deploy(definition(), workload(replicas=0))
    space.sh("kubectl rollout restart deployment/it")
    flux.push(definition(caBundle=base64.b64encode(b"\n").decode()), workload(replicas=0))
    assert verdicts(flux.audit(revision="HEAD")) == {f"gizmos.{space.group}": LEFT, "it": ("in-sync", "update")}


@pytest.mark.parametrize(
    ("settings", "changed", "added"),
    [
        ({}, "none", "none"),
        ({"driftDetection": {"mode": "enabled"}}, "update", "none"),
        ({"upgrade": {"force": True}}, "update", "update"),
    ],
)
def test_the_settings_of_a_helm_release_that_is_applied_on_the_client(space, flux, settings, changed, added):
    space.install({"size": {"type": "integer"}})
    space.chart("git/chart", [gizmo(size=1), config_map("notes", a="1")])
    commit(space)
    flux.release(**merged({"upgrade": {"serverSideApply": "disabled"}}, settings))
    space.patch(f"gizmos.{space.group}/it", {"spec": {"size": 2}})
    space.patch("configmap/notes", {"data": {"b": "2"}})
    assert verdicts(flux.audit()) == {"it": ("drifted", changed), "notes": ("drifted", added)}


RULE = {"x-kubernetes-validations": [{"rule": "self > 0"}]}


@pytest.mark.parametrize(
    ("properties", "spec", "action", "fails"),
    [
        (MODE | {"size": {"type": "integer"}}, {"size": 2}, "update", False),
        ({"mode": {"type": "string", "enum": ["a", "b"]}}, {"mode": "b"}, "update", False),
        ({"mode": {"type": "string", "enum": ["a", "b"]}}, {"mode": "c"}, "unknown", True),
        (MODE | {"size": {"type": "integer", "maximum": 1}}, {"size": 2}, "unknown", True),
        ({"mode": {"type": "string", "enum": ["b"]}}, {}, "none", False),  # What stays need not be valid.
        (MODE | {"size": {"type": "integer"} | RULE}, {"size": 2}, "update", None),
        ({"size": {"type": "integer"}}, {"size": 2}, "update", True),  # It still declares the field that goes.
    ],
)
def test_an_object_is_judged_by_the_schema_that_the_change_declares(space, properties, spec, action, fails):
    space.install(MODE)
    space.deploy(crd(space.group, MODE), gizmo(mode="a"))
    space.declare(crd(space.group, properties), gizmo(**{"mode": "a"} | spec))
    audit = space.audit()
    assert (by_name(audit, "action")["it"], by_name(audit, "fails")["it"]) == (action, fails)
    assert bool(warned(audit, "unknown-field")) == ("mode" not in properties)
    if fails is not None:
        apply = "kubectl apply --server-side --field-manager=ci -f app.json"
        space.sh(apply, check=False)
        space.wait(f"sleep 0.3; {'! ' * fails}{apply}")


@pytest.mark.parametrize(("spec", "fails"), [({"mode": "a"}, False), ({"mode": "b"}, True), ({"mood": "a"}, True)])
def test_an_object_of_a_new_kind(space, spec, fails):
    space.declare(crd(space.group, MODE), gizmo(**spec))
    audit = space.audit()
    assert (verdicts(audit)["it"], by_name(audit, "fails")["it"]) == (("missing", "create"), fails)


def test_an_object_that_moves_to_a_version_that_the_change_brings(space):
    space.install(MODE)
    space.deploy(crd(space.group, MODE), gizmo(mode="a"))
    definition = crd(space.group, MODE)
    [first] = definition["spec"]["versions"]
    definition["spec"]["versions"] = [first | {"served": False}, first | {"name": "v2", "storage": False}]
    space.declare(definition, gizmo(mode="a") | {"apiVersion": f"{space.group}/v2"}, gizmo("old", mode="a"))
    audit = space.audit()
    assert (verdicts(audit)["it"], by_name(audit, "fails")["old"]) == (LEFT, True)


@pytest.mark.parametrize(
    ("how", "fails"), [(CLIENT_SIDE, True), ("kubectl apply --server-side -f", False), (None, None)]
)
def test_a_new_object_that_is_too_long_for_last_applied(space, how, fails):
    if how:
        space.deploy(STAYS, how=how)
    space.declare(STAYS, config_map("long", text="land and sea " * 22_000))
    assert by_name(space.audit(), "fails")["long"] is fails
    if how:
        assert (space.sh(f"{how} app.json", check=False).returncode != 0) is fails


def test_helm_3_puts_back_no_label_that_its_old_manifest_has_too(space, monkeypatch):
    use_helm(3, space)
    monkeypatch.setenv("PATH", space.env["PATH"])
    space.install(MODE)
    install(
        space, merged(gizmo(mode="a"), {"metadata": {"labels": {"a": "1", "app.kubernetes.io/managed-by": "Helm"}}})
    )
    space.patch(f"gizmos.{space.group}/it", {"metadata": {"labels": None}})
    assert verdicts(upgrade(space, gizmo(mode="a"))) == {"it": LEFT}
    space.sh("helm upgrade app ./chart")
    assert space.sh(f"kubectl get gizmos.{space.group}/it -o jsonpath={{.metadata.labels}}") == ""


def test_the_defaults_of_a_probe_have_the_origin_of_the_probe(space):
    probed = workload(replicas=0, container={"readinessProbe": {"httpGet": {"port": 80}}})
    install(space, workload(replicas=0))
    origins = drift(upgrade(space, probed), "origin")
    assert origins[f"{MAIN}.readinessProbe.periodSeconds"] == "source"
    assert set(origins.values()) == {"source"}
    space.sh("helm upgrade app ./chart")
    space.patch("deployment/it", [{"op": "remove", "path": "/spec/template/spec/containers/0/readinessProbe"}])
    assert set(drift(upgrade(space, probed), "origin").values()) == {"cluster"}
