"""Lets threads share the answer to a question that is costly to ask."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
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
