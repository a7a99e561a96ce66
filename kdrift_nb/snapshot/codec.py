"""A record as one line of JSON: the form that it has in a snapshot, in memory and on disk.

A key is left out where it has no value.
"""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, NamedTuple

import orjson

from kdrift_nb.model.inventory_items import InventoryItem, ManagerSummary, StoredRevision
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.markers import PREFIX
from kdrift_nb.model.paths import parse_path
from kdrift_nb.model.records import (
    DeploySettings,
    ImpactFacts,
    Intent,
    LiveMetadata,
    Location,
    Manager,
    Outcome,
    Owner,
    Planned,
    Record,
    Refreshed,
    Refusal,
    SourceKind,
)
from kdrift_nb.model.values import Json, compact_json, dig, is_same, of_type
from kdrift_nb.model.vocabulary import Origin

_MAY_BE_EMPTY = ("declared", "previous", "live", "dry_run", "confirmed_defaults")
_SAME_AS_LIVE = "live"
_ENUM_SETTINGS = {"planned": Planned, "redeployed_origin": Origin, "refreshed": Refreshed}

_LONG = 2**16
_KEY = "texts"
_MARKER = f"{PREFIX}text:"


def encode(record: Record) -> bytes:
    gvk, namespace, name = record.ref
    metadata = record.metadata
    line: Json = {
        "ref": [gvk.api_version, gvk.kind, namespace, name],
        "location": _set_fields(record.location),
        "intent": record.intent,
        "deploy": _set_fields(record.deploy),
        "managers": [_encoded_manager(manager) for manager in metadata.managers],
        "last_applied": metadata.last_applied,
        "uid": metadata.uid,
        "version": metadata.version,
        "owners": [_set_fields(owner) for owner in metadata.owners],
        "refusal": record.refusal and _set_fields(record.refusal),
        "dry_run_is_patch": record.dry_run_is_patch,
        "is_scalable": record.is_scalable,
        "autoscaler": record.autoscaler,
        "deprecations": record.deprecations,
        "impact_facts": _set_fields(record.impact_facts),
        "error": record.error,
        "failure": record.failure,
    }
    line = {key: value for key, value in line.items() if value}
    line |= {key: value for key in _MAY_BE_EMPTY if (value := getattr(record, key)) is not None}
    if record.live and (record.dry_run is record.live or is_same(record.dry_run, record.live)):
        line["dry_run"] = _SAME_AS_LIVE
    text = compact_json(line)
    return text if len(text) < 2 * _LONG else compact_json(shared(line))


def _set_fields(value: NamedTuple) -> Json:
    return {key: item for key, item in value._asdict().items() if item is not None}


def _encoded_manager(manager: Manager) -> Json:
    entry = _set_fields(manager)
    del entry["is_deployer"]
    if not manager.wrote_status:
        del entry["wrote_status"]
    return entry


def decode(text: bytes) -> Record:
    """It trusts the line. For one from a file, see `check`."""
    line = _restored(orjson.loads(text))
    api_version, kind, namespace, name = line["ref"]
    live, dry_run = line.get("live"), line.get("dry_run")
    return Record(
        ref=Ref(Gvk.of(api_version, kind), namespace, name),
        location=_location(**line["location"]),
        intent=Intent(line["intent"]),
        deploy=_deploy_settings(**line.get("deploy", {})),
        declared=line.get("declared"),
        previous=line.get("previous"),
        live=live,
        metadata=LiveMetadata(
            managers=tuple(_manager(**entry) for entry in line.get("managers", ())),
            last_applied=line.get("last_applied"),
            uid=line.get("uid"),
            owners=tuple(Owner(**owner) for owner in line.get("owners", ())),
            version=line.get("version"),
        ),
        dry_run=live if dry_run == _SAME_AS_LIVE else dry_run,
        dry_run_is_patch=line.get("dry_run_is_patch", False),
        confirmed_defaults=tuple(line["confirmed_defaults"]) if "confirmed_defaults" in line else None,
        refusal=_refusal(**line["refusal"]) if "refusal" in line else None,
        is_scalable=line.get("is_scalable", False),
        autoscaler=line.get("autoscaler"),
        deprecations=tuple(line.get("deprecations", ())),
        impact_facts=_impact_facts(**line.get("impact_facts", {})),
        error=line.get("error"),
        failure=line.get("failure"),
    )


def _pairs(items: Iterable[Any]) -> tuple[tuple[Any, Any], ...]:
    return tuple((first, second) for first, second in items)


def _location(kind: str, field_lines: Iterable[Any] = (), **rest: Any) -> Location:
    return Location(SourceKind(kind), field_lines=_pairs(field_lines), **rest)


def _deploy_settings(**stored: Any) -> DeploySettings:
    settings: Json = {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
    for key in settings.keys() & _ENUM_SETTINGS.keys():
        settings[key] = _ENUM_SETTINGS[key](settings[key])
    return DeploySettings(**settings)


def _manager(time: str | None = None, api_version: str | None = None, **rest: Any) -> Manager:
    return Manager(time=time, api_version=api_version, **rest)


def _impact_facts(contents: Iterable[Any] | None = None, unlisted: Iterable[str] = (), **rest: Any) -> ImpactFacts:
    return ImpactFacts(contents=None if contents is None else _pairs(contents), unlisted=tuple(unlisted), **rest)


def _refusal(outcome: str, message: str, triggers: Iterable[Any] = ()) -> Refusal:
    return Refusal(Outcome(outcome), message, _pairs(triggers))


def check(record: Record) -> None:
    """Raises TypeError unless every part of a decoded record has the type that the analysis relies on."""
    location, deploy, metadata = record.location, record.deploy, record.metadata
    texts = [*record.ref.gvk, record.ref.namespace, record.ref.name, location.name, *record.deprecations]
    optional_texts = [deploy.tool, deploy.manager, deploy.planned_because, metadata.uid, record.error]
    optional_texts += (record.impact_facts.reclaim_policy, record.failure, record.autoscaler, metadata.version)
    for manager in metadata.managers:
        texts += (manager.name, manager.subresource)
        optional_texts += (manager.time, manager.api_version)
        _check_tree(manager.fields)
    for owner in metadata.owners:
        texts += owner
    texts += (*(record.confirmed_defaults or ()), *record.impact_facts.unlisted, *(deploy.part_managers or ()))
    texts += (*(deploy.options or ()), *(deploy.computed_selections or ()), *(deploy.computed_managers or ()))
    for kind, count in record.impact_facts.contents or ():
        texts.append(kind)
        of_type(int, count)
    _check_all(dict | None, [dig(record.live, "metadata", section) for section in ("labels", "annotations")])
    if record.refusal:
        texts += (record.refusal.message, *chain.from_iterable(record.refusal.triggers))
    _check_all(str, texts)
    _check_all(str | None, optional_texts)
    _check_all(int | None, [location.line, location.revision, record.impact_facts.object_count])
    _check_all(dict | None, [record.declared, record.previous, record.live, record.dry_run, metadata.last_applied])
    for path in (*(deploy.computed_fields or ()), *(deploy.unstable_fields or ())):
        parse_path(path)


def _check_all(kind: Any, values: Iterable[Any]) -> None:
    for value in values:
        of_type(kind, value)


def _check_tree(tree: Any) -> None:
    if type(tree) is not dict:
        raise TypeError("fieldsV1 holds only maps")
    for subtree in tree.values():
        if subtree != {}:
            _check_tree(subtree)


def encode_item(item: InventoryItem) -> bytes:
    gvk, namespace, name = item.ref
    line = item._asdict() | {"ref": [gvk.api_version, gvk.kind, namespace, name]}
    return orjson.dumps({key: value for key, value in line.items() if value}, default=list)


def decode_item(text: bytes) -> InventoryItem:
    """Raises TypeError or ValueError unless every part has its type."""
    line = orjson.loads(text)
    api_version, kind, namespace, name = (of_type(str, part) for part in line["ref"])
    return InventoryItem(
        ref=Ref(Gvk.of(api_version, kind), namespace, name),
        created_at=of_type(str | None, line.get("created_at")),
        writers=tuple(_writer(*writer) for writer in line.get("writers", ())),
        owner=of_type(str | None, line.get("owner")),
        marks={tool: of_type(str, release) for tool, release in line.get("marks", {}).items()},
        is_hook=bool(line.get("is_hook")),
        is_add_on=bool(line.get("is_add_on")),
        revision=_revision(*line["revision"]) if "revision" in line else None,
        uid=of_type(str | None, line.get("uid")),
        version=of_type(str | None, line.get("version")),
    )


def _writer(name: str, time: str | None, weight: int, wrote_status: bool = False) -> ManagerSummary:
    return ManagerSummary(of_type(str, name), of_type(str | None, time), of_type(int, weight), bool(wrote_status))


def _revision(release: str, number: int, is_installed: bool) -> StoredRevision:
    return StoredRevision(of_type(str, release), of_type(int, number), bool(is_installed))


def shared(line: Json) -> Json:
    """With a marker in place of each long text, and a list of those."""
    numbers: dict[str, int] = {}

    def marker_for(text: str) -> str:
        return f"{_MARKER}{numbers.setdefault(text, len(numbers))})" if len(text) >= _LONG else text

    marked: Json = _with_texts(line, marker_for)
    return marked | {_KEY: list(numbers)} if numbers else line


def _restored(line: Json) -> Json:
    if not (texts := line.pop(_KEY, None)):
        return line
    by_marker = {f"{_MARKER}{number})": text for number, text in enumerate(texts)}
    whole: Json = _with_texts(line, lambda text: by_marker[text] if text.startswith(_MARKER) else text)
    return whole


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
