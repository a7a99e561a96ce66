"""Searches for millions of lines, and keeps 16 bytes of each.

A line is kept as two numbers: the hash of its start with its length, and the hash of all of it. The first says where in
a text a line may stand, and the second whether it does.
"""

from collections.abc import Collection, Iterator

import numpy as np
from numpy.typing import NDArray

_Numbers = NDArray[np.uint64]
_START = 16  # In bytes. No line is shorter.
_LENGTH_MASK = 2**28 - 1  # No input is longer.
_SIEVE_BITS = 23
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_PIECE = 2**16  # The positions that are hashed at once.


class PackedLines:
    def __init__(self) -> None:
        self._starts: list[_Numbers] = []  # Each is one sorted array while it is searched.
        self._hashes: list[_Numbers] = []
        self._sieve = np.zeros(2**_SIEVE_BITS, dtype=bool)  # It rules out most positions faster than a search does.

    def add(self, lines: Collection[bytes]) -> None:
        starts = _hashes_at(b"".join(line[:_START] for line in lines), stride=_START)
        self._sieve[_in_sieve(starts)] = True
        self._starts.append(np.unique(starts | np.fromiter(map(len, lines), np.uint64)))
        self._hashes.append(np.sort(np.fromiter(map(_hash, lines), np.uint64)))

    def inside(self, data: bytes) -> Iterator[bytes]:
        """The lines that the data holds. One may come more than once."""
        starts, hashes = _as_one(self._starts), _as_one(self._hashes)
        for offset in range(0, len(data) - _START + 1, _PIECE):
            hashed = _hashes_at(data[offset : offset + _PIECE + _START - 1], stride=1)
            positions = np.flatnonzero(self._sieve[_in_sieve(hashed)])
            first = starts.searchsorted(hashed[positions])
            last = starts.searchsorted(hashed[positions] | np.uint64(_LENGTH_MASK), side="right")
            for at, begin, end in np.column_stack([positions + offset, first, last])[first < last].tolist():
                for start in starts[begin:end].tolist():
                    line = data[at : at + (start & _LENGTH_MASK)]
                    if _holds(hashes, np.uint64(_hash(line))):
                        yield line


def _hashes_at(data: bytes, stride: int) -> _Numbers:
    """Of the 16 bytes at every `stride` bytes. Their low bits are free for a length."""
    count = (len(data) - _START) // stride + 1
    first, second = (np.ndarray(count, np.uint64, data, offset, (stride,)) for offset in (0, 8))
    mixed = first * _MIXERS[0]
    hashed: _Numbers = (mixed ^ (mixed >> np.uint64(32)) ^ second) * _MIXERS[1]
    return hashed & ~np.uint64(_LENGTH_MASK)


def _in_sieve(hashes: _Numbers) -> _Numbers:
    return hashes >> np.uint64(64 - _SIEVE_BITS)


def _hash(line: bytes) -> int:
    return hash(line) % 2**64


def _as_one(arrays: list[_Numbers]) -> _Numbers:
    if len(arrays) > 1:
        joined = np.concatenate(arrays)
        arrays.clear()
        joined.sort()
        arrays.append(joined[np.append(True, joined[1:] != joined[:-1])])
    return arrays[0]


def _holds(numbers: _Numbers, number: np.uint64) -> bool:
    position = numbers.searchsorted(number)
    return bool(position < len(numbers) and numbers[position] == number)
