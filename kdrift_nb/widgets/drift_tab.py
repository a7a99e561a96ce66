"""The Drift tab."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import ipywidgets
import numpy as np
import pandas as pd

from kdrift_nb.actions.revert import revert_script
from kdrift_nb.render import html
from kdrift_nb.render.overview import MARKS, Overview, rows_as_dicts
from kdrift_nb.render.safe import cut, one_line
from kdrift_nb.results.frames import resource_numbers, rows_of
from kdrift_nb.widgets.filters import ABSENT, filtered
from kdrift_nb.widgets.parts import Cell, Panel, Table, cell, controls

_FILTERS = {"namespace": "namespaces", "kind": "kinds", "manager": "managers", "origin": "origins"}
_COLUMNS = [("Status", "98px"), ("Resource", "auto"), ("Action", "72px"), ("Fields", "38px"), ("Managers", "18%")]
_ACTION_STYLES = {"replace": "kd-error", "delete": "kd-error", "none": "kd-faint"}
_SCRIPT_LENGTH = 100_000


def _set_visible(widget: Any, is_visible: bool) -> None:
    widget.layout.display = None if is_visible else "none"


def _button(description: str, action: Callable[[], None], **options: str) -> Any:
    button = ipywidgets.Button(description=description, layout={"width": "auto"}, **options)
    button.on_click(lambda _: action())
    return button


def _menu(view: Overview, name: str) -> Any:
    """A filter by one column. Its value is empty while it is off."""
    frame = view.worst_first if name in ("namespace", "kind") else view.differences
    values = sorted(frame[name].dropna().unique())
    if name in ABSENT and frame[name].hasnans:
        values.append(ABSENT[name])
    options = [(f"All {_FILTERS[name]}", "")]
    options.extend((one_line(value), value) for value in values if value)
    return ipywidgets.Dropdown(options=options, value="", tooltip=f"Filter by {name}", layout={"width": "140px"})


class DriftTab:
    def __init__(
        self, view: Overview, ignore: Callable[[tuple[str, str], str], None], undo: Callable[[], None]
    ) -> None:
        self.selection = pd.DataFrame()
        self._ignore = ignore
        self._status: str | None = None  # The filter that a click on a count sets. It has no menu.
        self._resource = ""  # The resource whose detail is shown.
        self._row_to_ignore: tuple[str, str] | None = None
        self._is_setting_filters = False

        self.menus = {name: _menu(view, name) for name in _FILTERS}
        self.search = ipywidgets.Text(placeholder="Search", layout={"flex": "1 1 110px", "width": "110px"})
        self.show_ignored = ipywidgets.Checkbox(description="Show ignored", indent=False, layout={"width": "auto"})
        filters = controls(*self.menus.values(), self.search, self.show_ignored, _button("Clear", self.clear))

        self.overview = Panel(self._on_chart)
        self.table = Table("Resources", _COLUMNS, self._cells, self._on_choose)
        self.detail = Panel(self._on_ignore)
        self.script = Panel()

        self.question = Panel()
        self.reason = ipywidgets.Text(placeholder="Why is this difference accepted?", layout={"flex": "1 1 240px"})
        self.reason.observe(lambda _: self._on_reason(), "value")
        self.confirm = _button("Add the rule", self._on_confirm, button_style="primary")
        answer = controls(self.reason, self.confirm, _button("Cancel", self._close_question))
        self._question_box = ipywidgets.VBox([self.question, answer])

        self.notice = Panel()
        self.undo = _button("Undo", undo)
        self._undo_box = controls(self.undo, self.notice)

        parts = [self.overview, filters, self.table, self._undo_box, self._question_box, self.detail, self.script]
        self.widget = ipywidgets.VBox(parts)
        self.show(view, None)
        for control in (*self.menus.values(), self.search, self.show_ignored):
            control.observe(lambda _: self._refresh(), "value")

    def show(self, view: Overview, last_ignore: str | None) -> None:
        """Shows another audit of the same snapshot. The filters and the chosen resource stay."""
        self._view = view
        if last_ignore:
            self.notice.html = html.macro("paragraph", f"{last_ignore} The rule is in explorer.rules.")
        _set_visible(self._undo_box, last_ignore is not None)
        self._refresh()

    def clear(self) -> None:
        self._set_filters(dict.fromkeys([*_FILTERS, "status", "search"], ""))

    def _chosen(self) -> dict[str, str]:
        """The filters by column that are on."""
        values = {name: menu.value for name, menu in self.menus.items()} | {"status": self._status}
        return {name: value for name, value in values.items() if value}

    def _set_filters(self, values: dict[str, str]) -> None:
        """Sets several filters, and refreshes only once. An empty value turns a filter off."""
        self._is_setting_filters = True
        try:
            for name, value in values.items():
                if name == "status":
                    self._status = value
                elif name == "search":
                    self.search.value = value
                elif name in self.menus:
                    # A chart's button has the printable form of the value, which is its label in the menu.
                    values_by_label = dict(self.menus[name].options)
                    self.menus[name].value = values_by_label.get(one_line(value), "")
        finally:
            self._is_setting_filters = False
        self._refresh()

    def _on_chart(self, clicked: dict[str, str]) -> None:
        """A click turns a filter on, and a second click turns it off."""
        chosen = self._chosen()
        if all(chosen.get(name) == value for name, value in clicked.items()):
            self._set_filters(dict.fromkeys(clicked, ""))
        else:
            self._set_filters(clicked)

    def _refresh(self) -> None:
        if self._is_setting_filters:
            return
        view, chosen, ignored = self._view, self._chosen(), self.show_ignored.value
        self.selection, self._listed = filtered(view, chosen, self.search.value.strip(), ignored=ignored)
        self.overview.html = html.macro("overview", view, view.differences if ignored else view.drift, chosen)
        listed: Any = self._listed.index
        position = listed.get_loc(self._resource) if self._resource in listed else 0
        empty = "No match for these filters." if len(view.worst_first) else "The sources declare no resource."
        self.table.reset(len(listed), empty, int(position))

    def _cells(self, start: int, end: int) -> list[list[Cell]]:
        page = self._listed[start:end]
        managers = self._managers_by_resource(page)
        return [
            [
                cell(f"{MARKS[row['status']]} {row['status']}", f"kd-tag kd-{row['status']}"),
                cell(row["resource"], "kd-code"),
                cell(row["action"], _ACTION_STYLES.get(row["action"], "")),
                cell(row["rows"] or None),
                cell(", ".join(sorted(managers[row["resource"]]))),
            ]
            for row in rows_as_dicts(page)
        ]

    def _managers_by_resource(self, resources: pd.DataFrame) -> dict[str, list[str]]:
        rows = self.selection[np.isin(resource_numbers(self.selection), resources["number"])]
        pairs = rows["manager"].dropna().droplevel("path").reset_index().drop_duplicates()
        managers = defaultdict(list)
        for pair in rows_as_dicts(pairs):
            managers[pair["resource"]].append(pair["manager"])
        return managers

    def _on_choose(self, position: int | None) -> None:
        self._close_question()
        if position is None:
            self.detail.html = ""
            self.script.html = ""
            return
        self._resource = str(self._listed.index[position])
        rows = rows_of(self.selection, self._resource)
        self.detail.html = html.resource_view(self._view.result, self._resource, rows, can_ignore=True)
        self.script.html = self._script_html(rows[rows["is_drift"]])

    def _script_html(self, drift: pd.DataFrame) -> str:
        if drift.empty:
            return ""
        return html.macro("script", cut(revert_script(self._view.result, drift), _SCRIPT_LENGTH))

    def _on_ignore(self, clicked: dict[str, str]) -> None:
        """Asks for a reason. The button has the path in hex, so that control characters come back unchanged."""
        self._close_question()
        path = bytes.fromhex(clicked["ignore"]).decode()
        self._row_to_ignore = (self._resource, path)
        self.question.html = html.macro("paragraph", f"Ignore {path} in {self._resource}?")
        _set_visible(self._question_box, True)
        self.reason.focus()

    def _close_question(self) -> None:
        self._row_to_ignore = None
        self.reason.value = ""
        self.confirm.disabled = True
        self.question.html = ""
        _set_visible(self._question_box, False)

    def _on_reason(self) -> None:
        self.confirm.disabled = not self.reason.value.strip()

    def _on_confirm(self) -> None:
        reason = self.reason.value.strip()
        if self._row_to_ignore and reason:
            self._ignore(self._row_to_ignore, reason)
