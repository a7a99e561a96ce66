"""Finds the findings behind the rows that a user picked from a frame."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.verdict import Verdict
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.records import Record
from kdrift_nb.results.result import Result

Rows = pd.DataFrame | pd.Series | pd.Index | Iterable[tuple[str, str]] | None


class Chosen(NamedTuple):
    """One resource, and those of its drifted findings that the user picked."""

    record: Record
    verdict: Verdict
    findings: list[Finding]


def chosen_findings(result: Result, rows: Rows) -> Iterator[Chosen]:
    """Each resource that has drift among the rows. A row that is not drift needs no action, and is skipped."""
    paths = defaultdict(set)
    for key in _keys(result, rows):
        if not isinstance(key, tuple) or len(key) != 2 or key[0] not in result.refs:
            raise _no_such_row(key)
        resource, path = key
        paths[resource].add(path)
    for record, verdict in result.judged(sorted(paths)):
        resource = str(record.ref)
        wanted = paths[resource]
        if unknown := wanted - {finding.leaf.trail.text for finding in verdict.findings}:
            raise _no_such_row((resource, unknown.pop()))
        findings = [finding for finding in verdict.findings if finding.is_drift and finding.leaf.trail.text in wanted]
        if findings:
            yield Chosen(record, verdict, findings)


def _keys(result: Result, rows: Any) -> Iterable[Any]:
    """The keys that `rows` names, in any of its forms. They are not checked yet."""
    if rows is None:
        return result.drift.index
    if isinstance(rows, pd.DataFrame):
        if "resource" in rows.columns and "path" in rows.columns:
            return zip(rows["resource"], rows["path"], strict=True)
        return rows.index
    if isinstance(rows, pd.Series):
        is_mask = pd.api.types.is_bool_dtype(rows)
        return rows.index[rows] if is_mask else [rows.name]
    is_one_key = isinstance(rows, tuple) and len(rows) > 0 and all(isinstance(part, str) for part in rows)
    if is_one_key or isinstance(rows, str) or not isinstance(rows, Iterable):
        return [rows]
    return rows


def _no_such_row(key: object) -> KdriftError:
    return KdriftError(
        f"{key!r} is not the (resource, path) of a row in this audit. Give rows of audit.drift with both "
        "levels of their index, as audit.drift.loc[[resource]] keeps them."
    )
