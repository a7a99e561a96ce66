"""The controls that filter the Drift tab."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

import ipywidgets

from kdrift_nb.render.safe import one_line
from kdrift_nb.widgets.filters import PERIODS, Filters, Matches
from kdrift_nb.widgets.parts import controls

_MENUS = {
    "namespace": "All namespaces",
    "kind": "All kinds",
    "manager": "All managers",
    "origin": "All origins",
    "user": "All users",
    "since": "Any time",
    "application": "All applications",
}
_SHARED_WIDTH = {"flex": "1 1 105px", "width": "105px"}


class FilterBar:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._is_quiet = False
        self._status = ""  # A click on a count sets it. It has no menu.
        self.menus = {
            name: ipywidgets.Dropdown(options=[(label, "")], tooltip=f"Filter by {name}", layout=_SHARED_WIDTH)
            for name, label in _MENUS.items()
        }
        self.search = ipywidgets.Text(placeholder="Search", layout=_SHARED_WIDTH)
        self.show_ignored = ipywidgets.Checkbox(description="Show ignored", indent=False, layout={"width": "auto"})
        clear = ipywidgets.Button(description="Clear", layout={"width": "auto"})
        clear.on_click(lambda _: self.clear())
        self.widget = ipywidgets.VBox([controls(*self.menus.values()), controls(self.search, self.show_ignored, clear)])
        for control in (*self.menus.values(), self.search, self.show_ignored):
            control.observe(lambda _: self._changed(), "value")

    @property
    def filters(self) -> Filters:
        values = {name: menu.value for name, menu in self.menus.items()} | {"status": self._status}
        chosen = {name: value for name, value in values.items() if value}
        return Filters(chosen, self.search.value.strip(), self.show_ignored.value)

    def show_menus(self, *, users: bool, applications: bool) -> None:
        """These two would be empty for most audits."""
        self.menus["user"].layout.display = None if users else "none"
        self.menus["application"].layout.display = None if applications else "none"

    def clear(self) -> None:
        with self._quietly():
            self._choose(dict.fromkeys([*_MENUS, "status"], ""))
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
            labelled = [(f"Last {period}", period) for period in PERIODS if period in present]
        else:
            labelled = [(one_line(value), value) for value in sorted(present)]
        options = ((_MENUS[name], ""), *labelled)
        if options != tuple(menu.options):
            menu.options = options
        menu.value = chosen

    def _choose(self, values: dict[str, str]) -> None:
        for name, value in values.items():
            if name == "status":
                self._status = value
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
