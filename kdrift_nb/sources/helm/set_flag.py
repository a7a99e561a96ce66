"""The syntax of helm's --set: `a.b=1,c[0]=x,d={y,z}`, with a backslash before a character that is meant as it stands.

https://helm.sh/docs/intro/using_helm/#the-format-and-limitations-of---set
"""

import re
from collections.abc import Iterator
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.model.values import Json, members

_NAME = r"(?:\\.|[^\\=\[,.])+"
_KEY = re.compile(rf"({_NAME}(?:\[[0-9]+\]|\.{_NAME})*)=", re.DOTALL)
_SET_STEP = re.compile(rf"\[([0-9]+)\]|({_NAME})", re.DOTALL)
_LIST = re.compile(r"\{((?:\\.|[^\\}])*)\},?", re.DOTALL)
_ITEM = re.compile(r"((?:\\.|[^\\,])*)\\?,?", re.DOTALL)
_INTEGER = re.compile(r"0|(?:[-+][0-9]|[1-9])[0-9]{0,30}")
_WORDS = {"true": True, "false": False, "null": None}
_MOST_ELEMENTS = 65536  # Helm's own limit.


class SetInteger(int):
    """A template gets an int64 from --set and a float64 from a values file, and prints a large one differently."""


def with_set(values: Json, text: str, what: str, *, as_string: bool = False) -> Json:
    """The values after `--set TEXT` or `--set-string TEXT`. An error names `what`, since the text may be secret."""
    at = 0
    while at < len(text):
        if not (key := _KEY.match(text, at)):
            raise KdriftError(f"{what} is not NAME=VALUE. A comma starts the next pair: write \\, for one in a value.")
        value, at = _value(text, key.end(), what, as_string)
        steps = [int(index) if index else _unescaped(name) for index, name in _SET_STEP.findall(key[1])]
        values = _with_value(values, steps, value, what)
    return values


def _value(text: str, at: int, what: str, as_string: bool) -> tuple[Any, int]:
    """The value that starts here, and where the next pair starts."""
    if not text.startswith("{", at):
        item = _ITEM.match(text, at)
        assert item is not None
        return _typed(item[1], as_string), item.end()
    if not (found := _LIST.match(text, at)):
        raise KdriftError(f"{what} has a list that does not end with }}.")
    items = _ITEM.findall(f"{found[1]},")[:-1]  # The pattern also matches nothing at the end.
    return [_typed(item, as_string) for item in items], found.end()


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)


def _typed(escaped: str, as_string: bool) -> Any:
    text = _unescaped(escaped)
    if as_string:
        return text
    if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63:
        return SetInteger(text)
    return _WORDS.get(text.lower(), text)


def _with_value(container: Any, steps: list[str | int], value: Any, what: str) -> Any:
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        if not isinstance(container, dict | None):
            raise KdriftError(f"{what} sets a key of a value that is no map.")
        found = container or {}
        return found | {step: _with_value(found.get(step), rest, value, what)}
    if not isinstance(container, list | None):
        raise KdriftError(f"{what} sets an element of a value that is no list.")
    if step > _MOST_ELEMENTS:
        raise KdriftError(f"{what} has a list index above {_MOST_ELEMENTS}.")
    items = list(container or ())
    items += [None] * (step + 1 - len(items))
    items[step] = _with_value(items[step], rest, value, what)
    return items


def integer_flags(value: Any, name: str = "") -> Iterator[str]:
    """The flags that give each `SetInteger` its type again, after the values have gone to helm as a file."""
    if isinstance(value, SetInteger):
        yield f"--set={name.removeprefix('.')}={int(value)}"
    for step, item in members(value):
        yield from integer_flags(item, name + (f"[{step}]" if isinstance(step, int) else f".{escaped(step)}"))


def escaped(key: str) -> str:
    return re.sub(r"[\\=\[,.]", r"\\\g<0>", key)
