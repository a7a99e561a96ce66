"""The resources of each application of Argo CD or Flux, counted by status."""

from collections import defaultdict
from typing import Any, NamedTuple

from kdrift_nb.model.vocabulary import Status
from kdrift_nb.results.result import Result
from kdrift_nb.results.status import DRIFT_STATUSES


class Tally(NamedTuple):
    application: str
    counts: dict[str, int]  # In the order of the statuses, which has the worst first.

    @property
    def errors(self) -> int:
        return self.counts.get(Status.ERROR, 0)

    @property
    def drifting(self) -> int:
        return sum(self.counts.get(status, 0) for status in DRIFT_STATUSES)

    @property
    def words(self) -> str:
        return ", ".join(f"{count:,} {status}" for status, count in self.counts.items())


class Applications(NamedTuple):
    in_question: list[Tally]  # Those with errors or drift, worst first.
    others: int

    @property
    def sentence(self) -> str:
        """For a footnote. Empty where no source has applications."""
        total = len(self.in_question) + self.others
        return f"Applications with drift or errors: {len(self.in_question):,} of {total:,}." if total else ""


def by_application(result: Result) -> Applications:
    sizes: Any = result.resources.groupby([result.applications, "status"], observed=True).size()
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for (application, status), size in sizes.items():
        counts[application][status] = int(size)
    tallies = [Tally(*pair) for pair in counts.items()]
    in_question = [tally for tally in tallies if tally.errors or tally.drifting]
    in_question.sort(key=lambda tally: (not tally.errors, -tally.drifting, tally.application))
    return Applications(in_question, len(tallies) - len(in_question))
