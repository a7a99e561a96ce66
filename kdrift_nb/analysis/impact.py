"""What deleting an object would destroy."""

from kdrift_nb.model.impact import Impact
from kdrift_nb.model.markers import shown
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import ImpactLevel
from kdrift_nb.schema.model import Node

_WORKLOADS = ("deployment.apps", "statefulset.apps", "daemonset.apps", "replicaset.apps", "replicationcontroller")


def impact_of(record: Record, node: Node) -> Impact:
    level, sentence = _level_and_sentence(record, node)
    return Impact(level, shown(f"{sentence}."))


def _level_and_sentence(record: Record, node: Node) -> tuple[ImpactLevel, str]:
    kind, spec, facts = record.ref.gvk.group_kind, dig(record.live, "spec"), record.impact_facts
    match kind:
        case "persistentvolumeclaim":
            return ImpactLevel.DATA_LOSS, _of_claim(dig(spec, "volumeName"), facts.reclaim_policy)
        case "persistentvolume":
            policy = dig(spec, "persistentVolumeReclaimPolicy")
            return (
                ImpactLevel.DATA_LOSS,
                f"the volume (reclaim policy {policy}) goes, and any claim on it loses its data",
            )
        case "customresourcedefinition.apiextensions.k8s.io":
            return ImpactLevel.DATA_LOSS, f"deleting the definition deletes its {_objects(facts.object_count)}"
        case "statefulset.apps" if _deletes_its_claims(spec):
            return ImpactLevel.DATA_LOSS, "its claims are deleted with it, since whenDeleted is Delete"
        case "pod":
            return ImpactLevel.DOWNTIME, "the Pod stops until the new one is ready"
        case _ if kind in _WORKLOADS:
            return ImpactLevel.DOWNTIME, "all its Pods stop at once, with no rolling update"
        case "job.batch":
            return ImpactLevel.RERUN, "the Job runs again from the start"
        case "service":
            return ImpactLevel.NEW_ADDRESS, "the Service gives up its cluster IP, node ports and any load balancer"
        case "rolebinding.rbac.authorization.k8s.io" | "clusterrolebinding.rbac.authorization.k8s.io":
            return ImpactLevel.ACCESS_GAP, "its subjects lose their permissions until the new binding is made"
        case _ if node.custom:
            return ImpactLevel.UNKNOWN, "its operator decides what a deletion destroys, outside the cluster too"
    return ImpactLevel.BRIEF_ABSENCE, "whatever reads it between the delete and the create finds nothing"


def _deletes_its_claims(spec: Json) -> bool:
    when_deleted = dig(spec, "persistentVolumeClaimRetentionPolicy", "whenDeleted")
    return bool(dig(spec, "volumeClaimTemplates")) and when_deleted == "Delete"


def _objects(count: int | None) -> str:
    if count is None:
        return "objects, which could not be counted"
    return "1 object" if count == 1 else f"{count} objects"


def _of_claim(volume: str | None, policy: str | None) -> str:
    if not volume:
        return "the claim is not bound yet, so it has data to lose only if it binds before then"
    if policy == "Retain":
        return f"the new claim starts empty; reclaim policy Retain keeps the old data on volume {volume}"
    if policy:
        return f"reclaim policy {policy} erases volume {volume} with the claim"
    return f"the new claim starts empty, and volume {volume} may be erased: its reclaim policy could not be read"
