"""A difference is ignored only on evidence: where values cannot be compared, and under a deployer's ignore settings."""

import time

import pytest

import kdrift_nb as kd
from tests.harness import (
    APPLY,
    CLIENT_SIDE,
    CONTAINER,
    MAIN,
    config_map,
    drift,
    obj,
    records,
    row,
    verdicts,
    warned,
    workload,
)
from tests.helm import audit_of

CIPHER_TEXT = "ENC[AES256_GCM,data:eA==,iv:eA==,tag:eA==,type:str]"
DRAWN = obj("Secret", data={"code": "{{ randAlphaNum 20 | b64enc }}", "fixed": "eA=="})


def test_an_encrypted_value_that_a_person_holds_is_drift_until_it_is_applied_again(space):
    space.write("clear.json", [obj("Secret", stringData={"user": "a", "password": "b"})])
    space.sh(f"{APPLY} clear.json")
    space.declare(obj("Secret", stringData={"user": CIPHER_TEXT, "password": CIPHER_TEXT}, sops={"version": "3"}))
    space.patch("secret/it", {"stringData": {"password": "c"}})
    audit = space.audit()
    assert drift(audit, "manager", "origin") == {"data.password": ("kubectl-patch", "cluster")}
    assert verdicts(audit) == {"it": ("drifted", "update")}
    time.sleep(1)  # managedFields has whole seconds.
    space.sh(f"{APPLY} clear.json --force-conflicts")
    assert space.audit().status == "in-sync"


@pytest.mark.parametrize(
    ("value", "manager", "expected"),
    [
        ("eQ==", "kubectl-patch", {"data.code": "changed"}),
        (None, "kubectl-patch", {"data.code": "missing"}),
        ("eQ==", "rotation-operator", {}),
    ],
    ids=["set by hand", "removed", "set by a controller"],
)
def test_an_unstable_value_is_drift_once_it_is_edited_by_hand(space, value, manager, expected):
    space.chart("chart", [DRAWN])
    space.sh("helm install app ./chart")
    space.patch("secret/it", {"data": {"code": value}}, manager)
    assert drift(audit_of("app", chart="chart"), "change") == expected


@pytest.mark.parametrize(("options", "is_drift"), [([], True), (["RespectIgnoreDifferences=true"], False)])
def test_argocds_ignore_settings_excuse_the_cluster_and_not_the_commit(space, argo, options, is_drift):
    ignored = [{"kind": "ConfigMap", "jsonPointers": ["/data"]}]
    argo.deploy(config_map(a="1", b="1", c="1"), ignoreDifferences=ignored, options=options)
    space.patch("cm/it", {"data": {"a": "edited", "b": "edited"}})
    argo.push(config_map(a="1", b="2"))
    audit = argo.audit(revision="HEAD")
    assert drift(audit, "origin") == ({"data.b": "source", "data.c": "source"} if is_drift else {})
    assert row(audit, "data.a")["ignored_as"] == "computed"
    assert audit.snapshot.audit(kd.Rules(computed_fields=["data"])).status == "in-sync"


def test_a_helm_releases_ignore_settings_do_not_hide_a_change_of_its_chart(space, flux):
    space.chart("git/chart", [workload()])
    flux.push()
    flux.release(chart={"reconcileStrategy": "Revision"}, driftDetection={"ignore": [{"paths": ["/spec"]}]})
    space.chart("git/chart", [workload(container={"image": "app:2"})])
    flux.push()
    assert drift(flux.audit(revision="HEAD"), "origin")[f"{MAIN}.image"] == "source"


def test_a_custom_kind_that_was_scaled_with_no_manager_is_drift(space):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    scale = {"specReplicasPath": ".spec.instances", "statusReplicasPath": ".status.instances"}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "Pool", "plural": "pools"}
    spec = {"group": space.group, "scope": "Namespaced", "names": names}
    spec["versions"] = [version | {"subresources": {"scale": scale}}]
    space.provide(obj("CustomResourceDefinition", f"pools.{space.group}", "apiextensions.k8s.io/v1", spec=spec))
    space.wait(f"kubectl get pools.{space.group} && kubectl get --raw /openapi/v3/apis/{space.group}/v1")
    space.deploy(obj("Pool", api=f"{space.group}/v1", spec={"size": 1}))
    assert space.audit().status == "in-sync"
    scaled = obj("Scale", api="autoscaling/v1", metadata={"namespace": space.name}, spec={"replicas": 4})
    space.sandbox.request("PUT", f"/apis/{space.group}/v1/namespaces/{space.name}/pools/it/scale", scaled)
    assert drift(space.audit(), "live") == {"spec.instances": "4"}


@pytest.mark.parametrize("how", [APPLY, CLIENT_SIDE])
def test_a_variable_that_is_renamed_to_its_neighbours_name_is_drift(space, how):
    space.deploy(workload(container={"env": [{"name": "B", "value": "1"}, {"name": "A", "value": "1"}]}), how=how)
    space.patch("deploy/it", [{"op": "add", "path": f"{CONTAINER}/env/1/name", "value": "B"}])
    assert drift(space.audit(), "declared", "live")[f"{MAIN}.env[1].name"] == ("A", "B")


def test_what_an_unknown_manager_adds_differs_in_compare(space):
    space.deploy(workload())
    before = space.audit()
    space.patch("deploy/it", {"spec": {"template": {"spec": {"priorityClassName": "high"}}}}, "hotfix-job")
    assert [one["path"] for one in records(kd.compare(before, space.audit()))] == [
        "spec.template.spec.priorityClassName"
    ]


def test_what_an_unknown_manager_makes_is_unmanaged_until_the_rules_name_it(space):
    space.sh("""
        kubectl create rolebinding wide --clusterrole=cluster-admin --user=nobody --field-manager=hotfix-job
        kubectl create configmap made --from-literal=a=b --field-manager=shop-operator
        kubectl create service loadbalancer door --tcp=80 --field-manager=porter""")
    space.patch(
        "svc/door --subresource=status", {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}}, "porter"
    )
    audit = kd.collect(kd.inventory()).audit()
    assert verdicts(audit) == {"wide": ("unmanaged", "none")}
    assert "hotfix-job made this object" in warned(audit, "unknown-manager")[0]["message"]
    assert audit.snapshot.audit(kd.Rules(controllers=["hotfix-*"])).status == "in-sync"


@pytest.mark.parametrize("pause", [0, 1.1], ids=["within the second", "later"])
@pytest.mark.parametrize(
    "later",
    [
        "kubectl delete rolebinding it; kubectl create rolebinding it --clusterrole=cluster-admin --user=nobody",
        "kubectl set subject rolebinding it --user=somebody",
    ],
    ids=["made again", "edited"],
)
def test_an_accepted_stray_is_drift_after_the_next_write(space, later, pause):
    space.sh("kubectl create rolebinding it --clusterrole=view --user=nobody")
    time.sleep(pause)
    rules = kd.collect(kd.inventory()).audit().suggest_rules()
    assert kd.collect(kd.inventory()).audit(rules).status == "in-sync"
    space.sh(later)
    assert drift(kd.collect(kd.inventory()).audit(rules), "why") == {
        ".": "nothing declares it; ignore entry 1 accepts an earlier write"
    }


@pytest.mark.parametrize("pause", [0, 1.1], ids=["within the second", "later"])
def test_an_accepted_secret_holds_under_any_digest_key_until_the_next_write(space, pause):
    space.deploy(obj("Secret", stringData={"a": "declared"}))
    space.patch("secret/it", {"stringData": {"a": "accepted"}})
    time.sleep(pause)
    rules = space.audit().suggest_rules()
    assert space.audit(rules, digest_key="another machine").status == "in-sync"
    space.patch("secret/it", {"stringData": {"a": "later"}})
    assert [space.audit(rules, digest_key=key).status for key in (None, "another machine")] == ["drifted"] * 2


def test_an_orphan_that_is_not_pruned_is_said_to_stay(flux):
    flux.deploy(config_map("kept"), config_map("dropped"), prune=False)
    flux.push(config_map("kept"))
    [warning] = warned(flux.audit(revision="HEAD"), "not-reverted")
    assert (warning["resource"].rpartition("/")[2], "does not prune" in warning["message"]) == ("dropped", True)
