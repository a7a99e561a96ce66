"""Which rows and resources a set of filters leaves."""

import glob
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kdrift_nb.render.overview import CLUSTER_WIDE, NO_MANAGER, Overview
from kdrift_nb.results.frames import resource_numbers, word_counts
from kdrift_nb.results.selection import may_be_by, start_of, users_in, written_since

ABSENT = {
    "namespace": CLUSTER_WIDE,
    "manager": NO_MANAGER,
    "created_by": NO_MANAGER,
}  # What the menu of each column calls NA.
_FIELD_FILTERS = {"manager", "origin", "user", "since"}  # These are about rows of `fields`, and not of `resources`.
PERIODS = ("1h", "24h", "7d", "30d")


class Filters(NamedTuple):
    chosen: dict[str, str]  # The wanted value of some columns.
    text: str  # What is searched for.
    with_ignored: bool


class Matches:
    """Each method can leave some filters out. A chart or a menu follows every filter but its own."""

    def __init__(self, view: Overview, filters: Filters) -> None:
        self._view = view
        self._resources = view.result.resources.assign(application=view.result.applications)
        self._rows = view.differences if filters.with_ignored else view.drift
        self._numbers = resource_numbers(self._rows)
        self._by_resource = {"": contains(self._resources.index, filters.text)}
        self._by_row = {"": _mentions(self._rows, filters.text) if filters.text else np.ones(len(self._rows), bool)}
        for column, value in filters.chosen.items():
            if column in _FIELD_FILTERS:  # These leave no resource that has no rows.
                self._by_resource[column] = np.zeros(len(self._resources), bool)
                self._by_row[column] = self._rows_with(column, value)
            else:
                self._by_resource[column] = equals(self._resources[column], value)
                self._by_row[column] = self._by_resource[column][self._numbers]

    def _rows_with(self, column: str, value: str) -> Any:
        if column == "since":
            return written_since(self._rows, start_of(value, self._view.result.taken_at))
        if column == "user":
            return may_be_by(self._rows, (glob.escape(value),))
        return equals(self._rows[column], value)

    def offered(self, column: str) -> list[str]:
        """The values that would leave something under the other filters."""
        if column == "since":
            others = _all_of(self._by_row, (column,))
            return [period for period in PERIODS if (self._rows_with(column, period) & others).any()]
        if column == "user":
            return [user for cell in self.counts(column) for user in users_in(cell)]
        return list(self.counts(column))

    def rows(self, *without: str) -> pd.DataFrame:
        """The differing rows of `fields`."""
        return self._rows.loc[_all_of(self._by_row, without)]

    def listed(self) -> pd.DataFrame:
        """The resources, worst first. The column `rows` counts each one's rows."""
        order = self._view.worst_first["number"].to_numpy()
        return self._view.worst_first.assign(rows=self._row_counts(())[order]).loc[self._is_listed(())[order]]

    def counts(self, column: str) -> dict[str, int]:
        """How often each value of a column occurs under the other filters: in resources, or in rows."""
        if column in _FIELD_FILTERS:
            values = self._rows[column][_all_of(self._by_row, (column,))]
        else:
            values = self._resources[column][self._is_listed((column,))]
        found = word_counts(values)
        if column in ABSENT and values.hasnans:
            found[ABSENT[column]] = int(values.isna().sum())
        return found

    def _row_counts(self, without: tuple[str, ...]) -> Any:
        return np.bincount(self._numbers[_all_of(self._by_row, without)], minlength=len(self._resources))

    def _is_listed(self, without: tuple[str, ...]) -> NDArray[np.bool_]:
        return np.asarray((self._row_counts(without) > 0) | _all_of(self._by_resource, without))


def _all_of(masks: dict[str, Any], without: tuple[str, ...]) -> NDArray[np.bool_]:
    return np.asarray(np.logical_and.reduce([mask for column, mask in masks.items() if column not in without]))


def contains(values: Any, text: str) -> Any:
    """For each value, whether it has the text, in any case."""
    found = pd.Series(values, dtype="string").str.contains(text, case=False, regex=False)
    return found.to_numpy(dtype=bool, na_value=False)


def equals(column: "pd.Series[Any]", value: str) -> Any:
    return (column.isna() if value == ABSENT.get(str(column.name)) else column == value).to_numpy()


def _mentions(rows: pd.DataFrame, text: str) -> Any:
    """For each row, whether its resource, path, declared value, live value, manager or user has the text."""
    keep = contains(rows["declared"], text) | contains(rows["live"], text)
    # Resources, paths and managers repeat, so each distinct one is searched only once.
    index: Any = rows.index
    for distinct, codes in zip(index.levels, index.codes, strict=True):
        keep |= contains(distinct, text)[codes]
    for column in (rows["manager"], rows["user"]):
        keep |= column.isin(column.cat.categories[contains(column.cat.categories, text)]).to_numpy()
    return keep
