"""Pairs the elements of a list that has no keys, or repeats one, across the four sides of a comparison."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from kdrift_nb.model.paths import Shifted
from kdrift_nb.schema.alignment import Pair, align, counterparts
from kdrift_nb.schema.elements import element_of
from kdrift_nb.schema.model import Node


class Row(NamedTuple):
    step: int | Shifted
    position: int | None  # What `[N]` in a rule matches.
    values: Sequence[Any]  # Declared, dry-run, live and previous.


def unkeyed_rows(sides: Sequence[Sequence[Any]], node: Node) -> list[Row]:
    """By content where that gives fewer differences between the source and live, and otherwise by position."""
    declared, dry_run, live, previous = sides
    item = node.item()
    if node.keys and dry_run:
        dry_run = _in_order_of(declared, dry_run, node) or _in_order_of(live, dry_run, node) or dry_run
        sides = (declared, dry_run, live, previous)
    if pairs := align(declared, live, item):
        dry_run_at, previous_at = _placed(dry_run, pairs, sides, item), _placed(previous, pairs, sides, item)
        if len(set(dry_run_at) - {None}) == len(dry_run):  # Else admission added an element, which has no row here.
            rows = []
            for (step, position), pair, tried, old in zip(
                _steps(pairs, len(declared)), pairs, dry_run_at, previous_at, strict=True
            ):
                values = (_at(declared, pair[0]), _at(dry_run, tried), _at(live, pair[1]), _at(previous, old))
                rows.append(Row(step, position, values))
            return rows
    return [Row(position, position, values) for position, values in enumerate(zip_longest(*sides))]


def _in_order_of(model: Sequence[Any], items: Sequence[Any], node: Node) -> list[Any] | None:
    """A patch moves the elements that repeat a key next to each other. None unless both lists have the same keys."""
    if Counter(element_of(item, node) for item in model) != Counter(element_of(item, node) for item in items):
        return None
    by_key = defaultdict(list)
    for item in items:
        by_key[element_of(item, node)].append(item)
    return [by_key[element_of(item, node)].pop(0) for item in model]


def _at(items: Sequence[Any], position: int | None) -> Any:
    return None if position is None else items[position]


def _steps(pairs: list[Pair], declared_length: int) -> Iterator[tuple[int | Shifted, int | None]]:
    next_live = 0
    for declared, live in pairs:
        if live is None:
            yield Shifted(declared, None, insert_before=next_live), declared
            continue
        next_live = live + 1
        if declared == live or (declared is None and live >= declared_length):
            yield live, live
        else:
            yield Shifted(declared, live), declared


def _placed(side: Sequence[Any], pairs: list[Pair], sides: Sequence[Sequence[Any]], item: Node) -> list[int | None]:
    """For each pair, the position of its element on a third side. That is usually the same list as one of the two."""
    declared, _, live, _ = sides
    if side == live:
        return [position for _, position in pairs]
    by_declared, by_live = counterparts(declared, side, item), counterparts(live, side, item)
    taken = set(by_declared.values())
    placed = []
    for in_declared, in_live in pairs:
        position = by_declared.get(in_declared) if in_declared is not None else None
        if position is None and in_live is not None and by_live.get(in_live) not in taken:
            position = by_live.get(in_live)
        placed.append(position)
    return placed
