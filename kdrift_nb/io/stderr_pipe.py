"""Reads a program's stderr while it runs, and does not wait for a child that inherits it."""

import codecs
import contextlib
import os
import secrets
import threading
from collections.abc import Callable
from typing import Self


class StderrPipe:
    """A context manager. Run the program inside it with `descriptor` as its stderr, and read `text` afterwards.

    A browser or an agent that the program starts keeps the pipe open, so the pipe's end may never come. We write a mark
    once the program has exited: all that it wrote comes before that.
    """

    def __init__(self, watch: Callable[[str], None] | None) -> None:
        self._watch = watch
        self._mark = b"\0" + secrets.token_hex(16).encode()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._parts: list[str] = []
        self._complete = threading.Event()

    def __enter__(self) -> Self:
        source, self.descriptor = os.pipe()
        threading.Thread(target=self._read, args=[source], name="program-stderr", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            os.write(self.descriptor, self._mark)
        finally:
            os.close(self.descriptor)
        self._complete.wait()

    @property
    def text(self) -> str:
        return "".join(self._parts)

    def _read(self, source: int) -> None:
        with open(source, "rb", buffering=0) as pipe:
            try:
                held = b""
                while chunk := pipe.read(2**16):
                    data, mark, _ = (held + chunk).partition(self._mark)
                    held = b"" if mark else self._start_of_mark(data)
                    self._add(data.removesuffix(held))
                    if mark:
                        break
            finally:
                self._complete.set()
            while pipe.read(2**16):  # A child that writes to a closed pipe would be killed.
                pass

    def _start_of_mark(self, data: bytes) -> bytes:
        """The end of the data, if a read has cut the mark in two there."""
        _, zero, rest = data.rpartition(b"\0")
        return zero + rest if zero and self._mark.startswith(zero + rest) else b""

    def _add(self, data: bytes) -> None:
        text = self._decoder.decode(data)
        self._parts.append(text)
        if self._watch:
            with contextlib.suppress(OSError, ValueError):  # Our own stderr may be closed.
                self._watch(text)
