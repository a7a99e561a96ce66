"""Looks up what a replacement would destroy, where the object itself does not say."""

import contextlib

from kdrift_nb.analysis.classify import Comparison
from kdrift_nb.analysis.replacements import triggers
from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Discovery
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import CRD, Gvk
from kdrift_nb.model.paths import Trail
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.model import Node


def gather(transport: Transport, discovery: Discovery, record: Record, node: Node) -> Json:
    """A fact that cannot be read is left out, and the impact then says so."""
    kind, spec = record.ref.gvk.group_kind, dig(record.live, "spec")
    if kind not in ("persistentvolumeclaim", CRD.group_kind) or not triggers(
        Comparison(record, node, Rules(), Trail())
    ):
        return {}
    with contextlib.suppress(Unreadable):
        if kind == CRD.group_kind:
            if served := discovery.find_in_any_version(Gvk(spec["group"], "", spec["names"]["kind"])):
                return {"objects": len(objects.list_all(transport, served, "", metadata_only=True))}
        elif spec.get("volumeName") and (served := discovery.find(Gvk("", "v1", "PersistentVolume"))):
            volume, _ = objects.get(transport, served, "", spec["volumeName"])
            return {"reclaim_policy": dig(volume, "spec", "persistentVolumeReclaimPolicy")}
    return {}
