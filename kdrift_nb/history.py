"""What changed between audits."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, ClassVar

import pandas as pd

from kdrift_nb.audit import Audit, result_of
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.markers import SECRET, holds_secret
from kdrift_nb.model.vocabulary import State, Status
from kdrift_nb.render import html
from kdrift_nb.render.charts import TimelinePoint
from kdrift_nb.results import frames
from kdrift_nb.results.result import Result

Key = tuple[str, str]  # A resource and a path.

_WHOLE_RESOURCE = "."
_STATE = frames.closed(State)
_CHANGES = {"state": _STATE, "live_before": frames.TEXT, "live_after": frames.TEXT, "manager": frames.NAME}
_TIMELINE = {"first_seen": frames.TIME, "last_seen": frames.TIME, "sightings": "int64", "state": _STATE}


class _Side:
    """One of the results that are compared."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.drift: set[Key] = set(result.drift.index)
        self.statuses: dict[Any, Any] = result.resources["status"].to_dict()

    def has_checked(self, key: Key) -> bool:
        """Whether this audit would have seen drift at this key."""
        resource, path = key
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

    def cells(self, column: str, keys: list[Key]) -> dict[Key, Any]:
        """A column of `fields` at these keys, with None for NA and for a row that this audit lacks."""
        if not keys:
            return {}
        values = self.result.fields[column].reindex(keys)
        return {key: None if pd.isna(value) else value for key, value in zip(keys, values, strict=True)}

    def stored_live_value(self, key: Key) -> Any:
        """The live value as the snapshot has it. For a secret that is its digest, which no frame shows."""
        resource, path = key
        findings = self.result.verdict(resource).findings
        return next(finding.leaf.live for finding in findings if finding.leaf.trail.text == path)


def _state(key: Key, before: _Side, after: _Side, live_before: str | None, live_after: str | None) -> State:
    resource, _ = key
    if key not in before.drift:
        is_new_resource = resource not in before.statuses
        return State.APPEARED if is_new_resource or before.has_checked(key) else State.UNKNOWN
    if key not in after.drift:
        return after.state_of_earlier_drift(key)
    if SECRET in (live_before, live_after) and None not in (live_before, live_after):
        return _state_of_secret(key, before, after)
    return State.PERSISTS if live_before == live_after else State.CHANGED


def _state_of_secret(key: Key, before: _Side, after: _Side) -> State:
    if before.result.digest_key_id != after.result.digest_key_id:
        return State.UNKNOWN
    old, new = before.stored_live_value(key), after.stored_live_value(key)
    if holds_secret(old) != holds_secret(new):
        return State.UNKNOWN
    return State.PERSISTS if old == new else State.CHANGED


def _changes(before: _Side, after: _Side) -> pd.DataFrame:
    keys = sorted(before.drift | after.drift)
    live_before, live_after = before.cells("live", keys), after.cells("live", keys)
    managers_before, managers_after = before.cells("manager", keys), after.cells("manager", keys)
    rows = []
    for key in keys:
        state = _state(key, before, after, live_before[key], live_after[key])
        manager = managers_after[key] if key in after.drift else managers_before[key]
        rows.append((*key, state, live_before[key], live_after[key], manager))
    return frames.table(rows, ["resource", "path"], _CHANGES)


def changes(before: Audit, after: Audit) -> pd.DataFrame:
    """A row for each drift in either audit, keyed by resource and path, with its `state` and both live values.

    >>> import kdrift_nb as kd
    >>> found = kd.changes(kd.demo("hotfixed").audit(), kd.demo("drifted").audit())
    >>> found.loc[("configmap/shop/settings", "data.banner"), "state"]
    'resolved'
    """
    return _changes(_Side(result_of(before)), _Side(result_of(after)))


class Timeline(pd.DataFrame):
    """A frame that displays with a chart of drift over time."""

    _metadata: ClassVar[list[str]] = ["points"]
    points: list[TimelinePoint]

    def _repr_html_(self) -> str:
        return html.timeline(self, self.points)


def timeline(audits: Iterable[Audit]) -> pd.DataFrame:
    """Each drift's first and last sighting, and its state in the newest audit. It displays as a chart.

    >>> import kdrift_nb as kd
    >>> found = kd.timeline(kd.demo(stage).audit() for stage in ("deployed", "hotfixed", "drifted"))
    >>> found.loc[("configmap/shop/settings", "data.banner"), "state"]
    'resolved'
    """
    if isinstance(audits, Audit):
        audits = [audits]
    sides = sorted((_Side(result_of(audit)) for audit in audits), key=lambda side: side.result.taken_at)
    if not sides:
        raise KdriftError("timeline() needs at least one audit.")
    sightings: dict[Key, list[str]] = defaultdict(list)
    points = []
    for side in sides:
        taken_at = side.result.taken_at
        new = len(side.drift - sightings.keys())
        errors = sum(status == Status.ERROR for status in side.statuses.values())
        points.append(TimelinePoint(time=taken_at, drift=len(side.drift), new=new, errors=errors))
        for key in side.drift:
            sightings[key].append(taken_at.isoformat())
    states = _latest_states(sides, sightings)
    rows = [(*key, times[0], times[-1], len(times), states[key]) for key, times in sorted(sightings.items())]
    frame = Timeline(frames.table(rows, ["resource", "path"], _TIMELINE))
    frame.points = points
    return frame


def _latest_states(sides: list[_Side], keys: Iterable[Key]) -> dict[Key, State]:
    """The state of each drift in the newest audit, against the audit before it."""
    newest = sides[-1]
    if len(sides) == 1:
        return dict.fromkeys(keys, State.APPEARED)
    states: dict[Any, Any] = _changes(sides[-2], newest)["state"].to_dict()
    for key in keys:
        if key not in states:
            states[key] = newest.state_of_earlier_drift(key)
    return states
