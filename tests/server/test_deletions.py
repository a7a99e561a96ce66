"""The impact of what an upgrade deletes."""

import re

import kdrift_nb as kd
from tests.harness import config_map, obj, workload

CLAIM = {"accessModes": ["ReadWriteOnce"], "storageClassName": "$NS", "resources": {"requests": {"storage": "1Gi"}}}


def impacts_of_dropping(space, *objects, then="", **options):
    space.chart("chart", [config_map("stays"), *objects])
    space.sh(f"helm install app ./chart\n{then}")
    space.chart("chart", [config_map("stays")])
    resources = kd.collect(kd.helm("app", chart="chart"), **options).audit().resources
    return resources.set_index("name")["impact"].dropna().to_dict()


def test_a_bound_claim_loses_its_data(space):
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "$NS"}
    spec |= {"persistentVolumeReclaimPolicy": "Delete", "csi": {"driver": "d.test.example", "volumeHandle": "a"}}
    space.provide(obj("PersistentVolume", "$NS", spec=spec))
    wait = "kubectl wait pvc/it --for=jsonpath={.status.phase}=Bound --timeout=100s"
    assert impacts_of_dropping(space, obj("PersistentVolumeClaim", spec=CLAIM), then=wait) == {
        "it": f"data-loss: reclaim policy Delete erases volume {space.name} with the claim."
    }


def test_each_kind_has_its_level(space):
    gizmo = space.install({})
    impacts = impacts_of_dropping(space, workload(name="web"), config_map("notes"), gizmo("custom"))
    levels = {name: impact.partition(":")[0] for name, impact in impacts.items()}
    assert levels == {"web": "downtime", "notes": "removed", "custom": "unknown"}


def test_an_object_that_helm_keeps_has_no_impact(space):
    assert (
        impacts_of_dropping(space, obj("ConfigMap", metadata={"annotations": {"helm.sh/resource-policy": "keep"}}))
        == {}
    )


def test_a_namespace_counts_its_contents(space):
    space.write("claim.json", [obj("PersistentVolumeClaim", spec=CLAIM)])
    impacts = impacts_of_dropping(
        space, obj("Namespace", "$NS-inner"), then="kubectl -n $NS-inner create -f claim.json"
    )
    assert impacts[f"{space.name}-inner"].startswith("data-loss: everything in it is deleted: 1 persistentvolumeclaim")


def test_a_namespace_whose_claims_cannot_be_listed_is_not_called_harmless(space):
    space.sh("""
        kubectl create clusterrole $NS --verb=get,list --resource=namespaces,secrets,configmaps
        kubectl create clusterrolebinding $NS --clusterrole=$NS --user=partial""")
    space.wait("kubectl auth can-i list secrets --as=partial")
    partial = space.kubeconfig("auditor", credentials={"token": space.sandbox.tokens["auditor"], "as": "partial"})
    impacts = impacts_of_dropping(space, obj("Namespace", "$NS-inner"), kubeconfig=partial, compare="local")
    impact = impacts[f"{space.name}-inner"]
    assert re.fullmatch(r"unknown: .*persistentvolumeclaim and \d+ other kinds could not be listed\.", impact)
