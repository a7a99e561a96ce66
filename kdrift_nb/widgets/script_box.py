"""The revert script of the chosen resource, to read, copy or save."""

from itertools import count
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import written_atomically
from kdrift_nb.render import html
from kdrift_nb.widgets.parts import Panel

_LONGEST_SHOWN = 100_000  # A part of a script must never be taken for the script.


class ScriptBox:
    def __init__(self) -> None:
        self.widget = Panel(lambda _: self._save())

    def show(self, script: str, message: str | None = None) -> None:
        """An empty script hides the box."""
        self.widget.clipboard = script
        self.widget.html = (
            html.macro("explorer.script", script, len(script) <= _LONGEST_SHOWN, message) if script else ""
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
            self.show(script, str(error))
        else:
            self.show(script, f"Saved as {file}. Read it, and then run it with bash.")
