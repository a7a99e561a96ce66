"""Fits Markdown lists into a comment: every item's own line first, and then details in turns."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from kdrift_nb.render.overview import counted

_FOLD_START, _FOLD_END = "<details><summary>Details</summary>\n", "\n</details>"
_CUT_BYTES = 80  # Kept free for each line that says what was cut.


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


class Section(NamedTuple):
    title: str
    items: list[Bullet]


def fitted(sections: list[Section], room: int) -> list[str]:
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
