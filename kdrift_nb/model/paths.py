"""Field paths: one parser, one printer, and matching."""

import json
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.model.markers import DIGEST_PREFIX, SECRET, shown
from kdrift_nb.model.values import to_json


class Element(NamedTuple):
    """An element of a keyed list: (key, JSON text) pairs in key order. A set's element has one pair, with no key."""

    pairs: tuple[tuple[str, str], ...]

    @property
    def is_secret(self) -> bool:
        return any(DIGEST_PREFIX in text for _, text in self.pairs)


class Shifted(NamedTuple):
    """An element of an unkeyed list whose position in the source is not its live one. None is where it is absent."""

    declared: int | None
    live: int | None
    insert_before: int = 0  # For an element that is not live: the live position at which it belongs.


class Mark(Enum):
    ANY = "[*]"
    DEEP = ".**"  # Any number of steps, or none.
    ORDER = "[order]"  # The order of a list's elements, apart from what is in them.


Step = str | int | Element | Shifted | Mark
FieldPath = tuple[Step, ...]

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_TYPED_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_INDEX = re.compile(r"[0-9]{1,9}")
_PRINTED_POSITION = re.compile(r"\[\+?([0-9]{1,9})\]")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def _step_text(step: Step) -> str:
    if isinstance(step, str):
        return f".{step}" if _IDENTIFIER.fullmatch(step) else f"[{to_json(step)}]"
    if isinstance(step, Element):
        if step.is_secret:
            return f"[{SECRET}]"
        pairs = (f"{_key_text(key)}={shown(text)}" for key, text in step.pairs)
        return f"[{','.join(pairs)}]"
    if isinstance(step, Shifted):
        return f"[+{step.live}]" if step.declared is None else f"[{step.declared}]"
    return step.value if isinstance(step, Mark) else f"[{step}]"


def _key_text(key: str) -> str:
    return key if not key or _IDENTIFIER.fullmatch(key) else to_json(key)


def print_path(path: Iterable[Step]) -> str:
    return "".join(map(_step_text, path)).removeprefix(".") or "."


def sort_key(printed: str) -> list[str | int]:
    """For printed paths: `[2]` comes before `[10]`, and `[+2]` stands beside `[2]`."""
    parts = _PRINTED_POSITION.split(printed)  # Text and positions in turn.
    return [int(part) if number % 2 else part for number, part in enumerate(parts)]


def is_list_key(path: FieldPath) -> bool:
    """Whether the path ends at a field that tells its list element from the others."""
    return len(path) > 1 and isinstance(path[-2], Element) and path[-1] in dict(path[-2].pairs)


def parse_path(text: str) -> FieldPath:
    if not isinstance(text, str):
        raise KdriftError(f"A path is text, such as 'spec.replicas', but this is of type {type(text).__name__}.")
    return () if text.strip() == "." else _Parser(text.strip()).path()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    def path(self) -> FieldPath:
        steps: list[Step] = []
        while not steps or self.at < len(self.text):
            if self.take("["):
                steps.append(self.bracket())
                if not self.take("]"):
                    raise self.expected('"]"')
            elif self.take(".") or not steps:
                if not (name := Mark.DEEP if self.take("**") else self.match(_TYPED_NAME)):
                    raise self.expected('a field name (write any other key as ["app.kubernetes.io/name"])')
                steps.append(name)
            else:
                raise self.expected('"." or "[" (write a key with other characters as ["app.kubernetes.io/name"])')
        return tuple(steps)

    def bracket(self) -> Step:
        if self.take("*"):
            return Mark.ANY
        if self.text.startswith("order]", self.at):
            self.take("order")
            return Mark.ORDER
        if index := self.match(_INDEX):
            return int(index)
        if self.take("+"):
            if not (index := self.match(_INDEX)):
                raise self.expected("a position")
            return Shifted(None, int(index))
        if self.take("="):
            return Element((("", to_json(self.value())),))
        quoted = self.text.startswith('"', self.at)
        key = self.key()
        if quoted and not self.text.startswith("=", self.at):
            return key
        pairs = {}
        while True:
            if not self.take("="):
                raise self.expected('"=" (a map key needs double quotes: ["cpu"])')
            pairs[key] = to_json(self.value())
            if not self.take(","):
                return Element(tuple(sorted(pairs.items())))
            self.take(" ")
            key = self.key()

    def key(self) -> str:
        if _STRING.match(self.text, self.at):
            return str(self.value())
        if name := self.match(_TYPED_NAME):
            return name
        raise self.expected('a position, *, a key in double quotes or name="value"')

    def value(self) -> Any:
        try:
            value, end = json.JSONDecoder(parse_constant=int).raw_decode(self.text, self.at)
            to_json(value)
        except (ValueError, TypeError, RecursionError):
            raise self.expected('a JSON value, such as "web" or 80') from None
        self.at = end
        return value

    def take(self, token: str) -> bool:
        found = self.text.startswith(token, self.at)
        if found:
            self.at += len(token)
        return found

    def match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        if not found:
            return ""
        self.at = found.end()
        return found[0]

    def expected(self, what: str) -> KdriftError:
        return KdriftError(
            f"Malformed path: expected {what} at column {self.at + 1}\n  {self.text}\n  {' ' * self.at}^"
        )


class Trail:
    """The path of a field that was met, with each list element's position beside its key.

    Trails form a tree that objects share, so that each distinct path is printed and matched once.
    """

    __slots__ = ("children", "path", "positions", "text")

    def __init__(self, path: FieldPath = (), positions: tuple[int | None, ...] = ()) -> None:
        self.path = path
        self.positions = positions
        self.text = print_path(_visible_steps(path, positions))
        self.children: dict[object, Trail] = {}

    def child(self, step: Step, position: int | None = None) -> "Trail":
        key = step if position is None else (step, position)
        found = self.children.get(key)
        if found is None:
            found = self.children[key] = Trail((*self.path, step), (*self.positions, position))
        return found

    def under(self, pattern: FieldPath) -> bool:
        """Whether the pattern covers this path: it matches whole steps, and all below them."""
        if Mark.DEEP in pattern:
            return bool(_tree_of(pattern).covering(self))
        return len(pattern) <= len(self.path) and all(map(step_matches, pattern, self.path, self.positions))


def _visible_steps(path: FieldPath, positions: tuple[int | None, ...]) -> Iterator[Step]:
    """An element whose key is secret goes by its position, and a list's order is shown at the list."""
    for step, position in zip(path, positions, strict=True):
        if isinstance(step, Element) and step.is_secret:
            yield position or 0
        elif step is not Mark.ORDER:
            yield step


def step_matches(wanted: Step, step: Step, position: int | None) -> bool:
    if wanted == step:
        return True
    if isinstance(wanted, Element):
        return isinstance(step, Element) and set(wanted.pairs) <= set(step.pairs)
    return wanted is Mark.ANY or wanted == position


class Patterns:
    """Many patterns as a tree, so that matching a path takes as long as the path, however many there are."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.ending: list[str] = []
        self.next: dict[Step | None, Patterns] = {}
        self.repeats = self._has_deep = False
        for text in texts:
            node = self
            for step in parse_path(text):
                node = node.next.setdefault(step, Patterns())
                node.repeats = step is Mark.DEEP
                self._has_deep |= node.repeats
            node.ending.append(text)

    def covering(self, trail: Trail) -> list[str]:
        """The texts of the patterns that the trail is `under`."""
        nodes = self._with_deep([self])
        found = [text for node in nodes for text in node.ending]
        for step, position in zip(trail.path, trail.positions, strict=True):
            wanted = {step, position, Mark.ANY}
            if isinstance(step, Element):
                wanted |= {Element(some) for n in range(1, len(step.pairs)) for some in combinations(step.pairs, n)}
            reached = [node.next[key] for node in nodes for key in wanted if key in node.next]
            if self._has_deep:
                reached = self._with_deep(reached + [node for node in nodes if node.repeats])
            if not (nodes := reached):
                break
            found += (text for node in nodes for text in node.ending)
        return list(dict.fromkeys(found)) if self._has_deep else found

    @staticmethod
    def _with_deep(nodes: list["Patterns"]) -> list["Patterns"]:
        """`**` may stand for no step."""
        for node in nodes:
            if Mark.DEEP in node.next:
                nodes.append(node.next[Mark.DEEP])
        return list(dict.fromkeys(nodes))


@lru_cache(maxsize=256)
def _tree_of(pattern: FieldPath) -> Patterns:
    return Patterns([print_path(pattern)])
