"""Excuses differences: by the user's rules, and by what the source itself says is unstable or not to be compared."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from datetime import datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from kdrift_nb.analysis.findings import Finding, Leaf
from kdrift_nb.analysis.lookup import Side
from kdrift_nb.analysis.origin import is_changed_in_source, origin_of_a_change
from kdrift_nb.analysis.pins import is_pinned_by, mismatch
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.deployers.jq_paths import Each, Selection, Where, parse_selections
from kdrift_nb.model.inventory_items import Inventory
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.paths import FieldPath, Patterns, Trail, parse_path
from kdrift_nb.model.records import DeploySettings, Notice, Record
from kdrift_nb.model.values import to_json
from kdrift_nb.model.vocabulary import Change, Code, Ignored
from kdrift_nb.rules.entries import EntryIndex, IgnoreEntry
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.equality import equal

_patterns = lru_cache(maxsize=1024)(Patterns)
_WHOLE_OBJECT = (".",)


RulePath = tuple[int | None, str]  # A path of the ignore entry with this number, or of computed_fields.

_WHY = "computed, says the deployer"


class _Group:
    """Entries that select the same objects. Their paths are matched at once, since there may be one for each field."""

    def __init__(self, entries: Mapping[int, IgnoreEntry]) -> None:
        self.rule_paths = {(number, path) for number, entry in entries.items() for path in _paths_of(entry)}
        self._numbers_by_path = defaultdict(list)
        for number, path in sorted(self.rule_paths):
            self._numbers_by_path[path].append(number)
        self._patterns = _patterns(tuple(self._numbers_by_path))
        # An absent object has no fields, which is not the fault of an entry that is for it.
        narrow = {number for number, entry in entries.items() if entry.kind or entry.namespace or entry.name}
        self.used_by_absence = {(number, path) for number, path in self.rule_paths if number in narrow}

    def covering(self, trail: Trail) -> Iterator[tuple[int, str]]:
        return ((number, path) for path in self._patterns.covering(trail) for number in self._numbers_by_path[path])


def _paths_of(entry: IgnoreEntry) -> tuple[str, ...]:
    return entry.paths or _WHOLE_OBJECT


class Matcher:
    def __init__(self, rules: Rules, taken_at: datetime) -> None:
        """Entries expire by the snapshot's time, so that one snapshot always gets the same verdict."""
        self.rules = rules
        self._entries = rules.entries
        self.in_force = {number: entry for number, entry in enumerate(self._entries) if not entry.has_expired(taken_at)}
        self._index = EntryIndex(self.in_force)
        self.unused: set[RulePath] = {(None, path) for path in rules.computed_fields}
        self.unused |= {(number, path) for number, entry in self.in_force.items() for path in _paths_of(entry)}
        self._newly_used: list[RulePath] = []
        self._groups: dict[Gvk | tuple[int, ...], _Group] = {}

    def apply(self, record: Record, findings: list[Finding]) -> list[Finding]:
        """The findings, with each difference that a rule covers ignored."""
        if groups := self._groups_for(record.ref):
            findings = self._apply_entries(groups, record, findings)
        if paths := self.rules.computed_fields:
            if unused := tuple(path for path in paths if (None, path) in self.unused):
                patterns = _patterns(unused)
                self._use({(None, path) for finding in findings for path in patterns.covering(finding.leaf.trail)})
            findings = _as_computed(findings, paths)
        return findings

    def looks_for_fields_in(self, record: Record) -> bool:
        """Whether an unused rule may name one of its fields. Such a rule is used even if that field does not differ."""
        is_unused = any((None, path) in self.unused for path in self.rules.computed_fields)
        return is_unused or self._has_unused(self._groups_for(record.ref))

    def take_newly_used(self) -> list[RulePath]:
        """What has left `unused` since the last call."""
        found, self._newly_used = self._newly_used, []
        return found

    def _groups_for(self, ref: Ref) -> list[_Group]:
        groups, named = [], self._index.by_names(ref)
        for key, numbers in ((ref.gvk, self._index.by_kind(ref.gvk)), (named, named)):
            if numbers:
                if key not in self._groups:
                    self._groups[key] = _Group({number: self._entries[number] for number in numbers})
                groups.append(self._groups[key])
        return groups

    def _has_unused(self, groups: list[_Group]) -> bool:
        return not all(self.unused.isdisjoint(group.rule_paths) for group in groups)

    def _use(self, rule_paths: Set[RulePath]) -> None:
        used = self.unused & rule_paths
        self.unused -= used
        self._newly_used += used

    def _apply_entries(self, groups: list[_Group], record: Record, findings: list[Finding]) -> list[Finding]:
        if record.live is None:
            for group in groups:
                self._use(group.used_by_absence)
        has_unused, result = self._has_unused(groups), list(findings)
        for position, finding in enumerate(findings):
            if has_unused or finding.change is not Change.SAME:
                covering = defaultdict(list)
                for number, path in (pair for group in groups for pair in group.covering(finding.leaf.trail)):
                    covering[number].append(path)
                result[position] = self._under_entries(record, finding, covering)
        return result

    def _under_entries(self, record: Record, finding: Finding, covering: dict[int, list[str]]) -> Finding:
        """`covering` has, by entry, its paths that cover the finding. The last that accepts it gives the reason."""
        differs, judged, note = finding.change is not Change.SAME, finding, None
        for number in sorted(covering, key=self._index.rank):
            paths = covering[number]
            entry, name = self._entries[number], f"ignore entry {number + 1}"
            is_by_manager = _is_by_manager(entry, finding)
            # A pinned entry is in use while its field differs, whoever has moved the value on.
            if is_by_manager or (differs and entry.is_pinned):
                self._use({(number, path) for path in paths})
            if not (differs and is_by_manager and _is_of_change(entry, finding, paths)):
                continue
            if entry.value is None or is_pinned_by(record, finding, entry.value):
                judged = finding._replace(ignored=Ignored.RULE, why=entry.reason or name)
            elif entry.paths:
                note = f"{name} {mismatch(finding.leaf, entry.value)}"
        return judged._replace(why=f"{judged.why}; {note}") if note and judged.is_drift else judged

    def notices(self, inventory: Inventory | None) -> Iterator[Notice]:
        for number in range(len(self._entries)):
            if number not in self.in_force:
                message = f"{self._describe(number, with_paths=True)} has expired, and accepts nothing."
                yield Notice(None, None, Code.EXPIRED_RULE, message)
        for owner, path in self.unused:
            if owner is None:
                yield Notice(None, None, Code.UNUSED_RULE, f"computed_fields: {path} matches no field.")
            elif not _may_accept_an_unlisted_object(self._entries[owner], path, inventory):
                place = "" if path == "." else f" at {path}"
                yield Notice(None, None, Code.UNUSED_RULE, f"{self._describe(owner)} matches no field{place}.")

    def _describe(self, number: int, *, with_paths: bool = False) -> str:
        entry = self._entries[number].for_messages()
        given = ", ".join(f"{key}: {to_json(value)}" for key, value in entry.items() if with_paths or key != "paths")
        return f"Ignore entry {number + 1} ({given})" if given else f"Ignore entry {number + 1}"


def _may_accept_an_unlisted_object(entry: IgnoreEntry, path: str, inventory: Inventory | None) -> bool:
    """Only an inventory finds the stray that such an entry is for."""
    return path == "." and entry.change is Change.EXTRA and not (inventory and inventory.covers(entry.namespace or ""))


def _is_by_manager(entry: IgnoreEntry, finding: Finding) -> bool:
    if not entry.managers:
        return True
    return finding.manager is not None and any(fnmatchcase(finding.manager.name, glob) for glob in entry.managers)


def _is_of_change(entry: IgnoreEntry, finding: Finding, covering: list[str]) -> bool:
    """With `missing` or `extra`, the path `.` stands for the object itself, and for nothing in it."""
    if entry.change is None:
        return True
    if entry.change is not finding.change:
        return False
    if entry.change is Change.CHANGED or not entry.paths or not finding.leaf.trail.path:
        return True
    return any(parse_path(path) for path in covering)


def _as_computed(findings: list[Finding], paths: tuple[str, ...]) -> list[Finding]:
    patterns = _patterns(paths)
    return [
        finding._replace(ignored=Ignored.COMPUTED, why="in computed_fields")
        if finding.change is not Change.SAME and patterns.covering(finding.leaf.trail)
        else finding
        for finding in findings
    ]


def with_excuses(subject: Subject, findings: list[Finding]) -> list[Finding]:
    """An ignore setting excuses what the cluster did, and not a change in the source that the apply will write."""
    settings = subject.record.deploy
    managers = settings.computed_managers or ()
    if not (settings.unstable_fields or settings.computed_fields or settings.computed_selections or managers):
        return findings
    unstable, computed = Patterns(settings.unstable_fields or ()), Patterns(settings.computed_fields or ())
    selections = [one for text in settings.computed_selections or () for one in parse_selections(text) or ()]
    is_sent = subject.management.deployer.writes_computed_fields(settings)

    def judged(finding: Finding) -> Finding:
        leaf = finding.leaf
        is_unstable = bool(unstable.covering(leaf.trail))
        if is_unstable and _may_be_as_deployed(subject, finding):
            finding = finding._replace(ignored=Ignored.UNSTABLE, why="it differs at each render")
        is_held = any(manager.name in managers for manager, _ in leaf.claims)
        if not (is_held or computed.covering(leaf.trail) or _is_selected(subject, leaf, selections)):
            return finding
        if not is_sent:
            return finding._replace(ignored=Ignored.COMPUTED, why=_WHY, is_written=False, skipped_because=None)
        if finding.is_written and not is_unstable and is_changed_in_source(subject, leaf):
            return finding._replace(origin=origin_of_a_change(subject.record))
        return finding._replace(ignored=Ignored.COMPUTED, why=_WHY)

    return [finding if finding.change is Change.SAME else judged(finding) for finding in findings]


def whole_object_excused(settings: DeploySettings, finding: Finding) -> Finding:
    """For the one row of an object that is absent or dropped."""
    is_computed = finding.change is not Change.SAME and "." in (settings.computed_fields or ())
    return finding._replace(ignored=Ignored.COMPUTED, why=_WHY) if is_computed else finding


def _may_be_as_deployed(subject: Subject, finding: Finding) -> bool:
    """An unstable value cannot be compared with the source. That it is absent, or was edited by hand, still shows."""
    leaf = finding.leaf
    if leaf.live is None:
        return False
    return equal(leaf.previous, leaf.live, leaf.node) or not subject.is_edit_by_hand(leaf, finding.manager)


def _is_selected(subject: Subject, leaf: Leaf, selections: list[Selection]) -> bool:
    """The tools take what is selected out of both sides, so either side may select a field."""
    path = leaf.trail.path
    for body, side in ((subject.declared, Side.DECLARED), (subject.record.live, Side.LIVE)):
        values = [body, *(value for value, _ in subject.lookup.along(body, subject.node, path, side))]
        if any(_covers(selection, path, values) for selection in selections):
            return True
    return False


def _covers(selection: Selection, path: FieldPath, values: list[Any]) -> bool:
    """`values` has the object, and then what each step of the path leads to."""
    depth = 0
    for wanted in selection:
        if isinstance(wanted, Where):
            if not wanted.holds_for(values[depth]):
                return False
            continue
        if depth == len(path):
            return False
        if not (isinstance(wanted, Each) or wanted == path[depth] or _is_at(wanted, *values[depth : depth + 2])):
            return False
        depth += 1
    return True


def _is_at(position: str, items: Any, element: Any) -> bool:
    is_position = isinstance(items, list) and position.isascii() and position.isdigit()
    return is_position and int(position) < len(items) and items[int(position)] is element
