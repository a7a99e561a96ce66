"""What changed between audits."""

from collections.abc import Iterable
from typing import Any, ClassVar

import pandas as pd

from kdrift_nb.actions.revisit import verdicts
from kdrift_nb.audit import Audit
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.values import SECRET, holds_secret
from kdrift_nb.model.vocabulary import State, Status
from kdrift_nb.render import html
from kdrift_nb.results import frames

Key = tuple[str, str]
_STATE = frames.closed(State)
_CHANGES = {"state": _STATE, "live_before": frames.TEXT, "live_after": frames.TEXT, "manager": frames.NAME}
_TIMELINE = {"first_seen": frames.TIME, "last_seen": frames.TIME, "sightings": "int64", "state": _STATE}


class _Side:
    def __init__(self, audit: Audit) -> None:
        if not isinstance(audit, Audit):
            raise KdriftError(f"Expected an Audit, not a {type(audit).__name__}. A snapshot gives one with .audit().")
        self.audit = audit
        self.drift: set[Key] = set(audit.drift.index)
        self.status: dict[Any, Any] = audit.resources["status"].to_dict()

    def has_read(self, resource: str) -> bool:
        return self.status.get(resource, Status.ERROR) not in (Status.ERROR, Status.UNTRACKED)

    def has_found(self, key: Key) -> bool:
        """Whether the lack of drift at this key is known. A resource that is only checked to exist has one."""
        if key[1] == "." and self.status.get(key[0]) == Status.UNTRACKED:
            return next(verdicts(self.audit, [key[0]]))[0].live is not None
        return self.has_read(key[0])

    def state_of_past(self, key: Key) -> State:
        """Of an earlier drift that this audit does not have."""
        if not self.has_found(key):
            return State.UNKNOWN
        return State.CHANGED if (key[0], ".") in self.drift else State.RESOLVED  # A deleted object is not mended.

    def column(self, name: str, keys: list[Key]) -> list[Any]:
        found: Any = self.audit._frames.fields[name].reindex(keys) if keys else []
        return [None if pd.isna(value) else value for value in found]

    def digest(self, key: Key) -> Any:
        [(_, verdict)] = verdicts(self.audit, [key[0]])
        return next(finding.leaf.live for finding in verdict.findings if finding.leaf.trail.text == key[1])


def _state(key: Key, before: _Side, after: _Side, old: str | None, new: str | None) -> State:
    if key not in before.drift:
        return State.APPEARED if key[0] not in before.status or before.has_found(key) else State.UNKNOWN
    if key not in after.drift:
        return after.state_of_past(key)
    if SECRET in (old, new) and None not in (old, new):
        old, new = before.digest(key), after.digest(key)
        if holds_secret(old) != holds_secret(new) or before.audit.snapshot._key_id != after.audit.snapshot._key_id:
            return State.UNKNOWN
    return State.PERSISTS if old == new else State.CHANGED


def changes(before: Audit, after: Audit) -> pd.DataFrame:
    """A row for each drift in either audit, keyed by resource and path, with its `state` and both live values."""
    one, two = _Side(before), _Side(after)
    keys = sorted(one.drift | two.drift)
    columns = (side.column(name, keys) for name in ("live", "manager") for side in (one, two))
    rows = [
        (*key, _state(key, one, two, old, new), old, new, now if key in two.drift else then)
        for key, old, new, then, now in zip(keys, *columns, strict=True)
    ]
    return frames.table(rows, ["resource", "path"], _CHANGES)


class Timeline(pd.DataFrame):
    """A frame that displays with a chart of drift over time."""

    _metadata: ClassVar[list[str]] = ["points"]
    points: list[dict[str, Any]]

    def _repr_html_(self) -> str:
        return html.timeline(self, self.points)


def timeline(audits: Iterable[Audit]) -> pd.DataFrame:
    """Each drift's first and last sighting, and its state in the newest audit. It displays as a chart."""
    given = [audits] if isinstance(audits, Audit) else audits
    sides = sorted(map(_Side, given), key=lambda side: side.audit.snapshot.taken_at)
    if not sides:
        raise KdriftError("timeline() needs at least one audit.")
    seen: dict[Key, list[str]] = {}
    points = []
    for side in sides:
        snapshot = side.audit.snapshot
        new = len(side.drift - seen.keys())
        for key in side.drift:
            seen.setdefault(key, []).append(snapshot.taken_at.isoformat())
        errors = sum(status == Status.ERROR for status in side.status.values())
        points.append({"time": snapshot.taken_at, "drift": len(side.drift), "new": new, "errors": errors})
    last = sides[-1]
    latest: dict[Any, Any] = changes(sides[-2].audit, last.audit)["state"].to_dict() if sides[1:] else {}

    def state(key: Key) -> Any:
        return latest.get(key) or (State.APPEARED if key in last.drift else last.state_of_past(key))

    rows = [(*key, times[0], times[-1], len(times), state(key)) for key, times in sorted(seen.items())]
    frame = Timeline(frames.table(rows, ["resource", "path"], _TIMELINE))
    frame.points = points
    return frame
