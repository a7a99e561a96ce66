"""A report for a pull request comment."""

import re
import textwrap
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from kdrift_nb.io.files import TextOutput
from kdrift_nb.render import review
from kdrift_nb.render.highlights import Highlights, highlights
from kdrift_nb.render.overview import Destruction, Overview, Row, counted
from kdrift_nb.render.safe import cut, one_line
from kdrift_nb.results.gate import Decision

_COMMENT_BYTES = 62_000  # GitHub takes 65,536 characters, and a workflow may add some.
_VALUE_LENGTH = 200
_MANAGER_LENGTH = 60
_MOST_DIFF_LINES = 40
_MOST_NAMES = 3  # Beside one warning.

_FOLD_START, _FOLD_END = "<details><summary>Details</summary>\n", "\n</details>"
_CUT_BYTES = 80  # Kept free for each line that says what was cut.
OUTPUT = TextOutput("a Markdown report", rb"### .*\s+(\*\*.*\s+)*Context `")


def report(decision: Decision, *, all_rows: bool = False) -> str:
    result, view = decision.result, Overview(decision.result, folds=not all_rows)
    counts = "".join(f" {status.capitalize()}: {count:,}." for status, count in view.counts.items())
    top = [
        f"### {view.headline}",
        "",
        *(f"**{sentence}**\n" for sentence in review.gate_sentences(decision)),
        f"Context {code(result.context)}, {result.taken_at:%Y-%m-%d %H:%M} UTC.{counts}",
    ]
    notes = " ".join([*view.footnotes, *view.ignored_managers(lambda name: code(name, _MANAGER_LENGTH))])
    sections = [
        Section(
            "The gate cannot decide", [_undecided(*group) for group in review.undecided_by_cause(decision).items()]
        ),
        Section("By application", list(map(_application, highlights(view)))),
        Section("Replacements and deletions", list(map(_destruction, view.destructions()))),
        Section("Applying fails", [_with_reason(*failure) for failure in view.failures().items()]),
        Section("Could not be checked", [_with_reason(*error) for error in view.errors["error"].items()]),
        *(
            Section(title.replace("->", "\u2192"), [_drift(decision, entry) for entry in entries])
            for title, entries in review.by_origin(view, decision).items()
        ),
        Section("Warnings", [_warnings(*group) for group in view.warnings().items()]),
    ]
    body = _fitted(sections, _COMMENT_BYTES - len("\n".join([*top, notes]).encode()))
    return "\n".join([*top, *body, "", notes]).rstrip("\n") + "\n"


def code(text: str | None, length: int = 600) -> str:
    """A code span. In one, and outside any table, nothing is markup: not HTML, a pipe, a dollar or a mention."""
    if text is None:
        return "*absent*"
    text = one_line(cut(text, length)) or '""'
    fence = _fence(text, 1)
    # Markdown strips one space from each end, and would take a backtick at an end for part of the fence.
    if text.strip() and (text[0] in "` " or text[-1] in "` "):
        text = f" {text} "
    return f"{fence}{text}{fence}"


def _fence(text: str, shortest: int) -> str:
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(longest_run + 1, shortest)


@dataclass
class Bullet:
    head: str
    details: Iterable[str] = ()  # List items. They are made only as far as there is room.
    total: int = 0  # Of the details.
    is_folded: bool = True
    shown: list[str] = field(default_factory=list)

    def text(self) -> str:
        if not self.shown:
            return f"- {self.head}"
        lines = list(self.shown)
        if left_out := self.total - len(self.shown):
            lines.append(f"- *Cut here: {left_out:,} more.*")
        if self.is_folded:
            lines = [_FOLD_START, *lines, _FOLD_END]
        return f"- {self.head}\n" + textwrap.indent("\n".join(lines), "  ")


def _application(found: Highlights) -> Bullet:
    tally, charts, lines = found
    head = f"{code(tally.application)} ({code(charts)})" if charts else code(tally.application)
    details = (f"- {label}: {code(text)}" for label, text in lines)
    return Bullet(f"{head}: {tally.words}", details, len(lines), is_folded=False)


def _destruction(destruction: Destruction) -> Bullet:
    resource, _, impact, triggers, outcome, along = destruction
    details = chain(
        (f"- {code(row['path'])} ({row['evidence']}): {code(row['message'])}" for row in triggers),
        (f"- With it: **{one.impact.level}**, {code(one.resource)}. {code(one.impact.sentence)}" for one in along),
    )
    head = f"**{impact.level}**, {code(resource)}: {outcome}. {code(impact.sentence)}"
    return Bullet(head, details, len(triggers) + len(along))


def _with_reason(resource: Hashable, reason: str) -> Bullet:
    return Bullet(code(str(resource)), [f"- {code(reason)}"], 1, is_folded=False)


def _undecided(cause: str, resources: list[str]) -> Bullet:
    details = (f"- {code(resource)}" for resource in resources)
    return Bullet(f"{code(cause)} ({counted(len(resources), 'resource')})", details, len(resources))


def _drift(decision: Decision, entry: review.ResourceRows) -> Bullet:
    owner, fields = entry.owner, entry.fields
    facts = [counted(len(fields), "field") if fields else owner["word"], f"action {owner['action']}"]
    facts += sorted(set(filter(None, (review.news(decision, row) for row in entry.rows))))
    facts += filter(None, (_who(row) for row in entry.rows if row["path"] == "."))
    if failing := review.failing_conditions(decision, entry):
        facts.append(f"**fails on {', '.join(failing)}**")
    details = chain((f"- {code(line)}" for line in entry.gist), (_field(decision, row) for row in fields))
    return Bullet(f"{code(owner['resource'])}: {', '.join(facts)}", details, len(entry.gist) + len(fields))


def _field(decision: Decision, row: Row) -> str:
    notes = [review.news(decision, row), _who(row)]
    said = f" ({', '.join(filter(None, notes))})" if any(notes) else ""
    if lines := review.diff_lines(row):
        return f"- {code(row['title'])}{said}\n{textwrap.indent(_diff_block(lines), '  ')}"
    before, after = review.from_and_to(row, _VALUE_LENGTH)
    return f"- {code(row['title'])}: {code(before)} \u2192 {code(after)}{said}"


def _who(row: Row) -> str | None:
    return review.who(row, lambda name: code(name, _VALUE_LENGTH))


def _diff_block(lines: list[str]) -> str:
    if len(lines) > _MOST_DIFF_LINES:
        lines = [*lines[:_MOST_DIFF_LINES], "# The diff is cut here."]
    text = "\n".join(one_line(cut(line, _VALUE_LENGTH)) for line in lines)
    fence = _fence(text, 3)
    return f"{fence}diff\n{text}\n{fence}"


def _warnings(name: str, rows: list[Row]) -> Bullet:
    """One line for a code. Its other messages are folded."""
    first, *others = (_like_warnings(*group) for group in review.like_warnings(rows).items())
    count = f" ({len(rows):,})" if len(rows) > 1 else ""
    return Bullet(f"{name}{count}: {first}", (f"- {text}" for text in others), len(others))


def _like_warnings(message: str, rows: list[Row]) -> str:
    resources = list(dict.fromkeys(row["resource"] for row in rows if row["resource"]))
    parts = [code(message)]
    if resources:
        parts.append(f"in {', '.join(map(code, resources[:_MOST_NAMES]))}")
    if len(resources) > _MOST_NAMES:
        parts.append(f"and {len(resources) - _MOST_NAMES:,} more")
    if len(rows) == 1 and rows[0]["path"]:
        parts.append(f"at {code(rows[0]['path'])}")
    return " ".join(parts)


class Section(NamedTuple):
    title: str
    items: list[Bullet]


def _fitted(sections: list[Section], room: int) -> list[str]:
    """The lines of the sections, in at most `room` bytes. Where not even the heads fit, later sections lose more."""
    sections = [section for section in sections if section.items]
    room -= sum(_size(section.title) + 2 * _CUT_BYTES for section in sections)
    kept: list[list[Bullet]] = []
    for number, section in enumerate(sections, 1):
        reserved = sum(_size(later.items[0].head) for later in sections[number:])
        kept.append([])
        for item in section.items:
            if room - _size(item.head) < reserved:
                break
            room -= _size(item.head)
            kept[-1].append(item)
    _add_details([item for items in kept for item in items], room)
    return [line for section, items in zip(sections, kept, strict=True) for line in _lines(section, items)]


def _add_details(items: list[Bullet], room: int) -> None:
    """In turns, so that one long list takes no other item's share."""
    waiting = [(item, iter(item.details)) for item in items]
    while waiting:
        turn, waiting = waiting, []
        for item, details in turn:
            if room < _CUT_BYTES:
                return
            if (detail := next(details, None)) is None:
                continue
            size = _size(detail) + (0 if item.shown else _size(_FOLD_START + _FOLD_END) + _CUT_BYTES)
            if size <= room:
                room -= size
                item.shown.append(detail)
                waiting.append((item, details))


def _lines(section: Section, items: list[Bullet]) -> list[str]:
    cuts = []
    if left_out := len(section.items) - len(items):
        cuts.append(counted(left_out, "more item"))
    if details := sum(item.total - len(item.shown) for item in items):
        cuts.append(counted(details, "more row"))
    lines = ["", f"#### {section.title}", "", *(item.text() for item in items)]
    if cuts:
        lines.append(f"\n*Cut to fit a comment: {' and '.join(cuts)} not shown. The JSON has all.*")
    return lines


def _size(text: str) -> int:
    """With the indentation and the end of each line."""
    return len(text.encode()) + 3 * (text.count("\n") + 1)
