"""The two custom widgets: a panel of HTML with buttons, and a table that is paged in Python."""

from collections.abc import Callable, Sequence
from importlib import resources
from typing import Any

import anywidget
import ipywidgets
import traitlets

from kdrift_nb.render.html import stylesheet
from kdrift_nb.render.safe import one_line

Cell = dict[str, Any]
_PAGE = 50
_CELL_LENGTH = 300


def _asset(name: str) -> str:
    return (resources.files(__package__) / name).read_text(encoding="utf-8")


def cell(text: object, style: str = "", indent: int = 0, badge: str = "") -> Cell:
    """One cell as table.js takes it. `style` is its CSS classes.

    In a narrow table, `kd-main` has a line of its own, and `kd-labelled` gets its column's title.
    """
    shown = "" if text is None else one_line(str(text)[:_CELL_LENGTH])
    return {"text": shown, "style": style, "indent": indent, "badge": badge}


def controls(*children: Any) -> Any:
    return ipywidgets.HBox(children).add_class("kd-controls")


class Panel(anywidget.AnyWidget):
    _esm = _asset("panel.js")
    _css = stylesheet() + _asset("explorer.css")
    html = traitlets.Unicode().tag(sync=True)
    clipboard = traitlets.Unicode().tag(sync=True)  # What a button with `data-copy` copies.

    def __init__(self, on_click: Callable[[dict[str, str]], None] | None = None) -> None:
        """`on_click` gets the data attributes of a button, or the values of a form."""
        super().__init__()
        if on_click:
            self.on_msg(lambda _widget, data, _buffers: on_click(data))


class Table(anywidget.AnyWidget):
    _esm = _asset("table.js")
    page: Any = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        label: str,
        columns: Sequence[tuple[str, str]],
        rows: Callable[[int, int], list[list[Cell]]],
        on_choose: Callable[[int | None], None],
        on_fold: Callable[[str], None] | None = None,
    ) -> None:
        """`columns` are titles with CSS widths, and `rows` gives the cells of a range of rows."""
        super().__init__()
        self._fixed = {"label": label, "columns": list(columns), "size": _PAGE}
        self._rows = rows
        self._on_choose = on_choose
        self._on_fold = on_fold
        self._total = 0
        self._texts = {"empty": "", "caption": ""}
        self.chosen = 0
        self.on_msg(lambda _widget, message, _buffers: self._receive(message))

    def reset(self, total: int, empty: str, chosen: int = 0, caption: str = "") -> None:
        """Starts again with `total` rows. `empty` is the text to show if there are none."""
        self._total = total
        self._texts = {"empty": empty, "caption": caption}
        self.choose(chosen)

    def focus(self) -> None:
        self.send("focus")

    def choose(self, position: int) -> None:
        self.chosen = max(0, min(position, self._total - 1))
        start = self.chosen // _PAGE * _PAGE
        rows = self._rows(start, min(start + _PAGE, self._total))
        state = {"rows": rows, "start": start, "total": self._total, "chosen": self.chosen}
        self.page = self._fixed | self._texts | state
        self._on_choose(self.chosen if self._total else None)

    def _receive(self, message: dict[str, Any]) -> None:
        if "choose" in message:
            self.choose(int(message["choose"]))
        elif "move" in message:
            self.choose(self.chosen + int(message["move"]))
        if "fold" in message and self._on_fold and self._total:
            self._on_fold(message["fold"])
