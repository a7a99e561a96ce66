"""Live against live: walks the objects of two audits together, by the schema's list keys and equalities."""

from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from kdrift_nb.analysis.bookkeeping import is_mark_in_effect
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.analysis.walk import ORDERED_LISTS
from kdrift_nb.model.keys import SOURCE, Ref
from kdrift_nb.model.markers import as_whole, differ_visibly, holds_secret
from kdrift_nb.model.paths import Element, FieldPath, Mark, Trail
from kdrift_nb.model.records import Intent, Record
from kdrift_nb.model.rows import LiveDiffRow
from kdrift_nb.model.values import cells_of_two_snapshots
from kdrift_nb.model.vocabulary import Change, Claim, Ignored, Sides
from kdrift_nb.results.result import Result
from kdrift_nb.schema.equality import equal
from kdrift_nb.schema.lists import pair_by_key
from kdrift_nb.schema.node import Node

_NOT_MEANT = (Ignored.BOOKKEEPING, Ignored.CONTROLLER, Ignored.SUBRESOURCE)


class Presence(Enum):
    READ = auto()
    THERE = auto()  # It exists, and its fields were not read.
    ABSENT = auto()
    UNNAMED = auto()  # No source names it, and no inventory would have it.
    UNKNOWN = auto()


_IDENTITY = (("metadata", "name"), ("metadata", "namespace"))
_WORDS = {Presence.READ: "(present)", Presence.THERE: "(present)", Presence.ABSENT: None}
_NOT_READ = "(not read)"
# What only one side's sources declare counts as being there alone. What only one side's inventory has does not.
_ON_ONE_SIDE = ({Presence.READ, Presence.ABSENT}, {Presence.THERE, Presence.ABSENT}, {Presence.READ, Presence.UNNAMED})


class LiveSide:
    """One side. Its objects go by the keys that they would have on the left."""

    def __init__(self, result: Result, renamed: Mapping[str, str], left_out: set[str]) -> None:
        """`renamed` gives the left's name for some of its namespaces. It has no objects of those in `left_out`."""
        self.result = result
        self._own_names = {left: own for own, left in renamed.items()}
        self._has_failed_source = any(ref.gvk == SOURCE for ref in result.refs.values())
        self.refs: dict[str, Ref] = {}
        for ref in (*result.refs.values(), *result.listed_refs(Claim.DEPLOYED)):
            if _namespace_of(ref) not in left_out:
                moved = _moved(ref, renamed)
                self.refs[str(moved)] = moved

    def own_key(self, ref: Ref) -> str:
        return str(_moved(ref, self._own_names))

    def presence(self, ref: Ref) -> Presence:
        own, result = _moved(ref, self._own_names), self.result
        is_listed = result.inventory is not None and str(own) in result.inventory.index
        if str(own) in result.refs:
            record = result.record(str(own))
            if record.error or record.intent in (Intent.LISTED, Intent.PLANNED, Intent.ALTERED):
                return Presence.THERE if is_listed else Presence.UNKNOWN
            if record.live is None:
                return Presence.ABSENT
            return Presence.READ if record.intent is Intent.DECLARED else Presence.THERE
        if is_listed:
            return Presence.THERE
        if result.has_listed(own):
            return Presence.ABSENT
        return Presence.UNKNOWN if self._has_failed_source or result.could_not_list(own) else Presence.UNNAMED

    def incidental_places(self, record: Record) -> set[FieldPath]:
        """Where the live object has what nobody asked for: defaults, allocated values, marks and controllers' work."""
        node, lookup, found = self.result.schema(record.ref.gvk), Lookup(), set()
        for finding in self.result.verdict_without_rules(record).findings:
            if finding.leaf.live is not None and not _is_meant(finding):
                found.add(lookup.slots(record.live, node, finding.leaf.trail.path, Side.LIVE))
        return found


def _is_meant(finding: Finding) -> bool:
    if finding.ignored in _NOT_MEANT or is_mark_in_effect(finding.leaf, finding.manager):
        return False
    return finding.leaf.declared is not None or finding.change is not Change.SAME


def _namespace_of(ref: Ref) -> str:
    return ref.name if ref.gvk.group_kind == "namespace" else ref.namespace


def _moved(ref: Ref, namespaces: Mapping[str, str]) -> Ref:
    if ref.gvk.group_kind == "namespace":
        return ref._replace(name=namespaces.get(ref.name, ref.name))
    return ref._replace(namespace=namespaces.get(ref.namespace, ref.namespace))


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


def _is_one_text(difference: Difference) -> bool:
    """Whether the sides differ only in which parts of a text they hide."""
    left, right = difference.left.value, difference.right.value
    return type(left) is str and bool(as_whole(left) == as_whole(right))


class LivePair:
    """`namespaces` gives the right's name for some of the left's."""

    def __init__(self, left: LiveSide, right: LiveSide, namespaces: Mapping[str, str]) -> None:
        self._left = left
        self._right = right
        self._namespaces = namespaces
        self._secrets_compare = left.result.has_digests_like(right.result)
        self._root = Trail()

    def rows(self, ref: Ref) -> Iterator[LiveDiffRow]:
        left, right = self._left.presence(ref), self._right.presence(ref)
        both = {left, right}
        if both == {Presence.READ}:
            yield from self._of_fields(ref)
        elif both in _ON_ONE_SIDE:
            yield LiveDiffRow(
                str(ref),
                ".",
                _WORDS.get(left),
                _WORDS.get(right),
                Sides.ONLY_LEFT if _WORDS.get(left) else Sides.ONLY_RIGHT,
            )
        elif not both <= {Presence.ABSENT, Presence.UNNAMED}:
            yield LiveDiffRow(str(ref), ".", _WORDS.get(left, _NOT_READ), _WORDS.get(right, _NOT_READ), Sides.UNKNOWN)

    def _of_fields(self, ref: Ref) -> Iterator[LiveDiffRow]:
        left, right = (side.result.record(side.own_key(ref)) for side in (self._left, self._right))
        if left.ref.gvk != right.ref.gvk:  # Only a server can convert between versions.
            yield LiveDiffRow(
                str(ref), "apiVersion", left.ref.gvk.api_version, right.ref.gvk.api_version, Sides.UNKNOWN
            )
            return
        found = list(
            differences(
                LiveValue(left.live),
                LiveValue(right.live),
                self._left.result.schema(left.ref.gvk),
                self._root,
                lambda key: self._secrets_compare or not key.is_secret,
            )
        )
        if not (found := [one for one in found if not (self._only_names_its_place(one) or _is_one_text(one))]):
            return
        incidental = self._left.incidental_places(left), self._right.incidental_places(right)
        for one in found:
            sides = zip((one.left, one.right), incidental, strict=True)
            if any(side.value is not None and side.place not in places for side, places in sides):
                yield self._row(str(ref), one)

    def _only_names_its_place(self, difference: Difference) -> bool:
        path, left = difference.trail.path, difference.left.value
        if path in _IDENTITY:
            return True
        return (
            path[-1] == "namespace"
            and isinstance(left, str)
            and self._namespaces.get(left, ()) == difference.right.value
        )

    def _row(self, key: str, difference: Difference) -> LiveDiffRow:
        left, right = difference.left.value, difference.right.value
        hidden = [holds_secret(value) for value in (left, right)]
        if left is None or right is None:
            change = Sides.ONLY_RIGHT if left is None else Sides.ONLY_LEFT
        elif any(hidden) and not (all(hidden) and self._secrets_compare) and not differ_visibly(left, right):
            change = Sides.UNKNOWN
        else:
            change = Sides.CHANGED
        cells = cells_of_two_snapshots(left, right, digests_compare=self._secrets_compare)
        return LiveDiffRow(key, difference.trail.text, *cells, change)
