"""Reads live objects, by GET or by LIST where that costs less, and puts them in their stored form."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import orjson

from kdrift_nb.analysis.impact import SPEC_FIELDS
from kdrift_nb.cluster import access
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.deployers.registry import COPY_ANNOTATIONS, DEPLOYERS
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import LAST_APPLIED, RBAC, Gvk, Ref
from kdrift_nb.model.records import Intent, LiveMetadata, Manager, Owner, Record, version_in
from kdrift_nb.model.values import Json, compact_json, dig
from kdrift_nb.redaction import secret_objects
from kdrift_nb.sources.last_applied import parse_last_applied

_RETENTION_ANNOTATIONS = {key for deployer in DEPLOYERS for key in deployer.retention_annotations}

_FEW = 6  # Fewer objects than this are read by GET.
_WASTE = 10  # A LIST may bring this many objects for each one that is wanted.

_SERVER_METADATA = ("uid", "creationTimestamp", "resourceVersion", "generation", "managedFields", "selfLink")
_NEVER_DECLARED = (*_SERVER_METADATA, "deletionTimestamp", "deletionGracePeriodSeconds", "namespace")


class Live(NamedTuple):
    body: Json | None  # As the server gave it. None is absent.
    warnings: tuple[str, ...]

    @classmethod
    def read(cls, transport: Transport, served: Served, ref: Ref) -> Self:
        return cls(*access.get(transport, served, ref.namespace, ref.name))

    @property
    def version(self) -> str | None:
        return None if self.body is None else str(self.body["metadata"].get("resourceVersion"))


def with_live(record: Record, live: Live) -> Record:
    if live.body is None:
        return record.replaced(live=None, metadata=LiveMetadata(), deprecations=live.warnings)
    metadata = live.body["metadata"]
    kept = LiveMetadata(uid=metadata.get("uid"), owners=tuple(map(_owner, metadata.get("ownerReferences") or ())))
    if record.intent is not Intent.DECLARED:
        return record.replaced(live=uncompared(live.body, record.ref.gvk), metadata=kept, deprecations=live.warnings)

    copies = (dig(metadata, "annotations", key) for key in COPY_ANNOTATIONS)
    applied = next((parse_last_applied(text) for text in copies if text), None)
    kept = kept.replaced(
        managers=tuple(map(Manager.of, metadata.get("managedFields") or ())),
        version=version_in(metadata),
        last_applied=applied and comparable(applied, record.ref),
    )
    return record.replaced(live=stripped(live.body), metadata=kept, deprecations=live.warnings)


def _owner(reference: Json) -> Owner:
    return Owner(*(str(reference.get(key, "")) for key in ("apiVersion", "kind", "name", "uid")))


def uncompared(body: Json, gvk: Gvk) -> Json:
    """Of an object that is not compared, only what decides whether it would be deleted, and at what cost, is kept."""
    annotations = body["metadata"].get("annotations") or {}
    kept: Json = {
        "metadata": {"annotations": {key: annotations[key] for key in annotations.keys() & _RETENTION_ANNOTATIONS}}
    }
    if gvk.is_secret:
        kept["data"] = body.get("data")  # Other objects may repeat these values.
    if gvk.group == RBAC:
        kept |= {key: body[key] for key in ("rules", "subjects", "roleRef") if key in body}
    if keys := SPEC_FIELDS.get(gvk.group_kind):
        kept["spec"] = {key: dig(body, "spec", key) for key in keys}
    return kept


class Listed(NamedTuple):
    text: bytes | None = None  # The object as JSON, which takes less memory while it waits. None is absent.
    warnings: tuple[str, ...] = ()
    error: str | None = None


def list_where_cheaper(
    transport: Transport, pool: ThreadPoolExecutor, wanted: dict[Served, list[Ref]]
) -> dict[Ref, Listed]:
    """Lists a kind across the cluster, or else in single namespaces. What it leaves out is to be read by GET."""
    listed: dict[Ref, Listed] = {}
    spread = {served: refs for served, refs in wanted.items() if len(refs) >= _FEW and len(_by_namespace(refs)) > 2}
    for future in [pool.submit(_list, transport, served, "", refs) for served, refs in spread.items()]:
        listed |= future.result()
    futures = []
    for served, refs in wanted.items():
        for namespace, group in _by_namespace(ref for ref in refs if ref not in listed).items():
            if len(group) >= _FEW:
                futures.append(pool.submit(_list, transport, served, namespace, group))
    for future in futures:
        listed |= future.result()
    return listed


def _by_namespace(refs: Iterable[Ref]) -> dict[str, list[Ref]]:
    found = defaultdict(list)
    for ref in refs:
        found[ref.namespace].append(ref)
    return found


def _list(transport: Transport, served: Served, namespace: str, refs: list[Ref]) -> dict[Ref, Listed]:
    """What the LIST settled. Only a whole one shows that an object is absent."""
    wanted, budget = set(refs), _WASTE * len(refs)
    found: dict[Ref, Listed] = {}
    seen, warnings = 0, tuple[str, ...]()
    try:
        for page in access.pages(transport, served, namespace, limit=min(access.PAGE, budget)):
            if page.restarted:
                found, seen = {}, 0
            warnings = page.warnings
            for item in page.items:
                ref = Ref(served.gvk, item["metadata"].get("namespace", ""), item["metadata"]["name"])
                if ref in wanted:
                    found[ref] = Listed(compact_json(item), warnings)
            seen += len(page.items)
            if page.has_more and (seen + (page.remaining or 1) > budget or len(found) == len(wanted)):
                return found
    except (access.Refused, orjson.JSONEncodeError):
        return found
    except Unreadable as error:
        return dict.fromkeys(refs, Listed(error=str(error))) | found
    return dict.fromkeys(refs, Listed(None, warnings)) | found


def stripped(body: Json, keys: Iterable[str] = _SERVER_METADATA) -> Json:
    """Without status and the server's own metadata."""
    found = {key: value for key, value in body.items() if key != "status"}
    found["metadata"] = metadata = dict(body["metadata"])
    for key in keys:
        metadata.pop(key, None)
    return found


def as_declared(body: Json, ref: Ref) -> Json:
    """With its namespace filled in, and without what no source can declare."""
    found = stripped(body, _NEVER_DECLARED)
    metadata = found["metadata"]
    if ref.namespace:
        metadata["namespace"] = ref.namespace
    if dig(metadata, "annotations", LAST_APPLIED):  # An object saved from a cluster has this, and kubectl drops it too.
        metadata["annotations"] = {key: v for key, v in metadata["annotations"].items() if key != LAST_APPLIED}
    return found


def comparable(body: Json, ref: Ref) -> Json:
    """As declared, and with a Secret's values where the server stores them."""
    declared = as_declared(body, ref)
    return secret_objects.folded(declared) if ref.gvk.is_secret else declared
