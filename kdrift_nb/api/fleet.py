"""`kd.fleet`: audits many clusters, each as one task on any executor, and sums them up as a `Fleet`."""

import inspect
import os
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from kdrift_nb.api.audit import Audit, Conditions, check_rules
from kdrift_nb.api.collect import check_sources, collect
from kdrift_nb.api.fleet_worker import ContextFiles, Task, TaskReport, failed, run, run_in_own_process
from kdrift_nb.api.snapshot import Snapshot, as_snapshot
from kdrift_nb.errors import DriftError, KdriftError
from kdrift_nb.io.arguments import one_or_many, texts
from kdrift_nb.io.files import FilePath, as_path, make_folder
from kdrift_nb.io.progress import progress_bar
from kdrift_nb.model.rows import NAME, ClusterRow
from kdrift_nb.model.vocabulary import Status
from kdrift_nb.render import html, review
from kdrift_nb.render.overview import counted
from kdrift_nb.render.safe import one_line
from kdrift_nb.results import frames
from kdrift_nb.results.gate import Decision, Gate
from kdrift_nb.results.result import overall_status
from kdrift_nb.rules.fail_on import FailOn, parse_fail_on
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.sources.base import Source

_EARLIER = "A context's baseline, or its previous look,"
_COUNT_COLUMNS = {
    "in_sync": Status.IN_SYNC,
    "drifted": Status.DRIFTED,
    "missing": Status.MISSING,
    "orphaned": Status.ORPHANED,
    "untracked": Status.UNTRACKED,
    "errors": Status.ERROR,
    "unmanaged": Status.UNMANAGED,
}


class Fleet:
    """The audits of many clusters, as `kd.fleet` and `Project.fleet` give them. Each frame is handed out as a copy.

    >>> import kdrift_nb as kd
    >>> kd.project(demo="hotfixed").fleet(out="audits")
    0 of 1 clusters are clean.
      sandbox: 9 in-sync, 3 drifted
    """

    def __init__(self, tasks: list[Task], reports: list[TaskReport]) -> None:
        self._tasks = {task.context: task for task in tasks}
        self._reports = dict(zip(self._tasks, reports, strict=True))
        rows = [_cluster_row(context, report) for context, report in self._reports.items()]
        self._clusters = frames.table(ClusterRow, rows)
        self._drift = _joined_drift(self._reports)

    @property
    def clusters(self) -> pd.DataFrame:
        """A row for each context: its status, its counts of resources, its error, and the seconds that it took.

        >>> import kdrift_nb as kd
        >>> fleet = kd.project(demo="hotfixed").fleet(out="audits")
        >>> fleet.clusters[["status", "resources", "drifted"]].to_dict("index")
        {'sandbox': {'status': 'drifted', 'resources': 12, 'drifted': 3}}
        """
        return self._clusters.copy()

    @property
    def drift(self) -> pd.DataFrame:
        """The drift of every cluster, keyed by context, resource and path.

        >>> import kdrift_nb as kd
        >>> fleet = kd.project(demo="hotfixed").fleet(out="audits")
        >>> fleet.drift.loc[("sandbox", "configmap/shop/settings", "data.banner"), "live"]
        'Back soon'
        """
        return self._drift.copy()

    @property
    def snapshots(self) -> dict[str, Snapshot]:
        """The snapshot of each context whose task did not fail.

        >>> import kdrift_nb as kd
        >>> list(kd.project(demo="hotfixed").fleet(out="audits").snapshots)
        ['sandbox']
        """
        return {context: report.snapshot() for context, report in self._reports.items() if not report.error}

    def audit(self, context: str) -> Audit:
        """The whole audit of one `context`, whatever has become of `out` since. A cluster whose task failed has none.

        >>> import kdrift_nb as kd
        >>> fleet = kd.project(demo="hotfixed").fleet(out="audits")
        >>> fleet.audit("sandbox").status
        'drifted'
        """
        if context not in self._tasks:
            raise KdriftError(f"The fleet has no context {context!r}. It has {', '.join(self._tasks)}.")
        if error := self._reports[context].error:
            raise KdriftError(f"The context {context!r} has no audit: {error}")
        task = self._tasks[context]
        return self._reports[context].snapshot().audit(task.rules, log=task.log)

    def check(self, *, fail_on: Conditions = "drift", baseline: Any = None) -> None:
        """Raises `DriftError` unless every cluster was checked, and passes `Audit.check`.

        `fail_on` is as there. `baseline` is an earlier fleet or its `out`, a list of snapshots, or a map from
        context to snapshot. In a context that it lacks, all drift is new.

        >>> import kdrift_nb as kd
        >>> fleet = kd.project(demo="hotfixed").fleet(out="audits")
        >>> fleet.check(fail_on="data-loss") is None
        True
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
            return baseline.snapshots
        return {} if baseline is None else _baselines_by_context(baseline, next(iter(self._tasks.values())).out)

    def _decisions(self, conditions: tuple[FailOn, ...], baselines: dict[str, Snapshot]) -> dict[str, Decision]:
        """For each cluster that has an audit. A clean one passes the plain gate, and is not judged again for that."""
        found = {}
        for context, report in self._reports.items():
            is_clean = self._clusters.loc[context, "status"] == Status.IN_SYNC
            if not report.error and not (is_clean and conditions == (FailOn.DRIFT,)):
                found[context] = Gate(conditions, baselines.get(context)).decide(self.audit(context).result)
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
                text = ", ".join(f"{row[column]} {status}" for column, status in _COUNT_COLUMNS.items() if row[column])
            else:
                text = row["error"]
            lines.append(one_line(f"  {context}: {text}"))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        counts_by_context = {context: report.counts for context, report in self._reports.items()}
        return html.fleet(self._headline(), self._clusters, counts_by_context)


def fleet(
    *sources: Source,
    contexts: Iterable[str],
    out: FilePath,
    rules: Rules | None = None,
    executor: Executor | None = None,
    previous: Any = None,
    logs: Mapping[str, pd.DataFrame] | None = None,
    **options: Any,
) -> Fleet:
    """Audits each context as one task, which writes its snapshot and its frames under `out`.

    A cluster that fails is an error row, and stops nothing else.

    Parameters
    ----------
    sources : as for `collect`. Every cluster is audited against all of them.
    contexts : the names of kubeconfig contexts.
    out : a folder. docs/fleet.md has its layout.
    rules : the differences that are accepted, in every cluster.
    executor : any `concurrent.futures.Executor`, such as Dask's. The default runs a local process for each context.
    previous : an earlier fleet or its `out`, or a list or a map of snapshots, whose dry-runs each task may reuse.
    logs : for some contexts, the frame that `kd.audit_log` gives of that cluster's log.
    options : go to `collect`.

    In the folder of the sandbox that `kdrift-nb lab` starts:

    >>> import kdrift_nb as kd
    >>> fleet = kd.fleet(kd.helm("mailer", namespace="mail"), contexts=["sandbox"], out="audits")
    >>> fleet.clusters["status"].to_dict()
    {'sandbox': 'drifted'}
    """
    check_sources(sources)
    names = sorted(set(texts(contexts, "contexts")))
    if not names or "" in names:
        raise KdriftError("contexts needs the name of at least one kubeconfig context, and no empty one.")
    check_rules(rules)
    _check_options(options)
    if not isinstance(logs := {} if logs is None else logs, Mapping) or not logs.keys() <= set(names):
        raise KdriftError(
            'logs gives the audit log of some of the contexts, as in {"prod": kd.audit_log("audit.log")}.'
        )
    folder = make_folder(out)
    task_options = options | {"progress": False}
    earlier = previous.snapshots if isinstance(previous, Fleet) else _previous_by_context(previous, names)
    tasks = [
        Task(sources, name, folder, rules, task_options, uuid.uuid4().hex, earlier.get(name), logs.get(name))
        for name in names
    ]
    show_progress = options.get("progress", True)
    if executor is not None:
        reports = _run_all(executor, run, tasks, show_progress)
    else:
        with ThreadPoolExecutor(os.cpu_count()) as threads:  # Each thread only waits for its process.
            reports = _run_all(threads, run_in_own_process, tasks, show_progress)
    return Fleet([replace(task, previous=None) for task in tasks], reports)


def fleet_of_one(snapshot: Snapshot, out: FilePath, rules: Rules, log: pd.DataFrame | None) -> Fleet:
    """A fleet whose one cluster is collected already."""
    task = Task(sources=(), context=snapshot.context, out=make_folder(out), rules=rules, options={}, run_id="", log=log)
    return Fleet([task], [run(task, snapshot)])


def _check_options(options: dict[str, Any]) -> None:
    known = inspect.signature(collect).parameters.keys() - {"sources", "context"}
    if "client" in options:
        raise KdriftError("A client has one cluster, and fleet() takes the contexts of a kubeconfig.")
    if unknown := sorted(options.keys() - known):
        raise KdriftError(f"fleet() passes its other options to collect(), which takes no {', '.join(unknown)}.")


def _run_all(
    executor: Executor, work: Callable[[Task], TaskReport], tasks: list[Task], show_progress: bool
) -> list[TaskReport]:
    futures = [executor.submit(work, task) for task in tasks]
    reports = []
    try:
        with progress_bar(show_progress) as draw:
            for task, future in zip(tasks, futures, strict=True):
                reports.append(_wait_for(task, future))
                draw("Auditing", len(reports), len(tasks))
    finally:  # After an interrupt, the tasks that have not started must not start.
        for future in futures:
            if not future.done():
                future.cancel()
    return reports


def _wait_for(task: Task, future: Future[TaskReport]) -> TaskReport:
    try:
        return future.result()
    except (Exception, CancelledError) as error:  # A worker that dies is one cluster's error.
        return failed(task, f"The worker failed: {type(error).__name__}: {error}")


def _cluster_row(context: str, report: TaskReport) -> ClusterRow:
    """A task that failed has no counts, so the gate makes it an error."""
    counts: Counter[str] = Counter()
    for (_, status), count in report.counts.items():
        counts[status] += count
    overall = overall_status(counts, has_inventory=report.has_inventory)
    error = report.error
    if overall is Status.ERROR and not error and not counts[Status.ERROR]:
        error = "Nothing was compared."
    by_status = {column: counts[status] for column, status in _COUNT_COLUMNS.items()}
    return ClusterRow(
        context, status=overall, resources=counts.total(), error=error, seconds=report.seconds, **by_status
    )


def _joined_drift(reports: dict[str, TaskReport]) -> pd.DataFrame:
    no_drift = frames.no_fields()
    # Each cluster has its own categories, so these columns are joined as text.
    as_text = {name: "string" for name, dtype in frames.FIELDS.items() if dtype is NAME}
    parts = {}
    for context, report in reports.items():
        drift = no_drift if report.drift is None else report.drift
        parts[context] = drift.astype(as_text)
    return pd.concat(parts, names=["context"]).astype(frames.FIELDS).sort_index()


def _previous_by_context(given: Any, contexts: list[str]) -> Mapping[str, Snapshot | Path]:
    """Of an `out`, which may be this run's own or not there yet, each task opens its own file."""
    if isinstance(given, str | os.PathLike) and not as_path(given).is_file():
        return {context: ContextFiles(as_path(given).absolute(), context).snapshot for context in contexts}
    return {} if given is None else _baselines_by_context(given, Path())


def _baselines_by_context(given: Any, out: Path) -> dict[str, Snapshot]:
    """`given` is an earlier run's `out`, a map from context to baseline, or a list of baselines."""
    if isinstance(given, Mapping):
        return {context: as_snapshot(one, _EARLIER) for context, one in given.items()}
    if isinstance(given, str | os.PathLike) and as_path(given).is_dir():
        given = _snapshot_files(as_path(given), out)
    snapshots = [as_snapshot(one, _EARLIER) for one in one_or_many(given)]
    return {snapshot.context: snapshot for snapshot in snapshots}


def _snapshot_files(folder: Path, out: Path) -> list[Path]:
    if folder.resolve() == out.resolve():
        raise KdriftError(f"This run has replaced the snapshots in {folder}. Give each run an `out` of its own.")
    if not (files := sorted(folder.glob("snapshots/*.kdrift"))):
        raise KdriftError(f"{folder} has no snapshots/*.kdrift. Name the `out` of an earlier run.")
    return files
