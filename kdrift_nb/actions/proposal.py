"""The rule that the explorer offers for one row, and what it would accept."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kdrift_nb.actions.suggest import suggest_rules
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.model.vocabulary import Change
from kdrift_nb.results.result import Result
from kdrift_nb.rules.ruleset import Rules, entries_of


class Proposal(NamedTuple):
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
    is_offered = path != "." and unpinned != rules and all(entry.managers for entry in entries_of(unpinned))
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
