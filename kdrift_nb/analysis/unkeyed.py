"""Pairs the elements of a list that has no keys, across the four sides of a comparison."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from kdrift_nb.model.paths import Shifted
from kdrift_nb.schema.alignment import Pair, align, counterparts
from kdrift_nb.schema.model import Node


class Row(NamedTuple):
    step: int | Shifted
    position: int | None  # What `[N]` in a rule matches.
    values: Sequence[Any]  # Declared, dry-run, live and previous.


def unkeyed_rows(sides: Sequence[Sequence[Any]], item: Node) -> list[Row]:
    """By content where that gives fewer differences between the source and live, and otherwise by position."""
    declared, dry_run, live, previous = sides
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
