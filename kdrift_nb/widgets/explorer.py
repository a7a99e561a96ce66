"""`audit.explore()`."""

from typing import Any

import ipywidgets
import pandas as pd

from kdrift_nb.actions.suggest import suggest_rules
from kdrift_nb.audit import Audit
from kdrift_nb.errors import KdriftError
from kdrift_nb.render import html
from kdrift_nb.render.overview import Overview
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.widgets.drift_tab import DriftTab
from kdrift_nb.widgets.parts import Panel
from kdrift_nb.widgets.schemas_tab import SchemasTab

_TABS = ("drift", "schemas", "replacements")


class _ReplacementsTab:
    def __init__(self, view: Overview) -> None:
        self.selection = view.audit.replacements
        self.widget = Panel()
        self.widget.html = html.macro("replacements", view)


class Explorer(ipywidgets.VBox):  # type: ignore[misc]
    """`selection` is the open tab's filtered frame. `rules` and `audit` include what was ignored here."""

    def __init__(self, audit: Audit, tab: str | None = None) -> None:
        if tab not in (None, *_TABS):
            raise KdriftError(f"The explorer's tabs are {', '.join(map(repr, _TABS))}, not {tab!r}.")
        self._view = Overview(audit)
        self._undone: list[tuple[Rules, str]] = []  # The rules before each Ignore, and what it did.
        self._names = [tab] if tab else list(_TABS)
        self._built: dict[str, DriftTab | SchemasTab | _ReplacementsTab] = {}
        self._header = Panel()
        self._header.html = html.macro("header", self._view)
        pages = [ipywidgets.VBox() for _ in self._names]
        self._tabs = ipywidgets.Tab(pages, titles=[name.capitalize() for name in self._names])
        self._tabs.observe(lambda _: self._open(), "selected_index")
        self._open()
        super().__init__([self._header, pages[0] if tab else self._tabs])
        self.add_class("kd-explorer")

    @property
    def audit(self) -> Audit:
        return self._view.audit

    @property
    def rules(self) -> Rules:
        return self.audit.rules

    @property
    def selection(self) -> pd.DataFrame:
        return self._open().selection.copy()

    def _open(self) -> DriftTab | SchemasTab | _ReplacementsTab:
        """A tab is built when it is first shown."""
        position = self._tabs.selected_index or 0
        name = self._names[position]
        if name not in self._built:
            if name == "drift":
                self._built[name] = DriftTab(self._view, self._ignore, self._undo)
            else:
                self._built[name] = SchemasTab(self.audit) if name == "schemas" else _ReplacementsTab(self._view)
            self._tabs.children[position].children = [self._built[name].widget]
        return self._built[name]

    def _ignore(self, key: tuple[str, str], reason: str) -> None:
        self._undone.append((self.rules, f"Ignored {key[1]} in {key[0]}."))
        self._audit_under(self.rules + suggest_rules(self.audit, [key], reason))

    def _undo(self) -> None:
        if self._undone:
            self._audit_under(self._undone.pop()[0])

    def _audit_under(self, rules: Rules) -> None:
        self._view = Overview(self.audit.snapshot.audit(rules))
        self._header.html = html.macro("header", self._view)
        if isinstance(tab := self._built["drift"], DriftTab):
            tab.show(self._view, self._undone[-1][1] if self._undone else None)

    def __repr__(self) -> str:
        return f"<Explorer: {self._view.headline}>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """With a static summary, for exports and untrusted notebooks."""
        return dict(super()._repr_mimebundle_(**options)) | {"text/html": html.summary(self._view)}
