"""A change for each entry of the catalog of immutable fields. tests/server has the real server refuse each one."""

from kdrift_nb.model.paths import parse_path
from tests.harness import config_map, crd, job, merged, obj, service, template, workload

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
