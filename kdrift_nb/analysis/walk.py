"""Walks the declared, dry-run, live and last-deployed objects together, down to their leaves. It judges nothing."""

from dataclasses import dataclass
from itertools import zip_longest
from types import NoneType
from typing import Any

from kdrift_nb.analysis.managers import Claims, Entry, claims_by_element
from kdrift_nb.model.paths import Element, Mark, Trail
from kdrift_nb.model.values import Json
from kdrift_nb.schema.elements import element_of, pair_by_key
from kdrift_nb.schema.model import Node, Shape

# What lies above a leaf. Plain bits, as an enum's operators would take a third of the walk's time.
HELD_WHOLE = 1  # An atomic list or map, which its managers hold as one field.
IN_DECLARED_LIST = 2  # An atomic list that the source declares, so that any apply overwrites it.
IN_DECLARED_MAP = 4  # An atomic map that the source declares, so that a server-side apply overwrites it.
IN_EXTRA_ELEMENT = 8  # A list element that the source does not declare.
IN_MISSING = 16  # A declared element or struct that is not live.
IN_DROPPED = 32  # An element or struct that was deployed, and that the source no longer has.
IN_EDITED_LIST = 64  # A list that the source changed since it was deployed.
IN_MAP = 128  # Directly above: a map of any keys, so that this is no default.

_ORDERED = ("env", "initContainers")
_NOTHING: Json = {}


@dataclass(slots=True)
class Leaf:
    """A scalar, an empty container, a value whose type differs between sides, or a list's order. None is absent."""

    trail: Trail
    node: Node
    declared: Any
    dry_run: Any
    live: Any
    previous: Any
    default: Any  # What the server puts here when the source does not.
    holders: Claims
    above: int


def leaves(sides: tuple[Any, Any, Any, Any], node: Node, entries: list[Entry], root: Trail) -> list[Leaf]:
    """`sides` is declared, dry-run, live and last-deployed."""
    walk = _Walk()
    walk.visit(root, node, *sides, None, [(entry, entry.fields) for entry in entries], 0)
    return walk.found


class _Walk:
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
        claims: Claims,
        above: int,
    ) -> None:
        kind: type = type(declared if declared is not None else live if live is not None else dry_run)
        if (
            (kind is not dict and kind is not list)
            or not (declared or live or dry_run)
            or not {type(live), type(dry_run)} <= {kind, NoneType}
        ):
            self.found.append(Leaf(trail, node, declared, dry_run, live, previous, default, claims, above))
            return
        if type(previous) is not kind:
            previous = None
        if node.atomic or (kind is list and node.list_type is None):
            above |= HELD_WHOLE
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
        claims: Claims,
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
        defaulted = declared is not None or default is not None
        defaults = default if declared is None and type(default) is dict else _NOTHING
        declared, dry_run, live = declared or _NOTHING, dry_run or _NOTHING, live or _NOTHING
        previous = previous or _NOTHING
        frozen, known, trails = above & HELD_WHOLE, node.fields, trail.children
        only = claims[0] if len(claims) == 1 else None
        for key in {**declared, **live, **dry_run}:
            one, two, three = declared.get(key), dry_run.get(key), live.get(key)
            if one is None and three is None and two is None:
                continue
            child = known.get(key) or node.at(key)
            if frozen:
                below = claims
            elif only:  # Most objects have one manager.
                subtree = only[1].get("f:" + key)
                below = [] if subtree is None else [(only[0], subtree)]
            else:
                name = "f:" + key
                below = [(entry, tree[name]) for entry, tree in claims if name in tree]
            fallback = defaults.get(key, child.default) if defaulted else None
            place = trails.get(key) or trail.child(key)
            if type(three) is str or type(three) is int:  # Most fields are, and can only be leaves.
                self.found.append(Leaf(place, child, one, two, three, previous.get(key), fallback, below, above))
            else:
                self.visit(place, child, one, two, three, previous.get(key), fallback, below, above)

    def elements(
        self, trail: Trail, node: Node, sides: tuple[Any, ...], default: Any, claims: Claims, above: int
    ) -> None:
        item = node.item()
        keyed = pair_by_key(node, sides)
        granular = not above & HELD_WHOLE
        by_element = claims_by_element(claims, node) if granular else {}
        if keyed is not None and trail.path[-1] in _ORDERED:
            self.order(trail, node, keyed, sides, above)
        paired: Any = keyed.items() if keyed is not None else enumerate(zip_longest(*sides))
        for position, (step, (declared, dry_run, live, previous)) in enumerate(paired):
            if declared is None and live is None and dry_run is None:
                continue
            flags, below = above, claims
            if declared is None:
                flags |= IN_EXTRA_ELEMENT | (IN_DROPPED if previous is not None else 0)
            elif live is None:
                flags |= IN_MISSING
            if granular:
                below = by_element.get(step if isinstance(step, Element) else element_of(live, node), [])
                # The server tracks the elements that repeat a key as one field, and a set's elements always.
                if whole := [claim for claim in below if not claim[1]]:
                    flags, below = flags | HELD_WHOLE, whole
            fallback = default[position] if type(default) is list and position < len(default) else None
            self.visit(trail.child(step, position), item, declared, dry_run, live, previous, fallback, below, flags)

    def order(
        self, trail: Trail, node: Node, keyed: dict[Element, list[Any]], sides: tuple[Any, ...], above: int
    ) -> None:
        shared = [slots for slots in keyed.values() if slots[0] is not None and slots[2] is not None]
        orders = []
        for side, items in enumerate(sides):
            names = {id(slots[side]): slots[0].get(node.keys[0]) for slots in shared} if node.keys else {}
            orders.append([names[id(item)] for item in items if id(item) in names] or None)
        declared, dry_run, live, previous = orders
        if (dry_run or declared) != live:
            self.found.append(Leaf(trail.child(Mark.ORDER), node, declared, dry_run, live, previous, None, [], above))
