"""Applies the user's rules to findings, and tells which rules matched nothing."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from kdrift_nb.analysis.classify import Finding
from kdrift_nb.model.paths import Patterns
from kdrift_nb.model.records import Notice, Record
from kdrift_nb.model.values import to_json
from kdrift_nb.model.vocabulary import Change, Code, Ignored
from kdrift_nb.rules.ruleset import Rules, selects

_patterns = lru_cache(maxsize=1024)(Patterns)


class Matcher:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.unused_computed = set(rules.computed_fields)
        self.unused_paths = [set(entry.get("paths", ["."])) for entry in rules.ignore]
        self._computed = Patterns(rules.computed_fields)
        self.reasons: dict[tuple[str, str], str] = {}
        # Accepted findings add up to many entries for one name each, which no other resource needs to try.
        self._by_name: dict[str | None, list[int]] = {}
        for number, entry in enumerate(rules.ignore):
            name = entry.get("name", "*")
            self._by_name.setdefault(None if set(name) & set("*?[") else name, []).append(number)

    def apply(self, record: Record, findings: Sequence[Finding]) -> None:
        """Sets `ignored` on the differences that a rule covers."""
        if not self.rules.ignore and not self.rules.computed_fields and not record.computed:
            return
        differing = [finding for finding in findings if finding.change is not Change.SAME]
        for number in self._by_name.get(None, []) + self._by_name.get(record.ref.name, []):
            if selects(self.rules.ignore[number], record.ref):
                self._apply_entry(number, record, findings, differing)
        for patterns in (self._computed, _patterns(record.computed)):
            for finding in findings if self.unused_computed else differing:
                if covering := patterns.covering(finding.leaf.trail):
                    self.unused_computed.difference_update(covering)
                    if finding.change is not Change.SAME:
                        finding.ignored = Ignored.COMPUTED

    def _apply_entry(self, number: int, record: Record, findings: Sequence[Finding], differing: list[Finding]) -> None:
        entry, unused = self.rules.ignore[number], self.unused_paths[number]
        managers, patterns = entry.get("managers"), _patterns(tuple(entry.get("paths", ["."])))
        if record.live is None and entry.keys() & {"kind", "namespace", "name"}:
            unused.clear()  # It has no fields to match, which is not the rule's fault.
        for finding in findings if unused else differing:
            holder = finding.holder
            if managers and not (holder and any(fnmatchcase(holder.manager, glob) for glob in managers)):
                continue
            if covering := patterns.covering(finding.leaf.trail):
                unused.difference_update(covering)
                if finding.change is not Change.SAME:
                    finding.ignored = Ignored.RULE
                    if entry.get("reason"):
                        self.reasons[str(record.ref), finding.leaf.trail.text] = entry["reason"]

    def unused(self) -> Iterator[Notice]:
        for text in self.unused_computed:
            yield Notice(None, None, Code.UNUSED_RULE, f"computed_fields: {text} matches no field.")
        for number, text in ((n, text) for n, texts in enumerate(self.unused_paths) for text in texts):
            entry = self.rules.ignore[number]
            given = ", ".join(f"{key}: {to_json(value)}" for key, value in entry.items() if key != "paths")
            what = f"Ignore entry {number + 1}" + (f" ({given})" if given else "")
            yield Notice(None, None, Code.UNUSED_RULE, f"{what} matches no field" + f" at {text}" * (text != ".") + ".")
