"""Checks the arguments that users pass to public calls."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from kdrift_nb.errors import KdriftError


def one_or_many(value: Any) -> tuple[Any, ...]:
    """The items of a list. A string, a map or any other single value stands for a list of one."""
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return (value,)
    return tuple(value)


def texts(value: Any, what: str) -> tuple[str, ...]:
    """A list of strings, where a single string stands for a list of one. `what` names the argument in errors."""
    if value is None:
        return ()
    items = one_or_many(value)
    for item in items:
        if not isinstance(item, str):
            raise KdriftError(f"{what} takes text, but one value is of type {type(item).__name__}. Put it in quotes.")
    return items


def check_keys(mapping: Mapping[Any, Any], known: tuple[str, ...], what: str) -> None:
    """Refuses an unknown key, and suggests the known key that is closest to it."""
    for key in mapping:
        if key not in known:
            close = difflib.get_close_matches(str(key), known, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise KdriftError(f"{what} has the unknown key {key!r}.{hint} The keys are {', '.join(known)}.")
