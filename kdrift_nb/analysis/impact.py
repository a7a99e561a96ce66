"""What deleting an object would destroy, alone or as the first half of a replacement, with all that it takes along."""

from collections import Counter

from kdrift_nb.deployers.registry import BY_APPLICATION_KIND
from kdrift_nb.model.keys import CRD, NAMESPACE, Ref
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
_VOLUME = "persistentvolume"
# Those with a dot. Projects such as the Gateway API have custom kinds below k8s.io too.
_BUILT_IN_GROUPS = {
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery"),
        *("events", "flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling"),
        "storage",
    )
}
# What is not known may be the loss of data, so it must not hide behind a lesser level.
_WORST_FIRST = list(dict.fromkeys([ImpactLevel.DATA_LOSS, ImpactLevel.UNKNOWN, *ImpactLevel]))


def impact_of(record: Record, node: Node, action: Action) -> Impact | None:
    if action not in (Action.REPLACE, Action.DELETE):
        return None
    facts = record.impact_facts
    found = _with_dependants(record.ref, _of_itself(record, node, action), facts.dependants or ())
    if doubt := _doubt_on_dependants(facts):
        found = Impact(_worst(found.level, ImpactLevel.UNKNOWN), f"{found.sentence}; {doubt}")
    return Impact(found.level, shown(f"{found.sentence}."))


def _of_itself(record: Record, node: Node, action: Action) -> Impact:
    kind, facts = record.ref.gvk.group_kind, record.impact_facts
    if kind in BY_APPLICATION_KIND and facts.dependants is not None:
        stays = "" if facts.dependants or _doubt_on_dependants(facts) else ", and none of them is deleted with it"
        return Impact(ImpactLevel.REMOVED, f"it no longer deploys its objects{stays}")
    if node.custom:
        return Impact(ImpactLevel.UNKNOWN, "its operator decides what a deletion destroys, outside the cluster too")
    return _of_data(record, action) or (_of_replacement(kind) if action is Action.REPLACE else _of_deletion(kind))


def _with_dependants(ref: Ref, own: Impact, dependants: tuple[Ref, ...]) -> Impact:
    """The worst of all, and the sentence names it."""
    if not dependants:
        return own
    groups = {one.gvk.group for one in dependants}
    levels = {one: _level_by_kind(one, groups) for one in dependants}
    worst = min(dependants, key=lambda one: _WORST_FIRST.index(levels[one]))
    level = _worst(own.level, levels[worst])
    if ref.gvk == NAMESPACE or ref.gvk == CRD:  # Their own sentences count what they hold.
        is_telling = level is not ImpactLevel.REMOVED and levels[worst] is level
        return Impact(level, f"{own.sentence}; the worst is {worst}" if is_telling else own.sentence)
    others = len(dependants) - 1
    more = f" and {others:,} more {'object' if others == 1 else 'objects'}" if others else ""
    sentence = f"it takes along {worst}{more}"
    return Impact(level, f"{own.sentence}; {sentence}" if level is own.level else sentence)


def _level_by_kind(ref: Ref, groups: set[str]) -> ImpactLevel:
    """For a dependant, of which only the name is known. `groups` are those of all the dependants."""
    kind, group = ref.gvk.group_kind, ref.gvk.group
    if kind in (CLAIM, _VOLUME) or (ref.gvk == CRD and ref.name.partition(".")[2] in groups):
        return ImpactLevel.DATA_LOSS
    is_custom = is_custom_group(group) and kind not in BY_APPLICATION_KIND
    return ImpactLevel.UNKNOWN if is_custom else _of_deletion(kind).level


def is_custom_group(group: str) -> bool:
    return "." in group and group not in _BUILT_IN_GROUPS


def _worst(*levels: ImpactLevel) -> ImpactLevel:
    return min(levels, key=_WORST_FIRST.index)


def _doubt_on_dependants(facts: ImpactFacts) -> str | None:
    if facts.reaches_elsewhere:
        return "objects in another cluster are deleted with it, and were not read"
    if not facts.unlisted:
        return None
    named = CLAIM if CLAIM in facts.unlisted else facts.unlisted[0]
    others = f" and {len(facts.unlisted) - 1} other kinds" if len(facts.unlisted) > 1 else ""
    return f"more may go with it, since {named}{others} could not be listed"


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
            return _of_definition(facts)
        case "statefulset.apps" if _deletes_its_claims(spec):
            return Impact(ImpactLevel.DATA_LOSS, "its claims are deleted with it, since whenDeleted is Delete")
        case "namespace":
            return _of_namespace(record.ref.name, facts)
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


def _of_namespace(name: str, facts: ImpactFacts) -> Impact:
    """Its level comes from its dependants."""
    if facts.dependants is None:
        return Impact(ImpactLevel.UNKNOWN, "everything in it is deleted, and that could not be counted")
    counts = Counter(sorted(ref.gvk.group_kind for ref in facts.dependants if ref.namespace == name))
    listed = ", ".join(f"{count:,} {kind}" for kind, count in sorted(counts.items(), key=lambda item: item[0] != CLAIM))
    return Impact(
        ImpactLevel.REMOVED, f"everything in it is deleted: {listed}" if counts else "no object was found in it"
    )


def _of_definition(facts: ImpactFacts) -> Impact:
    if facts.object_count == 0:
        return Impact(ImpactLevel.REMOVED, "the definition has no objects, so only the kind goes")
    if facts.object_count is None:
        level = ImpactLevel.UNKNOWN if facts.unlisted else ImpactLevel.DATA_LOSS
        return Impact(level, "deleting the definition deletes its objects, which could not be counted")
    objects = "1 object" if facts.object_count == 1 else f"{facts.object_count} objects"
    return Impact(ImpactLevel.DATA_LOSS, f"deleting the definition deletes its {objects}")


def _deletes_its_claims(spec: Json | None) -> bool:
    when_deleted = dig(spec, "persistentVolumeClaimRetentionPolicy", "whenDeleted")
    return bool(dig(spec, "volumeClaimTemplates")) and when_deleted == "Delete"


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
