"""Tells the server's defaults from fields that were left over: would a new object from the source have this value?"""

from collections.abc import Callable
from typing import Any, NamedTuple

from kdrift_nb.analysis.findings import Leaf
from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.analysis.ownership import Role
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.deployers.kubectl import CLIENT_SIDE_MANAGER
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.paths import FieldPath, Patterns
from kdrift_nb.model.records import UNRECORDED, Manager
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.schema.equality import equal
from kdrift_nb.schema.node import OPAQUE, Node, Shape, Zero

_ACCOUNT_FIELDS = ("serviceAccountName", "serviceAccount")
_FREE_METADATA = (("metadata", "labels"), ("metadata", "annotations"))
REPLICAS = ("spec", "replicas")


def is_known_default(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """By the schema and the recorded tables."""
    if leaf.default is not None and equal(leaf.default, leaf.live, leaf.node):
        return not _is_ruled_out(subject.declared, subject.node, leaf.trail.path, subject.lookup)
    if _is_allocated(subject.record.ref.gvk, leaf):
        return manager is None or _may_own_defaults(subject, manager)
    if is_of_the_control_plane(subject.record.ref, leaf) and (manager is None or manager.name == UNRECORDED):
        return True
    if _is_default_toleration(subject.record.ref.gvk, subject.record.live, leaf, subject.lookup):
        return True
    if leaf.in_dropped or _is_in_undeclared_element(leaf):
        return False
    implied = implied_default(subject.declared, subject.node, leaf.trail.path, subject.lookup)
    return implied is not None and equal(implied, leaf.live, leaf.node)


def _is_in_undeclared_element(leaf: Leaf) -> bool:
    """A keyed element that the source does not declare has no defaults. An unkeyed list may be one as a whole."""
    return leaf.in_extra_element and not leaf.is_owned_whole


def _may_own_defaults(subject: Subject, manager: Manager) -> bool:
    """Whoever creates an object without a server-side apply also owns the defaults that the server gives it."""
    role = subject.role_of(manager)
    is_creator = role in (Role.DEPLOYER, Role.FORMER_DEPLOYER, Role.UNRECORDED) or manager.name == CLIENT_SIDE_MANAGER
    may_be_creator = role is Role.UNKNOWN and subject.management.name is None
    return (is_creator or may_be_creator) and not manager.subresource


def is_replica_count(subject: Subject, leaf: Leaf) -> bool:
    """Whether a scale may have written it. No schema says where a custom kind keeps its count."""
    path = leaf.trail.path
    if path == REPLICAS or not subject.record.is_scalable:
        return path == REPLICAS
    is_in_spec = path[0] == "spec" and all(isinstance(step, str) for step in path)
    return is_in_spec and leaf.declared is None and type(leaf.live) is int


def is_in_doubt(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """Whether managedFields leaves it open that an undeclared value is a default.

    The server records no writer on an object with no managedFields, nor for a scale of replicas that nobody owned.
    Anywhere else, a field with no manager comes from the server or from admission.
    """
    if manager is not None:
        return _may_own_defaults(subject, manager)
    return not subject.management.managers or is_replica_count(subject, leaf)


def is_default_on_create(subject: Subject, leaf: Leaf) -> bool:
    """For a value that no table explains. The server's answer counts, where collection could ask for it."""
    confirmed = subject.record.confirmed_defaults
    if confirmed is not None:
        return leaf.trail.text in confirmed
    if is_replica_count(subject, leaf) and not leaf.claims:
        return leaf.trail.path != REPLICAS or leaf.live == 1
    if leaf.live in ({}, []) or (leaf.node is OPAQUE and leaf.trail.path[:2] not in _FREE_METADATA):
        return True
    if leaf.in_map or leaf.in_extra_element or leaf.trail.path in subject.last_applied_paths:
        return False
    return not subject.node.knows_defaults


def outlived_its_manager(subject: Subject, leaf: Leaf) -> bool:
    """The server copies a template's service account back from its old alias, so no apply removes it.

    See DeprecatedServiceAccount in https://github.com/kubernetes/kubernetes/blob/master/pkg/apis/core/v1/conversion.go
    """
    path = leaf.trail.path
    return not subject.node.custom and path[-1] in _ACCOUNT_FIELDS and path[-3:-1] == ("template", "spec")


def would_store_live_value(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """Whether the server, given the declared value, would store the live one."""
    if equal(leaf.declared, leaf.live, leaf.node):
        return True
    if leaf.declared:
        return False
    if leaf.live is None:
        return _would_drop_zero(leaf, manager)
    if leaf.node.zero is not Zero.FILLED:
        return False
    if leaf.default:
        return equal(leaf.default, leaf.live, leaf.node)
    return not leaf.previous and not subject.is_person(manager)


def _would_drop_zero(leaf: Leaf, manager: Manager | None) -> bool:
    if leaf.node.zero is Zero.FILLED and leaf.default and leaf.in_missing:
        return False
    # Removing a field takes it from all its managers, so a zero that is still owned was never stored.
    if manager and manager.is_apply and not leaf.is_owned_whole:
        return True
    is_map_value = leaf.in_map and leaf.node.shape is not Shape.ANY
    return leaf.node.zero is not Zero.KEPT and not is_map_value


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


def _is_allocated(gvk: Gvk, leaf: Leaf) -> bool:
    """The "None" of a headless Service is asked for, and never allocated."""
    patterns = _ALLOCATED.get(gvk.group_kind)
    if patterns is None or (leaf.trail.path[-1] == "clusterIP" and leaf.live == "None"):
        return False
    is_in_extra_port = leaf.in_extra_element and leaf.trail.path[-1] == "nodePort"
    return not is_in_extra_port and bool(patterns.covering(leaf.trail))


def _is_default_toleration(gvk: Gvk, live: Json | None, leaf: Leaf, lookup: Lookup) -> bool:
    """Admission adds two to each Pod, so that it outlasts a short failure of its node."""
    path = leaf.trail.path
    if gvk.group_kind != "pod" or path[:2] != ("spec", "tolerations") or not leaf.in_extra_element:
        return False
    toleration = lookup.value_at(live, OPAQUE, path[:3], Side.LIVE)
    return dig(toleration, "key") in _NODE_FAILURES and dig(toleration, "tolerationSeconds") == _TOLERATED_SECONDS


def _is_ruled_out(declared: Json, node: Node, path: FieldPath, lookup: Lookup) -> bool:
    """Whether a recorded default is one member of a union, and the source chose another."""
    if path[-1] == "emptyDir":
        volume = lookup.value_at(declared, node, path[:-1], Side.DECLARED)
        return any(key != "name" and value is not None for key, value in members(volume))
    if path[-2:-1] == ("rollingUpdate",):
        return dig(lookup.value_at(declared, node, path[:-2], Side.DECLARED), "type") not in (None, "", "RollingUpdate")
    return False


def implied_default(declared: Json, node: Node, path: FieldPath, lookup: Lookup) -> Any:
    """What the server would put at a path of a new object. None if nothing, or nothing that this file knows of.

    A default that is not here costs one dry-run create, in which the server tells it. A test compares each with that.
    """
    if node.custom:
        return None
    for depth in reversed(range(len(path))):
        step = path[depth]
        if isinstance(step, str) and step in _BY_FIELD:
            parent = lookup.value_at(declared, node, path[:depth], Side.DECLARED)
            value = _BY_FIELD[step](_Surroundings(parent if isinstance(parent, dict) else {}, declared))
            return lookup.value_at(value, OPAQUE, path[depth + 1 :], Side.LIVE)
    return None
