"""Looks up what deleting an object would destroy, where the object itself does not say."""

import contextlib

from kdrift_nb.analysis.comparison import preview_apply
from kdrift_nb.analysis.replacements import triggers
from kdrift_nb.cluster import objects
from kdrift_nb.collection.cluster import Cluster
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.impact import ImpactFacts
from kdrift_nb.model.keys import CRD, Gvk
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.schema.model import Node

_VOLUME = Gvk("", "v1", "PersistentVolume")


def facts_of_replacement(cluster: Cluster, record: Record, node: Node) -> ImpactFacts:
    """A fact that cannot be read is left out, and the impact then says so."""
    look_up = _LOOKUPS.get(record.ref.gvk.group_kind)
    if look_up and triggers(preview_apply(record, node)):
        with contextlib.suppress(Unreadable):
            return look_up(cluster, dig(record.live, "spec"))
    return ImpactFacts()


def _of_claim(cluster: Cluster, spec: Json) -> ImpactFacts:
    served = cluster.discovery.find(_VOLUME)
    if not served or not spec.get("volumeName"):
        return ImpactFacts()
    volume, _ = objects.get(cluster.transport, served, "", spec["volumeName"])
    return ImpactFacts(reclaim_policy=dig(volume, "spec", "persistentVolumeReclaimPolicy"))


def _of_definition(cluster: Cluster, spec: Json) -> ImpactFacts:
    served = cluster.discovery.find_in_any_version(Gvk(spec["group"], "", spec["names"]["kind"]))
    if not served:
        return ImpactFacts()
    return ImpactFacts(object_count=len(objects.list_all(cluster.transport, served, "", metadata_only=True)))


_LOOKUPS = {"persistentvolumeclaim": _of_claim, CRD.group_kind: _of_definition}
