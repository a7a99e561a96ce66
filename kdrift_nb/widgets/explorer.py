"""`audit.explore()`."""

from collections import defaultdict
from datetime import datetime
from typing import Any, NamedTuple

import ipywidgets
import pandas as pd

from kdrift_nb.api.audit import Audit
from kdrift_nb.api.snapshot import with_provenance
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.vocabulary import State
from kdrift_nb.render import html
from kdrift_nb.render.overview import Overview, rows_as_dicts
from kdrift_nb.results.audit_log import audit_log
from kdrift_nb.results.changes import changes_of
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.widgets.drift_tab import DriftTab, Marks
from kdrift_nb.widgets.inventory_tab import InventoryTab
from kdrift_nb.widgets.parts import Panel
from kdrift_nb.widgets.rules_box import Ignores
from kdrift_nb.widgets.schemas_tab import SchemasTab

_TABS = ("drift", "schemas", "replacements", "inventory")
_MARKED = {State.APPEARED: "new", State.CHANGED: "new value"}


class _ReplacementsTab:
    def __init__(self, view: Overview) -> None:
        self.selection = view.result.replacements
        self.widget = Panel()
        self.widget.html = html.macro("explorer.replacements", view)


_Tab = DriftTab | InventoryTab | SchemasTab | _ReplacementsTab


class _News(NamedTuple):
    """What "Audit again" found, against the audit before it."""

    since: datetime
    counts: dict[Any, int]  # Of fields, by their state.
    marks: Marks


def _news(before: Audit, after: Audit) -> _News:
    found = changes_of(before.result, after.result)
    marks: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows_as_dicts(found[found["state"].isin(list(_MARKED))]):
        marks[row["resource"]][row["path"]] = _MARKED[row["state"]]
    return _News(before.snapshot.taken_at, found["state"].value_counts().to_dict(), dict(marks))


class Explorer(ipywidgets.VBox):  # type: ignore[misc]
    """`selection` is the open tab's filtered frame. `rules` and `audit` follow what is ignored and audited here."""

    def __init__(self, audit: Audit, tab: str | None = None) -> None:
        if tab not in (None, *_TABS):
            raise KdriftError(f"The explorer's tabs are {', '.join(map(repr, _TABS))}, not {tab!r}.")
        self._audit = audit
        self._view = Overview(audit.result)
        names = [name for name in _TABS if name != "inventory" or self._view.result.inventory is not None]
        if tab and tab not in names:
            raise KdriftError("This snapshot has no inventory. Add kd.inventory() to its sources.")
        self._provenance = audit.snapshot.provenance
        self._ignores = Ignores(audit.rules, self._provenance.rules_file, audit.snapshot.context)
        self._read_rules = self._provenance.read_rules if audit.rules == self._provenance.rules else None
        self._news: _News | None = None
        self._names = [tab] if tab else names
        self._built: dict[str, _Tab] = {}
        self._header = Panel(self._on_header)
        self._draw_header()
        pages = [ipywidgets.VBox() for _ in self._names]
        self._tabs = ipywidgets.Tab(pages, titles=[name.capitalize() for name in self._names])
        self._tabs.observe(lambda _: self._on_tab(), "selected_index")
        self._open()
        super().__init__([self._header, pages[0] if tab else self._tabs])
        self.add_class("kd-explorer")

    @property
    def audit(self) -> Audit:
        return self._audit

    @property
    def rules(self) -> Rules:
        return self.audit.rules

    @property
    def selection(self) -> pd.DataFrame:
        return self._open().selection.copy()

    @property
    def _marks(self) -> Marks:
        return self._news.marks if self._news else {}

    def _open(self) -> _Tab:
        """The open tab. Each is built when it is first shown."""
        position = self._tabs.selected_index or 0
        name = self._names[position]
        if name not in self._built:
            self._built[name] = self._build(name)
            self._tabs.children[position].children = [self._built[name].widget]
        return self._built[name]

    def _on_tab(self) -> None:
        if isinstance(tab := self._open(), DriftTab | InventoryTab):
            tab.rules_box.draw_bar()  # The other tab may have saved.

    def _build(self, name: str) -> _Tab:
        if name == "drift":
            return DriftTab(self._view, self._marks, self._ignores, self._apply_rules)
        if name == "inventory":
            return InventoryTab(self._view.result, self._ignores, self._apply_rules)
        if name == "schemas":
            return SchemasTab(self._view.result)
        return _ReplacementsTab(self._view)

    def _apply_rules(self) -> None:
        self._show(self._audit.snapshot.audit(self._ignores.rules, log=self._audit.result.log))

    def _on_header(self, clicked: dict[str, str]) -> None:
        """The second click of a double click arrives after the first one's audit, and would wipe its news."""
        if clicked["again"] == self._audit.snapshot.taken_at.isoformat():
            self._audit_again()

    def _audit_again(self) -> None:
        assert self._provenance.again is not None
        self._draw_header(is_busy=True)
        try:
            base = self._read_rules() if self._read_rules else None
            snapshot = self._provenance.again(self._audit.snapshot)
            log, files = self._audit.result.log, self._provenance.log_files
            if log is not None and files:  # They have grown since.
                log = audit_log(*files)
            rules = self.rules if base is None else self._ignores.rules_on(base)
            audit = with_provenance(snapshot, self._provenance).audit(rules, log=log)
            self._news = _news(self._audit, audit)  # It raises if the context now leads to another cluster.
        except KdriftError as error:
            self._draw_header(error=str(error))
            return
        except BaseException as error:
            self._draw_header(error="It was interrupted." if isinstance(error, KeyboardInterrupt) else repr(error))
            raise
        if base is not None:
            self._ignores.rebase(base)
        self._show(audit)

    def _show(self, audit: Audit) -> None:
        self._audit = audit
        self._view = Overview(audit.result)
        self._draw_header()
        self._built.pop("replacements", None)
        for tab in self._built.values():
            if isinstance(tab, DriftTab):
                tab.show(self._view, self._marks)
            elif isinstance(tab, SchemasTab | InventoryTab):
                tab.show(self._view.result)
        self._open()

    def _draw_header(self, *, is_busy: bool = False, error: str | None = None) -> None:
        can_repeat = self._provenance.again is not None
        self._header.html = html.macro("explorer.header", self._view, can_repeat, is_busy, self._news, error)

    def __repr__(self) -> str:
        return f"<Explorer: {self._view.headline}>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """Adds a static summary, for exports and untrusted notebooks."""
        return dict(super()._repr_mimebundle_(**options)) | {"text/html": html.summary(self._view.result)}
