"""Which rows and resources a set of filters leaves, and the controls that set those filters."""

import contextlib
import glob
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

import ipywidgets
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kdrift_nb.model.vocabulary import Topic
from kdrift_nb.render.inventory import CLUSTER_WIDE
from kdrift_nb.render.overview import NO_MANAGER, Overview
from kdrift_nb.render.safe import one_line
from kdrift_nb.results.frames import resource_numbers, word_counts
from kdrift_nb.results.selection import may_be_by, written_since
from kdrift_nb.widgets.parts import controls

_ABSENT = {
    "namespace": CLUSTER_WIDE,
    "manager": NO_MANAGER,
    "created_by": NO_MANAGER,
}  # What the menu of each column calls NA.
_FIELD_FILTERS = {"news", "topic", "manager", "origin", "user", "since"}  # These are about rows of `fields`.
_PERIODS = ("1h", "24h", "7d", "30d")

_MENUS = {
    "namespace": "All namespaces",
    "kind": "All kinds",
    "topic": "All topics",
    "manager": "All managers",
    "origin": "All origins",
    "user": "All users",
    "since": "Any time",
    "application": "All applications",
}
_SHARED_WIDTH = {"flex": "1 1 105px", "width": "105px"}


class Filters(NamedTuple):
    chosen: dict[str, str]  # The wanted value of some columns.
    text: str  # What is searched for.
    with_ignored: bool


class Matches:
    """Each method can leave some filters out. A chart or a menu follows every filter but its own."""

    def __init__(self, view: Overview, filters: Filters, news: Collection[tuple[str, str]]) -> None:
        """`news` are the rows that the last "Audit again" has found."""
        self._view = view
        self._news = news
        self._resources = view.result.resources.assign(application=view.result.titles, status=view.words)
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
        if column == "news":
            return self._rows.index.isin(list(self._news))
        if column == "since":
            return written_since(self._view.result, self._rows, value)
        if column == "user":
            return may_be_by(self._view.result, self._rows, (glob.escape(value),))
        return equals(self._rows[column], value)

    def offered(self, column: str) -> list[str]:
        """The values that would leave something under the other filters."""
        if column == "since":
            others = _all_of(self._by_row, (column,))
            return [period for period in _PERIODS if (self._rows_with(column, period) & others).any()]
        if column == "user":
            users = self._view.result.users_by_cell
            return [user for cell in self.counts(column) for user in sorted(users.get(cell, ()))]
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
        if column in _ABSENT and values.hasnans:
            found[_ABSENT[column]] = int(values.isna().sum())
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
    return (column.isna() if value == _ABSENT.get(str(column.name)) else column == value).to_numpy()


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


class FilterBar:
    """The controls that filter the Drift tab."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._is_quiet = False
        self._by_click = {"status": "", "news": ""}  # A click on a count sets these. They have no menu.
        self.menus = {
            name: ipywidgets.Dropdown(options=[(label, "")], tooltip=f"Filter by {name}", layout=_SHARED_WIDTH)
            for name, label in _MENUS.items()
        }
        self.search = ipywidgets.Text(placeholder="Search", layout=_SHARED_WIDTH)
        self.show_ignored = ipywidgets.Checkbox(description="Show ignored", indent=False, layout={"width": "auto"})
        clear = ipywidgets.Button(description="Clear", layout={"width": "auto"})
        clear.on_click(lambda _: self.clear())
        self.widget = controls(self.search, *self.menus.values(), self.show_ignored, clear)
        for control in (*self.menus.values(), self.search, self.show_ignored):
            control.observe(lambda _: self._changed(), "value")

    @property
    def filters(self) -> Filters:
        values = {name: menu.value for name, menu in self.menus.items()} | self._by_click
        chosen = {name: value for name, value in values.items() if value}
        return Filters(chosen, self.search.value.strip(), self.show_ignored.value)

    def show_menus(self, *, users: bool, applications: bool) -> None:
        """These two would be empty for most audits."""
        self.menus["user"].layout.display = None if users else "none"
        self.menus["application"].layout.display = None if applications else "none"

    def clear(self) -> None:
        with self._quietly():
            self._choose(dict.fromkeys([*_MENUS, *self._by_click], ""))
            self.search.value = ""
            self.show_ignored.value = False
        self._on_change()

    def toggle(self, clicked: dict[str, str]) -> None:
        """A click on a chart turns its filters on, and a second click turns them off."""
        chosen = self.filters.chosen
        is_on = all(chosen.get(name) == value for name, value in clicked.items())
        with self._quietly():
            self._choose(dict.fromkeys(clicked, "") if is_on else clicked)
        self._on_change()

    def offer(self, matches: Matches) -> None:
        """Each menu gets the values that would leave something, and keeps the one that is chosen."""
        with self._quietly():
            for name, menu in self.menus.items():
                self._fill(name, matches.offered(name), menu.value)

    def _fill(self, name: str, values: Iterable[str], chosen: str) -> None:
        menu = self.menus[name]
        present = {*values, chosen} - {""}
        if name == "since":
            labelled = [(f"Last {period}", period) for period in _PERIODS if period in present]
        elif name == "topic":
            labelled = [(topic.value, topic.value) for topic in Topic if topic in present]
        else:
            labelled = [(one_line(value), value) for value in sorted(present)]
        options = ((_MENUS[name], ""), *labelled)
        if options != tuple(menu.options):
            menu.options = options
        menu.value = chosen

    def _choose(self, values: dict[str, str]) -> None:
        for name, value in values.items():
            if name in self._by_click:
                self._by_click[name] = value
            else:
                self._fill(name, dict(self.menus[name].options).values(), value)

    def _changed(self) -> None:
        if not self._is_quiet:
            self._on_change()

    @contextlib.contextmanager
    def _quietly(self) -> Iterator[None]:
        self._is_quiet = True
        try:
            yield
        finally:
            self._is_quiet = False
