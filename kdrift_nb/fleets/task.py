"""One cluster's audit, as it runs on a worker."""

import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from kdrift_nb.audit import result_of
from kdrift_nb.collection.collect import collect
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import written_atomically
from kdrift_nb.results.result import Result
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.sources.base import Source

FRAMES = ("resources", "fields", "drift", "replacements", "warnings", "schemas")


@dataclass(frozen=True)
class Task:
    """A task names a context and holds no credential. The worker reads its own kubeconfig."""

    sources: tuple[Source, ...]
    context: str
    out: Path
    rules: Rules | None
    options: dict[str, Any] = field(repr=False)
    run_id: str  # Dask takes two tasks with equal arguments for one, and would answer from an earlier run.

    @property
    def snapshot(self) -> Path:
        return self.out / "snapshots" / f"{quote(self.context, safe='')}.kdrift"

    def partition(self, frame: str) -> Path:
        return self.out / frame / f"context={quote(self.context, safe='')}"

    def clear(self) -> None:
        """Removes this context's files, so that an earlier run's are not taken for those of a run that failed."""
        self.snapshot.unlink(missing_ok=True)
        for frame in FRAMES:
            shutil.rmtree(self.partition(frame), ignore_errors=True)


@dataclass(frozen=True, kw_only=True)
class TaskReport:
    """What a worker sends back. The snapshot and the other frames stay in its files."""

    seconds: float | None = None
    error: str | None = None
    counts: dict[tuple[str, str], int] = field(default_factory=dict)  # Resources by kind and status.
    drift: pd.DataFrame | None = None


def run(task: Task) -> TaskReport:
    start = time.monotonic()
    try:
        task.clear()
        snapshot = collect(*task.sources, context=task.context, **task.options)
        result = result_of(snapshot.audit(task.rules))
        task.snapshot.parent.mkdir(parents=True, exist_ok=True)
        snapshot.save(task.snapshot)
        _write_frames(task, result)
    except (KdriftError, OSError) as error:
        task.clear()
        return TaskReport(seconds=time.monotonic() - start, error=str(error))
    counts: Any = result.resources.groupby(["kind", "status"], observed=True).size().to_dict()
    return TaskReport(seconds=time.monotonic() - start, counts=counts, drift=result.drift)


def _write_frames(task: Task, result: Result) -> None:
    for name in FRAMES:
        has_key = name != "warnings"
        frame = getattr(result, name).reset_index(drop=not has_key)
        # Plain text gives every partition one schema, whichever categories a cluster has.
        as_text = {column: "string" for column, dtype in frame.dtypes.items() if dtype.kind == "O"}
        task.partition(name).mkdir(parents=True)
        with written_atomically(task.partition(name) / "part.0.parquet") as file:
            frame.astype(as_text).to_parquet(file, index=False)
