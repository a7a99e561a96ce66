"""The JSON pointers and jq paths with which Argo CD and Flux are told to ignore fields."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from kdrift_nb.model.values import dig, is_same

_STRING = r'"(?:[^"\\]|\\.)*"'
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_KEY = re.compile(rf"\s*(?:\.({_NAME})|\.({_STRING})|\.?\[\s*({_STRING})\s*\])\??")
_INDEX = re.compile(r"\s*\.?\[\s*([0-9]{0,9})\s*\]\??")
_PIPE = re.compile(r"\s*\|")
_SELECT = re.compile(r"\s*select\s*\(")
_EQUALS = re.compile(rf"\s*==\s*({_STRING}|true|false|null|-?[0-9]+(?:\.[0-9]+)?)")
_OPEN = re.compile(r"\s*\(")
_DEFAULT = re.compile(rf"\s*//\s*({_STRING})\s*\)")
_AND = re.compile(r"\s+and\b")
_CLOSE = re.compile(r"\s*\)")
_COMMA = re.compile(r"\s*,")


class Each(NamedTuple):
    """jq's `[]`: every element of a list, or value of a map."""


class Where(NamedTuple):
    """jq's `select(.key == value)`. It takes no step."""

    keys: tuple[str, ...]
    value: Any
    default: Any = None  # As in `(.protocol // "TCP") == "TCP"`, which exported rules have.

    def holds_for(self, found: Any) -> bool:
        own = dig(found, *self.keys)
        return found is not None and is_same(self.default if own is None else own, self.value)


# Text is a key in a map. In a list, it is a position if it is all digits.
Selection = tuple[str | Each | Where, ...]


@lru_cache(maxsize=1024)
def parse_selections(text: str) -> tuple[Selection, ...] | None:
    """A pointer starts with `/`, and a jq path with `.`. None is for anything that is not understood."""
    if text[:1] in ("", "/"):
        return (tuple(token.replace("~1", "/").replace("~0", "~") for token in text.split("/")[1:]),)
    try:
        return _JqParser(text.strip()).paths()
    except ValueError:
        return None


def with_selected_of(other: Any, body: Any, selection: Selection) -> Any:
    """`body`, with what the selection names as `other` has it."""
    if not selection:
        return other
    step, rest = selection[0], selection[1:]
    if isinstance(step, Where):
        return with_selected_of(other, body, rest) if step.holds_for(other) else body
    if isinstance(body, list) and isinstance(other, list):
        chosen = (at for at in range(min(len(body), len(other))) if step in (Each(), str(at)))
        found = dict(enumerate(body)) | {at: with_selected_of(other[at], body[at], rest) for at in chosen}
        return list(found.values())
    if not (isinstance(body, dict | None) and isinstance(other, dict)):
        return body
    own = dict(body or {})
    for key in own | other if isinstance(step, Each) else [step]:
        if (value := with_selected_of(other.get(key), own.pop(key, None), rest)) is not None:
            own[key] = value
    return own if own or body is not None else None


class _JqParser:
    """Raises ValueError for all of jq but fields, `[]`, `[N]` and `select(.key == value)`."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0

    def paths(self) -> tuple[Selection, ...]:
        """A comma binds closer than a pipe: `.a | .b, .c` is `.a.b` and `.a.c`."""
        found: list[Selection] = [()]
        while True:
            alternatives = [self._term()]
            while self._take(_COMMA):
                alternatives.append(self._term())
            found = [(*start, *rest) for start in found for rest in alternatives]
            if self._at == len(self._text):
                return tuple(found)
            self._expect(_PIPE)

    def _term(self) -> Selection:
        steps: list[str | Each | Where] = []
        if self._take(_SELECT):
            steps.append(self._condition())
            while self._take(_AND):
                steps.append(self._condition())
            self._expect(_CLOSE)
        elif not self._text[self._at :].lstrip().startswith("."):
            raise ValueError
        while True:
            if keys := self._keys():
                steps += keys
            elif index := self._take(_INDEX):
                steps.append(index[1] or Each())
            elif steps:
                return tuple(steps)
            else:
                raise ValueError

    def _keys(self) -> tuple[str, ...]:
        keys = []
        while key := self._take(_KEY):
            keys.append(key[1] or orjson.loads(key[2] or key[3]))
        return tuple(keys)

    def _condition(self) -> Where:
        if self._take(_OPEN):
            keys, default = self._keys(), orjson.loads(self._expect(_DEFAULT)[1])
            return Where(keys, orjson.loads(self._expect(_EQUALS)[1]), default)
        if self._text[self._at :].lstrip().startswith(". "):  # The value itself.
            self._at = self._text.index(".", self._at) + 1
        return Where(self._keys(), orjson.loads(self._expect(_EQUALS)[1]))

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _expect(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if found := self._take(pattern):
            return found
        raise ValueError
