"""The earlier snapshot of each context, for a fleet's gate."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import one_or_many
from kdrift_nb.io.files import as_path
from kdrift_nb.results.gate import as_snapshot
from kdrift_nb.snapshot.snapshot import Snapshot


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
