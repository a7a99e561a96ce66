"""The writes of a log, by the object that they went to."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kdrift_nb.audit_logs.frame import COLUMNS, LogFacts, singular
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.keys import Ref


class LoggedWrite(NamedTuple):
    time: int  # Microseconds since 1970.
    user: str | None
    verb: str
    manager: str | None
    user_agent: str | None
    subresource: str
    has_created: bool


class Writes:
    def __init__(self, log: Any, plurals: Mapping[str, str]) -> None:
        if not isinstance(log, pd.DataFrame) or not set(log.columns) >= {"time", *COLUMNS}:
            raise KdriftError("log is the frame that kd.audit_log(path) gives, with all of its columns.")
        self._log = log
        self._plurals = plurals
        self._times = pd.to_datetime(log["time"], utc=True).astype("datetime64[us, UTC]").astype("int64").to_numpy()
        span = (int(self._times.min()), int(self._times.max())) if len(log) else (0, 0)
        self.facts: LogFacts = getattr(log, "facts", None) or LogFacts(*span, frozenset(), ())
        self._rows: Any = defaultdict(list, log.groupby("resource", observed=True).indices)

    def to(self, ref: Ref) -> list[LoggedWrite]:
        """Oldest first. The name `*` gives the writes to the whole collection."""
        plural = self._plurals.get(ref.gvk.group_kind)
        key = str(ref._replace(gvk=ref.gvk._replace(kind=singular(plural))) if plural else ref)
        positions = np.asarray(self._rows[key], dtype=int)
        if not len(positions):
            return []
        rows: Any = self._log.iloc[positions][["plural", "user", "verb", "manager", "user_agent", "subresource"]]
        found = []
        for time, row in zip(self._times[positions].tolist(), rows.to_numpy(object, na_value=None), strict=True):
            logged_plural, user, verb, manager, agent, subresource = row
            has_created = (verb == "create" and not subresource) or time in self.facts.creating_patches
            if plural in (None, logged_plural):
                found.append(LoggedWrite(time, user, verb, manager, agent, subresource or "", has_created))
        return sorted(found, key=lambda write: write.time)
