"""Reads the lines of snapshots that earlier releases saved. A line of the wrong shape raises what a decoder raises."""

import hmac
import re
import secrets
from typing import Any

import msgspec
import orjson

from kdrift_nb.deployers.terraform import Terraform
from kdrift_nb.model import markers
from kdrift_nb.model.inventory_items import Holder, InventoryItem
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import (
    DeploySettings,
    ImpactFacts,
    Intent,
    LiveMetadata,
    Location,
    Manager,
    Outcome,
    Record,
    Refusal,
    SourceKind,
)
from kdrift_nb.model.values import Json, to_json
from kdrift_nb.snapshot.codec import StoredLine, record_in

# Format 1 took any text with this start for a digest, and showed it as a secret.
_DIGEST_START = "(secret:"
_DIGEST = re.compile(r"\(secret:(string|number|boolean):([0-9a-f]{32})\)")
_FILE_AND_LINE = re.compile(r"(.*):([1-9][0-9]{0,9})", re.DOTALL)
_RELEASE = re.compile(r"(upgrade of )?release (\S+), revision ([1-9][0-9]{0,9}|0)")
_METADATA = ("managers", "last_applied", "uid", "owners")
_SIDES = ("declared", "previous", "applied", "live", "dry_run")


def record_before_format_5(text: bytes) -> Record:
    """Formats 2 to 4 had the live object's metadata, and what is kept once, among the record's own keys."""
    stored = msgspec.json.decode(text, type=Json)
    stored["ref"] = _ref(*stored["ref"])
    stored["metadata"] = {key: stored.pop(key) for key in _METADATA if key in stored}
    dry_run_is_live = stored.get("dry_run") == "live"
    if dry_run_is_live:
        del stored["dry_run"]
    line = {"texts": stored.pop("texts", ()), "dry_run_is_live": dry_run_is_live, "record": stored}
    return record_in(msgspec.convert(line, StoredLine))


def item_before_format_5(text: bytes) -> InventoryItem:
    """Formats 3 and 4 had a release or an application as the text that the frames show."""
    stored = msgspec.json.decode(text, type=Json)
    stored["ref"] = _ref(*stored["ref"])
    stored["marks"] = {tool: _holder(shown) for tool, shown in stored.get("marks", {}).items()}
    if revision := stored.get("revision"):
        revision[0] = _holder(revision[0])
    return msgspec.convert(stored, InventoryItem)


def _ref(api_version: str, kind: str, namespace: str, name: str) -> Ref:
    return Ref(Gvk.of(api_version, kind), namespace, name)


def _holder(shown: str) -> Holder:
    kind, _, key = shown.partition(" ")
    namespace, _, name = key.rpartition("/")
    return Holder(kind, namespace, name)


class Format1:
    """Reads one snapshot of format 1."""

    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)

    def definitions(self, definitions: Json) -> Json:
        return dict(self._marked(definitions, has_unknown=False))

    def record(self, text: bytes) -> Record:
        line = orjson.loads(text)
        tool, manager, server_side, forces = line["deploy"]
        sides = {key: self._marked(line.get(key), has_unknown=tool == Terraform.tool) for key in _SIDES}
        managers = (Manager.of(entry) for entry in line.get("managed", ()))
        facts = line.get("at_stake", {})
        # `overlooked` was set where Terraform's computed_fields had its default.
        is_manifest = tool == Terraform.tool and server_side
        computed = tuple(line.get("computed", ())) if is_manifest and not line.get("overlooked") else None
        return Record(
            ref=_ref(*line["ref"]),
            location=_location(line["declared_in"]),
            intent=Intent(line["intent"]),
            deploy=DeploySettings(None if tool == "unknown" else tool, manager, server_side, forces, computed),
            declared=sides["declared"],
            previous=sides["previous"],
            live=sides["live"],
            metadata=LiveMetadata(
                managers=tuple(manager.replaced(fields=self._claims(manager.fields)) for manager in managers),
                last_applied=sides["applied"],
            ),
            dry_run=sides["live"] if sides["dry_run"] == "live" else sides["dry_run"],
            refusal=_refusal(*line["refusal"]) if "refusal" in line else None,
            deprecations=tuple(line.get("deprecations", ())),
            impact_facts=ImpactFacts(facts.get("reclaim_policy"), facts.get("objects")),
            error=line.get("error") or None,
        )

    def _marked(self, value: Any, *, has_unknown: bool) -> Any:
        """With format 1's stand-ins as markers. Only Terraform has values that are known after apply."""
        if isinstance(value, dict):
            return {key: self._marked(item, has_unknown=has_unknown) for key, item in value.items()}
        if isinstance(value, list):
            return [self._marked(item, has_unknown=has_unknown) for item in value]
        if has_unknown and value == markers.UNKNOWN_TEXT:
            return markers.UNKNOWN
        if not isinstance(value, str) or not value.startswith(_DIGEST_START):
            return value
        if found := _DIGEST.fullmatch(value):
            return markers.digest_marker(found[1], found[2])
        # It only looks like a digest, so it may be a secret that was saved in clear.
        return markers.digest_marker("string", hmac.digest(self._key, value.encode(), "sha256")[:16].hex())

    def _claims(self, tree: Json) -> Json:
        """fieldsV1 spells out list keys and set elements, which may be digests."""
        found = {}
        for name, subtree in tree.items():
            if name.startswith(("k:", "v:")) and _DIGEST_START in name:
                name = name[:2] + to_json(self._marked(orjson.loads(name[2:]), has_unknown=False))
            found[name] = self._claims(subtree)
        return found


def _location(declared_in: str) -> Location:
    if found := _RELEASE.fullmatch(declared_in):
        return Location(SourceKind.UPGRADE if found[1] else SourceKind.RELEASE, found[2], revision=int(found[3]))
    if found := _FILE_AND_LINE.fullmatch(declared_in):
        return Location(SourceKind.FILE, found[1], line=int(found[2]))
    return Location(SourceKind.OTHER, declared_in)


def _refusal(outcome: str, message: str, triggers: list[list[str]]) -> Refusal:
    return Refusal(Outcome(outcome), message, tuple((path, words) for path, words in triggers))
