"""One cluster's audit, as it runs on a worker."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from kdrift_nb.audit import result_of
from kdrift_nb.collection.collect import collect
from kdrift_nb.errors import KdriftError
from kdrift_nb.fleets.files import FRAMES, ContextFiles
from kdrift_nb.results.result import Result
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.snapshot.archive import load
from kdrift_nb.snapshot.snapshot import Snapshot
from kdrift_nb.sources.base import Source


@dataclass(frozen=True)
class Task:
    """A task names a context and holds no credential. The worker reads its own kubeconfig."""

    sources: tuple[Source, ...]
    context: str
    out: Path
    rules: Rules | None
    options: dict[str, Any] = field(repr=False)
    run_id: str  # Dask takes two tasks with equal arguments for one, and would answer from an earlier run.
    previous: Snapshot | Path | None = None  # A file may be absent, as after a run in which this context failed.


@dataclass(frozen=True, kw_only=True)
class TaskReport:
    """What a worker sends back. The other frames stay in its files."""

    seconds: float | None = None
    error: str | None = None
    counts: dict[tuple[str, str], int] = field(default_factory=dict)  # Resources by kind and status.
    has_inventory: bool = False
    drift: pd.DataFrame | None = None
    snapshot_file: bytes = field(default=b"", repr=False)  # A copy, since another run may replace the one in `out`.

    def snapshot(self) -> Snapshot:
        with _temporary_file() as path:
            path.write_bytes(self.snapshot_file)
            return load(path)


def run(task: Task, collected: Snapshot | None = None) -> TaskReport:
    start = time.monotonic()
    try:
        previous = None if isinstance(task.previous, Path) and not task.previous.exists() else task.previous
        snapshot = collected or collect(*task.sources, context=task.context, previous=previous, **task.options)
        result = result_of(snapshot.audit(task.rules))
        with _temporary_file() as path:
            snapshot.save(path)
            snapshot_file = path.read_bytes()
        ContextFiles(task.out, task.context).replace(snapshot_file, {name: _parquet(result, name) for name in FRAMES})
    except (KdriftError, OSError) as error:
        return failed(task, str(error), seconds=time.monotonic() - start)
    counts: Any = result.resources.groupby(["kind", "status"], observed=True).size().to_dict()
    return TaskReport(
        seconds=time.monotonic() - start,
        counts=counts,
        has_inventory=result.inventory is not None,
        drift=result.drift,
        snapshot_file=snapshot_file,
    )


def failed(task: Task, error: str, *, seconds: float | None = None) -> TaskReport:
    """Removes the context's files, so that an earlier run's are not taken for those of this one."""
    if left := ContextFiles(task.out, task.context).remove():
        error += f" Cannot remove {left[0]}: do not take this context's files for the result of this run."
    return TaskReport(seconds=seconds, error=error)


@contextlib.contextmanager
def _temporary_file() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="kdrift-fleet-") as folder:
            yield Path(folder) / "snapshot.kdrift"
    except OSError as error:
        raise KdriftError(f"Cannot put the snapshot in a temporary folder: {error.strerror}. Check TMPDIR.") from None


def _parquet(result: Result, name: str) -> bytes:
    has_key = name != "warnings"
    frame: pd.DataFrame = getattr(result, name).reset_index(drop=not has_key)
    # Plain text gives every partition one schema, whichever categories a cluster has.
    as_text = {column: "string" for column, dtype in frame.dtypes.items() if dtype.kind == "O"}
    return frame.astype(as_text).to_parquet(index=False)
