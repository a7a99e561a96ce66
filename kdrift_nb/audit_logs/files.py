"""Streams the entries of a log or an export, so that its size does not matter."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, TextIO

import orjson

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits
from kdrift_nb.io.files import FilePath, as_path

_CHUNK = 2**20
# An array of entries, which CloudWatch Logs puts under "events", and Azure under "records".
_ARRAY_START = re.compile(r'(?:\A\s*|^)\[|\s*\{\s*"(?:events|records)"\s*:\s*\[', re.MULTILINE)
_BETWEEN_ENTRIES = re.compile(r"[\s,]*")


class LogFile:
    def __init__(self, path: FilePath) -> None:
        self.path = path
        self.is_cut_off = False
        self.unreadable_lines = 0  # Before the last one.

    def entries(self) -> Iterator[Any]:
        try:
            with as_path(self.path).open("rb") as file:
                binary: Any = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
                text = io.TextIOWrapper(binary, json.detect_encoding(binary.peek(4)[:4]), errors="replace")
                start = text.read(_CHUNK // 256)
                if array := _ARRAY_START.match(start):
                    yield from self._of_array(start[array.end() :], text)
                else:
                    yield from self._of_lines(_lines(start, text))
        except EOFError:  # Of a gzip file that is still being written.
            self.is_cut_off = True
        except (OSError, zlib.error) as error:
            raise KdriftError(f"Cannot read {self.path}: {getattr(error, 'strerror', None) or error}.") from None

    def _of_lines(self, lines: Iterator[str]) -> Iterator[Any]:
        for number, line in enumerate(lines, 1):
            if len(line) > limits.LOG_ENTRY_CHARACTERS:
                raise KdriftError(
                    f"{self.path}, line {number}: it is longer than the limit of {_limit()} for one entry. "
                    "Take that line out, or export the log again."
                )
            if line.isspace():
                continue
            self.unreadable_lines += self.is_cut_off
            try:
                entry = orjson.loads(line)
            except orjson.JSONDecodeError:
                self.is_cut_off = True  # Unless another line follows.
            else:
                self.is_cut_off = False
                yield entry

    def _of_array(self, buffer: str, text: TextIO) -> Iterator[Any]:
        decoder, position = json.JSONDecoder(), 0
        while True:
            position += len((_BETWEEN_ENTRIES.match(buffer, position) or [""])[0])
            if buffer.startswith("]", position):  # Another export may have been appended.
                if len(buffer) - position < _CHUNK // 2:
                    buffer, position = buffer[position:] + text.read(_CHUNK), 0
                if not (array := _ARRAY_START.search(buffer, position)):
                    return
                position = array.end()
                continue
            try:
                entry, position = decoder.raw_decode(buffer, position)
            except (ValueError, RecursionError):
                rest = buffer[position:]
                if (room := limits.LOG_ENTRY_CHARACTERS - len(rest)) <= 0:
                    raise KdriftError(
                        f"{self.path} has an entry that is not valid JSON, or is longer than the limit of {_limit()}. "
                        "Export it again."
                    ) from None
                if not (more := text.read(min(max(_CHUNK, len(rest)), room))):
                    self.is_cut_off = True
                    return
                buffer, position = rest + more, 0
            else:
                yield entry


def _lines(start: str, text: TextIO) -> Iterator[str]:
    """`start` has been read already. A line that is too long is read only until that shows."""
    read_line = partial(text.readline, limits.LOG_ENTRY_CHARACTERS + 1)
    *whole, begun = start.split("\n")
    return chain((f"{line}\n" for line in whole), filter(None, [begun + read_line()]), iter(read_line, ""))


def _limit() -> str:
    return f"{limits.LOG_ENTRY_CHARACTERS >> 20} MiB"
