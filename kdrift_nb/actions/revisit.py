"""The way back from rows of a frame to the findings behind them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from kdrift_nb.analysis.classify import Finding
from kdrift_nb.analysis.matching import Matcher
from kdrift_nb.analysis.verdict import Verdict, judge
from kdrift_nb.audit import Audit, Rows
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.paths import Trail
from kdrift_nb.model.records import Record
from kdrift_nb.snapshot.codec import decode


def verdicts(audit: Audit, keys: Iterable[str] | None = None) -> Iterator[tuple[Record, Verdict]]:
    """Judges again: an audit keeps its frames, and not the objects behind them."""
    matcher, root = Matcher(audit.rules), Trail()
    for key in audit._frames.lines if keys is None else keys:
        record = decode(audit._frames.lines[key])
        yield record, judge(record, audit.snapshot._schemas.root(record.ref.gvk), matcher, root)


def chosen_findings(audit: Audit, rows: Rows) -> Iterator[tuple[Record, Verdict, list[Finding]]]:
    """Each resource that has drift among the rows, with those findings. A row that is not drift needs no action."""
    paths = defaultdict(set)
    for resource, path in _keys(audit, rows):
        paths[resource].add(path)
    for record, verdict in verdicts(audit, sorted(paths)):
        wanted = paths[str(record.ref)]
        if unknown := wanted - {finding.leaf.trail.text for finding in verdict.findings}:
            raise _no_row((str(record.ref), unknown.pop()))
        if chosen := [f for f in verdict.findings if f.is_drift and f.leaf.trail.text in wanted]:
            yield record, verdict, chosen


def _keys(audit: Audit, rows: Any) -> list[tuple[str, str]]:
    if rows is None:
        return list(audit.drift.index)
    if isinstance(rows, pd.DataFrame):
        rows = zip(rows["resource"], rows["path"], strict=True) if {"resource", "path"} <= set(rows) else rows.index
    elif isinstance(rows, pd.Series):  # A mask over the rows, or one row.
        rows = rows.index[rows] if pd.api.types.is_bool_dtype(rows) else [rows.name]
    elif isinstance(rows, tuple) and all(isinstance(part, str) for part in rows):
        rows = [rows] if rows else []
    keys = list(rows) if isinstance(rows, Iterable) and not isinstance(rows, str) else [rows]
    for key in keys:
        if not isinstance(key, tuple) or len(key) != 2 or key[0] not in audit._frames.lines:
            raise _no_row(key)
    return keys


def _no_row(key: object) -> KdriftError:
    return KdriftError(
        f"{key!r} is not the (resource, path) of a row in this audit. Give rows of audit.drift with both "
        "levels of their index, as audit.drift.loc[[resource]] keeps them."
    )
