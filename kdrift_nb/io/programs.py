"""Runs the outside programs that sources and credentials need."""

import codecs
import contextlib
import logging
import os
import secrets
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import FilePath, as_path

logger = logging.getLogger(__name__)

_SECONDS = 300
_GUARD_SECONDS = 0.1
_STDERR_CHARACTERS = 2000


def run(
    command: Sequence[str],
    *,
    what: str,
    install: str,
    stdin: bytes = b"",
    env: Mapping[str, str | None] = {},
    folder: Path | None = None,
    scrub: Callable[[str], str] = str,
    watch: Callable[[str], None] | None = None,
    seconds: float = _SECONDS,
    guard: Callable[[int], None] | None = None,
    quotes_output: bool = False,
) -> bytes:
    """Returns the program's output. If it fails, the error quotes the end of its stderr, passed through `scrub`.

    `what` names the task in errors, and `install` says how to get the program. `env` is added to our environment,
    and None there takes a variable out of it.
    `watch` gets each piece of stderr as it is written, not scrubbed.
    `guard` is for a program with no input. It gets the program's memory in bytes again and again, and raises to end it.
    `quotes_output` is for a program that says there why it failed.
    """
    path = shutil.which(command[0])  # Windows finds a .cmd file only by its full name.
    if not path:
        raise KdriftError(f"{what} needs the program {command[0]}, which was not found. {install}")
    try:
        with (
            StderrPipe(watch) as stderr,
            subprocess.Popen(
                [Path(path).absolute(), *command[1:]],
                cwd=folder,
                env={name: value for name, value in {**os.environ, **env}.items() if value is not None},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr.descriptor,
            ) as done,
        ):
            output = _output_of(done, stdin, seconds, guard)
    except subprocess.TimeoutExpired:
        raise KdriftError(f"{what} failed: {command[0]} gave no answer in {seconds:g} s.") from None
    except ValueError:
        raise KdriftError(f"{what} failed: an argument for {command[0]} holds a null character.") from None
    except OSError as error:
        raise KdriftError(f"{what} failed: cannot run {command[0]}: {error.strerror}.") from None
    logger.debug("%s exited with %d.", command[0], done.returncode)  # Its arguments and output may hold secrets.
    if done.returncode:
        ending = scrub((output.decode(errors="replace") if quotes_output else "") + stderr.text).strip()[
            -_STDERR_CHARACTERS:
        ]
        raise KdriftError(f"{what} failed: {command[0]} exited with {done.returncode}.\n{ending}".rstrip())
    return output


def _output_of(
    process: subprocess.Popen[bytes], stdin: bytes, seconds: float, guard: Callable[[int], None] | None
) -> bytes:
    """Whatever is raised meanwhile ends the program, and the helpers that it has started."""
    deadline = time.monotonic() + seconds
    try:
        while guard and time.monotonic() < deadline:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_GUARD_SECONDS)[0]
            guard(sum(_for_each(process, lambda member: member.memory_info().rss)))
        return process.communicate(stdin, timeout=deadline - time.monotonic())[0]
    except BaseException:
        _for_each(process, lambda member: member.kill())
        raise


def _for_each(process: subprocess.Popen[bytes], action: Callable[[Any], Any]) -> list[Any]:
    """For the program and those below it, of which any may end meanwhile."""
    import psutil

    found = []
    with contextlib.suppress(psutil.Error):
        top = psutil.Process(process.pid)
        for member in (top, *top.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                found.append(action(member))
    return found


def program_at(given: FilePath) -> str:
    """A name on PATH, or a path that then holds in any folder."""
    path = as_path(given)
    return str(path.absolute()) if os.sep in os.fspath(given) else str(path)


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
