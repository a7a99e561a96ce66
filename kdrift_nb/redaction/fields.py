"""The fields of one object on all its sides, as places that can be written to."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kdrift_nb.model.paths import Element, Mark, Path, Step, is_list_key
from kdrift_nb.model.values import Json, to_json
from kdrift_nb.schema.elements import element_of
from kdrift_nb.schema.model import Node

Slot = tuple[Any, Any]  # A container, and a key or an index in it.
_IDENTITY = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))


class Field(NamedTuple):
    path: Path
    node: Node
    slots: list[Slot]
    is_named: bool  # A sensitive path covers it on some side.

    @property
    def values(self) -> list[Any]:
        return [container[key] for container, key in self.slots]


def _members(value: Any) -> Iterator[tuple[Any, Any]]:
    yield from value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()


def _matches(step: Step, key: Any, item: Any) -> bool:
    if not isinstance(step, Element):
        return step is Mark.ANY or step == key
    if not step.pairs[0][0]:
        return to_json(item) == step.pairs[0][1]
    # A key that is left out may have the wanted value by default.
    found = [to_json(item[name]) == text for name, text in step.pairs if isinstance(item, dict) and name in item]
    return any(found) and all(found)


def named_by(pattern: Path, sides: list[Json]) -> list[Slot]:
    """Elements match by their content, so that a list with a repeated key, or with no keys, hides no less."""
    slots: list[Slot] = [(sides, n) for n in range(len(sides))]
    for step in pattern:
        values = [container[key] for container, key in slots]
        slots = [(value, key) for value in values for key, item in _members(value) if _matches(step, key, item)]
    return slots


def fields(sides: list[Json], node: Node, named: Sequence[Slot]) -> list[Field]:
    """Every leaf, but for those that name the object."""
    marked = {(id(container), key) for container, key in named}
    found = []

    def visit(path: Path, node: Node, slots: list[Slot], is_below_named: bool) -> None:
        values = [container[key] for container, key in slots]
        is_named = bool(marked) and any((id(container), key) in marked for container, key in slots)
        kinds = set(map(type, values))
        if kinds != {dict} and kinds != {list}:
            # A list's keys are addresses, like a map's: a path above them leaves them readable.
            if path not in _IDENTITY:
                found.append(Field(path, node, slots, is_named or (is_below_named and not is_list_key(path))))
            return
        below: dict[Step, list[Slot]] = {}
        for value in values:
            for key, item in _members(value):
                if item is not None:
                    step = key if kinds == {dict} else element_of(item, node) or key
                    below.setdefault(step, []).append((value, key))
        for step, places in below.items():
            child = node.at(step)
            visit((*path, step), child, places, is_named or is_below_named)

    visit((), node, [(sides, n) for n in range(len(sides))], False)
    return found
