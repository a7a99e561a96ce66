"""The rules that a user adds in an explorer: the question before one is added, and which of them are saved."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from kdrift_nb.actions.accept import Proposal
from kdrift_nb.errors import KdriftError
from kdrift_nb.render import html
from kdrift_nb.render.overview import counted
from kdrift_nb.rules.append import append_entries
from kdrift_nb.rules.ruleset import Rules, as_yaml
from kdrift_nb.widgets.parts import Panel


@dataclass(eq=False)
class AddedRule:
    """One use of the Ignore button."""

    rules: Rules
    description: str
    is_saved: bool = False


class Ignores:
    """The rules that a user adds in an explorer, and which of them are saved."""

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
        present = set(self.rules.entries)
        return [ignore for ignore in self._shared if not present.issuperset(ignore.rules.entries)]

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
        in_file = set(Rules.from_file(self.file).entries) if self.file.exists() else set()
        for ignore in self.earlier:
            ignore.is_saved = in_file.issuperset(ignore.rules.entries)
            self.own.append(ignore)

    def rules_on(self, base: Rules) -> Rules:
        """For the project's files as they are now, which have what was saved, unless somebody took it out."""
        return sum((ignore.rules for ignore in self.unsaved), base)

    def rebase(self, base: Rules) -> None:
        self._forget([ignore for ignore in self.own if ignore.is_saved])
        self._base, self.own = base, self.unsaved

    def discard(self) -> None:
        self._forget(self.earlier)

    def _forget(self, ignores: list[AddedRule]) -> None:
        self._shared[:] = [ignore for ignore in self._shared if ignore not in ignores]


class RulesBox:
    def __init__(self, ignores: Ignores, on_change: Callable[[], None], on_close: Callable[[], None]) -> None:
        """`on_change` is called when the rules have changed, and `on_close` when a control of this box is gone."""
        self._ignores = ignores
        self._on_change = on_change
        self._on_close = on_close
        self._proposal: Proposal | None = None
        self.question = Panel(self._on_answer)
        self.bar = Panel(self._on_button)
        self.draw_bar()

    def ask(self, proposal: Proposal) -> None:
        self._proposal = proposal
        self.question.html = html.macro("explorer.question", proposal, as_yaml(list(proposal.rules.ignore)), _today())

    def close_question(self) -> None:
        self._proposal = None
        self.question.html = ""

    def _on_answer(self, answer: dict[str, str]) -> None:
        proposal, reason = self._proposal, answer.get("reason", "").strip()
        if (last_day := answer.get("expires")) and last_day < _today():
            self.draw_bar(f"{last_day} is in the past, so the rule would accept nothing. Choose a later day, or none.")
            return
        self.close_question()
        if proposal and reason:
            paths = proposal.accepted
            what = paths[0] if len(paths) == 1 else counted(len(paths), "field")
            rules = proposal.with_decision(reason, answer.get("expires"), any_value="any_value" in answer)
            self._ignores.add(AddedRule(rules, f"{what} in {proposal.resource}"))
            self._on_change()
            self.draw_bar()
        self._on_close()

    def _on_button(self, clicked: dict[str, str]) -> None:
        ignores = self._ignores
        actions = {"save": ignores.save, "undo": ignores.undo, "restore": ignores.restore, "discard": ignores.discard}
        before = ignores.rules
        try:
            actions[clicked["action"]]()
        except KdriftError as error:
            self.draw_bar(str(error))
            return
        if ignores.rules != before:
            self._on_change()
        self.draw_bar()
        self._on_close()

    def draw_bar(self, error: str | None = None) -> None:
        self.bar.html = html.macro("explorer.rules_bar", self._ignores, error)


def _today() -> str:
    return datetime.now(UTC).date().isoformat()


# Those of every explorer in this kernel, by rules file and context. Running a cell again must not lose them.
_in_kernel: dict[tuple[Path, str], list[AddedRule]] = defaultdict(list)
