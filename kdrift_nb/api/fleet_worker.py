"""One cluster's audit as it runs on a worker, and the files that it writes under `out`."""

import contextlib
import hashlib
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from kdrift_nb.api.collect import collect
from kdrift_nb.api.snapshot import Snapshot, load
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import locked, written_atomically
from kdrift_nb.model.values import to_json
from kdrift_nb.results.result import Result
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.sources.base import Source

FRAMES = (
    "resources",
    "fields",
    "drift",
    "replacements",
    "warnings",
    "schemas",
    "applications",
    "containers",
    "permissions",
)
_NAME_BYTES = 255 - len("context=")  # File systems allow 255 bytes in a name.
_DIGEST_CHARACTERS = 16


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
    log: pd.DataFrame | None = field(default=None, repr=False)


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
        snapshot = collected or collect(*task.sources, context=task.context, previous=task.previous, **task.options)
        result = snapshot.audit(task.rules, log=task.log).result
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
    frame: pd.DataFrame = result.all_fields.frame if name == "fields" else getattr(result, name)
    frame = frame.reset_index(drop=not has_key)
    if "labels" in frame:
        frame["labels"] = frame["labels"].map(to_json)
    # Plain text gives every partition one schema, whichever categories a cluster has.
    as_text = {column: "string" for column, dtype in frame.dtypes.items() if dtype.kind == "O"}
    return frame.astype(as_text).to_parquet(index=False)


def _file_name(context: str) -> str:
    """The context's name, percent-encoded as far as it fits. Only one that is cut does not decode to the context."""
    encoded = quote(context, safe="")
    if len(encoded) <= _NAME_BYTES:
        return encoded
    # A letter outside ASCII takes a third of the room as it is.
    pieces = [character if character.isalpha() else quote(character, safe="") for character in context]
    if len("".join(pieces).encode()) <= _NAME_BYTES:
        return "".join(pieces)
    ending = "-" + hashlib.sha256(context.encode()).hexdigest()[:_DIGEST_CHARACTERS]
    start = ""
    for piece in pieces:
        if len((start + piece + ending).encode()) > _NAME_BYTES:
            break
        start += piece
    return start + ending


class ContextFiles:
    """One context's files under `out`, which other runs may be writing too. docs/fleet.md has the layout."""

    def __init__(self, out: Path, context: str) -> None:
        name = _file_name(context)
        self._out = out
        self.snapshot = out / "snapshots" / f"{name}.kdrift"
        self._partitions = {frame: out / frame / f"context={name}" for frame in FRAMES}

    def replace(self, snapshot: bytes, parquet_by_frame: Mapping[str, bytes]) -> None:
        with locked(self._out):  # So that a context's files are all of one run.
            _write(self.snapshot, snapshot, private=True)
            for frame, partition in self._partitions.items():
                _write(partition / "part.0.parquet", parquet_by_frame[frame], private=False)

    def remove(self) -> list[Path]:
        """Removes what it can, and returns what is still there."""
        with locked(self._out):
            with contextlib.suppress(OSError):
                self.snapshot.unlink()
            for partition in self._partitions.values():
                shutil.rmtree(partition, ignore_errors=True)
            return [path for path in (self.snapshot, *self._partitions.values()) if os.path.lexists(path)]


def _write(path: Path, data: bytes, *, private: bool) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise KdriftError(f"Cannot make the folder {path.parent}: {error.strerror}.") from None
    with written_atomically(path, private=private) as file:
        file.write(data)


def run_in_own_process(task: Task) -> TaskReport:
    """ProcessPoolExecutor would import the caller's script again, and fail every task when one worker is killed."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(folder for folder in sys.path if folder)}
    command = [sys.executable, "-P", "-W", "ignore", "-c", f"from {__name__} import serve; serve()"]
    done = subprocess.run(command, input=pickle.dumps(task), env=env, stdout=subprocess.PIPE, check=True)
    report: TaskReport = pickle.loads(done.stdout)
    return report


def serve() -> None:
    """What that process does: it reads one pickled task from stdin, and writes its report to stdout."""
    sys.stdout.buffer.write(pickle.dumps(run(pickle.loads(sys.stdin.buffer.read()))))
