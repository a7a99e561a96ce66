"""Builds a frame from rows, whose type in model/rows.py gives its index, its columns and their dtypes."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import cache
from itertools import chain
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from kdrift_nb.model.rows import KEY, NAME, OBJECT, TIME, JudgementCells, ValueCells

Row = TypeVar("Row", bound=tuple[Any, ...])
Columns = dict[str, Any]  # Each column's name, with its dtype.

TEXT = "string"
BULKY_TEXT = pd.StringDtype("python")  # Slower to search, but a copy of a column shares its texts.
_FLAG = "boolean"  # True, False or NA.
_DTYPES = {str: TEXT, str | None: TEXT, bool: bool, bool | None: _FLAG, int: "int64", float | None: "float64"}


@cache
def columns_of(row_type: type) -> Columns:
    """The dtype of each field, or KEY. An enum, or a tuple of its members, gives a categorical in that order."""
    return {name: _dtype_of(hint) for name, hint in get_type_hints(row_type, include_extras=True).items()}


def _dtype_of(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        _, given = get_args(hint)
        return given if isinstance(given, str) else _closed(given)
    return _DTYPES.get(hint) or _closed(next(iter(get_args(hint)), hint))


def _closed(vocabulary: Iterable[StrEnum]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype([word.value for word in vocabulary])


IDENTITY = ["kind", "namespace", "name"]  # The columns that `fields` takes from `resources`.
FIELDS: Columns = dict.fromkeys(IDENTITY, NAME) | columns_of(ValueCells) | columns_of(JudgementCells)


def column(values: Sequence[Any], dtype: Any) -> Any:
    """An array of this dtype. For speed, each distinct value is converted only once."""
    if dtype in (bool, "int64", "float64"):
        return np.array(values, dtype=dtype)
    if dtype is OBJECT:
        return np.fromiter(values, dtype=object, count=len(values))
    if dtype == _FLAG:
        return pd.array(list(values), dtype=dtype)
    codes, distinct = pd.factorize(np.fromiter(values, dtype=object, count=len(values)), sort=dtype is NAME)
    if dtype is NAME:
        return pd.Categorical.from_codes(codes, pd.Index(list(map(str, distinct)), dtype=str))
    if dtype == TIME:
        converted: Any = pd.to_datetime(distinct, utc=True, format="ISO8601", errors="coerce").astype(TIME).array
    else:
        converted = pd.array(list(map(str, distinct)), dtype=dtype)
    return converted.take(codes, allow_fill=True)


def table(row_type: type[Row], rows: Sequence[Row], text_dtype: Any = TEXT) -> pd.DataFrame:
    """A frame of these rows, in the order given."""
    dtypes = {name: text_dtype if dtype is TEXT else dtype for name, dtype in columns_of(row_type).items()}
    # Taking every nth cell of one flat list is faster than zip(*rows), and also works with no rows.
    cells = list(chain.from_iterable(rows))
    values = {name: cells[position :: len(dtypes)] for position, name in enumerate(dtypes)}
    typed = {name: column(values[name], dtype) for name, dtype in dtypes.items() if dtype is not KEY}
    return pd.DataFrame(typed, index=_index([name for name in dtypes if name not in typed], values))


def no_fields() -> pd.DataFrame:
    """`fields` with no row."""
    typed = {name: column([], dtype) for name, dtype in FIELDS.items()}
    return pd.DataFrame(typed, index=_index(["resource", "path"], {"resource": [], "path": []}))


def _index(keys: Sequence[str], values: dict[str, list[Any]]) -> pd.Index | None:
    if not keys:
        return None
    levels = [column(values[key], NAME) for key in keys]
    if len(keys) == 1:
        index: pd.Index = levels[0].categories.take(levels[0].codes)
        return index.rename(keys[0])
    return pd.MultiIndex([level.categories for level in levels], [level.codes for level in levels], names=list(keys))


def resource_numbers(rows: pd.DataFrame) -> Any:
    """For each of some rows of `fields`, the position of its resource in `resources`."""
    index: Any = rows.index
    return index.codes[0]


def word_counts(column: "pd.Series[Any]") -> dict[str, int]:
    """How often each word of a categorical occurs, in the order of its categories. Unused words are left out."""
    return {str(word): int(count) for word, count in column.value_counts(sort=False).items() if count}


def rows_of(frame: pd.DataFrame, key: str) -> pd.DataFrame:
    """The rows of a sorted frame whose first index level is `key`, with both levels kept. There may be none."""
    start, end = frame.index.slice_locs((key,), (key,))
    return frame.iloc[start:end]
