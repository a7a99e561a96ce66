"""The columns and dtypes of every frame, and the way to build a frame from rows."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from kdrift_nb.model import vocabulary as words

Columns = dict[str, Any]  # Each column's name, with its dtype.

TEXT = "string"
BULKY_TEXT = pd.StringDtype("python")  # Slower to search, but a copy of a column shares its texts.
NAME = "category"  # Text that repeats. Its categories are the values that occur, sorted.
FLAG = "boolean"  # True, False or NA.
TIME = "datetime64[us, UTC]"


def closed(vocabulary: Iterable[StrEnum]) -> pd.CategoricalDtype:
    """A categorical with a fixed set of words, which sort in the order given."""
    return pd.CategoricalDtype([word.value for word in vocabulary])


IDENTITY: Columns = {"kind": NAME, "namespace": NAME, "name": NAME}
RESOURCES: Columns = IDENTITY | {
    "declared_in": TEXT,
    "deployer": NAME,
    "status": closed(words.Status),
    "action": closed(words.Action),
    "basis": closed(words.Basis),
    "error": TEXT,
    "impact": TEXT,
    "fails": FLAG,
}
VALUES: Columns = {"declared": TEXT, "dry_run": TEXT, "live": TEXT}
JUDGEMENT: Columns = {
    "change": closed(words.Change),
    "is_drift": bool,
    "ignored_as": closed(words.Ignored),
    "manager": NAME,
    "changed_at": TIME,
    "origin": closed(words.Origin),
    "why": NAME,
    "user": NAME,
    "written_at": TIME,
}
FIELDS = IDENTITY | VALUES | JUDGEMENT
REPLACEMENTS: Columns = {"evidence": closed(words.Evidence), "message": TEXT, "impact": TEXT}
WARNINGS: Columns = {"resource": TEXT, "path": TEXT, "code": closed(words.Code), "message": TEXT}
INVENTORY: Columns = IDENTITY | {
    "claim": closed(words.Claim),
    "claimed_by": NAME,
    "created_by": NAME,
    "created_at": TIME,
}
SCHEMAS: Columns = {"source": closed(words.SchemaSource), "reason": TEXT, "resources": "int64"}
SCHEMA_FIELDS: Columns = {
    "type": NAME,
    "list_type": NAME,
    "list_keys": TEXT,
    "default": TEXT,
    "required": bool,
    "free_form": bool,
    "immutable": closed([words.Evidence.SCHEMA, words.Evidence.CATALOG]),
    "description": TEXT,
    "condition": TEXT,
}


def column(values: Sequence[Any], dtype: Any) -> Any:
    """An array of this dtype. For speed, each distinct value is converted only once."""
    if dtype in (bool, "int64", "float64"):
        return np.array(values, dtype=dtype)
    if dtype == FLAG:
        return pd.array(list(values), dtype=dtype)
    codes, distinct = pd.factorize(np.fromiter(values, dtype=object, count=len(values)), sort=dtype is NAME)
    if dtype is NAME:
        return pd.Categorical.from_codes(codes, pd.Index(list(map(str, distinct)), dtype=str))
    if dtype == TIME:
        converted: Any = pd.to_datetime(distinct, utc=True, format="ISO8601", errors="coerce").astype(TIME).array
    else:
        converted = pd.array(list(map(str, distinct)), dtype=dtype)
    return converted.take(codes, allow_fill=True)


def table(rows: Sequence[Sequence[Any]], keys: Sequence[str], columns: Columns) -> pd.DataFrame:
    """A frame of these rows, in the order given. A row has a cell for each key, and then one for each column."""
    names = [*keys, *columns]
    # Taking every nth cell of one flat list is faster than zip(*rows), and also works with no rows.
    cells = list(chain.from_iterable(rows))
    values = {name: cells[position :: len(names)] for position, name in enumerate(names)}
    typed = {name: column(values[name], dtype) for name, dtype in columns.items()}
    return pd.DataFrame(typed, index=_index(keys, values))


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
