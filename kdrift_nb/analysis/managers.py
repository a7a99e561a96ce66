"""managedFields: who holds which field, who deploys, and who is a person."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import orjson

from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.paths import Element
from kdrift_nb.model.records import Record, Tool
from kdrift_nb.model.values import Json, dig
from kdrift_nb.schema.elements import element_of
from kdrift_nb.schema.model import Node

CONTROL_PLANE = ("kube-controller-manager", "clusterrole-aggregation-controller")
CREATOR = "kubectl-create"
CLIENT_SIDE = "kubectl-client-side-apply"
_PEOPLE = re.compile(
    r"kubectl([-.].*)?|k9s(\.exe)?|node-fetch|(open|free)?lens|headlamp|octant|Mozilla|(kubernetes-)?dashboard(-api)?",
    re.IGNORECASE,
)
_HELM = re.compile(r"helm(\.exe|-controller)?|terraform-provider-helm.*")
_KNOWN_APPLIERS = ("kubectl", "helm", "argocd-controller", "kustomize-controller", "helm-controller", "Terraform")


@dataclass(slots=True, eq=False)
class Entry:
    manager: str
    applies: bool
    subresource: str
    time: str | None
    fields: Json
    deploys: bool = False


# The entries that reach a place in the object, each with its fieldsV1 subtree there.
Claims = list[tuple[Entry, Json]]


@dataclass(slots=True)
class Deployer:
    name: str | None
    server_side: bool
    previous: Json | None  # What it last deployed, where that is known.


def is_person(manager: str, people: Iterable[str]) -> bool:
    if any(fnmatchcase(manager, glob) for glob in people):
        return True
    return manager != CREATOR and _PEOPLE.fullmatch(manager) is not None


@lru_cache(maxsize=8192)
def _claimed_element(text: str, node: Node) -> Element | None:
    try:
        return element_of(orjson.loads(text[2:]), node)
    except ValueError:
        return None


def claims_by_element(claims: Claims, node: Node) -> dict[Element | None, Claims]:
    found: dict[Element | None, Claims] = {}
    for entry, tree in claims:
        for text, subtree in tree.items():
            if text != ".":
                found.setdefault(_claimed_element(text, node), []).append((entry, subtree))
    found.pop(None, None)
    return found


def read_managers(record: Record, node: Node) -> tuple[list[Entry], Deployer]:
    """The live object's entries, newest first, with `deploys` set on those of the deployer."""
    entries = [
        Entry(
            raw.get("manager") or "unknown",
            raw.get("operation") == "Apply",
            raw.get("subresource") or "",
            raw.get("time"),
            raw.get("fieldsV1") or {},
        )
        for raw in record.managed
    ]
    entries.sort(key=lambda entry: entry.time or "", reverse=True)
    deploy = record.deploy
    chosen = _deploying([entry for entry in entries if not entry.subresource], record, node)
    for entry in chosen:
        entry.deploys = True
    server_side = any(entry.applies for entry in chosen) if deploy.server_side is None else deploy.server_side
    previous = record.previous
    if deploy.tool is Tool.UNKNOWN and (not entries or (not server_side and any(map(_holds_last_applied, chosen)))):
        previous = record.applied
    name = chosen[0].manager if chosen else deploy.manager
    return entries, Deployer(name, server_side, previous)


def _annotates(entry: Entry, key: str) -> bool:
    return dig(entry.fields, "f:metadata", "f:annotations", f"f:{key}") is not None


def _holds_last_applied(entry: Entry) -> bool:
    return _annotates(entry, LAST_APPLIED)


def _deploying(entries: list[Entry], record: Record, node: Node) -> list[Entry]:
    deploy = record.deploy
    if deploy.tool is Tool.HELM:
        # A program that embeds Helm writes under its own name, and Terraform's has its version in it.
        stamping = (entry.manager for entry in entries if _annotates(entry, "meta.helm.sh/release-name"))
        names = {name for name in stamping if not is_person(name, ())}
        chosen = [entry for entry in entries if _HELM.fullmatch(entry.manager) or entry.manager in names]
        return sorted(chosen, key=lambda entry: entry.applies != deploy.server_side)
    if deploy.manager:
        named = [entry for entry in entries if entry.manager == deploy.manager]
        return [entry for entry in named if entry.applies] or named
    writers = [entry for entry in entries if entry.manager not in CONTROL_PLANE]
    appliers = [entry for entry in writers if entry.applies or _holds_last_applied(entry)]
    if len(writers) == 1 and appliers and _holds_any(record.declared, writers[0].fields):
        return appliers
    held = {entry: _count_held(record.declared, entry.fields, node) for entry in writers}
    # An applier that holds nothing declared is some controller, unless more than its Apply says otherwise.
    likely = [e for e in appliers if held[e] or _holds_last_applied(e) or e.manager in _KNOWN_APPLIERS]
    if likely:
        return [max(likely, key=lambda entry: (held[entry], entry.applies))]
    if created := [entry for entry in writers if entry.manager == CREATOR]:
        return created
    rewritten = (record.declared or {}).keys() - {"apiVersion", "kind", "metadata"} and not any(held.values())
    return appliers if rewritten and len(appliers) == 1 else []


def _holds_any(declared: Json | None, tree: Json) -> bool:
    return any(f"f:{key}" in tree for key in declared or () if key != "metadata")


def _count_held(value: Any, tree: Json, node: Node) -> int:
    """How many of the declared leaves an entry holds."""
    if isinstance(value, dict) and value:
        if node.atomic:
            return len(value)
        return sum(
            _count_held(item, subtree, node.at(key))
            for key, item in value.items()
            # A Secret's values are stored as data, and held as whichever the file said.
            if (subtree := tree.get(f"f:{key}", tree.get("f:stringData") if key == "data" else None)) is not None
        )
    if isinstance(value, list) and tree:
        subtrees = {_claimed_element(text, node): subtree for text, subtree in tree.items()}
        keyed = ((item, element_of(item, node)) for item in value)
        return sum(_count_held(item, subtrees[key], node.item()) for item, key in keyed if key and key in subtrees)
    return 1
