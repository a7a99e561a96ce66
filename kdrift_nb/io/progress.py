"""A progress bar: a widget in a notebook, a line on a terminal, and nothing in a pipe."""

import contextlib
import sys
from collections.abc import Callable, Iterator

_WIDTH = 30


@contextlib.contextmanager
def progress_bar(is_wanted: bool) -> Iterator[Callable[[int, int], None]]:
    """Gives a function of (done, total)."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    with contextlib.ExitStack() as stack:
        draw: Callable[[int, int], None] | None = None
        if is_wanted and hasattr(shell, "kernel"):
            from kdrift_nb.widgets.progress import notebook_bar

            draw = stack.enter_context(notebook_bar())
        elif is_wanted and sys.stderr and sys.stderr.isatty():
            draw = _draw_line
            stack.callback(print, "\r\x1b[K", end="", file=sys.stderr, flush=True)

        yield draw or (lambda done, total: None)


def _draw_line(done: int, total: int) -> None:
    bar = ("#" * (done * _WIDTH // total)).ljust(_WIDTH, ".")
    print(f"\rAuditing [{bar}] {done:,}/{total:,}", end="", file=sys.stderr, flush=True)
