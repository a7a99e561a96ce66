"""What one audit knows of the live objects that are compared."""

from collections.abc import Mapping
from enum import Enum, auto

from kdrift_nb.analysis.bookkeeping import is_mark_in_effect
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.model.keys import SOURCE, Ref
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.records import Intent, Record
from kdrift_nb.model.vocabulary import Change, Claim, Ignored
from kdrift_nb.results.result import Result

_NOT_MEANT = (Ignored.BOOKKEEPING, Ignored.CONTROLLER, Ignored.SUBRESOURCE)


class Presence(Enum):
    READ = auto()
    THERE = auto()  # It exists, and its fields were not read.
    ABSENT = auto()
    UNNAMED = auto()  # No source names it, and no inventory would have it.
    UNKNOWN = auto()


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
