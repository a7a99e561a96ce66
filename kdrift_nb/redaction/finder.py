"""Finds secret values in other text, in the encodings that charts and servers give them."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from kdrift_nb.model.markers import SECRET, UNKNOWN
from kdrift_nb.model.values import go_escaped, scalars, text_of, to_json

SHORT = 6  # A shorter value is found only whole: "web" is inside too much.
_WORD = 8
_INDEXED = 2 * _WORD - 1  # Wherever a needle this long lies, it spans one aligned word.
_REPEATS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"(literal sources? )\[.*\]",  # kustomize, on a generator.
        r"(invalid literal source ).*?(?=, expected key=value|$)",
        r"(invalid utf8 bytes: ).*",
        r"(unknown anchor )'.*?'",  # YAML in Go.
        r"(cannot unmarshal !!\w+ )`.*?`",
        r"(invalid map key: ).*",
        r"(\s)map\[.*\]",  # A whole object, as Go prints it, or as JSON.
        r'(\s)\{.*"(?:data|stringData)".*\}',
        r"(\n *(?:data|stringData):).*",
    )
]


def _escaped(text: str) -> str:
    return to_json(text)[1:-1]


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _spellings(text: str) -> set[str]:
    found = {text, _escaped(text), go_escaped(_escaped(text)), json.dumps(text)[1:-1]}
    if len(text) < 1000:
        found |= {quote(text, safe=""), quote_plus(text), text.replace("'", "''")}
    if len(text.strip()) >= SHORT:
        found.add(text.strip())
    data = text.encode()
    for shift in range(3):  # Inside other base64, only the characters that hold nothing but its bits are known.
        encoded = base64.b64encode(bytes(shift) + data).decode()
        found.add(encoded[(shift * 8 + 5) // 6 : (shift + len(data)) * 8 // 6])
    return found | set(map(_escaped, found))


def _texts(values: Iterable[Any]) -> Iterator[str]:
    for value in scalars(list(values)):
        if not isinstance(value, bool) and value not in ("", UNKNOWN):
            yield text_of(value)
            if isinstance(value, int) and abs(value) >= 10**6:  # Helm prints the numbers of a values file as floats.
                yield re.sub(r"\.?0*e", "e", f"{value:.{min(len(str(value)), 16)}e}")


class Finder:
    """Searches for thousands of values at about the cost of one, by indexing each under eight of its words."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self._seen: set[str] = set()
        self._whole: set[str] = set()
        self._few: set[bytes] = set()
        self._by_word: dict[int, list[bytes]] = {}
        self.add(values)

    def add(self, values: Iterable[Any]) -> None:
        """Every leaf of each value, but for booleans and empty text."""
        for text in set(_texts(values)) - self._seen:
            self._seen.add(text)
            if len(text) < SHORT:
                self._whole |= {text, _base64(text)}
                continue
            for needle in map(str.encode, _spellings(text)):
                if len(needle) < _INDEXED:
                    self._few.add(needle)
                    continue
                tail = needle[-_INDEXED:]
                for start in range(_WORD):
                    self._by_word.setdefault(memoryview(tail[start : start + _WORD]).cast("Q")[0], []).append(needle)

    def _inside(self, data: bytes) -> Iterator[bytes]:
        yield from (needle for needle in self._few if needle in data)
        if self._by_word and len(data) >= _INDEXED:
            for word in self._by_word.keys() & memoryview(data)[: len(data) // _WORD * _WORD].cast("Q"):
                yield from (needle for needle in self._by_word[word] if needle in data)

    def may_be_in(self, json_text: bytes) -> bool:
        return any(self._inside(json_text)) or any(_escaped(text).encode() in json_text for text in self._whole)

    def is_in(self, scalar: Any) -> bool:
        text = text_of(scalar)
        return not isinstance(scalar, bool) and (text in self._whole or any(self._inside(text.encode())))

    def scrub(self, text: str) -> str:
        """Takes out the values that are long enough to be found inside other text."""
        for needle in sorted(set(self._inside(text.encode())), key=len, reverse=True):
            text = text.replace(needle.decode(), SECRET)
        return text


def scrub_message(message: str, values: Iterable[Any]) -> str:
    """For a message about these very values: each line of them goes too, and a short one where it is a word."""
    texts = set(_texts(values))
    lines = {line.strip() for text in texts if "\n" in text for line in text.splitlines()}
    message = Finder(texts | lines).scrub(message)
    if short := [form for text in texts if len(text) < SHORT for form in (text, _escaped(text), _base64(text))]:
        words = "|".join(map(re.escape, sorted(short, key=len, reverse=True)))
        message = re.sub(rf"(?<![A-Za-z0-9])({words})(?![A-Za-z0-9])", SECRET, message)
    return message


def scrub_quoted(message: str) -> str:
    """For a tool's message about input that we have not seen: takes out the places where it repeats that input."""
    for pattern in _REPEATS:
        message = pattern.sub(rf"\1{SECRET}", message)
    return message
