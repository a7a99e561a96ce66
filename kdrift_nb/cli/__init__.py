"""The `kdrift-nb` command."""

import argparse
import contextlib
import io
import logging
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TextIO

import kdrift_nb as kd
from kdrift_nb.cli import accept, audit, changes, compare, init, lab
from kdrift_nb.errors import KdriftWarning
from kdrift_nb.render.safe import one_line, visible
from kdrift_nb.rules.fail_on import ExitCode

_COMMANDS = {
    "lab": (lab, "open the notebooks on a sandbox, or on your own cluster"),
    "init": (init, "write a kdrift.yaml, a rules file and the notebooks"),
    "audit": (audit, "audit once, and print the result"),
    "accept": (accept, "add the current drift to the rules file"),
    "changes": (changes, "print what changed between two snapshots"),
    "compare": (compare, "print how the live objects of two snapshots differ"),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="kdrift-nb", description=kd.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('kdrift-nb')}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (module, summary) in _COMMANDS.items():
        command = commands.add_parser(name, allow_abbrev=False, help=summary)
        module.add_flags(command)
        command.add_argument(
            "--debug",
            action="store_true",
            help="log each step to stderr, and show the traceback of an unexpected error",
        )
        command.set_defaults(run=module.run)
    return parser


class _TerminalFormatter(logging.Formatter):
    """A log line can quote text from a cluster, which must not control the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return one_line(super().format(record))


@contextlib.contextmanager
def _debug_logging() -> Iterator[None]:
    """Turns on only this package's logger. Those of other libraries can log credentials."""
    logger = logging.getLogger("kdrift_nb")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_TerminalFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logger.setLevel(level)
        logger.removeHandler(handler)


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    """Prints a warning as one line, without the place in the code that Python adds."""
    with warnings.catch_warnings(action="always", category=KdriftWarning):
        warnings.showwarning = lambda message, *_, **__: print(one_line(str(message)), file=sys.stderr)
        yield


def _report_unexpected(error: Exception, *, debug: bool) -> None:
    message = f"kdrift-nb: unexpected {type(error).__name__}: {one_line(str(error))}"
    if debug:
        print(visible("".join(traceback.format_exception(error))) + message, file=sys.stderr)
    else:
        print(f"{message} (run it again with --debug for the traceback)", file=sys.stderr)


class _OutputLost(Exception):
    """Standard output cannot be written. It is no OSError, which argparse would swallow."""


class _Stream:
    """Stands for stdout or stderr, so that a failed write is told from any other OSError."""

    def __init__(self, stream: TextIO | None, *, carries_result: bool) -> None:
        self._stream = stream or io.StringIO()  # Python has None for a stream that was closed at the start.
        self._carries_result = carries_result

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._guarded():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._guarded():
            self._stream.flush()

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Python flushes the stream as it exits. That would fail again, and change the exit code.
            with contextlib.suppress(OSError), Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if self._carries_result:
                raise _OutputLost(error.strerror or error) from error


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    stdout, stderr = _Stream(sys.stdout, carries_result=True), _Stream(sys.stderr, carries_result=False)
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            try:
                return _run(_parser().parse_args(arguments))
            finally:
                stdout.flush()
        except _OutputLost as error:
            if not isinstance(error.__cause__, BrokenPipeError):  # Its reader, such as `head`, has had enough.
                print(f"kdrift-nb: Cannot write to standard output: {error}. The output is cut off.", file=sys.stderr)
            return ExitCode.ERROR


def _run(args: argparse.Namespace) -> int:
    try:
        with _debug_logging() if args.debug else contextlib.nullcontext(), _plain_warnings():
            return int(args.run(args))
    except kd.KdriftError as error:
        print(f"kdrift-nb: {visible(str(error))}", file=sys.stderr)
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    except _OutputLost:
        raise
    except Exception as error:  # Left alone, it would make Python exit with 1, which means drift.
        _report_unexpected(error, debug=args.debug)
    return ExitCode.ERROR
