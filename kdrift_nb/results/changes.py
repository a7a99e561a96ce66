"""What changed between two results."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from kdrift_nb.errors import KdriftError
from kdrift_nb.model.markers import SECRET, as_whole, differ_visibly, holds_secret, is_partly_hidden
from kdrift_nb.model.rows import ChangeRow
from kdrift_nb.model.values import cells_of_two_snapshots
from kdrift_nb.model.vocabulary import State, Status
from kdrift_nb.results import frames
from kdrift_nb.results.result import Result
from kdrift_nb.snapshot.contents import is_same_cluster

Key = tuple[str, str]  # A resource and a path.

_WHOLE_RESOURCE = "."


class Sighting:
    """One of the results that are compared."""

    def __init__(self, result: Result, others: Iterable[Result] = ()) -> None:
        self.result = result
        # The others' unmanaged objects that this one's inventory would have listed.
        self.listable = {
            key
            for other in others
            for key in other.resources.index[other.resources["status"] == Status.UNMANAGED]
            if result.has_listed(other.refs[key])
        }
        self.drift: set[Key] = set(result.drift.index)
        self.statuses: dict[Any, Any] = result.resources["status"].to_dict()
        self._live_values: dict[str, dict[str, Any]] = {}

    def has_checked(self, key: Key) -> bool:
        """Whether this audit would have seen drift at this key."""
        resource, path = key
        if resource not in self.statuses and resource in self.listable:
            return path == _WHOLE_RESOURCE
        status = self.statuses.get(resource, Status.ERROR)
        if status == Status.UNTRACKED:
            # Of a resource that is only checked to exist, the audit knows that it is not missing.
            return path == _WHOLE_RESOURCE and self.result.record(resource).live is not None
        return bool(status != Status.ERROR)

    def state_of_earlier_drift(self, key: Key) -> State:
        """The state of a drift that an earlier audit has, and this one does not."""
        resource, _ = key
        if not self.has_checked(key):
            return State.UNKNOWN
        if (resource, _WHOLE_RESOURCE) in self.drift:  # Deleting an object does not fix its fields.
            return State.CHANGED
        return State.RESOLVED

    def cells(self, keys: list[Key]) -> tuple[dict[Key, Any], dict[Key, Any]]:
        """The columns `live` and `manager` at these keys, with None for NA and for a row that this audit lacks."""
        if not keys:
            return {}, {}
        rows: Any = self.result.fields_of({resource for resource, _ in keys}).frame[["live", "manager"]].reindex(keys)
        live, managers = rows.to_numpy(object, na_value=None).T
        return dict(zip(keys, live, strict=True)), dict(zip(keys, managers, strict=True))

    def stored_live_value(self, key: Key) -> Any:
        """The live value as the snapshot has it. For a secret that is its digest, which no frame shows."""
        resource, path = key
        if resource not in self._live_values:
            verdict = self.result.verdict(resource)
            findings = sorted(verdict.findings, key=lambda one: one.is_drift)  # Of two rows at a path, drift wins.
            self._live_values[resource] = {one.leaf.trail.text: one.leaf.live for one in findings}
        return self._live_values[resource][path]


def _state(key: Key, before: Sighting, after: Sighting, live_before: str | None, live_after: str | None) -> State:
    resource, _ = key
    if key not in before.drift:
        is_new_resource = resource not in before.statuses
        return State.APPEARED if is_new_resource or before.has_checked(key) else State.UNKNOWN
    if key not in after.drift:
        return after.state_of_earlier_drift(key)
    if _may_hide_a_secret(live_before, live_after):
        return _state_of_secret(key, before, after)
    return State.PERSISTS if live_before == live_after else State.CHANGED


def _may_hide_a_secret(live_before: str | None, live_after: str | None) -> bool:
    return live_before is not None and live_after is not None and (SECRET in live_before or SECRET in live_after)


def _state_of_secret(key: Key, before: Sighting, after: Sighting) -> State:
    old, new = before.stored_live_value(key), after.stored_live_value(key)
    if holds_secret(old) != holds_secret(new):
        return State.UNKNOWN
    if holds_secret(old) and not before.result.has_digests_like(after.result):
        return State.CHANGED if differ_visibly(old, new) else State.UNKNOWN
    return State.PERSISTS if as_whole(old) == as_whole(new) else State.CHANGED


def _live_cells(key: Key, before: Sighting, after: Sighting, *cells: str | None) -> tuple[str | None, ...]:
    """The frames' cells. Two partly hidden texts also say which of their secrets have changed."""
    if _may_hide_a_secret(*cells):
        old, new = before.stored_live_value(key), after.stored_live_value(key)
        if is_partly_hidden(old) or is_partly_hidden(new):
            has_one_key = before.result.has_digests_like(after.result)
            return cells_of_two_snapshots(old, new, digests_compare=has_one_key)
    return cells


def changes_between(before: Sighting, after: Sighting) -> pd.DataFrame:
    keys = sorted(before.drift | after.drift)
    (live_before, managers_before), (live_after, managers_after) = before.cells(keys), after.cells(keys)
    rows = []
    for key in keys:
        state = _state(key, before, after, live_before[key], live_after[key])
        manager = managers_after[key] if key in after.drift else managers_before[key]
        old, new = _live_cells(key, before, after, live_before[key], live_after[key])
        rows.append(ChangeRow(*key, state=state, live_before=old, live_after=new, manager=manager))
    return frames.table(ChangeRow, rows)


def changes_of(before: Result, after: Result) -> pd.DataFrame:
    """The frame of `kd.changes`."""
    if not is_same_cluster(before.snapshot, after.snapshot):
        raise KdriftError(
            f"These are snapshots of two clusters (contexts {before.context!r} and {after.context!r}), "
            "so neither is the other's past. Name an earlier snapshot of the same cluster."
        )
    return changes_between(Sighting(before), Sighting(after, [before]))
