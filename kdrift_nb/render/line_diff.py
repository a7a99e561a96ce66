"""A line diff of two long values."""

import difflib
import json
import re
from os.path import commonprefix
from typing import NamedTuple

from kdrift_nb.render.safe import cut

_CONTEXT = 2
_MOST_LINES = 200
_MOST_COMPARED = 2000  # difflib takes quadratic time on some inputs.
_LONG = 120


class Line(NamedTuple):
    sign: str  # "-" is wanted and "+" is live; " " is both, and "" a remark.
    number: int | None
    before: str
    marked: str = ""  # The part that differs from the line's counterpart.
    after: str = ""


def spaces_shown(text: str) -> str:
    """Marks the white space that ends a line."""
    stripped = text.rstrip(" \t\r")
    return stripped + text[len(stripped) :].translate({32: "\u00b7", 9: "\u2192", 13: "\u240d"})


def needs_diff(*values: str | None) -> bool:
    return any(
        value and (len(value) > _LONG or "\n" in value or (value.startswith('"') and "\\n" in value))
        for value in values
    )


def _split(cell: str | None) -> list[str]:
    if cell and re.fullmatch(r'"(?:[^"\\\n]|\\.)*"', cell):  # A text that is itself JSON is quoted in the frames.
        try:
            cell = json.loads(cell)
        except ValueError:
            return [cell]
    return cell.split("\n") if cell else []


def _marked(sign: str, number: int, text: str, other: str | None) -> Line:
    if other is None:
        return Line(sign, number, cut(spaces_shown(text), 4 * _LONG))
    start = len(commonprefix([text, other]))
    end = len(text) - len(commonprefix([text[start:][::-1], other[start:][::-1]]))
    shown = spaces_shown(text)
    before = shown[:start] if start <= _LONG else "..." + shown[start - _LONG // 2 : start]
    return Line(sign, number, before, cut(shown[start:end], 4 * _LONG), cut(shown[end:], _LONG))


def line_diff(wanted: str | None, live: str | None) -> list[Line]:
    old, new = _split(wanted), _split(live)
    remarks = []
    if old and new and (old[-1] == "") != (new[-1] == ""):
        remarks.append(
            Line("", None, f"Only the {'declared' if old[-1] == '' else 'live'} value ends with a line break.")
        )
    old, new = (lines[:-1] if lines[-1:] == [""] else lines for lines in (old, new))
    skipped = max(0, len(commonprefix([old, new])) - _CONTEXT)
    tail = max(0, len(commonprefix([old[skipped:][::-1], new[skipped:][::-1]])) - 2 * _CONTEXT)
    old, new = (lines[skipped : len(lines) - tail] for lines in (old, new))
    found: list[Line] = []
    for group in difflib.SequenceMatcher(None, old[:_MOST_COMPARED], new[:_MOST_COMPARED]).get_grouped_opcodes(
        _CONTEXT
    ):
        found += [Line("", None, "...")] * bool(found)
        for tag, a, b, c, d in group:
            sides = (
                [(" ", new, c, d, [])] if tag == "equal" else [("-", old, a, b, new[c:d]), ("+", new, c, d, old[a:b])]
            )
            for sign, lines, first, last, others in sides:
                for n in range(first, last):
                    found.append(
                        _marked(
                            sign, skipped + n + 1, lines[n], others[n - first] if len(others) == last - first else None
                        )
                    )
    if found[_MOST_LINES:] or old[_MOST_COMPARED:] or new[_MOST_COMPARED:]:
        remarks.append(Line("", None, "The diff is cut here. The frames have the whole values."))
    return found[:_MOST_LINES] + remarks
