"""A line diff of two long values."""

import difflib
import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from os.path import commonprefix
from typing import Any, NamedTuple

from kdrift_nb.render.safe import cut

_CONTEXT = 2  # Equal lines on each side of a change.
_MOST_LINES = 200
_MOST_COMPARED = 2000  # difflib takes quadratic time on some inputs.
_LONG = 120  # Characters.
_CUT = "The diff is cut here. The frames have the whole values."
_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')
_VISIBLE_SPACES = str.maketrans({" ": "\u00b7", "\t": "\u2192", "\r": "\u240d"})


class Line(NamedTuple):
    sign: str  # "-" for the first value, "+" for the second, " " for both, and "" for a remark.
    number: int | None
    before: str
    marked: str = ""  # The part that differs from the line's counterpart.
    after: str = ""
    folded: int = 0  # For a remark: the equal lines that it stands for.


def spaces_shown(text: str) -> str:
    """Makes the white space that ends a line visible."""
    stripped = text.rstrip(" \t\r")
    return stripped + text.removeprefix(stripped).translate(_VISIBLE_SPACES)


def needs_diff(*values: str | None) -> bool:
    """Whether any of these cells is too long to read side by side."""
    return any(_is_long(value) for value in values if value)


def _is_long(cell: str) -> bool:
    has_quoted_line_break = cell.startswith('"') and "\\n" in cell
    return len(cell) > _LONG or "\n" in cell or has_quoted_line_break


def line_diff(before: str | None, after: str | None, names: tuple[str, str] = ("declared", "live")) -> list[Line]:
    """`names` are what a remark calls the two values."""
    old, new = lines_of(before), lines_of(after)
    remarks = []
    if old and new and _ends_with_break(old) != _ends_with_break(new):
        side = names[0] if _ends_with_break(old) else names[1]
        remarks.append(_remark(f"Only the {side} value ends with a line break."))
    for lines in (old, new):
        if _ends_with_break(lines):
            lines.pop()

    # Equal lines at both ends are dropped first, so that a change far down a long value is still compared.
    head = max(0, len(commonprefix([old, new])) - _CONTEXT)
    tail = max(0, _common_suffix_length(old[head:], new[head:]) - 2 * _CONTEXT)
    old = old[head : len(old) - tail]
    new = new[head : len(new) - tail]

    found = list(_hunks(old[:_MOST_COMPARED], new[:_MOST_COMPARED], first_number=head + 1))
    if len(found) > _MOST_LINES or max(len(old), len(new)) > _MOST_COMPARED:
        remarks.append(_remark(_CUT))
    return found[:_MOST_LINES] + remarks


def with_folds(before: str | None, after: str | None, names: tuple[str, str] = ("declared", "live")) -> list[Line]:
    """`line_diff`, with a remark for each run of equal lines that it leaves out."""
    lines, new = line_diff(before, after, names), lines_of(after)
    found: list[Line] = []
    shown = 0  # The number of the second value's last line so far.
    for hunk in (list(run) for is_line, run in groupby(lines, lambda line: bool(line.sign)) if is_line):
        numbers = [line.number or 0 for line in hunk if line.sign != "-"]
        found += [*_fold(numbers[0] - 1 - shown if numbers else 0), *hunk]
        shown = max(numbers, default=shown)
    remarks = [line for line in lines if not line.sign and line.before != "..."]
    is_cut = any(line.before == _CUT for line in remarks)
    return [*found, *_fold(0 if is_cut else len(new) - _ends_with_break(new) - shown), *remarks]


def _fold(count: int) -> list[Line]:
    return [Line("", None, f"{count:,} unchanged line{'s' * (count > 1)}", folded=count)] if count > 0 else []


def lines_of(cell: str | None) -> list[str]:
    if cell and _JSON_STRING.fullmatch(cell):  # A text that is itself JSON is quoted in the frames.
        try:
            cell = json.loads(cell)
        except ValueError:
            return [cell]
    return cell.split("\n") if cell else []


def _ends_with_break(lines: list[str]) -> bool:
    return bool(lines) and lines[-1] == ""


def _common_suffix_length(one: Sequence[Any], other: Sequence[Any]) -> int:
    return len(commonprefix([list(reversed(one)), list(reversed(other))]))


def _remark(text: str) -> Line:
    return Line("", None, text)


def _hunks(old: list[str], new: list[str], first_number: int) -> Iterator[Line]:
    matcher = difflib.SequenceMatcher(None, old, new)
    for position, hunk in enumerate(matcher.get_grouped_opcodes(_CONTEXT)):
        if position > 0:
            yield _remark("...")
        for tag, old_start, old_end, new_start, new_end in hunk:
            old_lines, new_lines = old[old_start:old_end], new[new_start:new_end]
            if tag == "equal":
                yield from _lines(" ", first_number + new_start, new_lines, counterparts=[])
            else:
                yield from _lines("-", first_number + old_start, old_lines, counterparts=new_lines)
                yield from _lines("+", first_number + new_start, new_lines, counterparts=old_lines)


def _lines(sign: str, first_number: int, texts: list[str], counterparts: list[str]) -> Iterator[Line]:
    """Where both sides have the same number of lines, each line marks how it differs from its counterpart."""
    for offset, text in enumerate(texts):
        if len(counterparts) == len(texts):
            yield marked_line(sign, first_number + offset, text, counterparts[offset])
        else:
            yield Line(sign, first_number + offset, cut(spaces_shown(text), 4 * _LONG))


def marked_line(sign: str, number: int, text: str, counterpart: str) -> Line:
    start = len(commonprefix([text, counterpart]))
    end = len(text) - _common_suffix_length(text[start:], counterpart[start:])
    shown = spaces_shown(text)
    before = shown[:start]
    if start > _LONG:
        before = "..." + shown[start - _LONG // 2 : start]
    return Line(sign, number, before, cut(shown[start:end], 4 * _LONG), cut(shown[end:], _LONG))
