"""`fleet`: one task for each context, on any executor."""

import inspect
import os
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from kdrift_nb.audit import check_rules
from kdrift_nb.collection.collect import check_sources, collect
from kdrift_nb.errors import KdriftError
from kdrift_nb.fleets.baselines import previous_by_context
from kdrift_nb.fleets.fleet import Fleet, snapshots_of
from kdrift_nb.fleets.task import Task, TaskReport, failed, run
from kdrift_nb.fleets.worker import run_in_own_process
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import FilePath, make_folder
from kdrift_nb.io.progress import progress_bar
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.snapshot.snapshot import Snapshot
from kdrift_nb.sources.base import Source


def fleet(
    *sources: Source,
    contexts: Iterable[str],
    out: FilePath,
    rules: Rules | None = None,
    executor: Executor | None = None,
    previous: Any = None,
    **options: Any,
) -> Fleet:
    """Audits each context as one task, which writes its snapshot and its frames under `out`.

    `executor` is any `concurrent.futures.Executor`, such as Dask's `Client.get_executor()`. The default runs a local
    process for each context. `options` go to `collect`. A cluster that fails is an error row and stops nothing else.
    `previous` is an earlier fleet or its `out`, or a list or a map of snapshots, whose dry-runs each task may reuse.

    >>> import kdrift_nb as kd
    >>> fleet = kd.fleet(kd.manifests("deploy/"), contexts=["prod"], out="audits", kubeconfig="no-such-file")
    >>> fleet.clusters["status"].to_dict()
    {'prod': 'error'}
    """
    check_sources(sources)
    names = sorted(set(texts(contexts, "contexts")))
    if not names or "" in names:
        raise KdriftError("contexts needs the name of at least one kubeconfig context, and no empty one.")
    check_rules(rules)
    _check_options(options)
    folder = make_folder(out)
    task_options = options | {"progress": False}
    earlier = snapshots_of(previous) if isinstance(previous, Fleet) else previous_by_context(previous, names)
    tasks = [Task(sources, name, folder, rules, task_options, uuid.uuid4().hex, earlier.get(name)) for name in names]
    show_progress = options.get("progress", True)
    if executor is not None:
        reports = _run_all(executor, run, tasks, show_progress)
    else:
        with ThreadPoolExecutor(os.cpu_count()) as threads:  # Each thread only waits for its process.
            reports = _run_all(threads, run_in_own_process, tasks, show_progress)
    return Fleet([replace(task, previous=None) for task in tasks], reports)


def fleet_of_one(snapshot: Snapshot, out: FilePath, rules: Rules) -> Fleet:
    """A fleet whose one cluster is collected already."""
    task = Task(sources=(), context=snapshot.context, out=make_folder(out), rules=rules, options={}, run_id="")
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
                draw(len(reports), len(tasks))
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
