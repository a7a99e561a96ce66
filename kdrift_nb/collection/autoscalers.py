"""Finds the autoscaler of a workload, since the server often records no manager for a scale."""

import contextlib
from collections import defaultdict

from kdrift_nb.analysis.defaults import REPLICAS
from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.collection.cluster import ClusterAccess
from kdrift_nb.errors import Unreadable
from kdrift_nb.io.once import Once
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.schema.model import Node

_HORIZONTAL = Gvk("autoscaling", "v1", "HorizontalPodAutoscaler")
_KEDA = Gvk("keda.sh", "v1alpha1", "ScaledObject")  # It scales to zero itself, and has no autoscaler while paused.


def may_be_scaled(record: Record, served: Served, node: Node) -> bool:
    """False for most workloads, whose replicas are as declared, or else the default of 1."""
    if not served.is_scalable:
        return False
    declared, live = dig(record.declared, *REPLICAS), dig(record.live, *REPLICAS)
    return node.custom or live != (1 if declared is None else declared)


class Autoscalers:
    """Lists those of a namespace once, when the first of its workloads asks. One that cannot be listed is not seen."""

    def __init__(self, cluster: ClusterAccess) -> None:
        self._cluster = cluster
        self._by_workload = Once(self._list)

    def of(self, record: Record) -> str | None:
        """The key of one that names the workload. A HorizontalPodAutoscaler stops at zero, and does not scale there."""
        ref, is_at_zero = record.ref, dig(record.live, *REPLICAS) == 0
        for gvk, body in self._by_workload(ref.namespace).get((ref.gvk.kind, ref.name), ()):
            if not is_at_zero or gvk == _KEDA or dig(body, "spec", "minReplicas") == 0:
                return str(Ref(gvk, ref.namespace, body["metadata"]["name"]))
        return None

    def _list(self, namespace: str) -> dict[tuple[str, str], list[tuple[Gvk, Json]]]:
        """By the kind and the name of their workload."""
        found: dict[tuple[str, str], list[tuple[Gvk, Json]]] = defaultdict(list)
        discovery = self._cluster.discovery
        for gvk in (one for one in (_HORIZONTAL, _KEDA) if namespace and one.group in discovery.versions):
            with contextlib.suppress(Unreadable):
                served = discovery.find_in_any_version(gvk)
                for body in objects.list_all(self._cluster.transport, served, namespace) if served else ():
                    target = dig(body, "spec", "scaleTargetRef") or {}
                    found[target.get("kind") or "Deployment", target.get("name", "")].append((gvk, body))
        return found
