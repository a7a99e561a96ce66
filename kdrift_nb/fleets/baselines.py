"""The earlier snapshot of each context, for a fleet's gate and for its second look."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.fleets.files import ContextFiles
from kdrift_nb.io.arguments import one_or_many
from kdrift_nb.io.files import as_path
from kdrift_nb.results.gate import as_snapshot
from kdrift_nb.snapshot.snapshot import Snapshot


def previous_by_context(given: Any, contexts: list[str]) -> Mapping[str, Snapshot | Path]:
    """Of an `out`, which may be this run's own or not there yet, each task opens its own file."""
    if isinstance(given, str | os.PathLike) and not as_path(given).is_file():
        return {context: ContextFiles(as_path(given).absolute(), context).snapshot for context in contexts}
    return {} if given is None else baselines_by_context(given, Path())


def baselines_by_context(given: Any, out: Path) -> dict[str, Snapshot]:
    """`given` is an earlier run's `out`, a map from context to baseline, or a list of baselines."""
    if isinstance(given, Mapping):
        return {context: as_snapshot(one) for context, one in given.items()}
    if isinstance(given, str | os.PathLike) and as_path(given).is_dir():
        given = _snapshot_files(as_path(given), out)
    return {snapshot.context: snapshot for snapshot in map(as_snapshot, one_or_many(given))}


def _snapshot_files(folder: Path, out: Path) -> list[Path]:
    if folder.resolve() == out.resolve():
        raise KdriftError(f"This run has replaced the snapshots in {folder}. Give each run an `out` of its own.")
    if not (files := sorted(folder.glob("snapshots/*.kdrift"))):
        raise KdriftError(f"{folder} has no snapshots/*.kdrift. Name the `out` of an earlier run.")
    return files
