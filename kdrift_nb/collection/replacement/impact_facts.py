"""Looks up what deleting an object would destroy, where the object itself does not say."""

import contextlib

from kdrift_nb.analysis.comparison import preview_apply
from kdrift_nb.analysis.impact import CLAIM
from kdrift_nb.analysis.managers import management_of
from kdrift_nb.analysis.replacements import triggers
from kdrift_nb.cluster import objects
from kdrift_nb.collection.cluster import ClusterAccess
from kdrift_nb.deployers.base import Method
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.impact import ImpactFacts
from kdrift_nb.model.keys import CRD, Gvk
from kdrift_nb.model.records import Intent, Planned, Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.schema.model import Node

_VOLUME = Gvk("", "v1", "PersistentVolume")


def impact_facts(cluster: ClusterAccess, record: Record, node: Node, live: Json) -> ImpactFacts:
    """A fact that cannot be read is left out, and the impact then says so."""
    look_up = _LOOKUPS.get(record.ref.gvk.group_kind)
    if look_up and _may_be_deleted(record, node):
        with contextlib.suppress(Unreadable):
            return look_up(cluster, live)
    return ImpactFacts()


def _may_be_deleted(record: Record, node: Node) -> bool:
    if record.intent is not Intent.DECLARED:
        return record.intent is Intent.DROPPED
    if record.deploy.planned is Planned.REPLACE or management_of(record, node).method is Method.RECREATE:
        return True
    return record.dry_run is None and bool(triggers(preview_apply(record, node)))


def _of_namespace(cluster: ClusterAccess, live: Json) -> ImpactFacts:
    counts, unlisted = {}, []
    for group in cluster.discovery.versions:
        try:
            kinds = cluster.discovery.preferred_kinds(group)
        except Unreadable:
            unlisted.append(group or CLAIM)
            continue
        for served in kinds:
            if served.namespaced and {"list", "delete"} <= set(served.verbs) and served.gvk.kind != "Event":
                try:
                    found = objects.list_all(cluster.transport, served, live["metadata"]["name"], metadata_only=True)
                    counts[served.gvk.group_kind] = len(found)
                except Unreadable:
                    unlisted.append(served.gvk.group_kind)
    contents = tuple((kind, count) for kind, count in sorted(counts.items()) if count)
    return ImpactFacts(contents=contents if counts else None, unlisted=tuple(sorted(unlisted)))


def _of_claim(cluster: ClusterAccess, live: Json) -> ImpactFacts:
    spec = live["spec"]
    served = cluster.discovery.find(_VOLUME)
    if not served or not spec.get("volumeName"):
        return ImpactFacts()
    volume, _ = objects.get(cluster.transport, served, "", spec["volumeName"])
    return ImpactFacts(reclaim_policy=dig(volume, "spec", "persistentVolumeReclaimPolicy"))


def _of_definition(cluster: ClusterAccess, live: Json) -> ImpactFacts:
    spec = live["spec"]
    served = cluster.discovery.find_in_any_version(Gvk(spec["group"], "", spec["names"]["kind"]))
    if not served:
        return ImpactFacts()
    return ImpactFacts(object_count=len(objects.list_all(cluster.transport, served, "", metadata_only=True)))


_LOOKUPS = {CLAIM: _of_claim, "namespace": _of_namespace, CRD.group_kind: _of_definition}
