"""Helm values: merging them, naming them by dotted paths, and the syntax of helm's --set."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import orjson

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import FilePath
from kdrift_nb.io.yaml_reader import read_documents
from kdrift_nb.io.yaml_values import Document
from kdrift_nb.model.values import Json, dig, members

Values = Mapping[str, Any] | FilePath
_STEP = re.compile(r'\[([0-9]+)\]|\[(\*)\]|\["([^"]*)"\]|((?:\\.|[^.\[\\])+)')

_NAME = r"(?:\\.|[^\\=\[,.])+"
_KEY = re.compile(rf"({_NAME}(?:\[[0-9]+\]|\.{_NAME})*)=", re.DOTALL)
_SET_STEP = re.compile(rf"\[([0-9]+)\]|({_NAME})", re.DOTALL)
_LIST = re.compile(r"\{((?:\\.|[^\\}])*)\},?", re.DOTALL)
_ITEM = re.compile(r"((?:\\.|[^\\,])*)\\?,?", re.DOTALL)
_INTEGER = re.compile(r"0|(?:[-+][0-9]|[1-9])[0-9]{0,30}")
_WORDS = {"true": True, "false": False, "null": None}
_MOST_ELEMENTS = 65536  # Helm's own limit.


def merged(base: Json, over: Json) -> Json:
    """A null stays, for helm to take out the chart's default."""
    found = dict(base)
    for key, value in over.items():
        below = found.get(key)
        found[key] = merged(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
    return found


def from_documents(documents: Iterable[Document], name: str) -> Json:
    found: Json = {}
    for value, line in documents:
        if not isinstance(value, dict):
            raise KdriftError(f"{name}, line {line}: Helm values are a map of names to values.")
        found = merged(found, value)
    return found


def gathered(layers: Iterable[Values]) -> Json:
    """Later layers win."""
    found: Json = {}
    for layer in layers:
        if isinstance(layer, str | os.PathLike):
            found = merged(found, _from_file(layer))
            continue
        try:
            found = merged(found, orjson.loads(orjson.dumps(dict(layer), option=orjson.OPT_NON_STR_KEYS)))
        except (TypeError, ValueError):
            raise KdriftError("values takes a dict of JSON values, a file, or a list of these.") from None
    return found


def _from_file(path: FilePath) -> Json:
    values = from_documents(read_documents(path), str(path))
    if dig(values, "sops", "mac"):
        raise KdriftError(
            f"{path} is encrypted with SOPS, and the chart would be rendered with the cipher text. Decrypt it first, "
            "as in `sops -d FILE | kdrift-nb audit --values - ...`, and name its secret values as sensitive."
        )
    return values


def left_out(values: Json, given: Json) -> Json:
    """The part of `values` that is still there when `given` is merged over it."""
    found = {}
    for key, value in values.items():
        if key not in given:
            found[key] = value
        elif isinstance(value, dict) and isinstance(given[key], dict) and (below := left_out(value, given[key])):
            found[key] = below
    return found


def by_dotted_path(values: Json, prefix: str = "") -> Json:
    """Each value that is no map, under its name as --set spells it."""
    found: Json = {}
    for key, value in values.items():
        name = prefix + _escaped(key)
        found |= by_dotted_path(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return found


def _steps_of(dotted: str) -> list[str | int]:
    steps: list[str | int] = []
    for index, star, quoted, name in _STEP.findall(dotted):
        steps.append(int(index) if index else star or quoted or re.sub(r"\\(.)", r"\1", name))
    return steps


def values_at(values: Any, dotted: str) -> list[Any]:
    found = [values]
    for step in _steps_of(dotted):
        found = [item for value in found for key, item in members(value) if step == "*" or str(key) == str(step)]
    return found


class SetInteger(int):
    """A template gets an int64 from --set and a float64 from a values file, and prints a large one differently."""


def with_set(values: Json, text: str, what: str, *, as_string: bool = False) -> Json:
    """The values after `--set TEXT` or `--set-string TEXT`. An error names `what`, since the text may be secret.

    https://helm.sh/docs/intro/using_helm/#the-format-and-limitations-of---set
    """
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
        yield from integer_flags(item, name + (f"[{step}]" if isinstance(step, int) else f".{_escaped(step)}"))


def _escaped(key: str) -> str:
    return re.sub(r"[\\=\[,.]", r"\\\g<0>", key)
