"""The few lines that a report leads with: for each release or application, what applying does that matters."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from kdrift_nb.analysis.permissions import role_of_binding
from kdrift_nb.model.keys import CRD, RBAC
from kdrift_nb.model.paths import parse_path
from kdrift_nb.model.values import listed
from kdrift_nb.model.vocabulary import Action, Origin, RightChange, Status, Topic
from kdrift_nb.render.gists import short_path
from kdrift_nb.render.overview import Overview, Row, Tally, excerpts, grouped, rows_as_dicts, wanted_value
from kdrift_nb.results.frames import word_counts
from kdrift_nb.results.questions import applications_frame

_OTHERS = "Outside any release or application"
_MOST_LINES = 5  # With one label.
_MOST_NAMES = 3
_VALUE_LENGTH = 60
_LABELS = ("destroys", "fails", "restarts", "grants", "security", "image", "capacity", "rotates", "skips")
_AS_VALUES = (Topic.SECURITY, Topic.IMAGE, Topic.CAPACITY)


class Highlights(NamedTuple):
    tally: Tally
    charts: str | None  # From which chart to which.
    lines: list[tuple[str, str]]  # Each label with its text.


def highlights(view: Overview) -> list[Highlights]:
    """Resources with no application have theirs only if the source changes several. Anything less is short as it is."""
    result = view.result
    is_previewed = view.drift["origin"] == Origin.SOURCE
    changes = view.drift[is_previewed & view.drift["topic"].isin([*_AS_VALUES, Topic.SECRET])]
    rows = grouped(changes, "resource")
    titles = result.titles.astype("string").fillna(_OTHERS)
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    rights = dict(view.gists.rights(RightChange.GAINED))
    for owner in rows_as_dicts(view.drifting.assign(title=titles)) if len(view.drifting) else ():
        for label, text in _of_resource(view, owner, rows.get(owner["resource"], []), rights):
            found[owner["title"]][label].append(text)
    tallies = list(view.applications.in_question)
    if _OTHERS in found and (titles[view.drift.index[is_previewed].unique(0)] == _OTHERS).sum() > 1:
        tallies.append(Tally(_OTHERS, word_counts(view.words[titles == _OTHERS])))
    charts = applications_frame(result.resources, result.titles, result.live_charts, {}) if tallies else None
    moves = {} if charts is None else {row["application"]: _move(row) for row in rows_as_dicts(charts)}
    return [Highlights(one, moves.get(one.application), list(_lines(found[one.application]))) for one in tallies]


def _move(row: Row) -> str | None:
    live, chart = row["chart_live"], row["chart"]
    return f"{live} -> {chart}" if live and chart and live != chart else chart


def _of_resource(
    view: Overview, owner: Row, rows: list[Row], rights: dict[str, list[str]]
) -> Iterator[tuple[str, str]]:
    """`rights` are those that no resource has told yet. A binding tells those of a role that does not change."""
    key, impact = owner["resource"], view.result.impacts.get(owner["resource"])
    if owner["fails"]:
        yield "fails", key
    elif impact and key not in view.result.taken_by:
        yield "destroys", f"{key} ({impact.level})"
    if owner["action"] == Action.NONE and owner["kind"] == CRD.kind:
        yield "skips", f"CRD {owner['name']}"
    if owner["restarts"]:
        yield "restarts", key
    if owner["topic"] == Topic.ACCESS and owner["status"] != Status.UNMANAGED:
        role = role_of_binding(view.result.record(key)) or key
        name = role.replace(f".{RBAC}", "", 1)
        yield from (("grants", f"{name}: {text}") for text in rights.pop(role, ()))
    for row in rows if owner["action"] not in (Action.NONE, Action.DELETE) else ():
        if row["path"] == ".":
            if row["topic"] == Topic.SECURITY:
                yield "security", f"{key} is new"
        elif row["topic"] == Topic.SECRET:
            yield "rotates", f"{key} {row['path']}"
        elif row["topic"] == Topic.IMAGE:
            yield "image", _change(row["live"], wanted_value(row))
        else:
            change = _change(*excerpts(row["live"], wanted_value(row), _VALUE_LENGTH))
            yield row["topic"], f"{key} {short_path(parse_path(row['path']))}: {change}"


def _change(before: str | None, after: str | None) -> str:
    return f"{before or '(absent)'} -> {after or '(absent)'}"


def _lines(by_label: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    for label in _LABELS:
        texts = by_label.get(label, [])
        if label == "image":
            texts = [f"{text} ({count:,} containers)" if count > 1 else text for text, count in Counter(texts).items()]
        if label in ("grants", *_AS_VALUES):
            yield from ((label, text) for text in texts[:_MOST_LINES])
            if len(texts) > _MOST_LINES:
                yield label, f"and {len(texts) - _MOST_LINES:,} more"
        elif texts:
            yield label, listed(texts, _MOST_NAMES)
