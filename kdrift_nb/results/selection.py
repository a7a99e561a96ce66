"""Picks rows of `fields` by kind, namespace, name, path and field manager."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from kdrift_nb.io.arguments import texts
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.paths import parse_path
from kdrift_nb.results.frames import resource_numbers
from kdrift_nb.results.result import Result
from kdrift_nb.rules.entry import IgnoreEntry

Names = str | Iterable[str] | None


def select(result: Result, *, kind: Names, namespace: Names, name: Names, path: Names, manager: Names) -> pd.DataFrame:
    fields = result.fields
    keep = np.ones(len(fields), dtype=bool)
    if kind is not None:
        keep &= _has_kind(result, texts(kind, "kind"))
    for column, globs in {"namespace": namespace, "name": name, "manager": manager}.items():
        if globs is not None:
            keep &= _matches(fields[column], texts(globs, column))
    if path is not None:
        keep &= result.row_paths.under([parse_path(text) for text in texts(path, "path")])
    return fields[keep]


def _has_kind(result: Result, globs: tuple[str, ...]) -> Any:
    """A kind matches as it does in an ignore entry: in any case, and with or without its group."""
    kinds = {gvk for gvk in result.kinds if any(IgnoreEntry(kind=glob).selects(Ref(gvk, "", "")) for glob in globs)}
    is_chosen = np.array([result.refs[key].gvk in kinds for key in result.resources.index], dtype=bool)
    return is_chosen[resource_numbers(result.fields)]


def _matches(column: "pd.Series[Any]", globs: tuple[str, ...]) -> Any:
    matching = [value for value in column.cat.categories if any(fnmatchcase(value, glob) for glob in globs)]
    return column.isin(matching).to_numpy()
