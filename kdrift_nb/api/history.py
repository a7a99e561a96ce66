"""What changed between audits."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, ClassVar

import pandas as pd

from kdrift_nb.api.audit import Audit, as_audit
from kdrift_nb.api.snapshot import SnapshotLike
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import one_or_many
from kdrift_nb.model.rows import TimelineRow
from kdrift_nb.model.vocabulary import State, Status
from kdrift_nb.render import html
from kdrift_nb.render.charts import TimelinePoint
from kdrift_nb.results import frames
from kdrift_nb.results.changes import Key, Sighting, changes_between, changes_of
from kdrift_nb.results.result import Result


def changes(before: "SnapshotLike", after: "SnapshotLike") -> pd.DataFrame:
    """A row for each drift in either audit, keyed by resource and path, with its `state` and both live values.

    `before` and `after` are audits of one cluster. A snapshot or its file is judged under the other's rules.

    >>> import kdrift_nb as kd
    >>> found = kd.changes(kd.demo("hotfixed").audit(), kd.demo("drifted").audit())
    >>> found.loc[("configmap/shop/settings", "data.banner"), "state"]
    'resolved'
    """
    return changes_of(*_results([before, after]))


def _results(given: Iterable[Any]) -> list[Result]:
    """A snapshot is judged under the rules of the last audit among them, so that rules alone change nothing."""
    given = list(given)
    rules = next((one.rules for one in reversed(given) if isinstance(one, Audit)), None)
    return [as_audit(one, "Each side", rules).result for one in given]


class Timeline(pd.DataFrame):
    """A frame that displays with a chart of drift over time."""

    _metadata: ClassVar[list[str]] = ["points"]
    points: list[TimelinePoint]

    def _repr_html_(self) -> str:
        return html.timeline(self, self.points)


def timeline(audits: "Iterable[SnapshotLike]") -> pd.DataFrame:
    """Each drift's first and last sighting, and its state in the newest audit. It displays as a chart.

    `audits` may be in any order, and may be snapshots or their files too.

    >>> import kdrift_nb as kd
    >>> found = kd.timeline(kd.demo(stage).audit() for stage in ("deployed", "hotfixed", "drifted"))
    >>> found.loc[("configmap/shop/settings", "data.banner"), "state"]
    'resolved'
    """
    results = sorted(_results(one_or_many(audits)), key=lambda result: result.taken_at)
    sides = [Sighting(result, results if result is results[-1] else ()) for result in results]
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
    rows = [
        TimelineRow(*key, first_seen=times[0], last_seen=times[-1], sightings=len(times), state=states[key])
        for key, times in sorted(sightings.items())
    ]
    frame = Timeline(frames.table(TimelineRow, rows))
    frame.points = points
    return frame


def _latest_states(sides: list[Sighting], keys: Iterable[Key]) -> dict[Key, State]:
    """The state of each drift in the newest audit, against the audit before it."""
    newest = sides[-1]
    if len(sides) == 1:
        return dict.fromkeys(keys, State.APPEARED)
    states: dict[Any, Any] = changes_between(sides[-2], newest)["state"].to_dict()
    for key in keys:
        if key not in states:
            states[key] = newest.state_of_earlier_drift(key)
    return states
