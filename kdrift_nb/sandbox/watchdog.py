"""Cleans up after a process that was killed, and so could not do it.

The watchdog is this file, run as a process of its own. It reads process ids from a pipe, which the system closes
however the owner ends.
"""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil


class Watched(NamedTuple):
    """A temporary folder, and a function that takes the id of a process that must not outlive this one."""

    folder: Path
    watch: Callable[[int], None]


@contextlib.contextmanager
def watchdog(prefix: str, *, grace_seconds: float = 0) -> Iterator[Watched]:
    """If this process dies inside the block, the watched processes, their descendants and the folder go too.

    They get `grace_seconds` to stop by themselves. On an ordinary way out, the caller stops its own processes.
    """
    folder = tempfile.TemporaryDirectory(prefix=prefix)
    command = [sys.executable, "-P", __file__, folder.name, str(grace_seconds)]
    # In its own session, it survives a signal to our whole process group.
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0, start_new_session=True
    )

    def watch(pid: int) -> None:
        assert process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # Somebody stopped the watchdog. The rest works without it.
            process.stdin.write(b"%d\n" % pid)

    with process:
        try:
            with folder:
                yield Watched(Path(folder.name), watch)
        finally:
            process.kill()


def _watched_until_the_owner_ends() -> list[psutil.Process]:
    watched = []
    for line in sys.stdin:
        with contextlib.suppress(psutil.Error):
            watched.append(psutil.Process(int(line)))  # It notes the start time, so a reused id gets no signal.
    return watched


def _stop(watched: list[psutil.Process], grace_seconds: float) -> None:
    running = [process for process in watched if process.is_running()]
    descendants = []
    for process in running:
        with contextlib.suppress(psutil.Error):
            descendants.extend(process.children(recursive=True))
            process.terminate()
    psutil.wait_procs(running, timeout=grace_seconds)
    for process in running + descendants:
        with contextlib.suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(running + descendants, timeout=5)  # One that still runs could write in the folder again.


if __name__ == "__main__":
    _stop(_watched_until_the_owner_ends(), grace_seconds=float(sys.argv[2]))
    shutil.rmtree(sys.argv[1], ignore_errors=True)
