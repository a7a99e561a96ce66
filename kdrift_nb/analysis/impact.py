"""What deleting an object would destroy, alone or as the first half of a replacement."""

from kdrift_nb.model.markers import shown
from kdrift_nb.model.records import Impact, ImpactFacts, Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import Action, ImpactLevel
from kdrift_nb.schema.node import Node

CLAIM = "persistentvolumeclaim"
_WORKLOADS = ("deployment.apps", "statefulset.apps", "daemonset.apps", "replicaset.apps", "replicationcontroller")
_BINDINGS = ("rolebinding.rbac.authorization.k8s.io", "clusterrolebinding.rbac.authorization.k8s.io")
# The fields of `spec` that an impact reads. Of an object that is only deleted, a snapshot keeps no others.
SPEC_FIELDS = {
    CLAIM: ("volumeName",),
    "persistentvolume": ("persistentVolumeReclaimPolicy",),
    "statefulset.apps": ("persistentVolumeClaimRetentionPolicy", "volumeClaimTemplates"),
}


def impact_of(record: Record, node: Node, action: Action) -> Impact | None:
    if action not in (Action.REPLACE, Action.DELETE):
        return None
    if node.custom:
        found = Impact(ImpactLevel.UNKNOWN, "its operator decides what a deletion destroys, outside the cluster too")
    elif action is Action.REPLACE:
        found = _of_data(record, action) or _of_replacement(record.ref.gvk.group_kind)
    else:
        found = _of_data(record, action) or _of_deletion(record.ref.gvk.group_kind)
    return Impact(found.level, shown(f"{found.sentence}."))


def _of_data(record: Record, action: Action) -> Impact | None:
    """For the kinds that hold data, or other objects."""
    spec, facts = dig(record.live, "spec"), record.impact_facts
    match record.ref.gvk.group_kind:
        case "persistentvolumeclaim":
            return Impact(ImpactLevel.DATA_LOSS, _of_claim(spec, facts.reclaim_policy, action))
        case "persistentvolume":
            policy = dig(spec, "persistentVolumeReclaimPolicy") or "not known"
            sentence = f"the volume (reclaim policy {policy}) goes, and any claim on it loses its data"
            return Impact(ImpactLevel.DATA_LOSS, sentence)
        case "customresourcedefinition.apiextensions.k8s.io":
            return Impact(ImpactLevel.DATA_LOSS, f"deleting the definition deletes its {_objects(facts.object_count)}")
        case "statefulset.apps" if _deletes_its_claims(spec):
            return Impact(ImpactLevel.DATA_LOSS, "its claims are deleted with it, since whenDeleted is Delete")
        case "namespace":
            return _of_namespace(facts)
    return None


def _of_replacement(kind: str) -> Impact:
    if kind == "pod":
        return Impact(ImpactLevel.DOWNTIME, "the Pod stops until the new one is ready")
    if kind in _WORKLOADS:
        return Impact(ImpactLevel.DOWNTIME, "all its Pods stop at once, with no rolling update")
    if kind == "job.batch":
        return Impact(ImpactLevel.RERUN, "the Job runs again from the start")
    if kind == "service":
        return Impact(ImpactLevel.NEW_ADDRESS, "the Service gives up its cluster IP, node ports and any load balancer")
    if kind in _BINDINGS:
        return Impact(ImpactLevel.ACCESS_GAP, "its subjects lose their permissions until the new binding is made")
    return Impact(ImpactLevel.BRIEF_ABSENCE, "whatever reads it between the delete and the create finds nothing")


def _of_deletion(kind: str) -> Impact:
    if kind == "pod" or kind in _WORKLOADS:
        return Impact(ImpactLevel.DOWNTIME, "its Pods stop" if kind in _WORKLOADS else "the Pod stops")
    if kind == "service":
        return _of_replacement(kind)
    if kind in _BINDINGS:
        return Impact(ImpactLevel.ACCESS_GAP, "its subjects lose the permissions that it gives")
    return Impact(ImpactLevel.REMOVED, "whatever reads it finds nothing from then on")


def _of_namespace(facts: ImpactFacts) -> Impact:
    if facts.contents is None:
        return Impact(ImpactLevel.UNKNOWN, "everything in it is deleted, and that could not be counted")
    counts = dict(facts.contents)
    listed = ", ".join(f"{count:,} {kind}" for kind, count in sorted(counts.items(), key=lambda item: item[0] != CLAIM))
    sentence = f"everything in it is deleted: {listed}" if counts else "no object was found in it"
    if facts.unlisted:
        named = CLAIM if CLAIM in facts.unlisted else facts.unlisted[0]
        others = f" and {len(facts.unlisted) - 1} other kinds" if len(facts.unlisted) > 1 else ""
        sentence += f"; {named}{others} could not be listed"
    if CLAIM in counts:
        return Impact(ImpactLevel.DATA_LOSS, sentence)
    if CLAIM in facts.unlisted:
        return Impact(ImpactLevel.UNKNOWN, sentence)
    return Impact(ImpactLevel.DOWNTIME if counts.keys() & {"pod", *_WORKLOADS} else ImpactLevel.REMOVED, sentence)


def _deletes_its_claims(spec: Json | None) -> bool:
    when_deleted = dig(spec, "persistentVolumeClaimRetentionPolicy", "whenDeleted")
    return bool(dig(spec, "volumeClaimTemplates")) and when_deleted == "Delete"


def _objects(count: int | None) -> str:
    if count is None:
        return "objects, which could not be counted"
    return "1 object" if count == 1 else f"{count} objects"


def _of_claim(spec: Json | None, policy: str | None, action: Action) -> str:
    if spec is None:  # Snapshot format 1 has no spec for an object that is only deleted.
        return "its volume may be erased with it"
    volume = dig(spec, "volumeName")
    loss = "the new claim starts empty" if action is Action.REPLACE else "the claim lets go of its data"
    if not volume:
        return "the claim is not bound yet, so it has data to lose only if it binds before then"
    if policy == "Retain":
        return f"{loss}; reclaim policy Retain keeps the old data on volume {volume}"
    if policy:
        return f"reclaim policy {policy} erases volume {volume} with the claim"
    return f"{loss}, and volume {volume} may be erased: its reclaim policy could not be read"
