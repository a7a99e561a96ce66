"""The narrowest rules that accept some findings, and the rule that the explorer offers for one row."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from kdrift_nb.actions.rows import Chosen, Rows, chosen_findings
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.ownership import Role
from kdrift_nb.analysis.pins import pin_of
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.paths import Mark
from kdrift_nb.model.values import Json
from kdrift_nb.model.vocabulary import Change
from kdrift_nb.results.result import Result
from kdrift_nb.rules.entries import parse_expiry
from kdrift_nb.rules.ruleset import Rules


class _EntryTerms(NamedTuple):
    """What an entry asks of a finding beside its path, by the entry's keys. Findings that agree share an entry."""

    managers: str | None
    value: str | None = None
    change: Change | None = None


def suggest_rules(
    result: Result, rows: Rows, *, pin: bool | None = None, reason: str | None = None, expires: date | str | None = None
) -> Rules:
    """One entry for each resource, field manager and pinned value, so that the next edit is drift again."""
    if not isinstance(pin, bool | None):
        raise KdriftError(f"pin is True, False or None, not {pin!r}.")
    shared: Json = {"reason": reason}
    if expires is not None:
        shared["expires"] = parse_expiry(expires, "expires")
    entries = []
    for chosen in chosen_findings(result, rows):
        selector = _selector(result, chosen.record.ref)
        paths_by_conditions = defaultdict(list)
        for finding in sorted(chosen.findings, key=_path):
            is_pinned = _is_pinned_by_default(chosen, finding) if pin is None else pin
            value = pin_of(chosen.record, finding, result.taken_at) if is_pinned else None
            paths_by_conditions[_conditions(finding, value, is_pinned=is_pinned)].append(_path(finding))
        for conditions, paths in paths_by_conditions.items():
            given = {key: value for key, value in conditions._asdict().items() if value is not None}
            entries.append(selector | {"paths": paths} | given | shared)
    return Rules(ignore=entries)


def _is_pinned_by_default(chosen: Chosen, finding: Finding) -> bool:
    """A program is expected to write its field again. The next edit by a person or a deployer is a new decision."""
    comparison = chosen.verdict.comparison
    if finding.manager is None or comparison is None:
        return True
    return comparison.subject.role_of(finding.manager) not in (Role.CONTROLLER, Role.UNKNOWN)


def _conditions(finding: Finding, value: str | None, *, is_pinned: bool) -> _EntryTerms:
    manager = _escape_glob(finding.manager.name) if finding.manager else None
    has_no_value = finding.leaf.live is None  # An absent field, or the row of a whole object.
    return _EntryTerms(manager, value, finding.change if is_pinned and has_no_value else None)


def _escape_glob(text: str) -> str:
    return re.sub(r"([*?[])", r"[\1]", text)


def _path(finding: Finding) -> str:
    """The row for a list's order has the list's own path. A rule with that path would also accept the content."""
    trail = finding.leaf.trail
    if Mark.ORDER in trail.path:
        return trail.text + Mark.ORDER.value
    return trail.text


def _selector(result: Result, ref: Ref) -> Json:
    """The keys of an ignore entry that match this object alone."""
    gvk = ref.gvk
    is_ambiguous = any(other.kind.lower() == gvk.kind.lower() and other.group != gvk.group for other in result.kinds)
    selector = {
        "kind": f"{gvk.kind}.{gvk.group}" if is_ambiguous else gvk.kind,
        "namespace": ref.namespace,
        "name": ref.name,
    }
    return {key: _escape_glob(text) for key, text in selector.items() if text}


class Proposal(NamedTuple):
    """The rule that the explorer offers for one row, and what it would accept."""

    resource: str
    rules: Rules
    accepted: list[str]  # The paths that are drift now, and would not be.
    for_any_value: Rules | None  # The rules with no pin, where a manager limits those.

    def with_decision(self, reason: str, expires: str | None, *, any_value: bool = False) -> Rules:
        rules = self.for_any_value if any_value and self.for_any_value else self.rules
        decision = {"reason": reason} | ({"expires": expires} if expires else {})
        return Rules(ignore=[entry | decision for entry in rules.ignore])


def propose(result: Result, resource: str, path: str) -> Proposal:
    findings = result.verdict(resource).findings
    chosen = [finding for finding in findings if finding.leaf.trail.text == path]
    keys = [(resource, finding.leaf.trail.text) for one in chosen for finding in _whole_element(one, findings)]
    rules = suggest_rules(result, keys)
    after = replace(result, rules=result.rules + rules).verdict(resource).findings
    unpinned = suggest_rules(result, keys, pin=False)
    is_offered = path != "." and unpinned != rules and all(entry.managers for entry in unpinned.entries)
    return Proposal(resource, rules, sorted(_drift(findings) - _drift(after)), unpinned if is_offered else None)


def _whole_element(chosen: Finding, findings: Sequence[Finding]) -> list[Finding]:
    """A list element that was added or removed is one decision, such as a variable's name with its value."""
    path = chosen.leaf.trail.path
    if chosen.change in (Change.EXTRA, Change.MISSING):
        for length in (length for length, step in enumerate(path, 1) if not isinstance(step, str)):
            inside = [finding for finding in findings if finding.leaf.trail.path[:length] == path[:length]]
            if all(finding.change is chosen.change for finding in inside):
                return inside
    return [chosen]


def _drift(findings: Sequence[Finding]) -> set[str]:
    return {finding.leaf.trail.text for finding in findings if finding.is_drift}
