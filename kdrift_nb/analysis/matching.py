"""Applies the user's rules to findings, and tells which rules matched nothing."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from kdrift_nb.analysis.findings import Finding
from kdrift_nb.model.paths import Patterns
from kdrift_nb.model.records import Notice, Record
from kdrift_nb.model.values import to_json
from kdrift_nb.model.vocabulary import Change, Code, Ignored
from kdrift_nb.rules.ruleset import Rules, entries_of

_patterns = lru_cache(maxsize=1024)(Patterns)
_WHOLE_OBJECT = (".",)


class Matcher:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._entries = entries_of(rules)
        self._computed = Patterns(rules.computed_fields)
        self._unused_computed = set(rules.computed_fields)
        self._unused_paths = [set(entry.paths or _WHOLE_OBJECT) for entry in self._entries]
        # Accepted findings add up to many entries for one name each, which no other resource needs to try.
        self._by_name: dict[str | None, list[int]] = {}
        for number, entry in enumerate(self._entries):
            is_literal = entry.name and not set(entry.name) & set("*?[")
            self._by_name.setdefault(entry.name if is_literal else None, []).append(number)

    def apply(self, record: Record, findings: list[Finding]) -> list[Finding]:
        """The findings, with each difference that a rule covers ignored."""
        for number in self._by_name.get(None, []) + self._by_name.get(record.ref.name, []):
            if self._entries[number].selects(record.ref):
                findings = self._apply_entry(number, record, findings)
        if self.rules.computed_fields:
            findings = _ignoring(
                findings, self._computed, self._unused_computed, Ignored.COMPUTED, "in computed_fields"
            )
        if own := record.deploy.computed_fields:
            findings = _ignoring(findings, _patterns(own), set(), Ignored.COMPUTED, "computed, says the deployer")
        return findings

    def _apply_entry(self, number: int, record: Record, findings: list[Finding]) -> list[Finding]:
        entry, unused = self._entries[number], self._unused_paths[number]
        if record.live is None and (entry.kind or entry.namespace or entry.name):
            unused.clear()  # The object has no fields to match, which is not the entry's fault.

        def accepts(finding: Finding) -> bool:
            if not entry.managers:
                return True
            return finding.manager is not None and any(fnmatchcase(finding.manager.name, g) for g in entry.managers)

        why = entry.reason or f"ignore entry {number + 1}"
        return _ignoring(findings, _patterns(entry.paths or _WHOLE_OBJECT), unused, Ignored.RULE, why, accepts)

    def unused(self) -> Iterator[Notice]:
        for path in self._unused_computed:
            yield Notice(None, None, Code.UNUSED_RULE, f"computed_fields: {path} matches no field.")
        for number, paths in enumerate(self._unused_paths):
            for path in paths:
                place = "" if path == "." else f" at {path}"
                yield Notice(None, None, Code.UNUSED_RULE, f"{self._describe(number)} matches no field{place}.")

    def _describe(self, number: int) -> str:
        entry = self._entries[number].as_dict()
        given = ", ".join(f"{key}: {to_json(value)}" for key, value in entry.items() if key != "paths")
        return f"Ignore entry {number + 1} ({given})" if given else f"Ignore entry {number + 1}"


def _ignoring(
    findings: list[Finding],
    patterns: Patterns,
    unused: set[str],
    ignored: Ignored,
    why: str,
    accepts: Callable[[Finding], bool] = lambda finding: True,
) -> list[Finding]:
    """Also takes each pattern that matches a field, whether it differs or not, out of `unused`."""
    result = list(findings)
    for position, finding in enumerate(findings):
        differs = finding.change is not Change.SAME
        if (differs or unused) and accepts(finding) and (covering := patterns.covering(finding.leaf.trail)):
            unused.difference_update(covering)
            if differs:
                result[position] = finding._replace(ignored=ignored, why=why)
    return result
