"""The question before a rule is added, and the bar that says what is saved."""

from collections.abc import Callable

from kdrift_nb.actions.proposal import Proposal
from kdrift_nb.errors import KdriftError
from kdrift_nb.render import html
from kdrift_nb.render.overview import counted
from kdrift_nb.rules.rules_file import as_yaml
from kdrift_nb.widgets.ignores import AddedRule, Ignores
from kdrift_nb.widgets.parts import Panel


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
        self.question.html = html.macro("explorer.question", proposal, as_yaml(list(proposal.rules.ignore)))

    def close_question(self) -> None:
        self._proposal = None
        self.question.html = ""

    def _on_answer(self, answer: dict[str, str]) -> None:
        proposal, reason = self._proposal, answer.get("reason", "").strip()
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
