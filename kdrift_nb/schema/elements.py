"""Pairs up the elements of one list across the sides of a comparison."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from kdrift_nb.model.paths import Element
from kdrift_nb.model.placeholders import ENCRYPTED, PLACEHOLDERS
from kdrift_nb.model.values import to_json
from kdrift_nb.schema.model import Node


@lru_cache(maxsize=4096)
def _named(key: str, name: str) -> Element | None:
    """Most lists have one key that is text, and few distinct values of it."""
    return None if name in PLACEHOLDERS else Element(((key, to_json(name)),))


def element_of(item: Any, node: Node) -> Element | None:
    """The key of an element of the list `node`, defaults filled in. None where it has none."""
    if len(node.keys) == 1 and type(item) is dict and type(name := item.get(node.keys[0])) is str and name:
        return _named(node.keys[0], name)
    if node.list_type == "set" and item != ENCRYPTED:
        pairs = [("", to_json(item))]
    elif node.keys and isinstance(item, dict):
        pairs = []
        for key in node.keys:
            value = item.get(key)
            is_unset = value is None or (not value and not node.custom)  # Go takes a zero value for "not set".
            if is_unset and (field := node.item().fields.get(key)) and field.default is not None:
                value = field.default
            if value is None or value in PLACEHOLDERS:
                return None
            pairs.append((key, to_json(value)))
    else:
        return None
    return Element(tuple(pairs))


def pair_by_key(node: Node, sides: Sequence[Sequence[Any]]) -> dict[Element, list[Any]] | None:
    """Each key's element on every side, in order of first appearance. None where the list goes by position."""
    if node.list_type not in ("map", "set"):
        return None
    paired: dict[Element, list[Any]] = {}
    for side, items in enumerate(sides):
        for item in items:
            key = element_of(item, node)
            if key is None:
                return None
            slots = paired.get(key)
            if slots is None:
                slots = paired[key] = [None] * len(sides)
            elif slots[side] is not None:
                return None
            slots[side] = item
    return paired


def pair(node: Node, sides: Sequence[Sequence[Any]]) -> list[tuple[Element | int, Sequence[Any]]]:
    """The step to each element, and its value on every side."""
    keyed = pair_by_key(node, sides)
    return list(enumerate(zip_longest(*sides))) if keyed is None else list(keyed.items())
