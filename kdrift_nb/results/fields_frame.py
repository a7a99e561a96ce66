"""Builds the `fields` frame, which can have millions of rows.

Few rows differ in more than their resource. So each distinct path, set of values and judgement is kept once, and a
row is the three numbers that point to them. The loop over findings uses plain tuples, since it is the hot path.
"""

from array import array
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd

from kdrift_nb.analysis.findings import Finding
from kdrift_nb.model.markers import SECRET, holds_secret
from kdrift_nb.model.paths import Path, Trail
from kdrift_nb.model.values import cell
from kdrift_nb.model.vocabulary import Change
from kdrift_nb.results import frames

_TEXT_OR_NONE = (str, type(None))


class RowPaths(NamedTuple):
    """The structured path of each row of `fields`, whose index has only the printed form."""

    trails: list[Trail]
    numbers: "np.ndarray"  # For each row, its position in `trails`.

    def under(self, patterns: Sequence[Path]) -> Any:
        """For each row, whether any of the patterns covers its path."""
        is_covered = np.array([any(map(trail.under, patterns)) for trail in self.trails], dtype=bool)
        return is_covered[self.numbers]


class _Numbering(dict[Any, int]):
    """Gives each distinct key the next number when it is first looked up."""

    def __missing__(self, key: Any) -> int:
        number = len(self)
        self[key] = number
        return number


class FieldsBuilder:
    def __init__(self) -> None:
        self._trails = _Numbering()
        self._values = _Numbering()
        self._judgements = _Numbering()
        self._numbers = array("i")  # Three for each row.
        self._rows_per_resource: list[int] = []

    def add(self, findings: Sequence[Finding]) -> None:
        """Adds the rows of the next resource."""
        trails, values, judgements = self._trails, self._values, self._judgements
        numbers: list[int] = []
        for finding in sorted(findings, key=attrgetter("leaf.trail.text")):
            leaf, entry = finding.leaf, finding.manager
            declared, dry_run, live = leaf.declared, leaf.dry_run, leaf.live
            sides: Any = (declared, dry_run, live)
            if type(live) is not str or type(declared) not in _TEXT_OR_NONE or type(dry_run) not in _TEXT_OR_NONE:
                # JSON can be hashed even for a list or a map, and tells true from 1.
                sides = orjson.dumps(sides)
            manager = entry.name if entry else None
            changed_at = entry.time if entry else None
            judgement: Any = (finding.change, finding.ignored, manager, changed_at, finding.origin, finding.why)
            if finding.user:
                judgement += (finding.user, finding.written_at)
            numbers += (trails[leaf.trail], values[sides], judgements[judgement])
        self._numbers.fromlist(numbers)
        self._rows_per_resource.append(len(findings))

    def build(self, resources: pd.DataFrame) -> tuple[pd.DataFrame, RowPaths]:
        """`resources` has a row for each call of `add`, in the same order."""
        trail_numbers, value_numbers, judgement_numbers = np.array(self._numbers, dtype=np.int32).reshape(-1, 3).T
        resource_numbers = np.arange(len(resources)).repeat(self._rows_per_resource)
        values = frames.table([_value_cells(sides) for sides in self._values], [], frames.VALUES)
        columns = {
            **_columns_at(resources[list(frames.IDENTITY)], resource_numbers),
            **_columns_at(values, value_numbers),
            **_columns_at(_judgement_table(self._judgements), judgement_numbers),
        }
        paths = frames.column([trail.text for trail in self._trails], frames.NAME)
        levels: Any = [resources.index, paths.categories]
        codes: Any = [resource_numbers, paths.codes[trail_numbers]]
        index = pd.MultiIndex(levels, codes, names=["resource", "path"])
        return pd.DataFrame(columns, index, copy=False), RowPaths(list(self._trails), trail_numbers.copy())


def _columns_at(frame: pd.DataFrame, positions: Any) -> dict[Any, Any]:
    return {name: column.array.take(positions) for name, column in frame.items()}


def _value_cells(sides: bytes | tuple[str | None, ...]) -> list[str | None]:
    """The declared, dry-run and live cells. A field that holds a secret on one side is hidden on all."""
    values = orjson.loads(sides) if isinstance(sides, bytes) else list(sides)
    if holds_secret(values):
        return [None if value is None else SECRET for value in values]
    return [cell(value) for value in values]


def _judgement_table(judgements: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
    rows = []
    for change, ignored, manager, changed_at, origin, why, *logged in judgements:
        is_drift = change is not Change.SAME and ignored is None
        rows.append((change, is_drift, ignored, manager, changed_at, origin, why, *(logged or (None, None))))
    return frames.table(rows, [], frames.JUDGEMENT)
