"""Applies the user's rules to findings, and tells which rules have expired or matched nothing."""

from collections.abc import Iterator
from datetime import datetime
from fnmatch import fnmatchcase
from functools import lru_cache

from kdrift_nb.analysis import computed
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.pins import is_pinned_by, mismatch
from kdrift_nb.model.paths import Patterns, parse_path
from kdrift_nb.model.records import Notice, Record
from kdrift_nb.model.values import to_json
from kdrift_nb.model.vocabulary import Change, Code, Ignored
from kdrift_nb.rules.entry import IgnoreEntry
from kdrift_nb.rules.ruleset import Rules, entries_of

_patterns = lru_cache(maxsize=1024)(Patterns)
_WHOLE_OBJECT = (".",)


class Matcher:
    def __init__(self, rules: Rules, taken_at: datetime) -> None:
        """Entries expire by the snapshot's time, so that one snapshot always gets the same verdict."""
        self.rules = rules
        self._entries = entries_of(rules)
        self._computed = Patterns(rules.computed_fields)
        self._unused_computed = set(rules.computed_fields)
        self._unused_paths = [set(entry.paths or _WHOLE_OBJECT) for entry in self._entries]
        # Accepted findings add up to many entries for one name each, which no other resource needs to try.
        self._by_name: dict[str | None, list[int]] = {}
        self._expired: list[int] = []
        for number, entry in enumerate(self._entries):
            if entry.has_expired(taken_at):
                self._expired.append(number)
                self._unused_paths[number].clear()
                continue
            is_literal = entry.name and not set(entry.name) & set("*?[")
            self._by_name.setdefault(entry.name if is_literal else None, []).append(number)

    def apply(self, record: Record, findings: list[Finding]) -> list[Finding]:
        """The findings, with each difference that a rule covers ignored."""
        notes: dict[int, str] = {}
        for number in self._by_name.get(None, []) + self._by_name.get(record.ref.name, []):
            if self._entries[number].selects(record.ref):
                findings = self._apply_entry(number, record, findings, notes)
        for position, note in notes.items():
            if (finding := findings[position]).is_drift:
                findings[position] = finding._replace(why=f"{finding.why}; {note}")
        if unstable := record.deploy.unstable_fields:
            findings = _ignored(findings, _patterns(unstable), set(), Ignored.UNSTABLE, "it differs at each render")
        if self.rules.computed_fields:
            findings = _ignored(findings, self._computed, self._unused_computed, Ignored.COMPUTED, "in computed_fields")
        if own := record.deploy.computed_fields:
            findings = _ignored(findings, _patterns(own), set(), Ignored.COMPUTED, computed.WHY)
        return findings

    def _apply_entry(
        self, number: int, record: Record, findings: list[Finding], notes: dict[int, str]
    ) -> list[Finding]:
        """Returns a new list. `notes` gets the position of each finding whose path the entry pins to another value."""
        entry, unused = self._entries[number], self._unused_paths[number]
        if record.live is None and (entry.kind or entry.namespace or entry.name):
            unused.clear()  # The object has no fields to match, which is not the entry's fault.
        name = f"ignore entry {number + 1}"
        patterns = _patterns(entry.paths or _WHOLE_OBJECT)
        result = list(findings)
        for position, finding in enumerate(findings):
            differs = finding.change is not Change.SAME
            if not (differs or unused) or not (covering := patterns.covering(finding.leaf.trail)):
                continue
            is_by_manager = _is_by_manager(entry, finding)
            # A pinned entry is in use while its field differs, whoever has moved the value on.
            if is_by_manager or (differs and entry.is_pinned):
                unused.difference_update(covering)
            if not (differs and is_by_manager and _is_of_change(entry, finding, covering)):
                continue
            if entry.value is None or is_pinned_by(finding.leaf, entry.value):
                result[position] = finding._replace(ignored=Ignored.RULE, why=entry.reason or name)
            elif entry.paths:
                notes[position] = f"{name} {mismatch(finding.leaf, entry.value)}"
        return result

    def notices(self) -> Iterator[Notice]:
        for number in self._expired:
            message = f"{self._describe(number, with_paths=True)} has expired, and accepts nothing."
            yield Notice(None, None, Code.EXPIRED_RULE, message)
        for path in self._unused_computed:
            yield Notice(None, None, Code.UNUSED_RULE, f"computed_fields: {path} matches no field.")
        for number, paths in enumerate(self._unused_paths):
            for path in paths:
                place = "" if path == "." else f" at {path}"
                yield Notice(None, None, Code.UNUSED_RULE, f"{self._describe(number)} matches no field{place}.")

    def _describe(self, number: int, *, with_paths: bool = False) -> str:
        entry = self._entries[number].for_messages()
        given = ", ".join(f"{key}: {to_json(value)}" for key, value in entry.items() if with_paths or key != "paths")
        return f"Ignore entry {number + 1} ({given})" if given else f"Ignore entry {number + 1}"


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


def _ignored(
    findings: list[Finding], patterns: Patterns, unused: set[str], ignored: Ignored, why: str
) -> list[Finding]:
    """Also takes each pattern that matches a field, whether it differs or not, out of `unused`."""
    result = list(findings)
    for position, finding in enumerate(findings):
        differs = finding.change is not Change.SAME
        if (differs or unused) and (covering := patterns.covering(finding.leaf.trail)):
            unused.difference_update(covering)
            if differs:
                result[position] = finding._replace(ignored=ignored, why=why)
    return result
