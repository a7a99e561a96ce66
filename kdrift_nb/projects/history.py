"""The snapshots that a project keeps."""

from pathlib import Path

from kdrift_nb.io.files import make_folder
from kdrift_nb.snapshot.archive import load
from kdrift_nb.snapshot.snapshot import Snapshot


def keep(snapshot: Snapshot, folder: Path) -> None:
    snapshot.save(make_folder(folder) / f"{snapshot.taken_at:%Y%m%dT%H%M%S.%fZ}.kdrift")


def of_the_same_cluster(snapshot: Snapshot, folder: Path) -> list[Snapshot]:
    """This snapshot and those in the folder, oldest first. A file's name does not tell its time."""
    saved = (load(file) for file in folder.glob("*.kdrift"))
    by_time = {one.taken_at: one for one in saved if _is_same_cluster(one, snapshot)}
    by_time[snapshot.taken_at] = snapshot
    return [by_time[time] for time in sorted(by_time)]


def _is_same_cluster(one: Snapshot, other: Snapshot) -> bool:
    """A context's name can outlive its cluster, and two people can have two names for one cluster."""
    uids = one.contents.cluster.uid, other.contents.cluster.uid
    return uids[0] == uids[1] if all(uids) else one.context == other.context
