"""Helm values: merging them, and naming them by dotted paths."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import read_documents
from kdrift_nb.io.files import FilePath
from kdrift_nb.io.yaml_builder import Document
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.sources.helm.set_flag import escaped

Values = Mapping[str, Any] | FilePath
_STEP = re.compile(r'\[([0-9]+)\]|\[(\*)\]|\["([^"]*)"\]|((?:\\.|[^.\[\\])+)')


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
        name = prefix + escaped(key)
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
