"""Walks the declared, dry-run, live and last-deployed objects together, down to their leaves. It judges nothing."""

from collections.abc import Iterable, Sequence
from types import NoneType
from typing import Any

from kdrift_nb.analysis.claims import Owners, claims_by_element
from kdrift_nb.analysis.leaf import (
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
from kdrift_nb.analysis.unkeyed import unkeyed_rows
from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.model.paths import Element, Mark, Step, Trail
from kdrift_nb.model.values import Json
from kdrift_nb.schema.elements import element_of, pair_by_key
from kdrift_nb.schema.model import Node, Shape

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
        by_element = claims_by_element(claims, node) if granular else {}
        if keyed is not None and trail.path[-1] in ORDERED_LISTS:
            self.order(trail, node, keyed, sides, above)
        rows: Iterable[tuple[Step, int | None, Sequence[Any]]]
        if keyed is None:
            rows = unkeyed_rows(sides, node)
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
