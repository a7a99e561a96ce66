"""Places each desired object: its key, its URL, and what is sent for it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from kdrift_nb.cluster.discovery import Discovery, Served
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import CRD, LAST_APPLIED, Gvk, Ref
from kdrift_nb.model.paths import Path
from kdrift_nb.model.records import Intent, Notice, Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction import secret_objects as secret_kind
from kdrift_nb.sources.base import Desired

_SERVER_METADATA = ("uid", "creationTimestamp", "resourceVersion", "generation", "managedFields", "selfLink")
_NEVER_DECLARED = (*_SERVER_METADATA, "deletionTimestamp", "deletionGracePeriodSeconds", "namespace")
_PRECEDENCE = list(Intent)


@dataclass(slots=True)
class Target:
    record: Record
    served: Served | None  # None where there is nothing to read.
    body: Json  # As written, which a Secret's `record.declared` is not.
    sensitive: tuple[Path, ...]


def stripped(body: Json, keys: Iterable[str] = _SERVER_METADATA) -> Json:
    """Without status and the server's own metadata."""
    found = {key: value for key, value in body.items() if key != "status"}
    found["metadata"] = metadata = dict(body["metadata"])
    for key in keys:
        metadata.pop(key, None)
    return found


def as_declared(body: Json, ref: Ref) -> Json:
    found = stripped(body, _NEVER_DECLARED)
    metadata = found["metadata"]
    if ref.namespace:
        metadata["namespace"] = ref.namespace
    if dig(metadata, "annotations", LAST_APPLIED):  # A saved object's copy of an older self, which kubectl drops too.
        metadata["annotations"] = {key: v for key, v in metadata["annotations"].items() if key != LAST_APPLIED}
    return found


def comparable(body: Json, ref: Ref) -> Json:
    return secret_kind.folded(body) if ref.gvk.is_secret else body


def place(objects: list[Desired], discovery: Discovery, default_namespace: str) -> tuple[list[Target], list[Notice]]:
    """One target for each key, in order of key."""
    scopes = {
        (dig(spec, "group"), dig(spec, "names", "kind")): dig(spec, "scope") != "Cluster"
        for spec in (desired.body.get("spec") for desired in objects if desired.body["kind"] == CRD.kind)
        if isinstance(dig(spec, "group"), str) and isinstance(dig(spec, "names", "kind"), str)
    }
    targets: dict[str, Target] = {}
    notices = []
    for desired in objects:
        target = _target(desired, discovery, scopes, default_namespace)
        new, key = target.record, str(target.record.ref)
        if earlier := targets.get(key):
            old = earlier.record
            if old.intent is new.intent is Intent.DECLARED:
                message = f"It is defined in {old.declared_in} and again in {new.declared_in}. The last counts."
                notices.append(Notice(key, None, Code.DUPLICATE_RESOURCE, message))
            earlier.sensitive = target.sensitive = earlier.sensitive + target.sensitive
            if _PRECEDENCE.index(old.intent) > _PRECEDENCE.index(new.intent):
                continue
        targets[key] = target
    return [targets[key] for key in sorted(targets)], notices


def _target(desired: Desired, discovery: Discovery, scopes: dict[Any, bool], default_namespace: str) -> Target:
    body, error = desired.body, desired.error
    gvk, metadata = Gvk.of(body["apiVersion"], body["kind"]), body["metadata"]
    served = like = None
    try:
        served = discovery.find(gvk)
        like = served or discovery.find_in_any_version(gvk)
        if like and not served and desired.intent is not Intent.DECLARED:
            served = like  # Any version tells whether the object is there.
        elif like and not served:
            error = error or f"The server does not serve {gvk}. It serves {like.gvk}: update the source."
        elif not like and "." not in gvk.group:  # No CRD can bring it.
            error = error or f"The server does not serve {gvk}. Check its apiVersion and kind."
    except Unreadable as unreadable:
        error = error or str(unreadable)
    namespaced = like.namespaced if like else scopes.get((gvk.group, gvk.kind), not gvk.kind.startswith("Cluster"))
    namespace = (metadata.get("namespace") or desired.namespace or default_namespace) if namespaced else ""
    ref = Ref(served.gvk if served else gvk, namespace, metadata.get("name") or metadata["generateName"])
    if not metadata.get("name"):
        error = error or "It has generateName and no name, so no live object can be matched to it."
    elif desired.intent is not Intent.PLANNED and any(p in (".", "..") or set(p) & set("/%") for p in ref[1:]):
        error = error or "No object can have this name or namespace: they cannot be . or .., nor hold / or %."
    if desired.intent is Intent.LISTED:
        error = desired.error
    record = Record(
        ref, desired.declared_in, desired.intent, desired.deploy, desired.computed, desired.overlooked, error=error
    )
    body = as_declared(body, ref)
    if not error and desired.intent is Intent.DECLARED:
        record.declared = comparable(body, ref)
    if not error and desired.previous and desired.intent in (Intent.DECLARED, Intent.EXISTS):
        record.previous = comparable(as_declared(desired.previous, ref), ref)
    unread = error or desired.intent in (Intent.LISTED, Intent.PLANNED)
    return Target(record, None if unread else served, body, desired.sensitive)
