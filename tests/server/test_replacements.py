"""Replacements, by the server's word and without it."""

import copy

import pytest

from kdrift_nb.analysis.catalog import catalog
from kdrift_nb.collection.replacement.probes import SEARCH_PROBES
from kdrift_nb.model.paths import parse_path, print_path
from kdrift_nb.render.overview import records
from tests.harness import MAIN, config_map, crd, job, merged, obj, service, template, verdicts, warned, workload

RBAC = "rbac.authorization.k8s.io"
STORAGE = "storage.k8s.io/v1"


def claim(name="it", size="2Gi", **spec):
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "$NS",
        "resources": {"requests": {"storage": size}},
        **spec,
    }
    return obj("PersistentVolumeClaim", name, spec=spec)


def volume(**spec):
    spec = {"capacity": {"storage": "2Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "$NS", **spec}
    return obj("PersistentVolume", "$NS", spec=spec)


def triggers(audit):
    return {row["path"]: row["evidence"] for row in records(audit.replacements)}


def node_affinity(zone):
    return {
        "required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}]}
    }


def binding(kind):
    return obj(kind, "$NS", f"{RBAC}/v1", roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"})


def labelled(kind):
    return merged(workload(kind), {"spec": {"template": {"metadata": {"labels": {"more": "x"}}}}})


def failure_policy(code):
    return {"rules": [{"action": "FailJob", "onExitCodes": {"operator": "In", "values": [code]}}]}


SEALED = merged(config_map(a="1"), {"immutable": True, "binaryData": {"b": "AA=="}})
SEALED_SECRET = obj("Secret", data={"a": "AA=="}, immutable=True)
INDEXED = job(completionMode="Indexed", completions=3)
CSI = {"driver": "d.test.example", "volumeHandle": "a"}
POD = obj("Pod", spec=template(activeDeadlineSeconds=5000)["spec"])
BALANCED = service(type="LoadBalancer", externalTrafficPolicy="Local")
CLASS = obj("StorageClass", "$NS", STORAGE, provisioner="a.test.example")
DRIVER = obj("CSIDriver", "$NS", STORAGE, spec={"attachRequired": True})
PRIORITY = obj("PriorityClass", "$NS", "scheduling.k8s.io/v1", value=1)
SOURCE = {"kind": "PersistentVolumeClaim", "name": "a"}
MANUAL = merged(
    job(manualSelector=True, selector={"matchLabels": {"app": "it"}}),
    {"spec": {"template": {"metadata": {"labels": {"more": "x"}}}}},
)
# For each entry of the catalog: an object, the entry's path, and what to merge in there.
PROOFS = [
    (SEALED, "data", {"a": "2"}),
    (SEALED, "binaryData", {"b": "AQ=="}),
    (SEALED, "immutable", False),
    (SEALED_SECRET, "data", {"a": "AQ=="}),
    (SEALED_SECRET, "immutable", False),
    (obj("Secret"), "type", "test.example/x"),
    *(
        (labelled(kind), "spec.selector", {"matchLabels": {"more": "x"}})
        for kind in ("Deployment", "ReplicaSet", "DaemonSet", "StatefulSet")
    ),
    (workload("StatefulSet", serviceName="a"), "spec.serviceName", "b"),
    (workload("StatefulSet"), "spec.podManagementPolicy", "Parallel"),
    (workload("StatefulSet", volumeClaimTemplates=[claim()]), "spec.volumeClaimTemplates", [claim(size="3Gi")]),
    (MANUAL, "spec.selector", {"matchLabels": {"more": "x"}}),
    (job(completions=1), "spec.completionMode", "Indexed"),
    (job(), "spec.completions", 4),
    (job(podFailurePolicy=failure_policy(1)), "spec.podFailurePolicy", failure_policy(2)),
    (INDEXED, "spec.successPolicy", {"rules": [{"succeededCount": 1}]}),
    (INDEXED, "spec.backoffLimitPerIndex", 1),
    (job(), "spec.managedBy", "test.example/queue"),
    (job(), "spec.template", template({"image": "app:2"})),
    (POD, "spec", {"restartPolicy": "Never"}),
    (POD, "spec.activeDeadlineSeconds", 9000),
    (service(), "spec.clusterIP", "None"),
    (service(clusterIP="None"), "spec.type", "NodePort"),
    (BALANCED, "spec.healthCheckNodePort", 30031),
    (BALANCED, "spec.loadBalancerClass", "test.example/other"),
    (claim(), "spec.storageClassName", "other"),
    (claim(volumeName="a"), "spec.volumeName", "b"),
    (claim(), "spec.accessModes", ["ReadWriteMany"]),
    (claim(), "spec.volumeMode", "Block"),
    (claim(), "spec.selector", {"matchLabels": {"a": "b"}}),
    (claim(), "spec.dataSource", SOURCE),
    (claim(), "spec.dataSourceRef", SOURCE),
    (claim(), "spec.resources.requests.storage", "1Gi"),
    (volume(csi=CSI), "spec.csi", {"volumeHandle": "b"}),
    (volume(hostPath={"path": "/a"}), "spec.hostPath", {"path": "/b"}),
    (volume(local={"path": "/a"}, nodeAffinity=node_affinity("a")), "spec.local", {"path": "/b"}),
    (volume(nfs={"server": "files.test", "path": "/a"}), "spec.nfs", {"path": "/b"}),
    (volume(csi=CSI), "spec.volumeMode", "Block"),
    (volume(csi=CSI, nodeAffinity=node_affinity("a")), "spec.nodeAffinity", node_affinity("b")),
    (obj("ResourceQuota", spec={"hard": {"pods": "5"}}), "spec.scopes", ["BestEffort"]),
    *((binding(kind), "roleRef", {"name": "edit"}) for kind in ("RoleBinding", "ClusterRoleBinding")),
    (CLASS, "provisioner", "b.test.example"),
    (CLASS, "parameters", {"a": "b"}),
    (CLASS, "reclaimPolicy", "Retain"),
    (CLASS, "volumeBindingMode", "WaitForFirstConsumer"),
    (DRIVER, "spec.attachRequired", False),
    (DRIVER, "spec.volumeLifecycleModes", ["Ephemeral"]),
    (PRIORITY, "value", 2),
    (PRIORITY, "preemptionPolicy", "Never"),
    (
        obj("IngressClass", "$NS", "networking.k8s.io/v1", spec={"controller": "test.example/a"}),
        "spec.controller",
        "test.example/b",
    ),
    (obj("RuntimeClass", "$NS", "node.k8s.io/v1", handler="a"), "handler", "b"),
    (obj("EndpointSlice", api="discovery.k8s.io/v1", addressType="IPv4"), "addressType", "IPv6"),
    (crd("$NS.test.example", {}), "spec.scope", "Cluster"),
    (crd("$NS.test.example", {}), "spec.names.kind", "Doodad"),
]


def changed(before, path, value):
    if path == "spec.type":  # The Service stops being headless.
        return service(type=value)
    for step in reversed(parse_path(path)):
        value = {step: value}
    return merged(before, value)


def test_every_entry_of_the_catalog_has_a_proof():
    entries = {(kind.split(".")[0], print_path(entry.path)) for kind, found in catalog().items() for entry in found}
    assert entries == {(before["kind"].lower(), path) for before, path, _ in PROOFS}


@pytest.mark.parametrize(("before", "path", "value"), PROOFS, ids=[f"{b['kind']} {p}" for b, p, _ in PROOFS])
def test_the_server_agrees_with_the_catalog(space, before, path, value):
    space.deploy(before)
    if before["kind"] == "CustomResourceDefinition":
        space.sh("kubectl wait --for=condition=Established -f app.json")
    space.declare(changed(before, path, value))
    by_server, by_catalog = space.audit(), space.audit(compare="local")
    assert set(triggers(by_server).values()) == {"server"}, records(by_server.warnings)
    assert any(found.startswith(path) for found in triggers(by_server))
    assert triggers(by_catalog) == dict.fromkeys(triggers(by_server), "catalog")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (config_map(a="1"), merged(config_map(a="2"), {"immutable": True})),
        (POD, obj("Pod", spec=template({"image": "app:2"}, activeDeadlineSeconds=4000)["spec"])),
        (
            merged(INDEXED, {"spec": {"parallelism": 3}}),
            merged(INDEXED, {"spec": {"parallelism": 2, "completions": 2}}),
        ),
        (job(suspend=True), merged(job(suspend=True), {"spec": {"template": {"spec": {"nodeSelector": {"a": "b"}}}}})),
        (service(), service(type="NodePort")),
    ],
    ids=["sealed only now", "pod image", "indexed job", "suspended job", "service type"],
)
def test_the_exceptions_in_the_catalog_are_updates(space, before, after):
    space.deploy(before)
    space.declare(after)
    for compare in ("server", "local"):
        assert verdicts(space.audit(compare=compare)) == {"it": ("drifted", "update")}


def test_only_the_guilty_path_is_named(space):
    space.deploy(workload("StatefulSet", serviceName="a"))
    space.declare(
        workload(
            "StatefulSet",
            container={"image": "app:2"},
            serviceName="b",
            updateStrategy={"type": "OnDelete"},
            replicas=0,
        )
    )
    [found] = records(space.audit().replacements)
    assert (found["path"], found["impact"].split(":")[0]) == ("spec.serviceName", "downtime")
    assert "updates to statefulset spec" in found["message"]


def test_one_guilty_path_among_hundreds_takes_few_probes(space):
    space.deploy(obj("Secret", data={f"k{n}": "AA==" for n in range(300)}))
    space.declare(obj("Secret", data={f"k{n}": "AQ==" for n in range(300)}, type="test.example/x"))
    assert triggers(space.audit()) == {"type": "server"}
    assert sum("dryRun" in line for line in space.requests()) <= 8


def test_probes_are_bounded_when_every_path_is_guilty(space):
    before = merged(config_map(**{f"k{n}": "1" for n in range(300)}), {"immutable": True})
    space.deploy(before)
    space.declare(merged(before, {"data": dict.fromkeys(before["data"], "2"), "metadata": {"labels": {"a": "b"}}}))
    assert triggers(space.audit()) == {"data": "server"}
    assert sum("dryRun" in line for line in space.requests()) <= SEARCH_PROBES + 4


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (workload(), workload(selector={"matchLabels": {"app": "other"}}), "does not match template"),
        (workload(), workload(strategy={"type": "Recreate"}), "rollingUpdate"),
        (workload(), workload(replicas="two"), "expected numeric"),
        (job({"env": [{"name": "A"}]}), job({"env": [{"name": "A"}, {"name": "A"}], "image": ""}), "duplicate"),
    ],
    ids=["immutable and wrong", "left behind by the merge", "wrong type", "does not fit"],
)
def test_a_mistake_is_no_replacement(space, before, after, words):
    space.deploy(before)
    space.declare(after)
    audit = space.audit()
    assert verdicts(audit) == {"it": ("drifted", "unknown")}
    assert audit.replacements.empty
    assert words in warned(audit, "dry-run-rejected")[0]["message"]


def test_a_policy_that_pins_a_field_forces_one_and_a_freeze_does_not(space):
    space.deploy(config_map("pinned", a="1", b="1"), config_map("frozen", a="1"))
    space.policy(
        "configmaps", "oldObject == null || (object.metadata.name != 'frozen' && object.data.a == oldObject.data.a)"
    )
    space.declare(config_map("pinned", a="2", b="2"), config_map("frozen", a="2"))
    audit = space.audit()
    assert verdicts(audit) == {"pinned": ("drifted", "replace"), "frozen": ("drifted", "unknown")}
    assert triggers(audit) == {"data.a": "server"}


def test_a_service_does_not_stand_in_its_own_way_but_another_does(space):
    mine = service(type="NodePort", clusterIP="127.96.0.41", ports=[{"port": 80, "nodePort": 30041}])
    space.provide(service("other", clusterIP="127.96.0.43"))
    space.deploy(mine)
    space.declare(merged(mine, {"spec": {"clusterIP": "127.96.0.42"}}))
    assert space.audit().replacements["impact"].iloc[0].startswith("new-address")
    space.declare(merged(mine, {"spec": {"clusterIP": "127.96.0.43"}}))
    assert f"service/{space.name}/other holds" in warned(space.audit(), "dry-run-rejected")[0]["message"]


def test_a_claim_that_fills_its_quota_loses_data(space):
    space.provide(volume(csi=CSI, persistentVolumeReclaimPolicy="Delete"))
    space.deploy(claim())
    space.sh("kubectl create quota disk --hard=requests.storage=3Gi")
    space.wait("kubectl get quota disk -o json | grep 2Gi && kubectl get pvc it | grep Bound")
    space.declare(claim(storageClassName="other"))
    assert space.audit().replacements["impact"].iloc[0].startswith("data-loss: reclaim policy Delete erases")
    space.declare(claim(size="4Gi", storageClassName="other"))
    assert "exceeded quota" in warned(space.audit(), "dry-run-rejected")[0]["message"]


def test_a_crd_counts_its_objects(space):
    gizmo = space.install({})
    space.provide(gizmo("a"), gizmo("b"))
    space.declare(crd(space.group, {}, scope="Cluster"))
    assert space.audit().replacements["impact"].iloc[0] == "data-loss: deleting the definition deletes its 2 objects."


@pytest.mark.parametrize(
    ("before", "path", "value", "word"),
    [
        (job(), "spec.completions", 2, "rerun"),
        (binding("RoleBinding"), "roleRef", {"name": "edit"}, "access-gap"),
        (SEALED, "data", {"a": "2"}, "brief-absence"),
        (volume(csi=CSI), "spec.volumeMode", "Block", "data-loss"),
        (
            workload(
                "StatefulSet",
                volumeClaimTemplates=[claim()],
                persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"},
            ),
            "spec.serviceName",
            "b",
            "data-loss",
        ),
    ],
)
def test_impact(space, before, path, value, word):
    space.deploy(before)
    space.declare(changed(before, path, value))
    assert space.audit().replacements["impact"].iloc[0].startswith(f"{word}: ")


def test_a_schema_rule_needs_a_value_on_both_sides(space):
    gizmo = space.install({"zone": {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]}})
    space.deploy(gizmo("moved", zone="a"), gizmo("set"))
    space.declare(gizmo("moved", zone="b"), gizmo("set", zone="b"))
    for compare, evidence in (("auto", "server"), ("local", "schema")):
        audit = space.audit(compare=compare)
        assert verdicts(audit) == {"moved": ("drifted", "replace"), "set": ("drifted", "update")}
        assert triggers(audit) == {"spec.zone": evidence}
        assert audit.replacements["impact"].iloc[0].startswith("unknown")


def test_without_the_right_to_create_the_catalog_decides(space):
    space.deploy(job())
    space.declare(job({"image": "app:2"}))
    assert triggers(space.audit(kubeconfig=space.allow("get,patch", "jobs"))) == {f"{MAIN}.image": "catalog"}


def test_a_dropped_field_in_an_atomic_list_is_drift_and_named(space):
    before = workload("StatefulSet", volumeClaimTemplates=[claim()])
    after = copy.deepcopy(before)
    del after["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"]
    space.deploy(before)
    space.declare(after)
    audit = space.audit()
    assert triggers(audit) == {"spec.volumeClaimTemplates[0].spec.storageClassName": "server"}
    assert list(audit.drift.index) == list(audit.replacements.index)


def test_a_removal_that_only_a_patch_would_make_is_tried_too(space):
    def objects(**data):
        return merged(config_map("sealed", **data), {"immutable": True}), config_map("open", **data)

    space.deploy(*objects(a="1", b="1"), how="kubectl apply -f")
    space.declare(*objects(a="1"))
    audit = space.audit()
    assert verdicts(audit) == {"sealed": ("drifted", "replace"), "open": ("drifted", "update")}
    assert triggers(audit) == {"data.b": "server"}
    assert "immutable" in space.sh("kubectl apply -f app.json", check=False).stderr
