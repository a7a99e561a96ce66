"""What `fleet` returns."""

from collections import Counter

import pandas as pd

from kdrift_nb.audit import Audit
from kdrift_nb.errors import DriftError, KdriftError
from kdrift_nb.fleets.task import Result, Task
from kdrift_nb.model.vocabulary import Status
from kdrift_nb.render import html
from kdrift_nb.render.safe import one_line
from kdrift_nb.results import frames
from kdrift_nb.snapshot.archive import load

_COUNTS = {"in_sync": Status.IN_SYNC, "drifted": Status.DRIFTED, "missing": Status.MISSING, "orphaned": Status.ORPHANED}
_COUNTS |= {"untracked": Status.UNTRACKED, "errors": Status.ERROR}
_CLUSTERS = {
    "status": frames.closed([Status.ERROR, Status.DRIFTED, Status.IN_SYNC]),
    **dict.fromkeys(["resources", *_COUNTS], "int64"),
    "error": frames.TEXT,
    "seconds": "float64",
}


def _row(context: str, result: Result) -> tuple[object, ...]:
    counts: Counter[str] = Counter()
    for (_, status), count in result.counts.items():
        counts[status] += count
    compared = {status for status in counts if status != Status.UNTRACKED}
    error = result.error or (None if compared else "Nothing was compared.")
    status = Status.ERROR if error or counts[Status.ERROR] else Status.IN_SYNC
    if status is Status.IN_SYNC and compared != {Status.IN_SYNC}:
        status = Status.DRIFTED
    return (context, status, counts.total(), *(counts[s] for s in _COUNTS.values()), error, result.seconds)


class Fleet:
    """`clusters` has a row for each context, and `drift` is keyed by context, resource and path."""

    def __init__(self, tasks: list[Task], results: list[Result]) -> None:
        self._tasks = {task.context: task for task in tasks}
        self._results = dict(zip(self._tasks, results, strict=True))
        self._clusters = frames.table([_row(*item) for item in self._results.items()], ["context"], _CLUSTERS)
        columns = frames.FIELDS
        empty = frames.table([], ["resource", "path"], columns)
        parts = {context: empty if result.drift is None else result.drift for context, result in self._results.items()}
        words = {name: "string" for name, dtype in columns.items() if dtype is frames.NAME}
        joined = pd.concat({context: part.astype(words) for context, part in parts.items()}, names=["context"])
        self.drift = joined.astype(columns).sort_index()

    @property
    def clusters(self) -> pd.DataFrame:
        return self._clusters.copy()

    def audit(self, context: str) -> Audit:
        """One cluster's whole audit, from its snapshot."""
        if context not in self._tasks:
            raise KdriftError(f"The fleet has no context {context!r}. It has {', '.join(self._tasks)}.")
        if error := self._results[context].error:
            raise KdriftError(f"The context {context!r} has no audit: {error}")
        return load(self._tasks[context].snapshot).audit(self._tasks[context].rules)

    def check(self) -> None:
        """Raises `DriftError` unless every cluster was checked and is clean."""
        if (self._clusters["status"] != Status.IN_SYNC).any():
            rows = (one_line("  " + "  ".join(key)) for key in self.drift.index)
            raise DriftError("\n".join([repr(self), *(["Drift:", *rows] if len(self.drift) else [])]))

    def __repr__(self) -> str:
        lines = [f"{(self._clusters['status'] == Status.IN_SYNC).sum()} of {len(self._clusters)} clusters are clean."]
        for context, row in self._clusters.iterrows():
            counts = ", ".join(f"{row[column]} {status}" for column, status in _COUNTS.items() if row[column])
            lines.append(one_line(f"  {context}: {counts if pd.isna(row['error']) else row['error']}"))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return html.fleet(self._clusters, {context: result.counts for context, result in self._results.items()})
