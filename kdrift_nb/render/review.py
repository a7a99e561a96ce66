"""What a reviewer reads, before it is Markdown or text: the gate's verdict, drift by origin, and like warnings."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from kdrift_nb.model.markers import SECRET
from kdrift_nb.model.values import listed
from kdrift_nb.model.vocabulary import Origin, State, Status, Topic
from kdrift_nb.render.folding import condensed
from kdrift_nb.render.line_diff import Line, line_diff, lines_of
from kdrift_nb.render.overview import Overview, Row, counted, excerpts, wanted_value
from kdrift_nb.results.gate import Decision

_TITLES = {
    Origin.SOURCE: "This change (live -> new)",
    Origin.CLUSTER: "Edits in the cluster (declared -> live)",
    Origin.UNKNOWN: "Origin not known (declared -> live)",
}
_UNMANAGED = "Live, and declared nowhere"
_NEWS = {State.APPEARED: "new", State.CHANGED: "new value", State.UNKNOWN: "may be new"}


class ResourceRows(NamedTuple):
    """A resource, with those of its rows of `drift` that have one origin."""

    owner: Row
    rows: list[Row]

    @property
    def fields(self) -> list[Row]:
        return condensed([row for row in self.rows if row["path"] != "." and not row["gist"]])

    @property
    def gist(self) -> list[str]:
        return [line for row in self.rows for line in row["gist"]]


def by_origin(view: Overview, decision: Decision, limit: int | None = None) -> dict[str, list[ResourceRows]]:
    """Under each origin's title, what fails the gate and then the rest, each worst first. `limit` is of rows.

    What a deletion takes along is left out: it stands under that deletion.
    """
    found: dict[str, list[ResourceRows]] = {title: [] for title in (*_TITLES.values(), _UNMANAGED)}
    for owner, rows in view.drift_by_resource(limit):
        if owner["resource"] in view.result.taken_by:
            continue
        for origin in {row["origin"] for row in rows} or {Origin.SOURCE}:  # With no row, a plan replaces it.
            title = _UNMANAGED if owner["status"] == Status.UNMANAGED else _TITLES[origin]
            found[title].append(ResourceRows(owner, [row for row in rows if row["origin"] == origin]))
    if not decision.is_plain:
        for entries in found.values():
            entries.sort(key=lambda entry: not failing_conditions(decision, entry))
    return {title: entries for title, entries in found.items() if entries}


def failing_conditions(decision: Decision, entry: ResourceRows) -> list[str]:
    """None where the gate is the plain one, which all drift fails."""
    resource = entry.owner["resource"]
    fails = not entry.rows or any(decision.fails_at(resource, row["path"]) for row in entry.rows)
    return list(decision.conditions_by_resource.get(resource, ())) if fails and not decision.is_plain else []


def news(decision: Decision, row: Row) -> str | None:
    state = decision.state(row["resource"], row["path"])
    return _NEWS.get(state) if state else None


def who(row: Row, quote: Callable[[str], str] = str) -> str | None:
    """Without a log, the server tells when a manager last wrote the object, and not when it wrote this field."""
    manager = row["manager"] and quote(row["manager"])
    if row["user"]:
        tool = f" with {manager}" if manager else ""
        if row["candidates"]:
            return f"{quote(row['candidates'])}{',' * bool(tool)}{tool}"
        return f"{quote(row['user'])}{tool}, {row['written_at']:%Y-%m-%d %H:%M:%S} UTC"
    if manager and row["changed_at"]:
        did = "made" if row["path"] == "." else "last wrote"
        return f"{manager}, which {did} the object {row['changed_at']:%Y-%m-%d %H:%M} UTC"
    return str(manager) if manager else None


def from_and_to(row: Row, length: int) -> tuple[str | None, str | None]:
    """A change of the source goes from the live value. Any other difference goes to it.

    An image is never cut, since its tag comes last. Nor is a variable that stands for several fields.
    """
    wanted, live = wanted_value(row), row["live"]
    if row["topic"] != Topic.IMAGE and row.get("title", row["path"]) == row["path"]:
        wanted, live = excerpts(wanted, live, length)
    return (live, wanted) if row["origin"] == Origin.SOURCE else (wanted, live)


def diff_lines(row: Row) -> list[str]:
    """A unified diff in the direction of `from_and_to`. It is empty unless a value has several lines."""
    if row["origin"] == Origin.SOURCE:
        return unified(row["live"], wanted_value(row), ("live", "new"))
    return unified(wanted_value(row), row["live"], ("declared", "live"))


def unified(before: str | None, after: str | None, names: tuple[str, str]) -> list[str]:
    if before == after or max(len(lines_of(before)), len(lines_of(after))) < 2:
        return []
    return list(map(_as_text, line_diff(before, after, names)))


def _as_text(line: Line) -> str:
    return f"{line.sign or '#'} {line.before}{line.marked}{line.after}"


def gate_sentences(decision: Decision) -> list[str]:
    """Nothing for the plain gate, where the headline says it all."""
    if decision.is_plain:
        return []
    counts = {
        condition: sum(condition in met for met in decision.conditions_by_resource.values())
        for condition in decision.fail_on
    }
    if decision.passes:
        return [f"The gate passes: nothing meets {' or '.join(decision.fail_on)}."]
    causes = [f"{condition} ({counted(count, 'resource')})" for condition, count in counts.items() if count]
    if undecided := dict.fromkeys(one.condition for one in decision.undecided):
        causes.insert(0, f"{' and '.join(undecided)}, which could not be checked")
    if decision.result.status is Status.ERROR:
        causes.insert(0, "what could not be checked")
    sentences = [f"The gate fails on {', '.join(causes)}."]
    drift = decision.result.drift
    if any(decision.state(*key) is State.UNKNOWN for key in drift.index[drift["live"].isin([SECRET])]):
        sentences.append("A secret compares with the baseline's only if both were collected with one digest key.")
    return sentences


def undecided_by_cause(decision: Decision) -> dict[str, list[str]]:
    """The resources on which the gate lacks evidence, by the conditions and the reason."""
    conditions: dict[tuple[str, str], list[str]] = defaultdict(list)
    for resource, condition, why in decision.undecided:
        conditions[resource, why].append(condition)
    found = defaultdict(list)
    for (resource, why), names in conditions.items():
        found[f"{' and '.join(names)}: {why}"].append(resource)
    return dict(found)


def undecided_by_resource(decision: Decision) -> dict[str, str]:
    causes = undecided_by_cause(decision).items()
    return {key: f"The gate cannot decide {cause}" for cause, keys in causes for key in keys}


def undecided_sentences(decision: Decision) -> list[str]:
    return [
        f"cannot decide {cause} This goes for {listed(keys)}." for cause, keys in undecided_by_cause(decision).items()
    ]


def like_warnings(rows: list[Row]) -> dict[str, list[Row]]:
    """The warnings of one code, by their message."""
    found = defaultdict(list)
    for row in rows:
        found[row["message"]].append(row)
    return dict(found)
