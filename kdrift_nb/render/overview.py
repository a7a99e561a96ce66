"""The figures and orderings that every view shares."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from os.path import commonprefix
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kdrift_nb.analysis.prospect import NEEDS_A_REPLACEMENT
from kdrift_nb.model.paths import sort_key
from kdrift_nb.model.records import Impact
from kdrift_nb.model.vocabulary import (
    Action,
    Basis,
    Change,
    Code,
    Evidence,
    Ignored,
    ImpactLevel,
    Origin,
    Status,
    Topic,
)
from kdrift_nb.render.folding import unfolded
from kdrift_nb.render.gists import Gists
from kdrift_nb.render.inventory import coverage_sentence
from kdrift_nb.render.safe import cut
from kdrift_nb.results.frames import resource_numbers, rows_of, word_counts
from kdrift_nb.results.result import DRIFT_STATUSES, Result

Row = dict[str, Any]
MARKS = {
    "error": "!",
    "missing": "\u2212",
    "new": "+",
    "orphaned": "+",
    "unmanaged": "*",
    "drifted": "\u2260",
    "untracked": "?",
    "accepted": "~",
    "in-sync": "\u2713",
}

NO_MANAGER = "(no manager)"
_IMPACT_RANKS = {level: rank for rank, level in enumerate(ImpactLevel)}
_MOST_MANAGERS = 20
_NEW, _ACCEPTED, _AUTOSCALER = "new", "accepted", "autoscaler"
_IGNORED_WORDS = {
    Ignored.COMPUTED: ("computed value", ""),
    Ignored.RULE: ("change", " that a rule accepts"),
    _AUTOSCALER: ("change", " by an autoscaler"),
    Ignored.SUBRESOURCE: ("change", " through a subresource"),
    Ignored.CONTROLLER: ("change", " by a controller"),
    Ignored.BOOKKEEPING: ("mark", " of a tool"),
    Ignored.ENCRYPTED: ("encrypted value", ""),
    Ignored.UNSTABLE: ("value", " that each render changes"),
}


def rows_as_dicts(frame: pd.DataFrame) -> list[Row]:
    """Each row with its named index levels and its columns, and None for NA."""
    columns: dict[str, Any] = {}
    for level, name in enumerate(frame.index.names):
        if name:
            columns[str(name)] = frame.index.get_level_values(level)
    for name, column in frame.items():
        columns[str(name)] = column
    cells = [[None if pd.isna(value) else value for value in column.tolist()] for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def wanted_value(row: Row) -> str | None:
    """What a row of `fields` should be: the declared value, or else the default that the dry-run filled in."""
    if row["change"] == Change.EXTRA:
        return None
    wanted: str | None = row["dry_run"] if row["declared"] is None else row["declared"]
    return wanted


def excerpts(one: str | None, other: str | None, length: int) -> tuple[str | None, str | None]:
    """Two values, each cut to the part around their first difference."""
    start = 0
    if one and other and max(len(one), len(other)) > length:
        start = max(0, len(commonprefix([one, other])) - length // 2)
    return _excerpt(one, start, length), _excerpt(other, start, length)


def _excerpt(text: str | None, start: int, length: int) -> str | None:
    if text is None:
        return None
    shown = cut(text[start:], length)
    return f"...{shown}" if start else shown


def in_path_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows that are keyed by resource and path, with `[2]` before `[10]`. The frames sort their paths as text."""
    index: Any = rows.index
    used, position_in_used = np.unique(index.codes[1], return_inverse=True)
    paths = index.levels[1][used]
    ranks = np.argsort(sorted(range(len(paths)), key=lambda position: sort_key(paths[position])))
    return rows.iloc[np.lexsort((ranks[position_in_used], index.codes[0]))]


def _words(result: Result, differences: pd.DataFrame) -> "pd.Series[Any]":
    """Each resource's status as the views say it. What a change creates is new, and what a rule excuses is accepted."""
    resources = result.resources

    def has(rows: Any) -> Any:
        return np.bincount(resource_numbers(differences)[rows.to_numpy()], minlength=len(resources)) > 0

    status = resources["status"].cat.set_categories(list(MARKS))
    is_new = (
        (status == Status.MISSING)
        & (resources["action"] == Action.CREATE)
        & has(differences["origin"] == Origin.SOURCE)
    )
    is_accepted = (status == Status.IN_SYNC) & has(differences["ignored_as"] == Ignored.RULE)
    return status.mask(is_new, _NEW).mask(is_accepted, _ACCEPTED)


def status_word(result: Result, resource: str) -> str:
    return str(_words(result, rows_of(result.differences, resource))[resource])


def _worst_first(result: Result, drift: pd.DataFrame, words: "pd.Series[Any]") -> pd.DataFrame:
    """Errors, then drift by its impact, by failure, by topic and by what applying would do, then the rest.

    It adds columns: `word` is from `words`, `topic` is that of a resource's worst drift, `rows` is how many drifted
    fields it has, and `number` is its position in `resources`.
    """
    resources, topics = result.resources, drift["topic"].cat
    # Missing, orphaned and drifted resources rank alike, so that their impact and their action decide.
    severity = words.mask(resources["status"].isin(DRIFT_STATUSES), Status.DRIFTED.value)
    impact_ranks = {key: _IMPACT_RANKS[impact.level] for key, impact in result.impacts.items()}
    worst = np.full(len(resources), len(Topic))
    np.minimum.at(worst, resource_numbers(drift), topics.codes.to_numpy())
    ranked = resources.assign(
        word=words,
        topic=pd.Categorical.from_codes(np.where(worst < len(Topic), worst, -1), topics.categories),
        rows=np.bincount(resource_numbers(drift), minlength=len(resources)),
        number=np.arange(len(resources)),
        severity=severity,
        impact_rank=pd.Series(impact_ranks, dtype="float64"),
        passes=~resources["fails"].fillna(False),
    )
    order = ["severity", "impact_rank", "passes", "topic", "action", "rows"]
    ranked = ranked.sort_values(order, ascending=[name != "rows" for name in order], kind="stable")
    return ranked.drop(columns=["severity", "impact_rank", "passes"])


class Destruction(NamedTuple):
    """A resource that applying would replace or delete."""

    resource: str
    action: str
    impact: Impact
    triggers: list[Row]  # Its rows of `replacements`.
    outcome: str  # What `outcome_of` says.
    along: list["Destruction"]  # The resources that are deleted with it, worst first.


def outcome_of(owner: Row) -> str:
    """For a row of `resources` whose action is replace or delete. Few deployers delete an object to change it."""
    if owner["action"] == Action.DELETE:
        return "applying deletes it, and then fails to create it" if owner["fails"] else "applying deletes it"
    if owner["fails"] is None:
        return NEEDS_A_REPLACEMENT
    return f"applying fails: {NEEDS_A_REPLACEMENT}" if owner["fails"] else "applying replaces it"


def other_failure(result: Result, resource: str) -> str | None:
    """Why applying fails, unless `outcome_of` says that already."""
    why = result.failures.get(resource)
    return None if why == NEEDS_A_REPLACEMENT else why


class Overview:
    def __init__(self, result: Result, *, folds: bool = False) -> None:
        """With `folds`, cosmetic changes are only counted, and gists stand for schemas and rules."""
        differences, resources = result.differences, result.resources
        self.result = result
        self.differences = differences[result.focus.is_shown] if result.focus else differences
        self.drift = self.differences[self.differences["is_drift"]]
        self.folds, self.gists = folds, Gists(result)
        self.listed_rows, self._cosmetic = unfolded(result, self.drift) if folds else (self.drift, self.drift[:0])
        self.words = _words(result, differences)
        self.counts = word_counts(self.words)
        self._statuses = word_counts(resources["status"])
        self.worst_first = _worst_first(result, self.drift, self.words)
        errors = resources[resources["status"] == Status.ERROR]
        # A narrow role gets a row for each of dozens of kinds, which must not push the others out of a summary.
        self.errors = errors.iloc[np.argsort(errors["name"].to_numpy() == "*", kind="stable")]
        self.drifting = self.worst_first[self.worst_first["status"].isin(DRIFT_STATUSES)]
        if result.focus:
            self.drifting = self.drifting[self.drifting["rows"] > 0]
        was_compared = resources["status"].isin([Status.DRIFTED, Status.IN_SYNC])
        self._local = resources.index[was_compared & (resources["basis"] == Basis.LOCAL)]
        self.applications = _by_application(result, self.words)
        self.footnotes = self._footnotes()

    @property
    def headline(self) -> str:
        untracked = self._statuses.get(Status.UNTRACKED)
        return f"{self._verdict()}; {untracked:,} untracked and not compared" if untracked else self._verdict()

    def _verdict(self) -> str:
        total = counted(len(self.result.resources), "resource")
        drifting, errors = sum(self._statuses.get(status, 0) for status in DRIFT_STATUSES), len(self.errors)
        if self.result.status is Status.IN_SYNC and Status.IN_SYNC not in self._statuses:
            return "No unmanaged object in the inventory"
        if self.result.status is Status.IN_SYNC:
            return f"No drift in {counted(self._statuses[Status.IN_SYNC], 'resource')}"
        if self.result.status is Status.DRIFTED:
            return f"Drift in {drifting:,} of {total}"
        if drifting:
            return f"Drift in {drifting:,} of {total}, and {errors:,} could not be checked"
        if errors:
            return f"{errors:,} of {total} could not be checked"
        return "Nothing was compared"

    def _footnotes(self) -> tuple[str, ...]:
        notes, result = [], self.result
        if result.focus:
            shown = f"{len(self.drift):,} of {counted(len(result.drift), 'drifted field')}"
            notes.append(f"Only what is known to be written {result.focus.words} is shown: {shown}.")
        if self.applications.sentence:
            notes.append(self.applications.sentence)
        if result.inventory is not None:
            notes.append(coverage_sentence(result.inventory))
        if count := len(self._cosmetic):
            places = counted(len(self._cosmetic.index.unique(0)), "resource")
            notes.append(f"Folded: {counted(count, 'cosmetic change')} in {places}, which --all-rows lists.")
        if ignored := self._ignored_counts():
            notes.append(f"Ignored differences: {', '.join(ignored)}.")
        if count := len(self._local):
            notes.append(f"Compared locally, with no dry-run: {counted(count, 'resource')}.")
        return tuple(notes)

    def _ignored_counts(self) -> list[str]:
        rows, counts = self.differences, word_counts(self.differences["ignored_as"])
        if self.result.rules.subresources != "all":  # Then only a controller's write is ignored for its subresource.
            paths = rows.index.get_level_values("path")[rows["ignored_as"] == Ignored.SUBRESOURCE]
            counts[_AUTOSCALER] = int(paths.str.lower().str.endswith("replicas").sum())
            others = counts.pop(Ignored.SUBRESOURCE, 0) - counts[_AUTOSCALER]
            counts[Ignored.CONTROLLER] = counts.get(Ignored.CONTROLLER, 0) + others
        return [counted(counts[key], noun) + rest for key, (noun, rest) in _IGNORED_WORDS.items() if counts.get(key)]

    def unanswered(self) -> int:
        """How many resources were compared with no answer to a dry-run. A refusal is an answer."""
        replacements, warnings = self.result.replacements, self.result.warnings
        replaced = replacements.index.get_level_values("resource")[replacements["evidence"] == Evidence.SERVER]
        rejected = warnings.loc[warnings["code"] == Code.DRY_RUN_REJECTED, "resource"]
        return len(set(self._local) - {*replaced, *rejected})

    def ignored_manager_names(self) -> list[str]:
        """The managers whose writes were taken for a controller's. The one with the most fields is first."""
        by_controllers = self.differences["ignored_as"].isin([Ignored.CONTROLLER, Ignored.SUBRESOURCE])
        counts = word_counts(self.differences.loc[by_controllers, "manager"])
        return sorted(counts, key=lambda name: -counts[name])

    def ignored_managers(self, quote: Callable[[str], str] = str) -> list[str]:
        """A sentence that names them, if there are any."""
        names = self.ignored_manager_names()
        if not names:
            return []
        listed = ", ".join(map(quote, names[:_MOST_MANAGERS]))
        more = f" and {len(names) - _MOST_MANAGERS:,} more" if len(names) > _MOST_MANAGERS else ""
        return [f"Ignored managers: {listed}{more}."]

    def ignored_differences(self) -> pd.DataFrame:
        """The differences that are not drift, without bookkeeping."""
        ignored_as = self.differences["ignored_as"]
        return in_path_order(self.differences[ignored_as.notna() & (ignored_as != Ignored.BOOKKEEPING)])

    def drift_by_resource(self, limit: int | None = None) -> Iterator[tuple[Row, list[Row]]]:
        """Each drifting resource with its rows of `drift`, worst first, up to `limit` rows in all."""
        room = len(self.drift) + len(self.drifting) if limit is None else limit
        resources = self.listed_resources.head(room)
        rows_before = resources["rows"].cumsum() - resources["rows"]
        resources = resources[rows_before < room]
        drift = self.listed_rows[np.isin(resource_numbers(self.listed_rows), resources["number"])]
        rows = grouped(in_path_order(drift).groupby(level="resource").head(room), "resource")
        for resource in rows_as_dicts(resources):
            shown = rows.get(resource["resource"], [])[:room]
            room -= len(shown)
            yield resource, [row | {"gist": self._gist(resource, row)} for row in shown]

    @cached_property
    def listed_resources(self) -> pd.DataFrame:
        """`drifting`, less those of which every row is folded. Its `rows` counts what is left."""
        sizes = np.bincount(resource_numbers(self.listed_rows), minlength=len(self.words))[self.drifting["number"]]
        return self.drifting.assign(rows=sizes)[(sizes > 0) | (self.drifting["rows"] == 0)]

    def _gist(self, owner: Row, row: Row) -> list[str]:
        key = owner["resource"]
        if owner["word"] == _NEW:
            return self.gists.of_new(key) if self.folds else [": ".join(pair) for pair in self.gists.contents(key)]
        if owner["status"] == Status.UNMANAGED:
            return self.gists.of_binding(key)
        if not row.get("is_gist"):
            return []
        if row["topic"] == Topic.SCHEMA:
            return self.gists.of_definition(key) or ["its schema is only written differently"]
        return self.gists.of_role(key) or ["its rules are written differently, and give the same rights"]

    def destructions(self) -> list[Destruction]:
        """One for each resource that applying would replace or delete, data loss first. A cascade is one."""
        triggers, impacts = grouped(in_path_order(self.result.replacements), "resource"), self.result.impacts
        keys = sorted(impacts, key=lambda key: _IMPACT_RANKS[impacts[key].level])
        found = {
            key: Destruction(key, owner["action"], impacts[key], triggers.get(key, []), outcome_of(owner), [])
            for key, owner in zip(keys, rows_as_dicts(self.result.resources.loc[keys]), strict=True)
        }
        for key in keys:
            if cause := found.get(self.result.taken_by.get(key, "")):
                cause.along.append(found.pop(key))
        return list(found.values())

    def failures(self) -> dict[str, str]:
        """Why each next apply that fails does so. Those that only need a replacement are among the destructions."""
        return {key: why for key in self.result.failures if (why := other_failure(self.result, key))}

    def warnings(self) -> dict[str, list[Row]]:
        """The rows of `warnings`, by code."""
        return grouped(self.result.warnings.sort_values("code", kind="stable"), "code")


def grouped(frame: pd.DataFrame, key: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows_as_dicts(frame):
        groups[row[key]].append(row)
    return dict(groups)


class Tally(NamedTuple):
    application: str
    counts: dict[str, int]  # In the order of the statuses, which has the worst first.

    @property
    def errors(self) -> int:
        return self.counts.get(Status.ERROR, 0)

    @property
    def drifting(self) -> int:
        return sum(self.counts.get(status, 0) for status in (*DRIFT_STATUSES, _NEW))

    @property
    def words(self) -> str:
        return ", ".join(f"{count:,} {status}" for status, count in self.counts.items())


class Applications(NamedTuple):
    in_question: list[Tally]  # Those with errors or drift, worst first.
    others: int

    @property
    def sentence(self) -> str:
        """For a footnote. Empty unless there are several."""
        total = len(self.in_question) + self.others
        return f"Applications with drift or errors: {len(self.in_question):,} of {total:,}." if total > 1 else ""


def _by_application(result: Result, words: "pd.Series[Any]") -> Applications:
    sizes: Any = words.groupby([result.titles, words], observed=True).size()
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for (application, status), size in sizes.items():
        counts[application][status] = int(size)
    tallies = [Tally(*pair) for pair in counts.items()]
    in_question = [tally for tally in tallies if tally.errors or tally.drifting]
    in_question.sort(key=lambda tally: (not tally.errors, -tally.drifting, tally.application))
    return Applications(in_question, len(tallies) - len(in_question))
