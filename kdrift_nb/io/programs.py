"""Runs the outside programs that sources and credentials need."""

import logging
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.stderr_pipe import StderrPipe

logger = logging.getLogger(__name__)

_SECONDS = 300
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
) -> bytes:
    """Returns the program's output. If it fails, the error quotes the end of its stderr, passed through `scrub`.

    `what` names the task in errors, and `install` says how to get the program. `env` is added to our environment,
    and None there takes a variable out of it.
    `watch` gets each piece of stderr as it is written, not scrubbed.
    """
    path = shutil.which(command[0])  # Windows finds a .cmd file only by its full name.
    if not path:
        raise KdriftError(f"{what} needs the program {command[0]}, which was not found. {install}")
    try:
        with StderrPipe(watch) as stderr:
            done = subprocess.run(
                [Path(path).absolute(), *command[1:]],
                cwd=folder,
                input=stdin,
                env={name: value for name, value in {**os.environ, **env}.items() if value is not None},
                stdout=subprocess.PIPE,
                stderr=stderr.descriptor,
                timeout=_SECONDS,
            )
    except subprocess.TimeoutExpired:
        raise KdriftError(f"{what} failed: {command[0]} gave no answer in {_SECONDS} s.") from None
    except ValueError:
        raise KdriftError(f"{what} failed: an argument for {command[0]} holds a null character.") from None
    except OSError as error:
        raise KdriftError(f"{what} failed: cannot run {command[0]}: {error.strerror}.") from None
    logger.debug("%s exited with %d.", command[0], done.returncode)  # Its arguments and output may hold secrets.
    if done.returncode:
        ending = scrub(stderr.text).strip()[-_STDERR_CHARACTERS:]
        raise KdriftError(f"{what} failed: {command[0]} exited with {done.returncode}.\n{ending}".rstrip())
    return done.stdout
