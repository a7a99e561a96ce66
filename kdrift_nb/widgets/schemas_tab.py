"""The Schemas tab: each kind, and a tree of its fields."""

import re

import ipywidgets
import pandas as pd

from kdrift_nb.model.paths import FieldPath, Mark, parse_path
from kdrift_nb.render import html
from kdrift_nb.render.overview import Row, rows_as_dicts
from kdrift_nb.results.frames import rows_of
from kdrift_nb.results.result import Result
from kdrift_nb.widgets.filters import contains
from kdrift_nb.widgets.parts import Cell, Panel, Table, cell, controls

_KINDS = [("Kind", "42%"), ("Source", "90px"), ("Objects", "60px"), ("Why this source", "auto")]
_FIELDS = [("Field", "40%"), ("Type", "auto"), ("Default", "15%"), ("Marks", "26%")]
_ELEMENT = re.compile(r"\[[^\]]*\]?")  # A search passes over list elements, as the tree does.


def _type(row: Row) -> str:
    if not row["list_type"]:
        return str(row["type"])
    if row["list_keys"]:
        return f"list by {row['list_keys']}"
    return f"{row['list_type']} list"


def _marks(row: Row) -> str:
    marks = []
    if row["immutable"]:
        marks.append(row["condition"] or f"immutable ({row['immutable']})")
    if row["free_form"]:
        marks.append("free-form")
    if row["required"]:
        marks.append("required")
    return ", ".join(marks)


def _tree_path(text: str) -> FieldPath:
    """The tree has no level for a list's elements: their fields are children of the list."""
    return tuple(step for step in parse_path(text) if step is not Mark.ANY)


def _ancestors(path: FieldPath) -> set[FieldPath]:
    return {path[:length] for length in range(1, len(path))}


class SchemasTab:
    def __init__(self, result: Result) -> None:
        self.selection = pd.DataFrame()
        self._rows: dict[FieldPath, Row] = {}  # Every field of the chosen kind.
        self._found: list[FieldPath] = []  # The fields that match the filters, and their ancestors.
        self._parents: set[FieldPath] = set()  # Those of them that have children to show.
        self._open: set[FieldPath] = set()
        self._shown: list[FieldPath] = []  # The found fields whose ancestors are all open.
        self.search = ipywidgets.Text(placeholder="Search fields", layout={"flex": "1 1 200px"})
        self.immutable = ipywidgets.Checkbox(description="Immutable only", indent=False, layout={"width": "auto"})
        self.detail = Panel()
        self.kinds = Table("Kinds", _KINDS, self._kind_cells, self._on_kind)
        self.tree = Table("Fields", _FIELDS, self._field_cells, self._on_field, self._on_fold)
        self.widget = ipywidgets.VBox([self.kinds, controls(self.search, self.immutable), self.tree, self.detail])
        self.show(result)
        for control in (self.search, self.immutable):
            control.observe(lambda _: self._filter(), "value")

    def show(self, result: Result) -> None:
        self._result = result
        self._kinds = rows_as_dicts(result.schemas)
        self.kinds.reset(len(self._kinds), "The audit has no kinds.", self.kinds.chosen)

    def _kind_cells(self, start: int, end: int) -> list[list[Cell]]:
        return [
            [
                cell(row["gvk"], "kd-code kd-main"),
                cell(row["source"]),
                cell(row["resources"], "kd-labelled"),
                cell(row["reason"], "kd-faint kd-message"),
            ]
            for row in self._kinds[start:end]
        ]

    def _on_kind(self, position: int | None) -> None:
        gvk = "" if position is None else self._kinds[position]["gvk"]
        self._frame = rows_of(self._result.schema_fields, gvk)
        self._rows = {_tree_path(row["path"]): row for row in rows_as_dicts(self._frame)}
        self._filter()

    def _filter(self) -> None:
        paths = self._frame.index.get_level_values("path").str.replace(_ELEMENT, "", regex=True)
        keep = contains(paths, _ELEMENT.sub("", self.search.value.strip()))
        if self.immutable.value:
            keep = keep & self._frame["immutable"].notna().to_numpy()
        self.selection = self._frame[keep]
        texts = set(self.selection.index.get_level_values("path"))
        matches = {path for path, row in self._rows.items() if row["path"] in texts}
        self._parents = {ancestor for path in matches for ancestor in _ancestors(path)}
        self._found = sorted((matches | self._parents) & self._rows.keys(), key=lambda path: list(map(str, path)))
        # `spec` starts open, and so does each field on the way to the topmost matches.
        self._open = (self._parents - matches) | {("spec",)}
        self._draw(0)

    def _draw(self, chosen: int) -> None:
        self._shown = [path for path in self._found if _ancestors(path) <= self._open]
        empty = "No match for this search." if self._rows else "The snapshot has no schema for this kind."
        self.tree.reset(len(self._shown), empty, chosen)

    def _field_cells(self, start: int, end: int) -> list[list[Cell]]:
        found = []
        for path in self._shown[start:end]:
            row = self._rows[path]
            name = cell(f"{self._arrow(path)} {path[-1]}", "kd-code", indent=len(path) - 1)
            marks = cell(_marks(row), "kd-drifted kd-message" if row["immutable"] else "kd-message")
            found.append([name, cell(_type(row), "kd-faint"), cell(row["default"], "kd-code kd-labelled"), marks])
        return found

    def _arrow(self, path: FieldPath) -> str:
        if path not in self._parents:
            return " "
        return "\u25be" if path in self._open else "\u25b8"

    def _on_field(self, position: int | None) -> None:
        self.detail.html = (
            "" if position is None else html.macro("explorer.schema_field", self._rows[self._shown[position]])
        )

    def _on_fold(self, how: str) -> None:
        """`how` is open, close or toggle. Closing a field that is not open moves to its parent."""
        path = self._shown[self.tree.chosen]
        is_open = path in self._open and path in self._parents
        parent = path[:-1]
        if how == "close" and not is_open and parent in self._shown:
            self.tree.choose(self._shown.index(parent))
            return
        if how == "open" or (how == "toggle" and not is_open):
            self._open.add(path)
        else:
            self._open.discard(path)
        self._draw(self.tree.chosen)
