"""A progress bar: a widget in a notebook, a line on a terminal, and nothing in a pipe."""

import contextlib
import sys
from collections.abc import Callable, Iterator

Draw = Callable[[int, int], None]

_WIDTH = 30
_ERASE_LINE = "\r\x1b[K"


def progress_bar(is_wanted: bool) -> contextlib.AbstractContextManager[Draw]:
    """A context manager that gives a function of (done, total), and removes the bar at its end."""
    if is_wanted and _is_in_notebook():
        return _notebook_bar()
    if is_wanted and sys.stderr and sys.stderr.isatty():
        return _terminal_bar()
    return contextlib.nullcontext(lambda done, total: None)


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")  # It is slow to import, and a notebook has imported it already.
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextlib.contextmanager
def _notebook_bar() -> Iterator[Draw]:
    import ipywidgets
    from IPython.display import display

    bar = ipywidgets.IntProgress(description="Auditing")
    display(bar)

    def draw(done: int, total: int) -> None:
        bar.value = done * 100 // total

    try:
        yield draw
    finally:
        bar.close()


@contextlib.contextmanager
def _terminal_bar() -> Iterator[Draw]:
    def draw(done: int, total: int) -> None:
        bar = ("#" * (done * _WIDTH // total)).ljust(_WIDTH, ".")
        print(f"\rAuditing [{bar}] {done:,}/{total:,}", end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
