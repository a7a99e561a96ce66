"""Which fields a logged patch touched. Only checksums of their paths are kept, and no value."""

import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from kdrift_nb.model.paths import Element, FieldPath
from kdrift_nb.model.values import dig, to_json

_Steps = tuple[str, ...]
_NAME = "\0"  # Starts a step that is the name of a list's element.
_DELETIONS = "$deleteFromPrimitiveList/"


class Touched(NamedTuple):
    """A path stands for all that is below it."""

    named: frozenset[int] | None  # With the names of list elements. A JSON patch has only their positions.
    plain: frozenset[int]  # With no step for an element.
    lists: frozenset[int]  # Plain paths too. A merge patch replaces a list, and so may remove anything in it.

    def reaches(self, path: FieldPath, *, is_removal: bool) -> bool:
        keys = tuple(step for step in path if isinstance(step, str))
        if is_removal and not self.lists.isdisjoint(_prefixes(keys)):
            return True
        names = [step if isinstance(step, str) else _name_in(step) for step in path]
        if self.named is None or None in names:
            return not self.plain.isdisjoint(_prefixes(keys))
        return not self.named.isdisjoint(_prefixes(tuple(filter(None, names))))


def touched_by(body: Any) -> Touched | None:
    """None where the body does not tell, as a whole object does not."""
    if isinstance(body, list):
        changes = (one for one in body if dig(one, "op") != "test")
        pointers = [dig(one, key) for one in changes for key in ("path", "from") if isinstance(dig(one, key), str)]
        return Touched(None, frozenset(_sum(_steps_of(pointer)) for pointer in pointers), frozenset())
    if not isinstance(body, dict) or "kind" in body or not body.keys() - {"@type"}:
        return None
    found = list(_paths_in(body, ()))
    plain = [(tuple(step for step in path if not step.startswith(_NAME)), is_list) for path, is_list in found]
    return Touched(
        frozenset(_sum(path) for path, is_list in found if not is_list),
        frozenset(_sum(path) for path, is_list in plain if not is_list),
        frozenset(_sum(path) for path, is_list in plain if is_list),
    )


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


def _prefixes(path: _Steps) -> Iterator[int]:
    return (_sum(path[:length]) for length in range(len(path) + 1))


def _sum(path: _Steps) -> int:
    return zlib.crc32("\n".join(path).encode(errors="replace"))
