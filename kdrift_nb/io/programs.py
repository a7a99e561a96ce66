"""Runs the outside programs that sources and credentials need."""

import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence

from kdrift_nb.errors import KdriftError

_SECONDS = 300


def run(
    command: Sequence[str],
    *,
    what: str,
    install: str,
    stdin: bytes = b"",
    env: Mapping[str, str] = {},
    scrub: Callable[[str], str] = str,
) -> bytes:
    """Returns the program's output. A failure raises with the program's own words, passed through `scrub`."""
    if not shutil.which(command[0]):
        raise KdriftError(f"{what} needs the program {command[0]}, which was not found. {install}")
    try:
        done = subprocess.run(command, input=stdin, env=os.environ | env, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise KdriftError(f"{what} failed: {command[0]} gave no answer in {_SECONDS} s.") from None
    except OSError as error:
        raise KdriftError(f"{what} failed: cannot run {command[0]}: {error.strerror}.") from None
    if done.returncode:
        words = scrub(done.stderr.decode(errors="replace")).strip()[-2000:]
        raise KdriftError(f"{what} failed: {command[0]} exited with {done.returncode}.\n{words}".rstrip())
    return done.stdout
