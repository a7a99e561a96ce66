"""The Inventory tab."""

from collections.abc import Callable
from typing import Any

import ipywidgets
import numpy as np
import pandas as pd

from kdrift_nb.actions.accept import propose
from kdrift_nb.model.vocabulary import Claim
from kdrift_nb.render import charts, html
from kdrift_nb.render.inventory import by_danger, claim_word, coverage_by_namespace
from kdrift_nb.render.overview import counted, rows_as_dicts
from kdrift_nb.results.frames import rows_of, word_counts
from kdrift_nb.results.result import Result
from kdrift_nb.widgets.filters import contains, equals
from kdrift_nb.widgets.parts import Cell, Panel, Table, cell, controls
from kdrift_nb.widgets.rules_box import Ignores, RulesBox

_COLUMNS = [("Claim", "104px"), ("Resource", "auto"), ("Where from", "26%"), ("Oldest manager", "18%")]


class InventoryTab:
    def __init__(self, result: Result, ignores: Ignores, on_rules: Callable[[], None]) -> None:
        self.selection = pd.DataFrame()
        self._resource = ""
        self._chosen: dict[str, str] = {}
        self.overview = Panel(self.toggle)
        self.search = ipywidgets.Text(placeholder="Search objects", layout={"flex": "1 1 150px", "width": "150px"})
        self.search.observe(lambda _: self._refresh(), "value")
        clear = ipywidgets.Button(description="Show all", layout={"width": "auto"})
        clear.on_click(lambda _: self.clear())
        self.table = Table("Live objects", _COLUMNS, self._cells, self._on_choose)
        self.rules_box = RulesBox(ignores, on_rules, self.table.focus)
        self.detail = Panel(lambda _: self.rules_box.ask(propose(self._result, self._resource, ".")))
        above = [self.overview, controls(self.search, clear), self.table]
        self.widget = ipywidgets.VBox([*above, self.rules_box.bar, self.rules_box.question, self.detail])
        self.show(result)

    def show(self, result: Result) -> None:
        assert result.inventory is not None
        self._result = result
        self._rows = by_danger(result.inventory)
        self.rules_box.draw_bar()
        self._refresh()

    def toggle(self, clicked: dict[str, str]) -> None:
        [(column, value)] = clicked.items()
        if self._chosen.pop(column, None) != value:
            self._chosen[column] = value
        self._refresh()

    def clear(self) -> None:
        self._chosen.clear()
        self.search.value = ""
        self._refresh()

    def _matching(self, *without: str) -> pd.DataFrame:
        rows, text = self._rows, self.search.value.strip()
        searched = (rows.index, *(rows[name].array for name in ("claimed_by", "created_by", "applied_in", "binds")))
        keep: Any = np.logical_or.reduce([contains(values, text) for values in searched])
        for column, value in self._chosen.items():
            if column not in without:
                keep = keep & equals(rows[column], value)
        return rows[np.asarray(keep, dtype=bool)]

    def _refresh(self) -> None:
        self.selection = self._matching()
        counts = word_counts(self._matching("claim")["claim"])
        if claim := self._chosen.get("claim"):
            counts.setdefault(claim, 0)
        # Coverage is a share of claims, so it does not follow that filter.
        namespaces = coverage_by_namespace(self._matching("namespace", "claim"))
        made = self._matching("created_by")
        if not claim:  # The control plane makes these, and would dwarf everybody else.
            made = made[~made["claim"].isin([Claim.SYSTEM, Claim.OWNED])]
        makers = charts.by_manager(made, "created_by")
        self.overview.html = html.macro("inventory.overview", counts, namespaces, makers, self._chosen)
        [position] = self.selection.index.get_indexer(pd.Index([self._resource]))
        caption = f"{len(self.selection):,} of {counted(len(self._rows), 'live object')}"
        self.table.reset(len(self.selection), "No match for these filters.", int(position), caption)

    def _cells(self, start: int, end: int) -> list[list[Cell]]:
        found = []
        for row in rows_as_dicts(self.selection[start:end]):
            key = row["resource"]
            is_accepted = row["claim"] == Claim.NONE and not rows_of(self._result.differences, key)["is_drift"].any()
            claim = (
                cell("accepted", "kd-tag kd-accepted")
                if is_accepted
                else cell(claim_word(row["claim"]), f"kd-tag kd-{row['claim']}")
            )
            by_hand = "made by hand" if row["claim"] == Claim.NONE else None
            origin = row["claimed_by"] or (f"applied: {row['applied_in']}" if row["applied_in"] else by_hand)
            name = f"{key} ({row['binds']})" if row["binds"] else key
            others = [cell(text, "kd-labelled kd-wraps") for text in (origin, row["created_by"])]
            found.append([claim, cell(name, "kd-code kd-main"), *others])
        return found

    def _on_choose(self, position: int | None) -> None:
        self.rules_box.close_question()
        if position is None:
            self.detail.html = ""
            return
        [row] = rows_as_dicts(self.selection.iloc[[position]])
        self._resource = key = row["resource"]
        if row["claim"] == Claim.NONE:
            rows = rows_of(self._result.differences, key)
            self.detail.html = html.resource_view(self._result, key, rows, html.Detail(is_interactive=True))
        else:
            self.detail.html = html.macro("inventory.item", row)
