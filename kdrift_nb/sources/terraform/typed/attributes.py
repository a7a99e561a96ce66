"""Turns attributes into an outline. The server's schema gives each attribute its field, its shape and its type.

An outline is a manifest in which each attribute has its field, also those that are not set.
"""

import base64
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.paths import Element, FieldPath, Mark, Step
from kdrift_nb.model.values import Json, dig, is_same, of_type, scalars, text_of, to_json
from kdrift_nb.schema.lists import counterparts, element_of
from kdrift_nb.schema.node import Node, Shape
from kdrift_nb.sources.terraform.typed import irregular

_INTEGER = re.compile(r"-?[0-9]{1,19}")
_ZERO_OF_TYPE = {"boolean": False, "string": ""}


class _AttributeAt(NamedTuple):
    attribute: FieldPath = ()
    field: FieldPath = ()

    @property
    def name(self) -> str:
        """Of the attribute or block. A resource's top level has none."""
        return next((step for step in reversed(self.attribute) if isinstance(step, str)), "")

    def below(self, attribute: Step, *field: Step) -> "_AttributeAt":
        return _AttributeAt((*self.attribute, attribute), (*self.field, *field))


class AttributeConverter:
    """For one resource. Attributes of the wrong shape raise what a decoder raises."""

    def __init__(self, kind: str, marked: Collection[FieldPath]) -> None:
        self._kind = kind
        self._marked = set(marked)
        self.sensitive: set[FieldPath] = set()  # The fields of the attributes that are marked.
        self.unmapped: set[FieldPath] = (
            set()
        )  # The attributes that have a value and no field, each below its parent field.

    def outline(self, attributes: Json, node: Node) -> Json:
        return self._block(attributes, node, _AttributeAt())

    def _block(self, attributes: Json | None, node: Node, place: _AttributeAt) -> Json:
        found: Json = {}
        for name, value in irregular.as_sent(attributes or {}).items():
            if irregular.is_never_sent(name, place.name):
                continue
            if key := _field_for(name, node):
                converted = self._attribute(value, node.fields[key], place.below(name, key), place.name)
                found[key] = _joined(found[key], converted) if key in found else converted
            elif name in irregular.FLATTENED and isinstance(value, dict | list):
                found |= self._struct(value or {}, node, place.below(name))
            elif any(scalars(value)) and value != UNKNOWN and not irregular.has_no_field(name):
                self.unmapped.add((*place.field, name))
        return found

    def _attribute(self, value: Any, node: Node, place: _AttributeAt, block: str) -> Any:
        converted = self._value(value, node, place)
        if isinstance(converted, list) and irregular.is_set(place.name, block, self._kind):
            return Unordered(converted)
        # A zero that is written as text, as "0" is, was always asked for.
        is_zero = converted == value and value in ("", 0)
        if is_zero and value != "" and (node.required or place.name in irregular.DECLARED_ZEROS):
            return converted
        if is_zero or (converted in (None, [], {}) and not (value and node.shape is Shape.STRUCT)):
            return Unset(_zero(value, node), place.name in irregular.KEEP_LIVE_VALUE)
        return converted

    def _value(self, value: Any, node: Node, place: _AttributeAt) -> Any:
        if place.attribute in self._marked:
            self.sensitive.add(place.field)
        if value is None or value == UNKNOWN:
            return value
        match node.shape:
            case Shape.STRUCT:
                return self._struct(value, node, place) if value != [] else None
            case Shape.LIST:
                return self._list(value if isinstance(value, list) else [value], node, place)
            case Shape.MAP:
                return self._map(of_type(dict, value or {}), node, place)
        return _scalar(value, node, place.name)

    def _struct(self, value: Any, node: Node, place: _AttributeAt) -> Any:
        """A block is a list. Where it repeats and the field is no list, the provider sends the first."""
        if not isinstance(value, list):
            return self._block(of_type(dict, value), node, place)
        if len(value) > 1:
            self.unmapped.add((*place.field, 1))
        return self._value(value[0] or {}, node, place.below(0))

    def _list(self, items: list[Any], node: Node, place: _AttributeAt) -> list[Any]:
        found, item_node = [], node.item()
        for position, item in enumerate(items):
            name = dig(item, "name")
            step = Element((("name", to_json(name)),)) if name and name != UNKNOWN else Mark.ANY
            if item is None:  # Terraform writes null for an empty block, and for empty text.
                item = {} if item_node.shape is Shape.STRUCT else ""
            is_projection = place.name == "sources" and isinstance(item, dict)
            for one in _projections(item) if is_projection else [item]:
                found.append(self._value(one, item_node, place.below(position, step)))
        return found

    def _map(self, items: Json, node: Node, place: _AttributeAt) -> Json:
        found = {}
        for key, item in items.items():
            if (*place.attribute, key) in self._marked:
                self.sensitive.add((*place.field, key))
            if item is not None:
                found[key] = _scalar(item, node.at(key), place.name)
        return found


def _field_for(name: str, node: Node) -> str | None:
    fields = {key.lower(): key for key in node.fields}
    word = name.replace("_", "")
    spellings = (word, f"{word}s", f"{word}es", f"{word[:-1]}ies", irregular.RENAMED.get(name, "").lower())
    return next((fields[spelling] for spelling in spellings if spelling in fields), None)


def _scalar(value: Any, node: Node, name: str) -> Any:
    if value == UNKNOWN or node.shape is not Shape.SCALAR:
        return value
    text = text_of(of_type(str | int | float, value))
    if node.type in ("integer", "int-or-string") and isinstance(value, str) and _INTEGER.fullmatch(text):
        return int(text, 8 if name in irregular.OCTAL else 10)
    if node.type == "byte" and name != "binary_data":
        return base64.b64encode(text.encode()).decode()
    return value


def _zero(value: Any, node: Node) -> Any:
    """What the provider may send for an attribute that is not set. For a number that it holds as text, nothing."""
    if node.shape is Shape.MAP:
        return {}
    if value is None or value == "":
        return _ZERO_OF_TYPE.get(node.type)
    return value if node.shape is Shape.SCALAR else None


def _joined(one: Any, other: Any) -> Any:
    """A Secret's `data` and `binary_data` are one field."""
    if isinstance(one, Unset) or isinstance(other, Unset):
        return other if isinstance(one, Unset) else one
    if isinstance(one, dict) and isinstance(other, dict):
        return one | other
    return other if one == UNKNOWN else one


def _projections(source: Json) -> list[Json]:
    return [{name: [block]} for name in irregular.PROJECTIONS for block in source.get(name) or ()] or [source]


class Unset(NamedTuple):
    """An attribute that declares nothing. The provider may send its zero all the same."""

    zero: Any = None
    keeps_live_value: bool = False  # The provider takes whatever it reads here for declared.

    def stands_for(self, live: Any) -> bool:
        """An empty map stays beside any map, since the provider removes the keys that it reads, and never the map."""
        return isinstance(live, dict) if self.zero == {} else live is not None and is_same(self.zero, live)


class Unordered(list[Any]):
    """The elements of a set."""


def fitted(outline: Any, live: Any, node: Node) -> Any:
    """The manifest, with the zeros that the live object has too, and with its sets in the live order.

    Terraform's files do not say whether a zero was written, nor in which order a set was sent. The live object decides.
    """
    if isinstance(outline, dict):
        found = {}
        for key, value in outline.items():
            if not isinstance(value, Unset):
                found[key] = fitted(value, dig(live, key), node.at(key))
            elif value.stands_for(dig(live, key)):
                found[key] = value.zero
        return found
    if not isinstance(outline, list):
        return outline
    bare = [fitted(item, None, node.item()) for item in outline]
    if not isinstance(live, list):
        return bare
    pairs = _most_alike(bare, live) if isinstance(outline, Unordered) else paired(bare, live, node)
    order = list(range(len(bare)))
    if isinstance(outline, Unordered):
        order.sort(key=lambda position: pairs.get(position, len(live)))
    return [fitted(outline[at], live[pairs[at]], node.item()) if at in pairs else bare[at] for at in order]


def paired(items: list[Any], live: list[Any], node: Node) -> dict[int, int]:
    """For each element that is live, its position there."""
    keys = [element_of(item, node) for item in items]
    if not all(keys) or len(set(keys)) < len(keys):
        return counterparts(items, live, node.item())
    positions = {element_of(item, node): position for position, item in enumerate(live)}
    return {at: positions[key] for at, key in enumerate(keys) if key in positions}


def _most_alike(items: list[Any], live: list[Any]) -> dict[int, int]:
    """Pairs first the elements that share the most values."""
    ours, theirs = ([set(scalars(item)) for item in side] for side in (items, live))
    shared = [
        (len(one & other), at, position)
        for at, one in enumerate(ours)
        for position, other in enumerate(theirs)
        if not one.isdisjoint(other)
    ]
    pairs: dict[int, int] = {}
    taken = set()
    for _, at, position in sorted(shared, key=lambda pair: -pair[0]):
        if at not in pairs and position not in taken:
            pairs[at] = position
            taken.add(position)
    return pairs
