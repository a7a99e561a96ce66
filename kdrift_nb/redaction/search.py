"""Finds secret values in other text, in the encodings that charts and servers give them."""

import base64
import hashlib
import json
import re
import struct
import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from urllib.parse import quote, quote_plus

from kdrift_nb.model.markers import SECRET, UNKNOWN
from kdrift_nb.model.values import go_escaped, scalars, text_of, to_json

if TYPE_CHECKING:
    from kdrift_nb.redaction.packed_lines import PackedLines

Span = tuple[int, int]  # The start and the end of a part of a text.

SHORT = 6  # A shorter value is found only whole: "web" is inside too much.
LONG = 16  # A Secret also holds user names and ports. What nobody marked is looked for elsewhere from this length on.
_MANY = 32  # With more short values than this, nearly any object has one inside, and asking costs more than it saves.
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")
# A chart indents the lines of a value, and folds a long line at its spaces.
_LINE_BREAK = re.compile(r"\n\s*")
_LINE_BREAK_IN_JSON = re.compile(rb"\\n(?:\\[nrt]| )*")
_BASE64_RUN = re.compile(r"[A-Za-z0-9+/]++={0,2}")
_LONG_BASE64_RUN = re.compile(rb"[A-Za-z0-9+/]{%d,}" % LONG)

_LINES_AS_NEEDLES = 5000
_FEW = 32  # So many are searched for faster one by one.
_LONGEST_KEPT = 4096
_ANCHOR = 64
_PLACES_TO_TRY = 24
_UNCROWDED = 24  # Other needles under all of a needle's words. Its own other spellings share them.


def _escaped(text: str) -> str:
    return to_json(text)[1:-1]


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def inside_base64(data: bytes) -> Iterator[str]:
    """At each of the three offsets, the characters of the base64 that hold nothing but these bytes' bits."""
    for shift in range(3):
        encoded = base64.b64encode(bytes(shift) + data).decode()
        yield encoded[(shift * 8 + 5) // 6 : (shift + len(data)) * 8 // 6]


def _decoded_base64(data: bytes) -> bytes:
    """What any base64 in the data stands for, at whichever of the four offsets it starts."""
    runs = b"".join(_LONG_BASE64_RUN.findall(data))
    return b"".join(base64.b64decode(runs[shift:] + b"A" * (-len(runs[shift:]) % 4)) for shift in range(4))


def _spellings(text: str) -> set[str]:
    found = {text, _escaped(text), go_escaped(_escaped(text)), json.dumps(text)[1:-1], *inside_base64(text.encode())}
    if len(text) < 1000:
        found |= {quote(text, safe=""), quote_plus(text), text.replace("'", "''")}
    found |= {form for form in (text.strip(), _LINE_BREAK.sub(" ", text.strip())) if len(form) >= SHORT}
    return found | set(map(_escaped, found))


def _spellings_of_line(line: str) -> set[str]:
    return {*_with_escapes(line), *inside_base64(line.encode())}


def _with_escapes(line: str) -> tuple[str, ...]:
    """A field may hold it in a JSON text, and the record is searched as JSON too."""
    return (line,) if (once := _escaped(line)) == line else (line, once, _escaped(once))


def _long_lines(text: str) -> set[str]:
    """But for those of certificates, which are public and many, and the first and last line of other PEM."""
    lines = map(str.strip, _CERTIFICATE.sub("", text).splitlines())
    return {line for line in lines if len(line) >= LONG and not line.startswith(("-----BEGIN ", "-----END "))}


def occurrences(part: str, text: str) -> Iterator[Span]:
    end = 0
    while (start := text.find(part, end)) >= 0:
        end = start + len(part)
        yield start, end


def texts_of(values: Iterable[Any]) -> Iterator[str]:
    for value in scalars(list(values)):
        if not isinstance(value, bool) and value not in ("", UNKNOWN):
            yield text_of(value)
            if isinstance(value, int) and abs(value) >= 10**6:  # Helm prints the numbers of a values file as floats.
                yield re.sub(r"\.?0*e", "e", f"{value:.{min(len(str(value)), 16)}e}")


class Finder:
    def __init__(self, values: Iterable[Any] = ()) -> None:
        self._lock = threading.Lock()
        self._seen: set[bytes] = set()
        self._whole: set[str] = set()
        self._needles = Needles()
        self._has_spaces = False
        self._of_several_lines: set[int] = set()  # The hashes of the needles of such values.
        self._room_for_lines = _LINES_AS_NEEDLES
        self._packed: PackedLines | None = None
        self.add(values)

    def add(self, values: Iterable[Any]) -> None:
        """Every leaf of each value, but for booleans and empty text. A long one is not kept."""
        for text in texts_of(values):
            with self._lock:
                self._add(text)

    def _add(self, text: str) -> None:
        if (digest := hashlib.sha256(text.encode()).digest()) in self._seen:
            return
        self._seen.add(digest)
        if len(text) < SHORT:
            self._whole |= {text, _base64(text)}
            return
        self._has_spaces |= len(text.split(maxsplit=1)) > 1
        lines = self._after_packing(_long_lines(text) - {text})
        has_several_lines = "\n" in text.strip()
        for spelling in map(str.encode, _spellings(text).union(*map(_spellings_of_line, lines))):
            self._needles.add(spelling)
            if has_several_lines:
                self._of_several_lines.add(hash(spelling))

    def _after_packing(self, lines: set[str]) -> set[str]:
        """The lines that become needles. A needle is found faster than a packed line, and takes much more memory."""
        if len(lines) <= self._room_for_lines:
            self._room_for_lines -= len(lines)
            return lines
        if not self._packed:
            from kdrift_nb.redaction.packed_lines import PackedLines  # It needs numpy, which is slow to import.

            self._packed = PackedLines()
        self._packed.add({spelling.encode() for line in lines for spelling in _with_escapes(line)})
        return set()

    def _inside(self, data: bytes) -> Iterator[bytes]:
        yield from self._needles.inside(data)
        yield from self._packed_inside(data)

    def _packed_inside(self, data: bytes) -> Iterator[bytes]:
        """Only the plain lines are packed, so the data's base64 is decoded."""
        if self._packed:
            yield from self._packed.inside(data)
            for line in set(self._packed.inside(_decoded_base64(data))):
                yield from (form for form in map(str.encode, inside_base64(line)) if form in data)

    def may_be_in(self, json_text: bytes) -> bool:
        if len(self._whole) > _MANY or any(_escaped(text).encode() in json_text for text in self._whole):
            return True
        if any(self._inside(json_text)):
            return True
        return self._has_spaces and b"\\n" in json_text and any(self._inside(_LINE_BREAK_IN_JSON.sub(b" ", json_text)))

    def is_in(self, scalar: Any) -> bool:
        if isinstance(scalar, bool):
            return False
        text = text_of(scalar)
        if text in self._whole or any(self._inside(text.encode())):
            return True
        return self._has_spaces and "\n" in text and any(self._inside(_LINE_BREAK.sub(" ", text).encode()))

    def spans_in(self, text: str, hidden_anyway: Iterable[str]) -> list[Span] | None:
        """Where the values are, each with any base64 that it is a part of.

        None if a value has several lines or was folded, since its short lines could then be anywhere in the text. A
        value inside one of the parts that are `hidden_anyway` is no such case.
        """
        packed = set(self._packed_inside(text.encode()))
        needles = packed.union(self._needles.inside(text.encode()))
        spread = packed | {needle for needle in needles if hash(needle) in self._of_several_lines}
        if self._has_spaces:
            spread |= set(self._inside(_LINE_BREAK.sub(" ", text).encode())) - needles
        covered = "\0".join(hidden_anyway)
        covered += _LINE_BREAK.sub(" ", covered)
        if text in self._whole or any(needle.decode() not in covered for needle in spread):
            return None
        spans = [span for needle in needles - spread for span in occurrences(needle.decode(), text)]
        runs = [run.span() for run in _BASE64_RUN.finditer(text)] if spans else []
        for start, end in list(spans):
            run_start, run_end = runs[bisect_right(runs, (start, len(text))) - 1] if runs else (0, 0)
            if run_start <= start and end <= run_end:
                spans.append((run_start, run_end))
        return spans

    def short_forms(self) -> set[str]:
        """The spellings of the values that are found only whole."""
        return self._whole | set(map(_escaped, self._whole))

    def scrub(self, text: str) -> str:
        """Takes out the values that are long enough to be found inside other text."""
        for needle in sorted(set(self._inside(text.encode())), key=len, reverse=True):
            text = text.replace(needle.decode(), SECRET)
        return text


class _Long(NamedTuple):
    """Stands for a needle that would take much memory: a piece to search for, and a hash to check the rest."""

    anchor: bytes
    offset: int
    length: int
    digest: bytes

    def found_in(self, data: bytes) -> bytes | None:
        at = data.find(self.anchor, self.offset)
        while at >= 0 and (start := at - self.offset) + self.length <= len(data):
            if hashlib.sha256(candidate := data[start : start + self.length]).digest() == self.digest:
                return candidate
            at = data.find(self.anchor, at + 1)
        return None


class _WordIndex:
    """Data is read as words of `size` bytes that start every `stride` bytes. A needle is filed under `stride` words.

    Wherever it lies in the data, one of those is among the words that are read.
    """

    def __init__(self, code: Literal["Q", "I"], size: int, stride: int) -> None:
        self._code, self._size, self._stride = code, size, stride
        self._read = struct.Struct(code).unpack_from
        self.shortest = size + stride - 1
        self._by_word: dict[int, tuple[bytes | _Long, ...]] = {}

    def add(self, needle: bytes, digest: bytes | None) -> None:
        """Under the words of a part that few others have, since many values start, end or go on alike.

        With a digest, the needle itself is not kept.
        """
        room = len(needle) - self.shortest
        least: tuple[int, int, list[int]] | None = None
        for place in (room // 2, *range(0, room + 1, room // _PLACES_TO_TRY + 1)):
            words = [self._read(needle, start)[0] for start in range(place, place + self._stride)]
            crowd = sum(len(self._by_word.get(word, ())) for word in words)
            least = min(least or (crowd, place, words), (crowd, place, words))
            if crowd <= _UNCROWDED:
                break
        assert least is not None
        _, place, words = least
        entry = (_Long(needle[place : place + _ANCHOR], place, len(needle), digest) if digest else needle,)
        for word in words:
            self._by_word[word] = self._by_word.get(word, ()) + entry

    def candidates(self, data: bytes) -> Iterator[bytes | _Long]:
        for start in range(0, self._size, self._stride) if self._by_word and len(data) >= self.shortest else ():
            end = start + (len(data) - start) // self._size * self._size
            for word in self._by_word.keys() & memoryview(data)[start:end].cast(self._code):
                yield from self._by_word[word]


class Needles:
    """Searches for thousands of byte strings at about the cost of one. Each has at least five bytes."""

    def __init__(self) -> None:
        self._seen: set[bytes] = set()
        self._few: list[bytes] = []
        self._short = _WordIndex("I", size=4, stride=2)
        self._long = _WordIndex("Q", size=8, stride=8)

    def add(self, needle: bytes) -> None:
        is_kept = len(needle) <= _LONGEST_KEPT
        key = needle if is_kept else hashlib.sha256(needle).digest()
        if key in self._seen:
            return
        self._seen.add(key)
        index = self._long if len(needle) >= self._long.shortest else self._short
        if index is self._short and len(self._few) < _FEW:
            self._few.append(needle)
            return
        index.add(needle, None if is_kept else key)

    def inside(self, data: bytes) -> Iterator[bytes]:
        """The needles that the data holds. One may come more than once."""
        for entries in (self._few, self._short.candidates(data), self._long.candidates(data)):
            for entry in entries:
                if isinstance(entry, bytes):
                    if entry in data:
                        yield entry
                elif found := entry.found_in(data):
                    yield found
