"""The fields of one object on all its sides, as places that can be written to."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kdrift_nb.model.paths import Element, FieldPath, Mark, Shifted, Step, is_list_key
from kdrift_nb.model.placeholders import ENCRYPTED
from kdrift_nb.model.values import Json, members, scalars, to_json
from kdrift_nb.schema.alignment import counterparts
from kdrift_nb.schema.elements import element_of
from kdrift_nb.schema.model import Node

Slot = tuple[Any, Any]  # A container, and a key or an index in it.
_IDENTITY = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))


class Field(NamedTuple):
    path: FieldPath
    node: Node
    slots: list[Slot]
    is_marked: bool  # A sensitive path covers it on some side.
    in_encrypted_list: bool  # In a list with encrypted values and no keys to tell which live elements those are.

    @property
    def values(self) -> list[Any]:
        return [container[key] for container, key in self.slots]


def _matches(step: Step, key: Any, item: Any) -> bool:
    if not isinstance(step, Element):
        return step is Mark.ANY or step == key
    first_key, first_text = step.pairs[0]
    if not first_key:  # An element of a set.
        return to_json(item) == first_text
    # A key that is left out may have the wanted value by default.
    found = [to_json(item[name]) == text for name, text in step.pairs if isinstance(item, dict) and name in item]
    return any(found) and all(found)


def _roots(sides: list[Json]) -> list[Slot]:
    return [(sides, position) for position in range(len(sides))]


def slots_named_by(patterns: Iterable[FieldPath], sides: list[Json]) -> list[Slot]:
    """Elements match by their content, so that a list with a repeated key, or with no keys, hides no less."""
    named = []
    for pattern in patterns:
        slots = _roots(sides)
        for step in pattern:
            values = [container[key] for container, key in slots]
            slots = [(value, key) for value in values for key, item in members(value) if _matches(step, key, item)]
        named += slots
    return named


def _element_steps(items: list[Any], first_side: list[Any], node: Node) -> list[Step]:
    """Elements with no key pair as in the comparison, so that hiding a field on all sides makes no new difference."""
    keys = [element_of(item, node) for item in items]
    aligned = {} if all(keys) else counterparts(items, first_side, node.item())
    return [key or aligned.get(position, Shifted(None, position)) for position, key in enumerate(keys)]


def _is_encrypted_list(value: Any, node: Node) -> bool:
    return isinstance(value, list) and not all(element_of(item, node) for item in value) and ENCRYPTED in scalars(value)


def fields_of(sides: list[Json], node: Node, marked: Sequence[Slot]) -> list[Field]:
    """Every leaf, but for those that name the object."""
    walk = _FieldWalk({(id(container), key) for container, key in marked}, [])
    walk.visit((), node, _roots(sides), is_below_marked=False, in_encrypted_list=False)
    return walk.found


class _FieldWalk(NamedTuple):
    marked_ids: set[tuple[int, Any]]
    found: list[Field]

    def visit(
        self, path: FieldPath, node: Node, slots: list[Slot], is_below_marked: bool, in_encrypted_list: bool
    ) -> None:
        values = [container[key] for container, key in slots]
        is_marked = bool(self.marked_ids) and any((id(container), key) in self.marked_ids for container, key in slots)
        kinds = set(map(type, values))
        if kinds != {dict} and kinds != {list}:
            # A list's keys are addresses, like a map's: a path above them leaves them readable.
            if path not in _IDENTITY:
                is_covered = is_marked or (is_below_marked and not is_list_key(path))
                self.found.append(Field(path, node, slots, is_covered, in_encrypted_list))
            return
        in_encrypted_list = in_encrypted_list or _is_encrypted_list(values[0], node)
        below: dict[Step, list[Slot]] = {}
        for value in values:
            steps = _element_steps(value, values[0], node) if isinstance(value, list) else value
            for step, (key, item) in zip(steps, members(value), strict=True):
                if item is not None:
                    below.setdefault(step, []).append((value, key))
        for step, places in below.items():
            self.visit((*path, step), node.at(step), places, is_marked or is_below_marked, in_encrypted_list)
