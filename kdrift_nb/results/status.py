"""The one answer to "is it clean?". The gate, the headline and fleets all use it."""

from collections.abc import Iterable

from kdrift_nb.model.vocabulary import Status

DRIFT_STATUSES = (Status.MISSING, Status.ORPHANED, Status.UNMANAGED, Status.DRIFTED)


def overall_status(statuses: Iterable[str], *, has_inventory: bool = False) -> Status:
    """Sums up the statuses of resources as `in-sync`, `drifted` or `error`.

    An error outranks drift. It is also an error if nothing was compared: there is no resource, or all are untracked.
    An inventory is a check of its own.
    """
    compared = set(statuses) - {Status.UNTRACKED}
    if has_inventory:
        compared.add(Status.IN_SYNC)
    if not compared or Status.ERROR in compared:
        return Status.ERROR
    if compared == {Status.IN_SYNC}:
        return Status.IN_SYNC
    return Status.DRIFTED
