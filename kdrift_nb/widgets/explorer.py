"""`audit.explore()`."""

from typing import Any, NamedTuple

import ipywidgets
import pandas as pd

from kdrift_nb.actions.suggest import suggest_rules
from kdrift_nb.audit import Audit, result_of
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
        self.selection = view.result.replacements
        self.widget = Panel()
        self.widget.html = html.macro("replacements", view)


_Tab = DriftTab | SchemasTab | _ReplacementsTab


class _Ignore(NamedTuple):
    """One use of the Ignore button, which Undo can take back."""

    rules_before: Rules
    description: str


class Explorer(ipywidgets.VBox):  # type: ignore[misc]
    """`selection` is the open tab's filtered frame. `rules` and `audit` include what was ignored here."""

    def __init__(self, audit: Audit, tab: str | None = None) -> None:
        if tab not in (None, *_TABS):
            raise KdriftError(f"The explorer's tabs are {', '.join(map(repr, _TABS))}, not {tab!r}.")
        self._audit = audit
        self._view = Overview(result_of(audit))
        self._ignores: list[_Ignore] = []
        self._names = [tab] if tab else list(_TABS)
        self._built: dict[str, _Tab] = {}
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
        return self._audit

    @property
    def rules(self) -> Rules:
        return self.audit.rules

    @property
    def selection(self) -> pd.DataFrame:
        return self._open().selection.copy()

    def _open(self) -> _Tab:
        """The open tab. Each is built when it is first shown."""
        position = self._tabs.selected_index or 0
        name = self._names[position]
        if name not in self._built:
            self._built[name] = self._build(name)
            self._tabs.children[position].children = [self._built[name].widget]
        return self._built[name]

    def _build(self, name: str) -> _Tab:
        if name == "drift":
            return DriftTab(self._view, self._ignore, self._undo)
        if name == "schemas":
            return SchemasTab(self._view.result)
        return _ReplacementsTab(self._view)

    def _ignore(self, key: tuple[str, str], reason: str) -> None:
        resource, path = key
        self._ignores.append(_Ignore(self.rules, f"Ignored {path} in {resource}."))
        self._audit_under(self.rules + suggest_rules(self._view.result, [key], reason=reason))

    def _undo(self) -> None:
        if self._ignores:
            self._audit_under(self._ignores.pop().rules_before)

    def _audit_under(self, rules: Rules) -> None:
        self._audit = self._audit.snapshot.audit(rules)
        self._view = Overview(result_of(self._audit))
        self._header.html = html.macro("header", self._view)
        last_ignore = self._ignores[-1].description if self._ignores else None
        tab = self._built["drift"]
        if isinstance(tab, DriftTab):
            tab.show(self._view, last_ignore)

    def __repr__(self) -> str:
        return f"<Explorer: {self._view.headline}>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """Adds a static summary, for exports and untrusted notebooks."""
        return dict(super()._repr_mimebundle_(**options)) | {"text/html": html.summary(self._view.result)}
