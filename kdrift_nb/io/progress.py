"""A progress bar: HTML in a notebook, a line on a terminal, and nothing in a pipe."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from kdrift_nb.io.runtime import is_in_notebook

Draw = Callable[[str, int, int], None]

_NOTHING = {"text/plain": ""}
_WIDTH = 30
_ERASE_LINE = "\r\x1b[K"


def progress_bar(is_wanted: bool) -> contextlib.AbstractContextManager[Draw]:
    """A context manager that gives a function of (activity, done, total), and removes the bar at its end."""
    if is_wanted and is_in_notebook():
        return _notebook_bar()
    if is_wanted and sys.stderr and sys.stderr.isatty():
        return _terminal_bar()
    return contextlib.nullcontext(lambda activity, done, total: None)


@contextlib.contextmanager
def _notebook_bar() -> Iterator[Draw]:
    """Plain HTML, since a closed widget leaves an error in the saved notebook.

    It starts as empty as it ends, because nbval holds an output's first form against the saved one.
    """
    from IPython.display import DisplayHandle

    handle, shown = DisplayHandle(), ""
    handle.display(_NOTHING, raw=True)

    def draw(activity: str, done: int, total: int) -> None:
        nonlocal shown
        if (html := f'{activity} <progress max="100" value="{done * 100 // total}"></progress>') != shown:
            shown = html
            handle.update({"text/html": html}, raw=True)

    handle.update({"text/html": "Auditing <progress></progress>"}, raw=True)
    try:
        yield draw
    finally:
        handle.update(_NOTHING, raw=True)


@contextlib.contextmanager
def _terminal_bar() -> Iterator[Draw]:
    def draw(activity: str, done: int, total: int) -> None:
        bar = ("#" * (done * _WIDTH // total)).ljust(_WIDTH, ".")
        print(f"{_ERASE_LINE}{activity} [{bar}] {done:,}/{total:,}", end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
