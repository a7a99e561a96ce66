"""Picks rows of `fields` by kind, namespace, name, path, field manager, user and time."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import texts
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.paths import parse_path
from kdrift_nb.results.fields_frame import Fields
from kdrift_nb.results.frames import resource_numbers
from kdrift_nb.results.result import Result
from kdrift_nb.rules.entries import IgnoreEntry

Names = str | Iterable[str] | None


Since = str | timedelta | datetime | None
_DURATION = re.compile(r"(?:[0-9]{1,5}[smhdw])+")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def selected(
    result: Result,
    rows: Fields,
    *,
    kind: Names = None,
    namespace: Names = None,
    name: Names = None,
    path: Names = None,
    manager: Names = None,
    user: Names = None,
    since: Since = None,
) -> NDArray[np.bool_]:
    """For each of some rows of `fields`, whether it matches all that is given."""
    fields = rows.frame
    keep = np.ones(len(fields), dtype=bool)
    if kind is not None:
        keep &= _has_kind(result, texts(kind, "kind"))[resource_numbers(fields)]
    for column, globs in {"namespace": namespace, "name": name, "manager": manager}.items():
        if globs is not None:
            keep &= _matches(fields[column], texts(globs, column))
    if path is not None:
        keep &= rows.paths.under([parse_path(text) for text in texts(path, "path")])
    if user is not None:
        if result.log is None:
            raise KdriftError("Only an audit log names users. Give one with log= or --audit-log.")
        keep &= may_be_by(result, fields, texts(user, "user"))
    if since is not None:
        keep &= written_since(result, fields, since)
    return keep


def may_be_by(result: Result, rows: pd.DataFrame, globs: tuple[str, ...]) -> Any:
    named = result.users_by_cell.items()
    matching = [cell for cell, users in named if any(fnmatchcase(user, glob) for user in users for glob in globs)]
    return rows["user"].isin(matching).to_numpy()


def written_since(result: Result, rows: pd.DataFrame, since: Since) -> Any:
    """Where several writes may have done it, the latest counts."""
    start = start_of(since, result.taken_at)
    recent = [cell for cell, time in result.latest_by_cell.items() if time >= start]
    by_time = (rows["written_at"].fillna(rows["changed_at"]) >= start) & rows["candidates"].isna()
    return (by_time | rows["candidates"].isin(recent)).to_numpy()


def start_of(since: Since, taken_at: datetime) -> datetime:
    """A duration counts back from the snapshot's time, and a time with no zone is in UTC."""
    if isinstance(since, str) and _DURATION.fullmatch(since):
        parts = re.findall("([0-9]+)(.)", since)
        since = sum((timedelta(**{_UNITS[unit]: int(number)}) for number, unit in parts), timedelta())
    if isinstance(since, timedelta):
        return taken_at - since
    try:
        start = since if isinstance(since, datetime) else datetime.fromisoformat(str(since))
    except ValueError:
        raise KdriftError(
            f"since is a duration such as 2h or 7d, or a time such as 2026-01-05T10:00, not {since!r}."
        ) from None
    return start.replace(tzinfo=start.tzinfo or UTC)


def _has_kind(result: Result, globs: tuple[str, ...]) -> Any:
    """For each resource. A kind matches as it does in an ignore entry: in any case, with or without its group."""
    kinds = {gvk for gvk in result.kinds if any(IgnoreEntry(kind=glob).selects(Ref(gvk, "", "")) for glob in globs)}
    return np.array([ref.gvk in kinds for ref in result.refs.values()], dtype=bool)


def _matches(column: "pd.Series[Any]", globs: tuple[str, ...]) -> Any:
    matching = [value for value in column.cat.categories if any(fnmatchcase(value, glob) for glob in globs)]
    return column.isin(matching).to_numpy()
