"""What `kd.fleet` returns."""

from collections import Counter
from itertools import groupby
from typing import Any

import pandas as pd

from kdrift_nb.audit import Audit, Conditions, result_of
from kdrift_nb.errors import DriftError, KdriftError
from kdrift_nb.fleets.baselines import baselines_by_context
from kdrift_nb.fleets.task import Task, TaskReport
from kdrift_nb.model.vocabulary import Status
from kdrift_nb.render import html, review
from kdrift_nb.render.overview import counted
from kdrift_nb.render.safe import one_line
from kdrift_nb.results import frames
from kdrift_nb.results.gate import Decision, Gate
from kdrift_nb.results.status import overall_status
from kdrift_nb.rules.fail_on import FailOn, parse_fail_on
from kdrift_nb.snapshot.snapshot import Snapshot

_COUNT_COLUMNS = {
    "in_sync": Status.IN_SYNC,
    "drifted": Status.DRIFTED,
    "missing": Status.MISSING,
    "orphaned": Status.ORPHANED,
    "untracked": Status.UNTRACKED,
    "errors": Status.ERROR,
}
_CLUSTERS = {
    "status": frames.closed([Status.ERROR, Status.DRIFTED, Status.IN_SYNC]),
    "resources": "int64",
    **dict.fromkeys(_COUNT_COLUMNS, "int64"),
    "error": frames.TEXT,
    "seconds": "float64",
    "unmanaged": "int64",
}


class Fleet:
    """The audits of many clusters. Each frame is handed out as a copy."""

    def __init__(self, tasks: list[Task], reports: list[TaskReport]) -> None:
        self._tasks = {task.context: task for task in tasks}
        self._reports = dict(zip(self._tasks, reports, strict=True))
        rows = [_cluster_row(context, report) for context, report in self._reports.items()]
        self._clusters = frames.table(rows, ["context"], _CLUSTERS)
        self._drift = _joined_drift(self._reports)

    @property
    def clusters(self) -> pd.DataFrame:
        """A row for each context: its status, its counts of resources, its error, and the seconds that it took.

        >>> import kdrift_nb as kd
        >>> fleet = kd.fleet(kd.manifests("deploy/"), contexts=["prod"], out="audits", kubeconfig="no-such-file")
        >>> fleet.clusters.loc["prod", "status"]
        'error'
        """
        return self._clusters.copy()

    @property
    def drift(self) -> pd.DataFrame:
        """The drift of every cluster, keyed by context, resource and path.

        >>> import kdrift_nb as kd
        >>> fleet = kd.fleet(kd.manifests("deploy/"), contexts=["prod"], out="audits", kubeconfig="no-such-file")
        >>> list(fleet.drift.index.names)
        ['context', 'resource', 'path']
        """
        return self._drift.copy()

    def audit(self, context: str) -> Audit:
        """One cluster's whole audit, whatever has become of `out` since. A cluster whose task failed has none.

        >>> import kdrift_nb as kd
        >>> fleet = kd.fleet(kd.manifests("deploy/"), contexts=["prod"], out="audits", kubeconfig="no-such-file")
        >>> fleet.audit("prod")  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        kdrift_nb.errors.KdriftError: The context 'prod' has no audit: ...
        """
        if context not in self._tasks:
            raise KdriftError(f"The fleet has no context {context!r}. It has {', '.join(self._tasks)}.")
        if error := self._reports[context].error:
            raise KdriftError(f"The context {context!r} has no audit: {error}")
        return self._reports[context].snapshot().audit(self._tasks[context].rules)

    def check(self, *, fail_on: Conditions = "drift", baseline: Any = None) -> None:
        """Raises `DriftError` unless every cluster was checked, and passes `Audit.check`.

        `baseline` is an earlier fleet or its `out`, a list of snapshots, or a map from context to snapshot. In a
        context that it lacks, all drift is new.

        >>> import kdrift_nb as kd
        >>> fleet = kd.fleet(kd.manifests("deploy/"), contexts=["prod"], out="audits", kubeconfig="no-such-file")
        >>> fleet.check()  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        kdrift_nb.errors.DriftError: 0 of 1 clusters are clean...
        """
        conditions = parse_fail_on(fail_on)
        if baseline is None:
            Gate.of(conditions, None)  # It refuses `new`.
        decisions = self._decisions(conditions, self._baselines(baseline))
        failing = {context: decision for context, decision in decisions.items() if not decision.passes}
        if not failing and Status.ERROR not in set(self._clusters["status"]):
            return
        lines = [repr(self)]
        for context, decision in failing.items():
            for condition, failures in groupby(decision.failures, lambda failure: failure.condition):
                lines.append(one_line(f"{context} fails on {condition}:"))
                lines += (one_line(f"  {context}  {one.resource}  {one.path or ''}".rstrip()) for one in failures)
            lines += (one_line(f"{context} {line}") for line in review.undecided_sentences(decision))
        raise DriftError("\n".join(lines))

    def _baselines(self, baseline: Any) -> dict[str, Snapshot]:
        if isinstance(baseline, Fleet):
            return snapshots_of(baseline)
        return {} if baseline is None else baselines_by_context(baseline, next(iter(self._tasks.values())).out)

    def _decisions(self, conditions: tuple[FailOn, ...], baselines: dict[str, Snapshot]) -> dict[str, Decision]:
        """For each cluster that has an audit. A clean one passes the plain gate, and is not judged again for that."""
        found = {}
        for context, report in self._reports.items():
            is_clean = self._clusters.loc[context, "status"] == Status.IN_SYNC
            if not report.error and not (is_clean and conditions == (FailOn.DRIFT,)):
                found[context] = Gate(conditions, baselines.get(context)).decide(result_of(self.audit(context)))
        return found

    def _headline(self) -> str:
        clean = (self._clusters["status"] == Status.IN_SYNC).sum()
        headline = f"{clean} of {len(self._clusters)} clusters are clean"
        if untracked := int(self._clusters["untracked"].sum()):
            headline += f"; {counted(untracked, 'resource')} untracked and not compared"
        return headline

    def __repr__(self) -> str:
        lines = [f"{self._headline()}."]
        for context, row in self._clusters.iterrows():
            if pd.isna(row["error"]):
                columns = _COUNT_COLUMNS | {"unmanaged": Status.UNMANAGED}
                text = ", ".join(f"{row[column]} {status}" for column, status in columns.items() if row[column])
            else:
                text = row["error"]
            lines.append(one_line(f"  {context}: {text}"))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        counts_by_context = {context: report.counts for context, report in self._reports.items()}
        return html.fleet(self._headline(), self._clusters, counts_by_context)


def snapshots_of(fleet: Fleet) -> dict[str, Snapshot]:
    return {context: report.snapshot() for context, report in fleet._reports.items() if not report.error}


def _cluster_row(context: str, report: TaskReport) -> tuple[object, ...]:
    """The context, and the cells of `_CLUSTERS`. A task that failed has no counts, so the gate makes it an error."""
    counts: Counter[str] = Counter()
    for (_, status), count in report.counts.items():
        counts[status] += count
    overall = overall_status(counts, has_inventory=report.has_inventory)
    error = report.error
    if overall is Status.ERROR and not error and not counts[Status.ERROR]:
        error = "Nothing was compared."
    by_status = [counts[status] for status in _COUNT_COLUMNS.values()]
    return (context, overall, counts.total(), *by_status, error, report.seconds, counts[Status.UNMANAGED])


def _joined_drift(reports: dict[str, TaskReport]) -> pd.DataFrame:
    no_drift = frames.table([], ["resource", "path"], frames.FIELDS)
    # Each cluster has its own categories, so these columns are joined as text.
    as_text = {name: "string" for name, dtype in frames.FIELDS.items() if dtype is frames.NAME}
    parts = {}
    for context, report in reports.items():
        drift = no_drift if report.drift is None else report.drift
        parts[context] = drift.astype(as_text)
    return pd.concat(parts, names=["context"]).astype(frames.FIELDS).sort_index()
