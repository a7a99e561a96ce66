"""Builds the `fields` frame, which can have millions of rows, or the part of it that has the differences.

Few rows differ in more than their resource. So each distinct path, set of values and judgement is kept once, and a
row is the three numbers that point to them. The loop over findings uses plain tuples, since it is the hot path.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import compress
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd
from pandas.api.types import union_categoricals

from kdrift_nb.analysis.findings import Finding, Leaf
from kdrift_nb.model.markers import SECRET, can_be_shown, holds_secret, with_changes_noted
from kdrift_nb.model.paths import FieldPath, Trail
from kdrift_nb.model.rows import NAME, JudgementCells, ValueCells
from kdrift_nb.model.values import cell
from kdrift_nb.model.vocabulary import Change, Topic
from kdrift_nb.results import frames

_TEXT_OR_NONE = (str, type(None))
_LONG_CELL, _BULKY = 2**16, 2**24  # In characters.


class RowPaths(NamedTuple):
    """The structured path of each row of `fields`, whose index has only the printed form."""

    trails: list[Trail]
    numbers: "np.ndarray"  # For each row, its position in `trails`.

    def under(self, patterns: Sequence[FieldPath]) -> Any:
        """For each row, whether any of the patterns covers its path."""
        is_covered = np.array([any(map(trail.under, patterns)) for trail in self.trails], dtype=bool)
        return is_covered[self.numbers]

    def joined(self, other: "RowPaths") -> "RowPaths":
        return RowPaths(self.trails + other.trails, np.concatenate([self.numbers, other.numbers + len(self.trails)]))

    def taken(self, rows: Any) -> "RowPaths":
        """Of these rows, and with no other trails."""
        numbers = self.numbers[rows]
        occurs = np.bincount(numbers, minlength=len(self.trails)) > 0
        return RowPaths(list(compress(self.trails, occurs)), (occurs.cumsum(dtype=np.int32) - 1)[numbers])


class _Numbering(dict[Any, int]):
    """Gives each distinct key the next number when it is first looked up."""

    def __missing__(self, key: Any) -> int:
        number = len(self)
        self[key] = number
        return number


class Fields(NamedTuple):
    frame: pd.DataFrame
    paths: RowPaths


class FieldsBuilder:
    """Rows are numbered as they are added, after those of an earlier frame from which some are carried over."""

    def __init__(self, earlier: Fields | None = None) -> None:
        self._earlier = earlier
        self._first = len(earlier.frame) if earlier else 0
        self._trails = _Numbering()
        self._values = _Numbering()
        self._judgements = _Numbering()
        self._numbers = array("i")  # Three for each row.

    def add(self, findings: Sequence[Finding], topic_of: Callable[[Finding], Topic]) -> range:
        """Adds the rows of one resource, and returns their numbers."""
        start = self._first + len(self._numbers) // 3
        trails, values, judgements = self._trails, self._values, self._judgements
        numbers: list[int] = []
        same = Change.SAME
        for finding in sorted(findings, key=attrgetter("leaf.trail.text")):
            leaf, entry = finding.leaf, finding.manager
            declared, dry_run, live = leaf.declared, leaf.dry_run, leaf.live
            sides: Any = (declared, dry_run, live)
            if type(live) is not str or type(declared) not in _TEXT_OR_NONE or type(dry_run) not in _TEXT_OR_NONE:
                # JSON can be hashed even for a list or a map, and tells true from 1.
                sides = orjson.dumps(sides)
            manager = entry.name if entry else None
            changed_at = entry.time if entry else None
            judgement = (
                finding.change,
                finding.ignored,
                manager,
                changed_at,
                finding.origin,
                finding.why,
                None if finding.change is same else topic_of(finding),
                finding.logged,
            )
            numbers += (trails[leaf.trail], values[sides], judgements[judgement])
        self._numbers.fromlist(numbers)
        return range(start, start + len(findings))

    def users_by_cell(self) -> dict[str, set[str]]:
        """The users that each value of the `user` column names."""
        users = defaultdict(set)
        for *_, logged in self._judgements:
            if logged:
                users[logged.cell].update(logged.users)
        return dict(users)

    def latest_by_cell(self) -> dict[str, datetime]:
        """The time of the latest write that each value of the `candidates` column names."""
        return {
            cell: logged.writes[0].last for *_, logged in self._judgements if logged and (cell := logged.candidates)
        }

    def build(self, resources: pd.DataFrame, rows: Sequence[range], managers: Iterable[str]) -> Fields:
        """`rows` has the numbers of each resource's rows. `managers` are the categories of that column."""
        trail_numbers, value_numbers, judgement_numbers = np.array(self._numbers, dtype=np.int32).reshape(-1, 3).T
        values = _value_table([ValueCells(*_value_cells(sides)) for sides in self._values])
        columns = _columns_at(values, value_numbers) | _columns_at(
            _judgement_table(self._judgements), judgement_numbers
        )
        paths = RowPaths(list(self._trails), trail_numbers)
        if self._earlier:
            columns = {name: _joined(self._earlier.frame[name].array, column) for name, column in columns.items()}
            paths = self._earlier.paths.joined(paths)

        sizes, starts = np.array([(len(one), one.start) for one in rows], dtype=np.int64).reshape(-1, 2).T
        resource_numbers = np.arange(len(resources)).repeat(sizes)
        order = np.arange(sizes.sum()) + (starts - (sizes.cumsum() - sizes)).repeat(sizes)
        if self._earlier or not np.array_equal(order, np.arange(len(order))):
            columns = {name: _taken(column, order, frames.FIELDS[name]) for name, column in columns.items()}
        columns["manager"] = columns["manager"].set_categories(pd.Index(sorted(managers), dtype=str))
        paths = paths.taken(order)
        texts = frames.column([trail.text for trail in paths.trails], NAME)
        levels: Any = [resources.index, texts.categories]
        codes: Any = [resource_numbers, texts.codes[paths.numbers]]
        index = pd.MultiIndex(levels, codes, names=["resource", "path"])
        identity = _columns_at(resources[frames.IDENTITY], resource_numbers)
        return Fields(pd.DataFrame(identity | columns, index, copy=False), paths)


def _joined(one: Any, other: Any) -> Any:
    if isinstance(one, pd.Categorical):
        return union_categoricals([one, other])
    dtype = frames.BULKY_TEXT if frames.BULKY_TEXT in (one.dtype, other.dtype) else one.dtype
    return pd.concat([pd.Series(one, dtype=dtype), pd.Series(other, dtype=dtype)], ignore_index=True).array


def _taken(column: Any, order: Any, dtype: Any) -> Any:
    """A column of names has as its categories those that occur, in order."""
    taken = column.take(order)
    if dtype is not NAME:
        return taken
    occurs = np.bincount(taken.codes + 1, minlength=len(taken.categories) + 1)[1:] > 0
    return taken.set_categories(pd.Index(sorted(taken.categories[occurs]), dtype=str))


def _columns_at(frame: pd.DataFrame, positions: Any) -> dict[Any, Any]:
    return {name: column.array.take(positions) for name, column in frame.items()}


def _value_table(rows: list[ValueCells]) -> pd.DataFrame:
    """Every view copies the rows that it shows, which matters where they hold whole files."""
    bulk = sum(len(text) for row in rows for text in row if text and len(text) > _LONG_CELL)
    return frames.table(ValueCells, rows, frames.BULKY_TEXT if bulk > _BULKY else frames.TEXT)


def live_cell(leaf: Leaf) -> str | None:
    return _value_cells((leaf.declared, leaf.dry_run, leaf.live))[-1]


def _value_cells(sides: bytes | tuple[Any, ...]) -> list[str | None]:
    """The declared, dry-run and live cells. A field that is wholly hidden on one side is hidden on all."""
    values = orjson.loads(sides) if isinstance(sides, bytes) else list(sides)
    if not holds_secret(values):
        return [cell(value) for value in values]
    if can_be_shown(*values):
        return [cell(with_changes_noted(value, values[-1])) for value in values]
    return [None if value is None else SECRET for value in values]


def _judgement_table(judgements: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
    rows = [
        JudgementCells(
            change=change,
            is_drift=change is not Change.SAME and ignored is None,
            ignored_as=ignored,
            manager=manager,
            changed_at=changed_at,
            origin=origin,
            why=why,
            user=logged and logged.cell,
            written_at=logged and logged.written_at,
            topic=topic,
            candidates=logged and logged.candidates,
        )
        for change, ignored, manager, changed_at, origin, why, topic, logged in judgements
    ]
    return frames.table(JudgementCells, rows)
