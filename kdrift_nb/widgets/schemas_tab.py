"""The Schemas tab: each kind, and a tree of its fields."""

import ipywidgets
import pandas as pd

from kdrift_nb.audit import Audit
from kdrift_nb.model.paths import Mark, Path, parse_path
from kdrift_nb.render import html
from kdrift_nb.render.overview import Row, records
from kdrift_nb.widgets.filters import contains
from kdrift_nb.widgets.parts import Cell, Panel, Table, cell, controls

_KINDS = [("Kind", "42%"), ("Source", "90px"), ("Objects", "60px"), ("Why this source", "auto")]
_FIELDS = [("Field", "40%"), ("Type", "auto"), ("Default", "15%"), ("Marks", "22%")]


def _type(row: Row) -> str:
    if row["list_type"]:
        return f"list by {row['list_keys']}" if row["list_keys"] else f"{row['list_type']} list"
    return str(row["type"])


def _marks(row: Row) -> str:
    marks = [row["immutable"] and f"immutable ({row['immutable']})", row["free_form"] and "free-form"]
    return ", ".join(filter(None, [*marks, row["required"] and "required"]))


class SchemasTab:
    def __init__(self, audit: Audit) -> None:
        self.selection = pd.DataFrame()
        self._audit = audit
        self._kinds = records(audit.schemas)
        self._shown: list[Path] = []
        self._rows: dict[Path, Row] = {}
        self._open: set[Path] = set()
        self.search = ipywidgets.Text(placeholder="Search fields", layout={"flex": "1 1 200px"})
        self.immutable = ipywidgets.Checkbox(description="Immutable only", indent=False, layout={"width": "auto"})
        self.detail = Panel()
        self.kinds = Table("Kinds", _KINDS, self._kind_cells, self._on_kind)
        self.tree = Table("Fields", _FIELDS, self._field_cells, self._on_field, self._on_fold)
        self.widget = ipywidgets.VBox([self.kinds, controls(self.search, self.immutable), self.tree, self.detail])
        self.kinds.reset(len(self._kinds), "The audit has no kinds.")
        for control in (self.search, self.immutable):
            control.observe(lambda _: self._filter(), "value")

    def _kind_cells(self, start: int, end: int) -> list[list[Cell]]:
        return [
            [
                cell(row["gvk"], "kd-code"),
                cell(row["source"]),
                cell(row["resources"]),
                cell(row["reason"], "kd-faint kd-message"),
            ]
            for row in self._kinds[start:end]
        ]

    def _on_kind(self, position: int | None) -> None:
        self._frame = html.rows_of(self._audit.schema_fields, "" if position is None else self._kinds[position]["gvk"])
        rows = records(self._frame)
        # The tree has no level for a list's elements: their fields hang from the list.
        self._rows = {tuple(s for s in parse_path(row["path"]) if s is not Mark.ANY): row for row in rows}
        self._filter()

    def _filter(self) -> None:
        text, frame = self.search.value.strip(), self._frame
        keep = contains(frame.index.get_level_values("path"), text)
        self.selection = frame[keep & frame["immutable"].notna().to_numpy() if self.immutable.value else keep]
        matching = set(self.selection.index.get_level_values("path"))
        found = {path for path, row in self._rows.items() if row["path"] in matching}
        self._parents = {path[:length] for path in found for length in range(1, len(path))}
        self._found = sorted((found | self._parents) & self._rows.keys(), key=lambda path: list(map(str, path)))
        # The way to the topmost matches starts open.
        self._open = (self._parents - found) | {("spec",)}
        self._draw(0)

    def _draw(self, chosen: int) -> None:
        self._shown = [path for path in self._found if all(path[:n] in self._open for n in range(1, len(path)))]
        empty = "No match for this search." if self._rows else "The snapshot has no schema for this kind."
        self.tree.reset(len(self._shown), empty, chosen)

    def _field_cells(self, start: int, end: int) -> list[list[Cell]]:
        found = []
        for path in self._shown[start:end]:
            row = self._rows[path]
            twisty = " " if path not in self._parents else "\u25be" if path in self._open else "\u25b8"
            name = cell(f"{twisty} {path[-1]}", "kd-code", len(path) - 1)
            marks = cell(_marks(row), "kd-drifted kd-message" if row["immutable"] else "kd-message")
            found.append([name, cell(_type(row), "kd-faint"), cell(row["default"], "kd-code"), marks])
        return found

    def _on_field(self, position: int | None) -> None:
        self.detail.html = "" if position is None else html.macro("schema_field", self._rows[self._shown[position]])

    def _on_fold(self, how: str) -> None:
        path = self._shown[self.tree.chosen]
        is_open = path in self._open and path in self._parents
        if how == "close" and not is_open and path[:-1] in self._shown:
            self.tree.choose(self._shown.index(path[:-1]))
            return
        self._open = self._open | {path} if how == "open" or (how == "toggle" and not is_open) else self._open - {path}
        self._draw(self.tree.chosen)
