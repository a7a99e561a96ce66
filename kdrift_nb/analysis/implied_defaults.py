"""The defaults of built-in kinds that depend on other fields, or that builtin.json cannot record.

A default that is not here costs one dry-run create, in which the server tells it. A test compares each with that.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.paths import FieldPath, Patterns
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.schema.model import OPAQUE, Node


class _Surroundings(NamedTuple):
    parent: Json  # The declared struct that the field would be in.
    root: Json  # The declared object.

    def is_kind(self, *kinds: str) -> bool:
        return self.root.get("kind") in kinds


def _pull_policy(image: Any) -> str:
    name, _, digest = str(image).partition("@")
    _, _, tag = name.rpartition("/")[2].partition(":")
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"


def _template_labels(context: _Surroundings) -> Any:
    """An object that declares no labels gets those of its Pods."""
    is_root_metadata = context.parent is context.root.get("metadata")
    if is_root_metadata and context.is_kind("Job", "ReplicationController") and not context.parent.get("labels"):
        return dig(context.root, "spec", "template", "metadata", "labels")
    return None


def _when(condition: Callable[[_Surroundings], object], value: Any) -> Callable[[_Surroundings], Any]:
    return lambda context: value if condition(context) else None


def _is_exposed(context: _Surroundings) -> bool:
    return context.parent.get("type") in ("NodePort", "LoadBalancer") or bool(context.parent.get("externalIPs"))


_SCALE_UP = {
    "stabilizationWindowSeconds": 0,
    "selectPolicy": "Max",
    "policies": [
        {"type": "Pods", "value": 4, "periodSeconds": 15},
        {"type": "Percent", "value": 100, "periodSeconds": 15},
    ],
}
_BY_FIELD: dict[str, Callable[[_Surroundings], Any]] = {
    # Pods and their templates.
    "imagePullPolicy": lambda context: _pull_policy(context.parent.get("image")),
    "serviceAccount": lambda context: context.parent.get("serviceAccountName"),
    "serviceAccountName": lambda context: context.parent.get("serviceAccount"),
    "requests": lambda context: context.parent.get("limits") if context.is_kind("Pod") else None,
    "hostPort": lambda context: (
        context.parent.get("containerPort") if dig(context.root, "spec", "hostNetwork") else None
    ),
    "hostPath": lambda context: {"type": ""},
    "grpc": lambda context: {"service": ""},
    # Workloads.
    "labels": _template_labels,
    "selector": lambda context: dig(context.parent, "template", "metadata", "labels"),
    "partition": lambda context: 0,
    "maxSurge": _when(lambda context: context.is_kind("DaemonSet"), 0),
    "completions": _when(lambda context: context.parent.get("parallelism") is None, 1),
    "backoffLimit": _when(lambda context: context.parent.get("backoffLimitPerIndex") is not None, 2**31 - 1),
    "podReplacementPolicy": lambda context: (
        "Failed" if context.parent.get("podFailurePolicy") else "TerminatingOrFailed"
    ),
    "scaleUp": lambda context: _SCALE_UP,
    # Networking.
    "targetPort": lambda context: context.parent.get("port"),
    "externalTrafficPolicy": _when(_is_exposed, "Cluster"),
    "allocateLoadBalancerNodePorts": _when(lambda context: context.parent.get("type") == "LoadBalancer", True),
    "sessionAffinityConfig": _when(
        lambda context: context.parent.get("sessionAffinity") == "ClientIP", {"clientIP": {"timeoutSeconds": 10800}}
    ),
    "policyTypes": lambda context: ["Ingress", "Egress"] if context.parent.get("egress") else ["Ingress"],
    # CRDs and APIServices.
    "singular": lambda context: str(context.parent.get("kind")).lower(),
    "listKind": lambda context: f"{context.parent.get('kind')}List",
    "conversion": lambda context: {"strategy": "None"},
    "service": lambda context: {"port": 443},
}
_NODE_FAILURES = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_TOLERATED_SECONDS = 300
# The server picks these when it creates the object, or binds it.
_ALLOCATED = {
    "service": Patterns(
        f"spec.{path}"
        for path in (
            "clusterIP",
            "clusterIPs",
            "ipFamilies",
            "ipFamilyPolicy",
            "healthCheckNodePort",
            "ports[*].nodePort",
        )
    ),
    "persistentvolumeclaim": Patterns(["spec.volumeName"]),
    "job.batch": Patterns(
        f'{labels}["{prefix}{name}"]'
        for labels in ("metadata.labels", "spec.selector.matchLabels", "spec.template.metadata.labels")
        for prefix in ("", "batch.kubernetes.io/")
        for name in ("controller-uid", "job-name")
    ),
}
# The control plane writes these, on a new object or soon after. managedFields says so, unless the object has none.
_BINDING = [
    f'metadata.annotations["{key}"]'
    for key in (
        "pv.kubernetes.io/bind-completed",
        "pv.kubernetes.io/bound-by-controller",
        "volume.beta.kubernetes.io/storage-provisioner",
        "volume.kubernetes.io/storage-provisioner",
        "volume.kubernetes.io/selected-node",
    )
]
_OF_THE_CONTROL_PLANE = {
    "deployment.apps": Patterns(['metadata.annotations["deployment.kubernetes.io/revision"]']),
    "namespace": Patterns(["spec.finalizers"]),
    "persistentvolume": Patterns([*_BINDING, "spec.claimRef", 'metadata.finalizers[="kubernetes.io/pv-protection"]']),
    "persistentvolumeclaim": Patterns([*_BINDING, 'metadata.finalizers[="kubernetes.io/pvc-protection"]']),
    "pod": Patterns(["spec.nodeName"]),
    "service": Patterns(['metadata.finalizers[="service.kubernetes.io/load-balancer-cleanup"]']),
}


def is_of_the_control_plane(ref: Ref, leaf: Leaf) -> bool:
    if ref.gvk.group_kind == "serviceaccount":  # Before Kubernetes 1.24, each got a token.
        return leaf.trail.path[0] == "secrets" and str(leaf.live).startswith(f"{ref.name}-token-")
    patterns = _OF_THE_CONTROL_PLANE.get(ref.gvk.group_kind)
    return patterns is not None and bool(patterns.covering(leaf.trail))


def is_allocated(gvk: Gvk, leaf: Leaf) -> bool:
    """The "None" of a headless Service is asked for, and never allocated."""
    patterns = _ALLOCATED.get(gvk.group_kind)
    if patterns is None or (leaf.trail.path[-1] == "clusterIP" and leaf.live == "None"):
        return False
    is_in_extra_port = leaf.in_extra_element and leaf.trail.path[-1] == "nodePort"
    return not is_in_extra_port and bool(patterns.covering(leaf.trail))


def is_default_toleration(gvk: Gvk, live: Json | None, leaf: Leaf, lookup: Lookup) -> bool:
    """Admission adds two to each Pod, so that it outlasts a short failure of its node."""
    path = leaf.trail.path
    if gvk.group_kind != "pod" or path[:2] != ("spec", "tolerations") or not leaf.in_extra_element:
        return False
    toleration = lookup.value_at(live, OPAQUE, path[:3], Side.LIVE)
    return dig(toleration, "key") in _NODE_FAILURES and dig(toleration, "tolerationSeconds") == _TOLERATED_SECONDS


def is_ruled_out(declared: Json, node: Node, path: FieldPath, lookup: Lookup) -> bool:
    """Whether a recorded default is one member of a union, and the source chose another."""
    if path[-1] == "emptyDir":
        volume = lookup.value_at(declared, node, path[:-1], Side.DECLARED)
        return any(key != "name" and value is not None for key, value in members(volume))
    if path[-2:-1] == ("rollingUpdate",):
        return dig(lookup.value_at(declared, node, path[:-2], Side.DECLARED), "type") not in (None, "", "RollingUpdate")
    return False


def implied_default(declared: Json, node: Node, path: FieldPath, lookup: Lookup) -> Any:
    """What the server would put at a path of a new object. None if nothing, or nothing that this file knows of."""
    if node.custom:
        return None
    for depth in reversed(range(len(path))):
        step = path[depth]
        if isinstance(step, str) and step in _BY_FIELD:
            parent = lookup.value_at(declared, node, path[:depth], Side.DECLARED)
            value = _BY_FIELD[step](_Surroundings(parent if isinstance(parent, dict) else {}, declared))
            return lookup.value_at(value, OPAQUE, path[depth + 1 :], Side.LIVE)
    return None
