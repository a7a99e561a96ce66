"""How a snapshot was made in this process.

This is kept beside the snapshot and not in it. Sources and options can hold secrets, and a snapshot may be pickled.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from kdrift_nb.snapshot.snapshot import Snapshot


class Provenance(NamedTuple):
    again: Callable[[Snapshot], Snapshot] | None = None  # Makes a new snapshot in the same way, as a second look.
    rules_file: Path | None = None  # The project's.
    log_files: tuple[Path, ...] = ()  # The project's audit logs.
    folder: Path = Path()  # Where the names of the source files start.


_known: WeakKeyDictionary[Snapshot, Provenance] = WeakKeyDictionary()


def remember(snapshot: Snapshot, provenance: Provenance) -> Snapshot:
    _known[snapshot] = provenance
    return snapshot


def provenance_of(snapshot: Snapshot) -> Provenance:
    return _known.get(snapshot, Provenance())
