"""Searches for thousands of byte strings at about the cost of one."""

import hashlib
import struct
from collections.abc import Iterator
from typing import Literal, NamedTuple

_FEW = 32  # So many are searched for faster one by one.
_LONGEST_KEPT = 4096
_ANCHOR = 64
_PLACES_TO_TRY = 24
_UNCROWDED = 24  # Other needles under all of a needle's words. Its own other spellings share them.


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
    """Each has at least five bytes."""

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
