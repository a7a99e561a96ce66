"""What a source's CRD changes in the live one's schema, field by field."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from kdrift_nb.model.markers import shown
from kdrift_nb.model.values import Json, dig, members

VERBS = ("removes", "tightens", "adds", "changes")  # What may break an object comes first.
_CHILDREN = ("items", "additionalProperties")
_STRUCTURE = {"properties", "required", *_CHILDREN}


def definition_changes(live: Json, declared: Json) -> dict[str, list[str]]:
    """The fields, each after its version, by one of `VERBS`. A field stands for all that is below it."""
    old, new = (
        {dig(one, "name"): dig(one, "schema", "openAPIV3Schema") for _, one in members(dig(side, "spec", "versions"))}
        for side in (live, declared)
    )
    found = defaultdict(list)
    for version in old | new:
        for verb, path in _changes(old.get(version), new.get(version), ""):
            found[verb].append(shown(f"{version} {path.removeprefix('.')}".strip()))
    return {verb: found[verb] for verb in VERBS if verb in found}


def _changes(old: Any, new: Any, path: str) -> Iterator[tuple[str, str]]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        if old != new:
            yield "adds" if old is None else "removes" if new is None else "changes", path
        return
    differing = [key for key in (old | new).keys() - _STRUCTURE if _plain(old.get(key)) != _plain(new.get(key))]
    differing = [key for key in differing if key != "description"]
    was, now = (set(map(str, side.get("required") or ())) for side in (old, new))
    if any(_is_tighter(key, old.get(key), new.get(key)) for key in differing):
        yield "tightens", path
    elif differing:
        yield "changes", path
    yield from (("tightens", f"{path}.{name} (required)") for name in sorted(now - was))
    yield from (("changes", f"{path}.{name} (optional)") for name in sorted(was - now) if dig(new, "properties", name))
    fields = [dict(members(side.get("properties"))) for side in (old, new)]
    for name in sorted(fields[0] | fields[1]):
        yield from _changes(fields[0].get(name), fields[1].get(name), f"{path}.{name}")
    for key in _CHILDREN:
        yield from _changes(old.get(key), new.get(key), f"{path}[*]")


def _plain(value: Any) -> Any:
    """The server drops a switch that is off, and an empty text."""
    return None if value is False or value == "" else value


def _is_tighter(keyword: str, old: Any, new: Any) -> bool:
    if keyword in ("nullable", "x-kubernetes-preserve-unknown-fields", "x-kubernetes-int-or-string"):
        return not new
    if new is None or keyword in ("default", "title", "example", "x-kubernetes-map-type"):
        return False
    if isinstance(old, int | float) and isinstance(new, int | float) and keyword.startswith(("max", "min")):
        return new < old if keyword.startswith("max") else new > old
    if isinstance(old, list) and isinstance(new, list):
        return any(one not in new for one in old) if keyword == "enum" else any(one not in old for one in new)
    return not (keyword == "x-kubernetes-list-type" and new == "atomic")
