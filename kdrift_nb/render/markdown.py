"""A report for a pull request comment."""

import re
from collections.abc import Iterable, Iterator

from kdrift_nb.render.overview import Destruction, Overview, Row, contrasted, counted, rows_as_dicts
from kdrift_nb.render.safe import cut, one_line
from kdrift_nb.results.result import Result

# GitHub takes 65,536 characters. Each section has its own share, so that none can crowd out another.
_ERRORS_BYTES = 8_000
_DESTRUCTIONS_BYTES = 10_000
_DRIFT_BYTES = 32_000
_WARNINGS_BYTES = 8_000

_MOST_ROWS = 1000  # This is more than any section has room for.
_MOST_TRIGGERS = 5
_VALUE_LENGTH = 200
_MANAGER_LENGTH = 60


def report(result: Result) -> str:
    overview = Overview(result)
    counts = "".join(f" {status.capitalize()}: {count:,}." for status, count in overview.counts.items())
    lines = [
        f"### {overview.headline}",
        "",
        f"Context {code(result.context)}, {result.taken_at:%Y-%m-%d %H:%M} UTC.{counts}",
        *overview.footnotes,
        *overview.ignored_managers(lambda name: code(name, _MANAGER_LENGTH)),
        *_errors(overview),
        *_destructions(overview),
        *_section("Drift", _drift_items(overview), total=len(overview.drift), noun="row", room=_DRIFT_BYTES),
        *_warnings(overview),
    ]
    return "\n".join(lines) + "\n"


def code(text: str | None, length: int = 400) -> str:
    """A code span. In one, and outside any table, nothing is markup: not HTML, a pipe, a dollar or a mention."""
    if text is None:
        return "*absent*"
    text = one_line(cut(text, length)) or '""'
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * (longest_run + 1)
    # Markdown strips one space from each end, and would take a backtick at an end for part of the fence.
    if text.strip() and (text[0] in "` " or text[-1] in "` "):
        text = f" {text} "
    return f"{fence}{text}{fence}"


def _section(title: str, items: Iterable[str], *, total: int, noun: str, room: int) -> list[str]:
    """As many of the items as fit in `room` bytes, and a line that says how many of `total` did not."""
    if not total:
        return []
    shown = []
    for item in items:
        room -= len(f"{item}\n".encode())
        if room < 0:
            break
        shown.append(item)
    if left_out := total - len(shown):
        more = counted(left_out, f"more {noun}")
        shown.append(f"\n*Cut to fit a comment: {more} not shown. The HTML report has more.*")
    return ["", f"#### {title}", "", *shown]


def _errors(overview: Overview) -> list[str]:
    rows = rows_as_dicts(overview.errors.head(_MOST_ROWS))
    items = (f"- {code(row['resource'])}: {code(row['error'])}" for row in rows)
    return _section("Could not be checked", items, total=len(overview.errors), noun="resource", room=_ERRORS_BYTES)


def _destructions(overview: Overview) -> list[str]:
    found = overview.destructions()
    items = map(_destruction, found)
    return _section(
        "Applying would replace or delete", items, total=len(found), noun="resource", room=_DESTRUCTIONS_BYTES
    )


def _destruction(destruction: Destruction) -> str:
    impact, triggers = destruction.impact, destruction.triggers
    lines = [f"- **{impact.level}**, {destruction.action} {code(destruction.resource)}: {code(impact.sentence)}"]
    for row in triggers[:_MOST_TRIGGERS]:
        lines.append(f"  - {code(row['path'])} ({row['evidence']}): {code(row['message'])}")
    if len(triggers) > _MOST_TRIGGERS:
        lines.append(f"  - *and {counted(len(triggers) - _MOST_TRIGGERS, 'more path')}, cut to fit*")
    return "\n".join(lines)


def _drift_items(overview: Overview) -> Iterator[str]:
    """One item for each row of `drift`. The first of a resource also has the resource's own line."""
    for resource, rows in overview.drift_by_resource(_MOST_ROWS):
        for position, row in enumerate(rows):
            lines = []
            if position == 0:
                lines.append(f"- {code(resource['resource'])}: **{resource['status']}**, action {resource['action']}")
            if row["path"] != ".":
                lines.append(_field(row))
            yield "\n".join(lines)


def _field(row: Row) -> str:
    wanted, live = contrasted(row, _VALUE_LENGTH)
    owner = f", owned by {code(row['manager'])}" if row["manager"] else ""
    return f"  - {code(row['path'])}: declared {code(wanted)}, live {code(live)} (origin {row['origin']}{owner})"


def _warnings(overview: Overview) -> list[str]:
    rarest_code_first = sorted(overview.warnings().values(), key=len)
    rows = [row for group in rarest_code_first for row in group]
    return _section("Warnings", map(_warning, rows), total=len(rows), noun="warning", room=_WARNINGS_BYTES)


def _warning(row: Row) -> str:
    parts = [code(row[column]) for column in ("resource", "path", "message") if row[column]]
    return f"- {row['code']}: {' '.join(parts)}"
