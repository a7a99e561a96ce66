"""Walks two live objects together, by the schema's list keys and equalities."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from kdrift_nb.analysis.walk import ORDERED_LISTS
from kdrift_nb.model.paths import Element, FieldPath, Mark, Trail
from kdrift_nb.schema.elements import pair_by_key
from kdrift_nb.schema.model import Node
from kdrift_nb.schema.spelling import equal


class LiveValue(NamedTuple):
    value: Any  # None is absent.
    place: FieldPath = ()  # With each list element by its position on this side.

    def at(self, slot: str | int | None) -> "LiveValue":
        if slot is None or self.value is None:
            return LiveValue(None)
        value = self.value.get(slot) if isinstance(slot, str) else self.value[slot]
        return LiveValue(value, (*self.place, slot))


class Difference(NamedTuple):
    trail: Trail
    left: LiveValue
    right: LiveValue


def differences(
    left: LiveValue, right: LiveValue, node: Node, trail: Trail, can_pair: Callable[[Element], bool]
) -> Iterator[Difference]:
    """One for each leaf that differs. `can_pair` says whether a key means the same on both sides."""
    values = [side.value for side in (left, right) if side.value is not None]
    if any(values) and all(isinstance(value, dict) for value in values):
        for key in sorted({key for value in values for key in value}):
            yield from differences(left.at(key), right.at(key), node.at(key), trail.child(key), can_pair)
    elif any(values) and all(isinstance(value, list) for value in values):
        yield from _of_lists(left, right, node, trail, can_pair)
    elif not (equal(left.value, right.value, node) or equal(right.value, left.value, node)):
        yield Difference(trail, left, right)


def _of_lists(
    left: LiveValue, right: LiveValue, node: Node, trail: Trail, can_pair: Callable[[Element], bool]
) -> Iterator[Difference]:
    lists = [left.value or [], right.value or []]
    keyed = pair_by_key(node, lists)
    if keyed is None or not all(map(can_pair, keyed)):
        for position in range(max(map(len, lists))):
            one, other = (side.at(position if position < len(side.value or ()) else None) for side in (left, right))
            yield from differences(one, other, node.item(), trail.child(position), can_pair)
        return
    # Each side's keys are in its own order, so their positions follow from it.
    left_at, right_at = ({key: n for n, key in enumerate(pair_by_key(node, [items]) or ())} for items in lists)
    for key in keyed:
        child = trail.child(key, left_at.get(key, len(left_at) + right_at.get(key, 0)))
        yield from differences(left.at(left_at.get(key)), right.at(right_at.get(key)), node.item(), child, can_pair)
    if node.keys and trail.path[-1] in ORDERED_LISTS:
        first, second = (
            [keyed[key][side].get(node.keys[0]) for key in own if key in others]
            for side, (own, others) in enumerate(((left_at, right_at), (right_at, left_at)))
        )
        if first != second:
            yield Difference(trail.child(Mark.ORDER), LiveValue(first), LiveValue(second))
