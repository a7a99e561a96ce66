"""What a result keeps of each record's verdict, so that the next audit need not judge that record again.

The next audit is of the same snapshot under a few more rules, or of a second look in which few records differ.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kdrift_nb.analysis.matching import Matcher, RulePath
from kdrift_nb.analysis.prospect import Doubt
from kdrift_nb.model.impact import Impact
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.records import Notice
from kdrift_nb.rules.entry import IgnoreEntry
from kdrift_nb.rules.index import EntryIndex


class Judged(NamedTuple):
    key: str
    ref: Ref
    row: tuple[Any, ...]  # Of `resources`.
    application: str | None
    impact: Impact | None
    why_it_fails: str | None
    doubts: Sequence[Doubt]
    replacement_rows: Sequence[tuple[Any, ...]]
    notices: Sequence[Notice]
    used: Sequence[RulePath]  # The paths of rules that no record before it had used.
    field_rows: range  # Its positions in `fields`.


class Judgements(NamedTuple):
    """Those of one audit, with the state of its ignore entries."""

    by_line: dict[bytes, Judged]
    in_force: dict[int, IgnoreEntry]
    unused: set[RulePath]


class Carried:
    """Those of an earlier audit's judgements that hold under a matcher whose rules differ only in ignore entries."""

    def __init__(self, earlier: Judgements, matcher: Matcher) -> None:
        self._earlier = earlier
        self._matcher = matcher
        changed = earlier.in_force.items() ^ matcher.in_force.items()
        self._changed_numbers = {number for number, _ in changed}
        self._changed = EntryIndex({position: entry for position, (_, entry) in enumerate(changed)})

    def of(self, line: bytes) -> Judged | None:
        judged = self._earlier.by_line.get(line)
        if judged is None or self._changed.selecting(judged.ref):
            return None
        self._matcher.unused.difference_update(judged.used)
        return judged

    def tells_what_is_unused(self) -> bool:
        """After all records: False if a rule has lost its first user, since a carried record may use it too."""
        return all(number in self._changed_numbers for number, _ in self._matcher.unused - self._earlier.unused)
