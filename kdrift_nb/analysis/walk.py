"""Walks the declared, dry-run, live and last-deployed objects together, down to their leaves. It judges nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from types import NoneType
from typing import Any, NamedTuple

from kdrift_nb.analysis.findings import (
    IN_DECLARED_LIST,
    IN_DECLARED_MAP,
    IN_DROPPED,
    IN_EDITED_LIST,
    IN_EXTRA_ELEMENT,
    IN_MAP,
    IN_MISSING,
    OWNED_WHOLE,
    Leaf,
)
from kdrift_nb.analysis.ownership import Owners, owners_by_element
from kdrift_nb.model.paths import Element, Mark, Shifted, Step, Trail
from kdrift_nb.model.records import Manager
from kdrift_nb.model.values import Json
from kdrift_nb.schema.lists import Pair, align, counterparts, element_of, pair_by_key
from kdrift_nb.schema.node import Node, Shape

ORDERED_LISTS = ("env", "initContainers")  # The keyed lists whose order has a meaning.
_NOTHING: Json = {}


def leaves(sides: tuple[Any, Any, Any, Any], node: Node, managers: list[Manager], root: Trail) -> list[Leaf]:
    """`sides` is declared, dry-run, live and last-deployed."""
    walk = _LeafWalk()
    walk.visit(root, node, *sides, default=None, claims=[(manager, manager.fields) for manager in managers], above=0)
    return walk.found


class _LeafWalk:
    def __init__(self) -> None:
        self.found: list[Leaf] = []

    def visit(
        self,
        trail: Trail,
        node: Node,
        declared: Any,
        dry_run: Any,
        live: Any,
        previous: Any,
        default: Any,
        claims: Owners,
        above: int,
    ) -> None:
        kind: type = type(declared)
        if declared is None:
            kind = type(dry_run if live is None else live)
        is_container = kind is dict or kind is list
        if not is_container or not (declared or live or dry_run) or not {type(live), type(dry_run)} <= {kind, NoneType}:
            self.found.append(Leaf(trail, node, declared, dry_run, live, previous, default, claims, above))
            return
        if type(previous) is not kind:
            previous = None
        if node.atomic or (kind is list and node.list_type is None):
            above |= OWNED_WHOLE
            if declared is not None:
                above |= IN_DECLARED_LIST if kind is list else IN_DECLARED_MAP
        if kind is dict:
            self.fields(trail, node, declared, dry_run, live, previous, default, claims, above)
        else:
            if previous != declared:
                above |= IN_EDITED_LIST
            sides = (declared or (), dry_run or (), live or (), previous or ())
            self.elements(trail, node, sides, default if declared is None else None, claims, above & ~IN_MAP)

    def fields(
        self,
        trail: Trail,
        node: Node,
        declared: Json | None,
        dry_run: Json | None,
        live: Json | None,
        previous: Json | None,
        default: Any,
        claims: Owners,
        above: int,
    ) -> None:
        if node.shape is Shape.STRUCT:
            above &= ~IN_MAP
            if live is None and declared is not None:
                above |= IN_MISSING
            elif declared is None and previous:
                above |= IN_DROPPED
        else:
            above |= IN_MAP
        gets_defaults = declared is not None or default is not None
        defaults = default if declared is None and type(default) is dict else _NOTHING
        declared, dry_run, live = declared or _NOTHING, dry_run or _NOTHING, live or _NOTHING
        previous = previous or _NOTHING
        # This loop is most of an audit's time, so it looks up nothing twice.
        is_owned_whole, known_fields, known_trails = above & OWNED_WHOLE, node.fields, trail.children
        only_claim = claims[0] if len(claims) == 1 else None
        for key in {**declared, **live, **dry_run}:
            wanted, tried, found = declared.get(key), dry_run.get(key), live.get(key)
            if wanted is None and found is None and tried is None:
                continue
            child = known_fields.get(key) or node.at(key)
            if is_owned_whole:
                below = claims
            elif only_claim:
                subtree = only_claim[1].get("f:" + key)
                below = [] if subtree is None else [(only_claim[0], subtree)]
            else:
                name = "f:" + key
                below = [(manager, tree[name]) for manager, tree in claims if name in tree]
            fallback = defaults.get(key, child.default) if gets_defaults else None
            place = known_trails.get(key) or trail.child(key)
            if type(found) is str or type(found) is int:  # Most fields are, and can only be leaves.
                self.found.append(Leaf(place, child, wanted, tried, found, previous.get(key), fallback, below, above))
            else:
                self.visit(place, child, wanted, tried, found, previous.get(key), fallback, below, above)

    def elements(
        self, trail: Trail, node: Node, sides: tuple[Any, ...], default: Any, claims: Owners, above: int
    ) -> None:
        item = node.item()
        keyed = pair_by_key(node, sides)
        granular = not above & OWNED_WHOLE
        by_element = owners_by_element(claims, node) if granular else {}
        if keyed is not None and trail.path[-1] in ORDERED_LISTS:
            self.order(trail, node, keyed, sides, above)
        rows: Iterable[tuple[Step, int | None, Sequence[Any]]]
        if keyed is None:
            rows = _unkeyed_rows(sides, node)
        else:
            rows = ((key, position, values) for position, (key, values) in enumerate(keyed.items()))
        for step, position, (declared, dry_run, live, previous) in rows:
            if declared is None and live is None and dry_run is None:
                continue
            flags, below = above, claims
            if declared is None:
                flags |= IN_EXTRA_ELEMENT
                if previous is not None:
                    flags |= IN_DROPPED
            elif live is None:
                flags |= IN_MISSING
            if granular:
                below = by_element.get(step if isinstance(step, Element) else element_of(live, node), [])
                # The server tracks the elements that repeat a key as one field, and a set's elements always.
                if whole := [claim for claim in below if not claim[1]]:
                    flags, below = flags | OWNED_WHOLE, whole
            has_default = type(default) is list and position is not None and position < len(default)
            fallback = default[position] if has_default else None
            self.visit(trail.child(step, position), item, declared, dry_run, live, previous, fallback, below, flags)

    def order(
        self, trail: Trail, node: Node, keyed: dict[Element, list[Any]], sides: tuple[Any, ...], above: int
    ) -> None:
        """Adds a leaf for the list's order, if the elements that are both declared and live are in another one."""
        if not node.keys:
            return
        shared = [slots for slots in keyed.values() if slots[0] is not None and slots[2] is not None]
        orders = []
        for side, items in enumerate(sides):
            names = {id(slots[side]): slots[0].get(node.keys[0]) for slots in shared}
            orders.append([names[id(item)] for item in items if id(item) in names] or None)
        declared, dry_run, live, previous = orders
        if (dry_run or declared) != live:
            place = trail.child(Mark.ORDER)
            self.found.append(
                Leaf(place, node, declared, dry_run, live, previous, default=None, claims=[], above=above)
            )


class Row(NamedTuple):
    step: int | Shifted
    position: int | None  # What `[N]` in a rule matches.
    values: Sequence[Any]  # Declared, dry-run, live and previous.


def _unkeyed_rows(sides: Sequence[Sequence[Any]], node: Node) -> list[Row]:
    """By content where that gives fewer differences between the source and live, and otherwise by position."""
    declared, dry_run, live, previous = sides
    item = node.item()
    if node.keys and dry_run:
        dry_run = _regrouped(dry_run, declared, live, node)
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


def _regrouped(dry_run: Sequence[Any], declared: Sequence[Any], live: Sequence[Any], node: Node) -> Sequence[Any]:
    """A patch moves the elements that repeat a key next to each other, and puts a key that it brings back after them.

    This undoes that, so that the dry-run's element at a position says what becomes of the declared one there.
    """
    tried, wanted, found = (Counter(element_of(item, node) for item in side) for side in (dry_run, declared, live))
    if tried == found != wanted:
        return _in_order_of(live, dry_run, node)
    if tried == wanted or (wanted <= tried and not wanted <= found):
        return _in_order_of(declared, dry_run, node)
    return dry_run


def _in_order_of(model: Sequence[Any], items: Sequence[Any], node: Node) -> list[Any]:
    """`items` has each key of `model`. Its other elements go last."""
    by_key = defaultdict(list)
    for item in items:
        by_key[element_of(item, node)].append(item)
    ordered = [by_key[element_of(item, node)].pop(0) for item in model]
    return ordered + [item for rest in by_key.values() for item in rest]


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
