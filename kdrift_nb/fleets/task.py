"""One cluster's audit, as it runs on a worker. `python -m` of this file is the default worker."""

import pickle
import shutil
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from kdrift_nb.collection.collect import collect
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import written_atomically
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.sources.base import Source

FRAMES = ("resources", "fields", "drift", "replacements", "warnings", "schemas")


@dataclass(frozen=True)
class Task:
    """It names a context, and holds no credential: the worker reads its own kubeconfig."""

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
        """An earlier run's files must not pass for those of a cluster that is dead now."""
        self.snapshot.unlink(missing_ok=True)
        for frame in FRAMES:
            shutil.rmtree(self.partition(frame), ignore_errors=True)


@dataclass(frozen=True)
class Result:
    seconds: float | None = None
    error: str | None = None
    counts: dict[tuple[str, str], int] = field(default_factory=dict)  # Resources by kind and status.
    drift: pd.DataFrame | None = None


def run(task: Task) -> Result:
    start = time.monotonic()
    try:
        task.clear()
        audit = collect(*task.sources, context=task.context, **task.options).audit(task.rules)
        task.snapshot.parent.mkdir(parents=True, exist_ok=True)
        audit.snapshot.save(task.snapshot)
        for name in FRAMES:
            frame = getattr(audit, name).reset_index(drop=name == "warnings")
            # Plain text gives every partition one schema, whichever categories a cluster has.
            texts = {column: "string" for column, dtype in frame.dtypes.items() if dtype.kind == "O"}
            task.partition(name).mkdir(parents=True)
            with written_atomically(task.partition(name) / "part.0.parquet") as file:
                frame.astype(texts).to_parquet(file, index=False)
    except (KdriftError, OSError) as error:
        task.clear()
        return Result(time.monotonic() - start, str(error))
    counts: Any = audit.resources.groupby(["kind", "status"], observed=True).size().to_dict()
    return Result(time.monotonic() - start, None, counts, audit.drift)


if __name__ == "__main__":
    from kdrift_nb.fleets import task as by_name  # So that the result's class has a name that the caller can import.

    sys.stdout.buffer.write(pickle.dumps(by_name.run(pickle.loads(sys.stdin.buffer.read()))))
