"""`fleet`: one task for each context, on any executor."""

import contextlib
import inspect
import os
import pickle
import subprocess
import sys
import uuid
from collections.abc import Iterable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from typing import Any

from kdrift_nb.collection.collect import check_sources, collect
from kdrift_nb.errors import KdriftError
from kdrift_nb.fleets.result import Fleet
from kdrift_nb.fleets.task import Result, Task, run
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import FilePath, as_path
from kdrift_nb.io.progress import progress_bar
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.sources.base import Source


def fleet(
    *sources: Source,
    contexts: Iterable[str],
    out: FilePath,
    rules: Rules | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Fleet:
    """Audits each context as one task, which writes its snapshot and its frames under `out`.

    `executor` is any `concurrent.futures.Executor`, such as Dask's `Client.get_executor()`. The default runs a local
    process for each context. `options` go to `collect`. A cluster that fails is an error row and stops nothing else.
    """
    check_sources(sources)
    if not (names := sorted(set(texts(contexts, "contexts")))) or "" in names:
        raise KdriftError("contexts needs the name of at least one kubeconfig context, and no empty one.")
    if not isinstance(rules, Rules | None):
        raise KdriftError("rules must be a kd.Rules. kd.Rules.from_file(path) reads a rules file.")
    if unknown := options.keys() - (inspect.signature(collect).parameters.keys() - {"sources", "context"}):
        raise KdriftError(
            f"fleet() passes its other options to collect(), which takes no {', '.join(sorted(unknown))}."
        )
    folder = as_path(out).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise KdriftError(f"Cannot make the folder {out}: {error.strerror}.") from None
    tasks = [Task(sources, name, folder, rules, options | {"progress": False}, uuid.uuid4().hex) for name in names]
    results = []
    with contextlib.ExitStack() as stack:
        pool = executor or stack.enter_context(ThreadPoolExecutor(os.cpu_count()))
        futures = [pool.submit(run if executor else _in_own_process, task) for task in tasks]
        stack.callback(lambda: [future.cancel() for future in futures if not future.done()])
        report = stack.enter_context(progress_bar(options.get("progress", True)))
        for task, future in zip(tasks, futures, strict=True):
            results.append(_outcome(task, future))
            report(len(results), len(tasks))
    return Fleet(tasks, results)


def _outcome(task: Task, future: Future[Result]) -> Result:
    try:
        return future.result()
    except (Exception, CancelledError) as error:  # A worker that dies is one cluster's error.
        task.clear()
        return Result(error=f"The worker failed: {type(error).__name__}: {error}")


def _in_own_process(task: Task) -> Result:
    """ProcessPoolExecutor would import the caller's script again, and fail every task when one worker is killed."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = [sys.executable, "-P", "-W", "ignore", "-m", run.__module__]
    done = subprocess.run(command, input=pickle.dumps(task), env=env, stdout=subprocess.PIPE, check=True)
    result: Result = pickle.loads(done.stdout)
    return result
