"""An outline is a manifest in which each attribute has its field, also those that are not set.

Terraform's files do not say whether a zero was written, nor in which order a set was sent. The live object decides.
"""

from typing import Any, NamedTuple

from kdrift_nb.model.values import dig, is_same, scalars
from kdrift_nb.schema.alignment import counterparts
from kdrift_nb.schema.elements import element_of
from kdrift_nb.schema.model import Node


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
    """The manifest, with the zeros that the live object has too, and with its sets in the live order."""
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
