"""Reads a live object, and adds it to its record."""

from typing import NamedTuple, Self

from kdrift_nb.analysis.impact import SPEC_FIELDS
from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.collection.forms import comparable, stripped
from kdrift_nb.deployers.registry import COPY_ANNOTATIONS, DEPLOYERS
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.model.records import Intent, LiveMetadata, Owner, Record, version_in
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.last_applied import parse_last_applied

_RETENTION_ANNOTATIONS = {key for deployer in DEPLOYERS for key in deployer.retention_annotations}


class Live(NamedTuple):
    body: Json | None  # As the server gave it. None is absent.
    warnings: tuple[str, ...]

    @classmethod
    def read(cls, transport: Transport, served: Served, ref: Ref) -> Self:
        return cls(*objects.get(transport, served, ref.namespace, ref.name))

    @property
    def version(self) -> str | None:
        return None if self.body is None else str(self.body["metadata"].get("resourceVersion"))


def with_live(record: Record, live: Live) -> Record:
    if live.body is None:
        return record._replace(live=None, metadata=LiveMetadata(), deprecations=live.warnings)
    metadata = live.body["metadata"]
    kept = LiveMetadata(uid=metadata.get("uid"), owners=tuple(map(_owner, metadata.get("ownerReferences") or ())))
    if record.intent is not Intent.DECLARED:
        return record._replace(live=_uncompared(live.body, record.ref.gvk), metadata=kept, deprecations=live.warnings)

    copies = (dig(metadata, "annotations", key) for key in COPY_ANNOTATIONS)
    applied = next((parse_last_applied(text) for text in copies if text), None)
    kept = kept._replace(
        managers=tuple(map(Manager.of, metadata.get("managedFields") or ())),
        version=version_in(metadata),
        last_applied=applied and comparable(applied, record.ref),
    )
    return record._replace(live=stripped(live.body), metadata=kept, deprecations=live.warnings)


def _owner(reference: Json) -> Owner:
    return Owner(*(str(reference.get(key, "")) for key in ("apiVersion", "kind", "name", "uid")))


def _uncompared(body: Json, gvk: Gvk) -> Json:
    """Of an object that is not compared, only what decides whether it would be deleted, and at what cost, is kept."""
    annotations = body["metadata"].get("annotations") or {}
    kept: Json = {
        "metadata": {"annotations": {key: annotations[key] for key in annotations.keys() & _RETENTION_ANNOTATIONS}}
    }
    if gvk.is_secret:
        kept["data"] = body.get("data")  # Other objects may repeat these values.
    if keys := SPEC_FIELDS.get(gvk.group_kind):
        kept["spec"] = {key: dig(body, "spec", key) for key in keys}
    return kept
