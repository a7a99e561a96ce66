"""What the Python process itself needs: answers that threads share, a paused cycle collector, a kernel's folder."""

import contextlib
import gc
import os
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Generic, ParamSpec, TypeVar

_Question = ParamSpec("_Question")
_Answer = TypeVar("_Answer")


class Once(Generic[_Question, _Answer]):
    """Calls a function once for each set of arguments. Other threads wait for that call's result or error."""

    def __init__(self, function: Callable[_Question, _Answer]) -> None:
        self._function = function
        self._lock = threading.Lock()
        self._answers: dict[Hashable, Future[_Answer]] = {}

    def __call__(self, *arguments: _Question.args, **named: _Question.kwargs) -> _Answer:
        question = (arguments, *named.items())
        if question not in self._answers:
            own: Future[_Answer] = Future()
            with self._lock:
                is_first = self._answers.setdefault(question, own) is own
            if is_first:
                try:
                    own.set_result(self._function(*arguments, **named))
                except BaseException as error:
                    own.set_exception(error)
        return self._answers[question].result()


@contextlib.contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """Bulk decoding makes millions of objects and no cycles, so the cycle collector's passes over them are wasted."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")  # It is slow to import, and a notebook has imported it already.
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def starting_folder() -> Path:
    """Where the user typed the command. A kernel starts in its notebook's folder, so there this is its parent's."""
    if not is_in_notebook():
        return Path.cwd()
    import psutil

    try:
        return Path(psutil.Process(os.getppid()).cwd())
    except psutil.Error:
        return Path.cwd()
