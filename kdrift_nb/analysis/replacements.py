"""Which changes force a replacement, by the best evidence at hand, and what that would destroy."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kdrift_nb.analysis.catalog import Case, catalog
from kdrift_nb.analysis.classify import Comparison
from kdrift_nb.analysis.edits import along
from kdrift_nb.analysis.walk import Leaf
from kdrift_nb.model.records import Outcome, Record
from kdrift_nb.model.values import DIGEST_PREFIX, SECRET, UNKNOWN, dig
from kdrift_nb.model.vocabulary import Evidence, Impact
from kdrift_nb.schema.model import Node

_WORKLOADS = ("deployment.apps", "statefulset.apps", "daemonset.apps", "replicaset.apps", "replicationcontroller")


class Trigger(NamedTuple):
    path: str
    evidence: Evidence
    message: str


def triggers(comparison: Comparison) -> list[Trigger]:
    refusal = comparison.record.refusal
    if refusal and refusal.outcome is Outcome.REPLACE:
        return [Trigger(path, Evidence.SERVER, message) for path, message in refusal.triggers]
    if comparison.on_server or (refusal and refusal.outcome is Outcome.REJECTED):
        return []
    return list(_foreseen(comparison))


def _foreseen(comparison: Comparison) -> Iterator[Trigger]:
    for finding in comparison.findings:
        if finding.applies and finding.leaf.declared != UNKNOWN:
            leaf = finding.leaf
            if message := _by_schema(comparison, leaf):
                yield Trigger(leaf.trail.text, Evidence.SCHEMA, message)
            elif message := _by_catalog(comparison, leaf):
                yield Trigger(leaf.trail.text, Evidence.CATALOG, message)


def _by_schema(comparison: Comparison, leaf: Leaf) -> str | None:
    """A transition rule runs only where both sides have a value."""
    if not any(node.immutable for _, node in along(None, comparison.node, leaf.trail.path)):
        return None  # Without looking the values up, which takes a pass over each list.
    declared = along(comparison.declared, comparison.node, leaf.trail.path)
    live = along(comparison.record.live, comparison.node, leaf.trail.path)
    for (wanted, node), (found, _) in zip(declared, live, strict=True):
        if node.immutable and found is not None and (wanted is not None or node.default is not None):
            return node.immutable
    return None


def _by_catalog(comparison: Comparison, leaf: Leaf) -> str | None:
    live = comparison.record.live or {}
    for fixed in catalog().get(comparison.record.ref.gvk.group_kind, ()):
        if fixed.covers(leaf.trail):
            *_, (found, _) = along(live, comparison.node, fixed.path)
            if fixed.holds(Case(leaf, comparison.declared, live, found)):
                return fixed.message
    return None


def impact(record: Record, node: Node) -> str:
    word, sentence = _impact(record, node)
    return re.sub(rf"{re.escape(DIGEST_PREFIX)}[^)]*\)", SECRET, f"{word}: {sentence}.")


def _impact(record: Record, node: Node) -> tuple[Impact, str]:
    kind, live = record.ref.gvk.group_kind, record.live
    match kind:
        case "persistentvolumeclaim":
            return Impact.DATA_LOSS, _claim(dig(live, "spec", "volumeName"), record.at_stake.get("reclaim_policy"))
        case "persistentvolume":
            policy = dig(live, "spec", "persistentVolumeReclaimPolicy")
            return Impact.DATA_LOSS, f"the volume (reclaim policy {policy}) goes, and any claim on it loses its data"
        case "customresourcedefinition.apiextensions.k8s.io":
            count = record.at_stake.get("objects")
            objects = "objects, which could not be counted" if count is None else f"{count} object{'s' * (count != 1)}"
            return Impact.DATA_LOSS, f"deleting the definition deletes its {objects}"
        case "statefulset.apps" if dig(live, "spec", "volumeClaimTemplates") and (
            dig(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
        ):
            return Impact.DATA_LOSS, "its claims are deleted with it, since whenDeleted is Delete"
        case "pod":
            return Impact.DOWNTIME, "the Pod stops until the new one is ready"
        case _ if kind in _WORKLOADS:
            return Impact.DOWNTIME, "all its Pods stop at once, with no rolling update"
        case "job.batch":
            return Impact.RERUN, "the Job runs again from the start"
        case "service":
            return Impact.NEW_ADDRESS, "the Service gives up its cluster IP, node ports and any load balancer"
        case "rolebinding.rbac.authorization.k8s.io" | "clusterrolebinding.rbac.authorization.k8s.io":
            return Impact.ACCESS_GAP, "its subjects lose their rights until the new binding is made"
        case _ if node.custom:
            return Impact.UNKNOWN, "its operator decides what a deletion destroys, outside the cluster too"
    return Impact.BRIEF_ABSENCE, "whatever reads it between the delete and the create finds nothing"


def _claim(volume: str | None, policy: str | None) -> str:
    if not volume:
        return "the claim is not bound yet, so it has data to lose only if it binds before then"
    if policy == "Retain":
        return f"the new claim starts empty; reclaim policy Retain keeps the old data on volume {volume}"
    if policy:
        return f"reclaim policy {policy} erases volume {volume} with the claim"
    return f"the new claim starts empty, and volume {volume} may be erased: its reclaim policy could not be read"
