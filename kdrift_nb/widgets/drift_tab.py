"""The Drift tab."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path

import ipywidgets
import numpy as np
import pandas as pd

from kdrift_nb.actions.accept import propose
from kdrift_nb.actions.revert import revert_script
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import written_atomically
from kdrift_nb.model.vocabulary import Status
from kdrift_nb.render import html
from kdrift_nb.render.overview import MARKS, Overview, counted, rows_as_dicts
from kdrift_nb.results.frames import resource_numbers, rows_of
from kdrift_nb.widgets.filters import FilterBar, Matches
from kdrift_nb.widgets.parts import Cell, Panel, Table, cell
from kdrift_nb.widgets.rules_box import Ignores, RulesBox

Marks = Mapping[str, Mapping[str, str]]  # A word for some paths of some resources.

_COLUMNS = [("Status", "98px"), ("Resource", "auto"), ("Action", "72px"), ("Fields", "38px"), ("Who", "18%")]
_ACTION_STYLES = {"replace": "kd-error", "delete": "kd-error", "none": "kd-faint"}

_LONGEST_SHOWN = 100_000  # A part of a script must never be taken for the script.


class DriftTab:
    def __init__(self, view: Overview, marks: Marks, ignores: Ignores, on_rules: Callable[[], None]) -> None:
        self.selection = pd.DataFrame()
        self._resource = ""  # The resource whose detail is shown.
        self._form = "fields"
        self.bar = FilterBar(self._refresh)
        self.counts = Panel(self.bar.toggle)
        self.overview = Panel(self.bar.toggle)
        self.table = Table("Resources", _COLUMNS, self._cells, self._on_choose)
        self.rules_box = RulesBox(ignores, on_rules, self.table.focus)
        self.detail = Panel(self._on_detail)
        self.script_box = ScriptBox()
        above = [self.counts, self.bar.widget, self.table, self.rules_box.bar, self.rules_box.question]
        self.widget = ipywidgets.VBox([*above, self.detail, self.script_box.widget, self.overview])
        self.show(view, marks)

    def show(self, view: Overview, marks: Marks) -> None:
        """Shows another audit. The filters and the chosen resource stay."""
        self._view = view
        self._marks = marks
        self.bar.show_menus(users=view.result.log is not None, applications=bool(view.result.titles.notna().any()))
        self.rules_box.draw_bar()
        self._refresh(keeps_place=True)

    def _refresh(self, *, keeps_place: bool = False) -> None:
        """With `keeps_place`, the list does not follow a resource that has lost its drift and sorts last now."""
        view, filters = self._view, self.bar.filters
        matches = Matches(view, filters, [(key, path) for key, paths in self._marks.items() for path in paths])
        self.selection, self._listed = matches.rows(), matches.listed()
        self.bar.offer(matches)
        by_place, by_manager = matches.rows("namespace", "kind"), matches.rows("manager")
        self.counts.html = html.macro("explorer.counts", matches.counts("status"), len(self._marks), filters.chosen)
        self.overview.html = html.macro("explorer.overview", view, by_place, by_manager, filters.chosen)
        position = int(self._listed.index.get_indexer(pd.Index([self._resource]))[0])
        if keeps_place and (position < 0 or self._listed["status"].iloc[position] == Status.IN_SYNC):
            position = self.table.chosen
        empty = "No match for these filters." if len(view.worst_first) else "The sources declare no resource."
        caption = f"{len(self._listed):,} of {counted(len(view.worst_first), 'resource')}"
        self.table.reset(len(self._listed), empty, position, caption)

    def _cells(self, start: int, end: int) -> list[list[Cell]]:
        page = self._listed[start:end]
        managers = self._managers_by_resource(page)
        return [
            [
                cell(f"{MARKS[row['word']]} {row['word']}", f"kd-tag kd-{row['word']}"),
                cell(row["resource"], "kd-code kd-main", badge="new" if row["resource"] in self._marks else ""),
                cell(row["action"], _ACTION_STYLES.get(row["action"], "")),
                cell(row["rows"] or None, "kd-labelled"),
                cell(", ".join(sorted(managers[row["resource"]]))),
            ]
            for row in rows_as_dicts(page)
        ]

    def _managers_by_resource(self, resources: pd.DataFrame) -> dict[str, list[str]]:
        rows = self.selection[np.isin(resource_numbers(self.selection), resources["number"])]
        # A log's user stands in place of the manager.
        names = rows["user"].astype("string").fillna(rows["manager"].astype("string")).rename("manager")
        pairs = names.dropna().droplevel("path").reset_index().drop_duplicates()
        managers = defaultdict(list)
        for pair in rows_as_dicts(pairs):
            managers[pair["resource"]].append(pair["manager"])
        return managers

    def _on_choose(self, position: int | None) -> None:
        self.rules_box.close_question()
        if position is None:
            self.detail.html = ""
            self.script_box.show("")
            return
        self._resource = str(self._listed.index[position])
        self._draw_detail()
        drift = rows_of(self.selection, self._resource).query("is_drift")
        left_out = int(rows_of(self._view.result.differences, self._resource)["is_drift"].sum()) - len(drift)
        script = "" if drift.empty else revert_script(self._view.result, drift)
        self.script_box.show(
            script, scope=f"The filters leave out {counted(left_out, 'drifted field')}." if left_out else ""
        )

    def _draw_detail(self) -> None:
        resource = self._resource
        detail = html.Detail(True, self._form != "fields", self._form == "split", marks=self._marks.get(resource, {}))
        self.detail.html = html.resource_view(self._view.result, resource, rows_of(self.selection, resource), detail)

    def _on_detail(self, clicked: dict[str, str]) -> None:
        if "form" in clicked:
            self._form = clicked["form"]
            self._draw_detail()
        else:  # The path is in hex, so that control characters come back unchanged.
            path = bytes.fromhex(clicked["ignore"]).decode()
            self.rules_box.ask(propose(self._view.result, self._resource, path))


class ScriptBox:
    """The revert script of the chosen resource, to read, copy or save."""

    def __init__(self) -> None:
        self.widget = Panel(lambda _: self._save())

    def show(self, script: str, message: str | None = None, scope: str = "") -> None:
        """An empty script hides the box. `scope` says why it is partial."""
        self._scope = scope
        self.widget.clipboard = script
        self.widget.html = (
            html.macro("explorer.script", script, len(script) <= _LONGEST_SHOWN, message, scope) if script else ""
        )

    def _save(self) -> None:
        """It never overwrites a file."""
        script = self.widget.clipboard
        names = (Path(f"revert-{number}.sh").absolute() for number in count(1))
        file = next(name for name in names if not name.exists())
        try:
            with written_atomically(file) as opened:
                opened.write(script.encode())
        except KdriftError as error:
            self.show(script, str(error), self._scope)
        else:
            self.show(script, f"Saved as {file}. Read it, and then run it with bash.", self._scope)
