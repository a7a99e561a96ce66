"""The rule that the explorer offers for one row, and what it would accept."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kdrift_nb.actions.suggest import suggest_rules
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.model.vocabulary import Change
from kdrift_nb.results.result import Result
from kdrift_nb.rules.ruleset import Rules


class Proposal(NamedTuple):
    resource: str
    rules: Rules
    accepted: list[str]  # The paths that are drift now, and would not be.

    def with_decision(self, reason: str, expires: str | None) -> Rules:
        decision = {"reason": reason} | ({"expires": expires} if expires else {})
        return Rules(ignore=[entry | decision for entry in self.rules.ignore])


def propose(result: Result, resource: str, path: str) -> Proposal:
    findings = result.verdict(resource).findings
    chosen = [finding for finding in findings if finding.leaf.trail.text == path]
    keys = [(resource, finding.leaf.trail.text) for one in chosen for finding in _whole_element(one, findings)]
    rules = suggest_rules(result, keys)
    after = replace(result, rules=result.rules + rules).verdict(resource).findings
    return Proposal(resource, rules, sorted(_drift(findings) - _drift(after)))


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
