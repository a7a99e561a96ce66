"""Verdicts to frames. This file owns the columns, their dtypes and the order of rows."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
import orjson
import pandas as pd

from kdrift_nb.analysis.classify import Finding
from kdrift_nb.analysis.matching import Matcher
from kdrift_nb.analysis.verdict import judge
from kdrift_nb.io.garbage_collection import garbage_collection_paused
from kdrift_nb.model import vocabulary as words
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.paths import Trail
from kdrift_nb.model.records import Notice
from kdrift_nb.model.values import SECRET, cell, holds_secret
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.snapshot.codec import decode
from kdrift_nb.snapshot.snapshot import Snapshot

TEXT, NAME, TIME = "string", "category", "datetime64[us, UTC]"
Columns = dict[str, Any]
_TEXT_TYPES = (str, type(None))


def closed(vocabulary: Iterable[StrEnum]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype([word.value for word in vocabulary])


IDENTITY: Columns = {"kind": NAME, "namespace": NAME, "name": NAME}
RESOURCES: Columns = IDENTITY | {
    "declared_in": TEXT,
    "deployer": NAME,
    "status": closed(words.Status),
    "action": closed(words.Action),
    "basis": closed(words.Basis),
    "error": TEXT,
}
_VALUES: Columns = dict.fromkeys(["declared", "dry_run", "live"], TEXT)
_JUDGEMENT: Columns = {
    "change": closed(words.Change),
    "is_drift": bool,
    "ignored_as": closed(words.Ignored),
    "manager": NAME,
    "changed_at": TIME,
    "origin": closed(words.Origin),
}
FIELDS = IDENTITY | _VALUES | _JUDGEMENT
_REPLACEMENTS: Columns = {"evidence": closed(words.Evidence), "message": TEXT, "impact": TEXT}
_WARNINGS: Columns = {"resource": TEXT, "path": TEXT, "code": closed(words.Code), "message": TEXT}
_SCHEMAS: Columns = {"source": closed(words.SchemaSource), "reason": TEXT, "resources": "int64"}
SCHEMA_FIELDS: Columns = {
    **dict.fromkeys(["type", "list_type"], NAME),
    **dict.fromkeys(["list_keys", "default"], TEXT),
    **dict.fromkeys(["required", "free_form"], bool),
    "immutable": closed([words.Evidence.SCHEMA, words.Evidence.CATALOG]),
    "description": TEXT,
}


def _column(values: Sequence[Any], dtype: Any) -> Any:
    """Each distinct value is converted once."""
    if dtype in (bool, "int64", "float64"):
        return np.array(values, dtype=dtype)
    codes, distinct = pd.factorize(np.fromiter(values, dtype=object, count=len(values)), sort=dtype is NAME)
    if dtype == TIME:
        converted: Any = pd.to_datetime(distinct, utc=True, format="ISO8601", errors="coerce").astype(TIME).array
    elif dtype is NAME:
        return pd.Categorical.from_codes(codes, pd.Index(list(map(str, distinct)), dtype=str))
    else:
        converted = pd.array(list(map(str, distinct)), dtype=dtype)
    return converted.take(codes, allow_fill=True)


def _index(keys: Sequence[str], columns: Sequence[Sequence[str]]) -> pd.Index:
    levels = [_column(column, NAME) for column in columns]
    if len(keys) == 1:
        index: pd.Index = levels[0].categories.take(levels[0].codes)
        return index.rename(keys[0])
    return pd.MultiIndex([level.categories for level in levels], [level.codes for level in levels], names=list(keys))


def table(rows: Sequence[Sequence[Any]], keys: Sequence[str], columns: Columns) -> pd.DataFrame:
    """A frame of rows that start with their keys, in the order given."""
    cells, width = list(chain.from_iterable(rows)), len(keys) + len(columns)
    data = [cells[n::width] for n in range(width)]
    typed = {
        name: _column(values, dtype) for (name, dtype), values in zip(columns.items(), data[len(keys) :], strict=True)
    }
    return pd.DataFrame(typed, index=_index(keys, data[: len(keys)]) if keys else None)


@dataclass(frozen=True)
class Frames:
    resources: pd.DataFrame
    fields: pd.DataFrame
    replacements: pd.DataFrame
    warnings: pd.DataFrame
    schemas: pd.DataFrame
    trails: list[Trail]
    trail_numbers: "np.ndarray"  # For each row of `fields`, its place in `trails`.
    lines: dict[str, bytes]  # Each resource's record.
    kinds: list[Gvk]
    reasons: dict[tuple[str, str], str]  # The `reason` of the rule that ignores a row.


def _cells(declared: Any, dry_run: Any, live: Any) -> tuple[str | None, ...]:
    """A field that holds a secret on one side is hidden on all."""
    values = [declared, dry_run, live]
    return (
        tuple(None if value is None else SECRET for value in values)
        if holds_secret(values)
        else tuple(map(cell, values))
    )


class _Numbered(dict[Any, int]):
    """Numbers each distinct key as it first comes."""

    def __missing__(self, key: Any) -> int:
        number = self[key] = len(self)
        return number


class _Fields:
    """Few rows differ in more than their resource, so a row is three numbers: of its path, values and judgement."""

    def __init__(self) -> None:
        self.trails, self.values, self.judgements = _Numbered(), _Numbered(), _Numbered()
        self.rows = array("i")
        self.counts: list[int] = []

    def add(self, findings: list[Finding]) -> None:
        trails, values, judgements = self.trails, self.values, self.judgements
        row: list[int] = []
        for finding in sorted(findings, key=attrgetter("leaf.trail.text")):
            leaf, holder = finding.leaf, finding.holder
            sides: Any = (leaf.declared, leaf.dry_run, leaf.live)
            if type(sides[2]) is not str or type(sides[0]) not in _TEXT_TYPES or type(sides[1]) not in _TEXT_TYPES:
                sides = orjson.dumps(sides)  # Which can be hashed, and tells true from 1.
            judgement = (
                finding.change,
                finding.ignored,
                holder and holder.manager,
                holder and holder.time,
                finding.origin,
            )
            row += (trails[leaf.trail], values[sides], judgements[judgement])
        self.rows.fromlist(row)
        self.counts.append(len(findings))

    def frame(self, resources: pd.DataFrame) -> tuple[pd.DataFrame, "np.ndarray"]:
        """With the number of each row's trail."""
        by_trail, by_values, by_judgement = np.array(self.rows, dtype=np.int32).reshape(-1, 3).T
        by_resource = np.arange(len(resources)).repeat(self.counts)
        values = [_cells(*orjson.loads(sides) if isinstance(sides, bytes) else sides) for sides in self.values]
        judgements = [
            (change, change is not words.Change.SAME and ignored is None, ignored, *rest)
            for change, ignored, *rest in self.judgements
        ]
        parts = [
            (resources[list(IDENTITY)], by_resource),
            (table(values, [], _VALUES), by_values),
            (table(judgements, [], _JUDGEMENT), by_judgement),
        ]
        paths = _column([trail.text for trail in self.trails], NAME)
        levels: Any = [resources.index, paths.categories]
        codes: Any = [by_resource, paths.codes[by_trail]]
        index = pd.MultiIndex(levels, codes, names=["resource", "path"])
        columns = {name: column.array.take(rows) for part, rows in parts for name, column in part.items()}
        return pd.DataFrame(columns, index, copy=False), by_trail.copy()


def build(snapshot: Snapshot, rules: Rules) -> Frames:
    matcher, root, fields = Matcher(rules), Trail(), _Fields()
    notices: list[Notice] = list(snapshot._notices)
    lines: dict[str, bytes] = {}
    kinds: Counter[Gvk] = Counter()
    rows: list[tuple[Any, ...]] = []
    replacements: list[tuple[Any, ...]] = []
    with garbage_collection_paused():
        for line in snapshot._lines:  # In order of key.
            record = decode(line)
            (gvk, namespace, name), key = record.ref, str(record.ref)
            verdict = judge(record, snapshot._schemas.root(gvk), matcher, root)
            lines[key] = line
            kinds[gvk] += 1
            notices += verdict.notices
            outcome = (verdict.deployer, verdict.status, verdict.action, verdict.basis, record.error)
            rows.append((key, gvk.kind, namespace or None, name, record.declared_in, *outcome))
            replacements += sorted((key, *trigger, verdict.impact) for trigger in verdict.triggers)
            fields.add(verdict.findings)
        resources = table(rows, ["resource"], RESOURCES)
        field_frame, trail_numbers = fields.frame(resources)
    warnings = sorted({*notices, *matcher.unused()}, key=lambda notice: [part or "" for part in notice])
    unread = {"source": words.SchemaSource.NONE, "reason": "No object of this kind was compared, or it is not served."}
    sources = {str(gvk): (snapshot._schemas.kinds.get(str(gvk), unread), count) for gvk, count in kinds.items()}
    schemas = [(gvk, kind["source"], kind["reason"], count) for gvk, (kind, count) in sorted(sources.items())]
    return Frames(
        resources,
        field_frame,
        table(replacements, ["resource", "path"], _REPLACEMENTS),
        table(warnings, [], _WARNINGS),
        table(schemas, ["gvk"], _SCHEMAS),
        list(fields.trails),
        trail_numbers,
        lines,
        list(kinds),
        matcher.reasons,
    )
