"""The rules that a user adds in an explorer, and which of them are saved."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from kdrift_nb.rules.append import append_entries
from kdrift_nb.rules.ruleset import Rules, entries_of


@dataclass(eq=False)
class AddedRule:
    """One use of the Ignore button."""

    rules: Rules
    description: str
    is_saved: bool = False


# Those of every explorer in this kernel, by rules file and context. Running a cell again must not lose them.
_in_kernel: dict[tuple[Path, str], list[AddedRule]] = defaultdict(list)


class Ignores:
    def __init__(self, base: Rules, project_file: Path | None, context: str) -> None:
        self.file = project_file or Path("rules.yaml").absolute()
        self.is_projects_file = project_file is not None
        self.own: list[AddedRule] = []
        self._base = base
        self._shared = _in_kernel[self.file, context]

    @property
    def rules(self) -> Rules:
        return sum((ignore.rules for ignore in self.own), self._base)

    @property
    def unsaved(self) -> list[AddedRule]:
        return [ignore for ignore in self.own if not ignore.is_saved]

    @property
    def earlier(self) -> list[AddedRule]:
        """Those of other explorers that this one's audit lacks."""
        present = set(entries_of(self.rules))
        return [ignore for ignore in self._shared if not present.issuperset(entries_of(ignore.rules))]

    def add(self, ignore: AddedRule) -> None:
        self.own.append(ignore)
        self._shared.append(ignore)

    def undo(self) -> None:
        """Takes back the newest one that is not saved."""
        for ignore in self.unsaved[-1:]:
            self.own.remove(ignore)
            self._forget([ignore])

    def save(self) -> None:
        append_entries(self.file, sum((ignore.rules for ignore in self.unsaved), Rules()))
        for ignore in self.unsaved:
            ignore.is_saved = True

    def restore(self) -> None:
        """One that was saved may have been taken out of the file since."""
        in_file = set(entries_of(Rules.from_file(self.file))) if self.file.exists() else set()
        for ignore in self.earlier:
            ignore.is_saved = in_file.issuperset(entries_of(ignore.rules))
            self.own.append(ignore)

    def discard(self) -> None:
        self._forget(self.earlier)

    def _forget(self, ignores: list[AddedRule]) -> None:
        self._shared[:] = [ignore for ignore in self._shared if ignore not in ignores]
