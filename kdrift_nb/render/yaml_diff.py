"""One object as YAML, with its differences as a unified diff: `-` is the wanted value, and `+` the live one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

import pandas as pd

from kdrift_nb.io.yaml_values import resolve
from kdrift_nb.model.paths import Element, Mark, Step, Trail
from kdrift_nb.model.values import parses_as_json, to_json
from kdrift_nb.model.vocabulary import Ignored
from kdrift_nb.render.line_diff import Line, lines_of, marked_line, spaces_shown, with_folds
from kdrift_nb.render.overview import Row, rows_as_dicts, wanted_value
from kdrift_nb.render.safe import cut
from kdrift_nb.results.result import Result

_UNCHANGED: Row = dict.fromkeys(("path", "is_drift", "ignored_as"))  # All that is read of a line of context.
_CONTEXT = 2  # Equal lines on each side of a change.
_SHORTEST_FOLD = 3
_LINE_LENGTH = 500
_KEY = re.compile(r'(- )?(([^\s":]+|"(\\.|[^"\\])*"):( |$))?')
_QUANTITY = re.compile(r"[0-9]+(m|[KMGT]i?)")
_PLAIN = re.compile(r"[\w/(][\w./:@=+,() -]*(?<![: ])")


class YamlLine(NamedTuple):
    sign: str  # "-", "+" or " ".
    depth: int
    text: str
    row: Row | None = None  # The row of `fields` whose change ends with this line.
    marked: tuple[int, int] = (0, 0)  # The part of the text that differs from its counterpart's.
    is_text: bool = False  # It is a line of a text, and no YAML.
    folded: int = 0  # It stands for this many equal lines of a text.
    numbers: tuple[int | None, int | None] = (None, None)  # On the declared and on the live side.

    @property
    def parts(self) -> list[tuple[str, str, bool]]:
        """Its text in pieces, each with its kind for colouring, and whether it is marked."""
        found = None if self.is_text else _KEY.match(self.text)
        split = found.end() if found else 0
        value = self.text[split:].strip()
        kind = "" if self.is_text else "number" if parses_as_json(value) and not value.startswith('"') else "string"
        cuts = sorted({0, split, *self.marked, len(self.text)})
        return [
            ("key" if end <= split else kind, self.text[start:end], self.marked[0] <= start < self.marked[1])
            for start, end in pairwise(cuts)
        ]


class Block(NamedTuple):
    is_folded: bool
    lines: list[YamlLine]

    @property
    def pairs(self) -> list[tuple[YamlLine | None, YamlLine | None]]:
        """The declared and the live side of each row, for a view side by side."""
        found: list[tuple[YamlLine | None, YamlLine | None]] = []
        run: list[YamlLine] = []
        for line in [*self.lines, None]:
            if line and line.sign != " ":
                run.append(line)
            if not line or line.sign == " " or line.row:
                declared, live = ([one for one in run if one.sign == sign] for sign in "-+")
                found += zip_longest(declared, live)
                run = []
            if line and line.sign == " ":
                found.append((line, line))
        return found


@dataclass
class _DiffNode:
    position: int | None = None  # In its list.
    row: Row | None = None
    is_change: bool = False
    children: dict[Step, "_DiffNode"] = field(default_factory=dict)
    signs: set[str] = field(default_factory=set)  # Of the sides that have anything here.

    @property
    def sign(self) -> str:
        return next(iter(self.signs)) if len(self.signs) == 1 else " "


def yaml_diff(result: Result, resource: str, shown: pd.DataFrame) -> list[Block]:
    """All drift is a change, and so is each of the `shown` rows of `fields`. The context is the live object."""
    start, end = result.differences.index.slice_locs((resource,), (resource,))
    paths = result.difference_paths
    trails = (paths.trails[number] for number in paths.numbers[start:end])
    rows = [(trail, _UNCHANGED | {"live": live}) for trail, live in result.unchanged_cells(resource)]
    rows += zip(trails, rows_as_dicts(result.differences.iloc[start:end]), strict=True)
    shown_paths = set(shown.index.get_level_values("path"))
    root = _DiffNode()
    for trail, row in sorted(rows, key=lambda pair: pair[0].text):
        is_change = bool(row["is_drift"]) or row["path"] in shown_paths
        if is_change or (row["live"] is not None and row["ignored_as"] != Ignored.BOOKKEEPING):
            _insert(root, trail, row, is_change=is_change)
    return _folded(list(_numbered(_children(root, None, 0))))


def _numbered(lines: Iterator[YamlLine]) -> Iterator[YamlLine]:
    declared = live = 0
    for line in lines:
        size = line.folded or 1
        declared, live = declared + size * (line.sign != "+"), live + size * (line.sign != "-")
        numbers = (declared if line.sign != "+" else None, live if line.sign != "-" else None)
        yield line if line.folded else line._replace(numbers=numbers)


def _insert(root: _DiffNode, trail: Trail, row: Row, *, is_change: bool) -> None:
    signs = {"-", "+"}
    if is_change:
        signs = {sign for sign, value in (("-", wanted_value(row)), ("+", row["live"])) if value is not None}
    node = root
    for step, position in zip(trail.path, trail.positions, strict=True):
        node = node.children.setdefault(step, _DiffNode(step if isinstance(step, int) else position))
        node.signs |= signs
    node.row, node.is_change = row, is_change


def _children(node: _DiffNode, own_step: Step | None, depth: int) -> Iterator[YamlLine]:
    """Elements go by position and keys by name, but the keys that identify an element come first."""
    identifying = dict(own_step.pairs) if isinstance(own_step, Element) else {}

    def order(step: Step) -> tuple[bool, int, str]:
        return step not in identifying, node.children[step].position or 0, step if isinstance(step, str) else ""

    for step in sorted(node.children, key=order):
        child = node.children[step]
        if step is Mark.ORDER:
            yield from _leaf(child, "# order: ", depth)
        elif not isinstance(step, str):
            yield from _element(child, step, depth)
        elif child.children:
            yield YamlLine(child.sign, depth, f"{_scalar(step)}:")
            yield from _children(child, step, depth + 1)
        else:
            yield from _leaf(child, f"{_scalar(step)}: ", depth)


def _element(node: _DiffNode, step: Step, depth: int) -> list[YamlLine]:
    if not node.children:
        return _leaf(node, "- ", depth)
    lines = list(_children(node, step, depth + 1))
    first, *rest = lines if node.sign == " " else _with_one_note(lines)
    if first.sign != node.sign:  # The dash must be on every side that has the element.
        return [YamlLine(node.sign, depth, "-"), first, *rest]
    start, end = first.marked
    return [first._replace(depth=depth, text=f"- {first.text}", marked=(start + 2, end + 2)), *rest]


def _with_one_note(lines: list[YamlLine]) -> list[YamlLine]:
    """An element that was added or removed is one change, if all its rows say the same of who and why."""
    rows = [line.row for line in lines if line.row]
    if len({(row["manager"], row["origin"], row["why"], row["is_drift"]) for row in rows}) > 1:
        return lines
    return [line if line.row is rows[-1] else line._replace(row=None) for line in lines]


def _leaf(node: _DiffNode, start: str, depth: int) -> list[YamlLine]:
    assert node.row is not None
    if not node.is_change:
        return _value(" ", start, node.row["live"], depth)
    wanted, live = wanted_value(node.row), node.row["live"]
    if len(lines_of(wanted)) > 1 and len(lines_of(live)) > 1:
        lines = [YamlLine(" ", depth, f"{start}|")]
        for line in with_folds(wanted, live):
            text, marked = _text_and_mark(line)
            text = text if line.sign else f"# {text}"
            lines.append(YamlLine(line.sign or " ", depth + 1, text, marked=marked, is_text=True, folded=line.folded))
    else:
        lines = _value("-", start, wanted, depth) + _value("+", start, live, depth)
        if [line.sign for line in lines] == ["-", "+"]:
            lines = [_marked_against(line, other) for line, other in zip(lines, lines[::-1], strict=True)]
    *earlier, last = lines or [YamlLine(" ", depth, start)]
    return [*earlier, last._replace(row=node.row)]


def _marked_against(line: YamlLine, other: YamlLine) -> YamlLine:
    text, marked = _text_and_mark(marked_line(line.sign, 0, line.text, other.text))
    return line._replace(marked=marked) if text == line.text else line


def _text_and_mark(line: Line) -> tuple[str, tuple[int, int]]:
    start = len(line.before) if line.marked else 0
    return line.before + line.marked + line.after, (start, start + len(line.marked))


def _value(sign: str, start: str, cell: str | None, depth: int) -> list[YamlLine]:
    if cell is None:
        return []
    texts = lines_of(cell)
    if len(texts) <= 1:
        return [YamlLine(sign, depth, start + cut(cell if parses_as_json(cell) else _scalar(cell), _LINE_LENGTH))]
    header, texts = ("|", texts[:-1]) if texts[-1] == "" else ("|-", texts)
    body = [YamlLine(sign, depth + 1, cut(spaces_shown(text), _LINE_LENGTH), is_text=True) for text in texts]
    return [YamlLine(sign, depth, start + header), *body]


def _scalar(text: str) -> str:
    is_plain = _PLAIN.fullmatch(text) and ": " not in text and not text[0].isdigit() and resolve(text) == text
    return text if is_plain or _QUANTITY.fullmatch(text) else to_json(text)


def _folded(lines: list[YamlLine]) -> list[Block]:
    """What stays open is each change, its context, and the lines that say where in the object it is."""
    kept: set[int] = set()
    ancestors: list[int] = []
    for number, line in enumerate(lines):
        while ancestors and lines[ancestors[-1]].depth >= line.depth:
            ancestors.pop()
        if line.sign != " " or line.row or line.folded:
            kept.update(ancestors, range(number - _CONTEXT, number + _CONTEXT + 1))
        ancestors.append(number)
    blocks = []
    for is_kept, numbers in groupby(range(len(lines)), kept.__contains__):
        run = [lines[number] for number in numbers]
        blocks.append(Block(not is_kept and len(run) >= _SHORTEST_FOLD, run))
    return blocks
