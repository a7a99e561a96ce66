"""Pairs up the elements of a list across the sides of a comparison: by their keys, or else by aligning them."""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from kdrift_nb.model.markers import ENCRYPTED, PLACEHOLDERS
from kdrift_nb.model.paths import Element
from kdrift_nb.model.values import to_json
from kdrift_nb.schema.equality import canonical
from kdrift_nb.schema.node import Node, Zero

Pair = tuple[int | None, int | None]  # A position in each list. None where the element is only in the other.
_Leaves = Counter[tuple[tuple[str, ...], Any]]  # An element's values, each with the field names that lead to it.
_MOST_CELLS = 2500  # The best alignment takes quadratic time, so longer stretches are first cut at equal elements.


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


def align(left: Sequence[Any], right: Sequence[Any], item: Node) -> list[Pair] | None:
    """Pairs two versions of a list that has no keys, so that one added or removed element does not shift the rest.

    The pairs are in order. It gives None where comparing by position gives no more rows.
    """
    if not left or not right or len(left) == len(right) == 1 or left == right:
        return None
    costs = _Costs([_leaves(value, item) for value in left], [_leaves(value, item) for value in right])
    pairs: list[Pair] = []
    for lefts, rights, are_equal in _stretches(costs):
        if are_equal or len(lefts) * len(rights) > _MOST_CELLS:
            pairs += zip_longest(lefts, rights)
        else:
            pairs += _cheapest(lefts, rights, costs)
    by_position = zip_longest(range(len(left)), range(len(right)))
    return pairs if sum(map(costs.of, pairs)) < sum(map(costs.of, by_position)) else None


def counterparts(left: Sequence[Any], right: Sequence[Any], item: Node) -> dict[int, int]:
    """For each position in `left` that has one, its position in `right`."""
    pairs = align(left, right, item) or zip(range(len(left)), range(len(right)), strict=False)
    return {one: other for one, other in pairs if one is not None and other is not None}


class _Costs(NamedTuple):
    left: list[_Leaves]
    right: list[_Leaves]

    def of(self, pair: Pair) -> int:
        """About how many rows the pair gives. A changed value is one row, and not a missing and an extra one."""
        one: _Leaves = Counter() if pair[0] is None else self.left[pair[0]]
        other: _Leaves = Counter() if pair[1] is None else self.right[pair[1]]
        if None in pair:
            return max(1, one.total() + other.total())
        missing, extra = (Counter(names for names, _ in only.elements()) for only in (one - other, other - one))
        return (missing | extra).total()


def _leaves(value: Any, node: Node) -> _Leaves:
    """Without what the server fills in or drops, since that is no difference."""
    found: _Leaves = Counter()

    def visit(value: Any, node: Node, names: tuple[str, ...]) -> None:
        if isinstance(value, dict):
            for key, item in value.items():
                child = node.at(key)
                if item is not None and item != child.default and (item or child.zero is Zero.KEPT):
                    visit(item, child, (*names, key))
        elif isinstance(value, list):
            for item in value:
                visit(item, node.item(), names)
        else:
            found[names, canonical(value, node)] += 1

    visit(value, node, ())
    return found


def _stretches(costs: _Costs) -> Iterator[tuple[range, range, bool]]:
    """Cuts both lists into stretches, and says of each whether its elements are equal."""
    left, right = ([frozenset(leaves.items()) for leaves in side] for side in (costs.left, costs.right))
    if len(left) * len(right) <= _MOST_CELLS:
        yield range(len(left)), range(len(right)), left == right
        return
    for tag, left_start, left_end, right_start, right_end in difflib.SequenceMatcher(None, left, right).get_opcodes():
        yield range(left_start, left_end), range(right_start, right_end), tag == "equal"


def _cheapest(lefts: range, rights: range, costs: _Costs) -> list[Pair]:
    """The alignment with the least edit distance. Of equal ones, it pairs elements as early as it can."""
    # For the rest of both stretches from these offsets on: the least cost, and the pair that it starts with.
    best: dict[tuple[int, int], tuple[int, Pair]] = {(len(lefts), len(rights)): (0, (None, None))}
    for row in reversed(range(len(lefts) + 1)):
        for column in reversed(range(len(rights) + 1)):
            options: list[tuple[Pair, tuple[int, int]]] = []
            if row < len(lefts) and column < len(rights):
                options.append(((lefts[row], rights[column]), (row + 1, column + 1)))
            if row < len(lefts):
                options.append(((lefts[row], None), (row + 1, column)))
            if column < len(rights):
                options.append(((None, rights[column]), (row, column + 1)))
            if options:
                totals = ((costs.of(pair) + best[rest][0], pair) for pair, rest in options)
                best[row, column] = min(totals, key=lambda total: total[0])
    pairs, row, column = [], 0, 0
    while (row, column) != (len(lefts), len(rights)):
        _, pair = best[row, column]
        pairs.append(pair)
        if pair[0] is not None:
            row += 1
        if pair[1] is not None:
            column += 1
    return pairs
