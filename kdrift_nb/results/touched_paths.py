"""Which fields a logged patch touched. Only checksums of their paths are kept, and no value."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from kdrift_nb.model.paths import Element, FieldPath
from kdrift_nb.model.values import dig, to_json

_Steps = tuple[str, ...]
_NAME = "\0"  # Starts a step that is the name of a list's element.
_DELETIONS = "$deleteFromPrimitiveList/"

# What a checksum says of a write and a path. A path stands for all that is below it.
_SETS_NAMED = "named"  # The path has the names of list elements.
_SETS_PLAIN = "plain"  # The path has no step for an element.
_SETS_BY_POSITION = "position"  # A plain path of a JSON patch, which does not name the elements.
_REPLACES = "list"  # A plain path. A merge patch replaces a list, and so may remove anything in it.

Touched = frozenset[int]


def touched_by(body: Any) -> Touched | None:
    """None where the body does not tell, as a whole object does not."""
    if isinstance(body, list):
        changes = (one for one in body if dig(one, "op") != "test")
        pointers = [dig(one, key) for one in changes for key in ("path", "from") if isinstance(dig(one, key), str)]
        return Touched(_sum(way, _steps_of(one)) for one in pointers for way in (_SETS_PLAIN, _SETS_BY_POSITION))
    if not isinstance(body, dict) or "kind" in body or not body.keys() - {"@type"}:
        return None
    sums = set()
    for path, is_list in _paths_in(body, ()):
        plain = tuple(step for step in path if not step.startswith(_NAME))
        sums |= {_sum(_REPLACES, plain)} if is_list else {_sum(_SETS_NAMED, path), _sum(_SETS_PLAIN, plain)}
    return Touched(sums)


def sums_that_set(path: FieldPath) -> list[int]:
    """A write that has one of these checksums has set the field."""
    names = [step if isinstance(step, str) else _name_in(step) for step in path]
    if None in names:
        return _prefixes(_SETS_PLAIN, path)
    return _prefixes(_SETS_BY_POSITION, path) + _prefixes(_SETS_NAMED, names)


def sums_that_may_remove(path: FieldPath) -> list[int]:
    return _prefixes(_REPLACES, path)


def _paths_in(value: Any, path: _Steps) -> Iterator[tuple[_Steps, bool]]:
    """Each leaf and each list, with whether it is a list."""
    if isinstance(value, list) and value:
        yield path, True
        for item in value:
            name = dig(item, "name")
            yield from _paths_in(item, (*path, _NAME + to_json(name)) if name else path)
    elif isinstance(value, dict) and value and not value.keys() & {"$patch", "$retainKeys"}:
        for key, item in value.items():
            if not key.startswith("$setElementOrder/"):
                yield from _paths_in(item, (*path, _field(key.removeprefix(_DELETIONS), len(path))))
    else:
        yield path, False


def _field(key: str, depth: int) -> str:
    return "data" if key == "stringData" and not depth else key


def _steps_of(pointer: str) -> _Steps:
    keys = (key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:])
    return tuple(_field(key, depth) for depth, key in enumerate(keys) if not (key.isdigit() or key == "-"))


def _name_in(step: Any) -> str | None:
    is_named = isinstance(step, Element) and [key for key, _ in step.pairs] == ["name"] and not step.is_secret
    return _NAME + step.pairs[0][1] if is_named else None


def _prefixes(way: str, path: Iterable[Any]) -> list[int]:
    steps = tuple(step for step in path if isinstance(step, str))
    return [_sum(way, steps[:length]) for length in range(len(steps) + 1)]


def _sum(way: str, path: _Steps) -> int:
    return zlib.crc32("\n".join((way, *path)).encode(errors="replace"))
