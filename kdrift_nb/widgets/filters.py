"""Which rows and resources a set of filters leaves."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kdrift_nb.render.overview import CLUSTER_WIDE, NO_MANAGER, Overview
from kdrift_nb.results.frames import resource_numbers

ABSENT = {"namespace": CLUSTER_WIDE, "manager": NO_MANAGER}  # What the menu of each column calls NA.
_FIELD_FILTERS = {"manager", "origin"}  # These are columns of `fields`, and not of `resources`.


class Filtered(NamedTuple):
    rows: pd.DataFrame  # The differing rows of `fields`.
    resources: pd.DataFrame  # The resources to list, worst first. The column `rows` counts each one's rows.


def filtered(view: Overview, chosen: dict[str, str], text: str, *, ignored: bool) -> Filtered:
    """`chosen` has the wanted value of some columns, `text` is searched for, and `ignored` adds what is not drift."""
    resources = view.result.resources
    rows = view.differences if ignored else view.drift
    is_chosen = _equals(resources, chosen)
    keep = _equals(rows, chosen) & is_chosen[resource_numbers(rows)]
    if text:
        keep &= _mentions(rows, text)
    rows = rows[keep]
    counts = np.bincount(resource_numbers(rows), minlength=len(resources))
    is_listed = counts > 0
    if _FIELD_FILTERS.isdisjoint(chosen):  # The other filters can also match a resource that has no rows.
        is_listed |= is_chosen & contains(resources.index, text)
    order = view.worst_first["number"].to_numpy()
    return Filtered(rows, view.worst_first.assign(rows=counts[order])[is_listed[order]])


def contains(values: Any, text: str) -> Any:
    """For each value, whether it has the text, in any case."""
    found = pd.Series(values, dtype="string").str.contains(text, case=False, regex=False)
    return found.to_numpy(dtype=bool, na_value=False)


def _equals(frame: pd.DataFrame, chosen: dict[str, str]) -> Any:
    """For each row, whether it has the chosen value in each of the columns that this frame has."""
    keep = np.ones(len(frame), dtype=bool)
    for column, value in chosen.items():
        if column not in frame.columns:
            continue
        if value == ABSENT.get(column):
            keep &= frame[column].isna().to_numpy()
        else:
            keep &= (frame[column] == value).to_numpy()
    return keep


def _mentions(rows: pd.DataFrame, text: str) -> Any:
    """For each row, whether its resource, path, declared value, live value or field manager has the text."""
    keep = contains(rows["declared"], text) | contains(rows["live"], text)
    # Resources, paths and managers repeat, so each distinct one is searched only once.
    index: Any = rows.index
    for distinct, codes in zip(index.levels, index.codes, strict=True):
        keep |= contains(distinct, text)[codes]
    managers = rows["manager"].cat.categories
    return keep | rows["manager"].isin(managers[contains(managers, text)]).to_numpy()
