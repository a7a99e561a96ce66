"""Names who wrote each difference. Where the log allows several users it names all, and it never guesses one."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kdrift_nb.analysis.findings import Finding, Logged, UsersWrites
from kdrift_nb.analysis.verdict import Verdict
from kdrift_nb.deployers.people import is_control_plane
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.records import Intent, Manager, Notice, Record
from kdrift_nb.model.values import dig
from kdrift_nb.model.vocabulary import Change, Code, Origin
from kdrift_nb.results.audit_log import COLUMNS, QUICK, LogFacts, as_datetime, microseconds, singular
from kdrift_nb.results.touched_paths import Touched, sums_that_may_remove, sums_that_set

_SECOND = 1_000_000
_NAMESPACE = Gvk("", "v1", "Namespace")
# All that the writes of these managers and subresources can change.
_REACH: dict[str | None, FieldPath] = {
    "kubectl-label": ("metadata", "labels"),
    "kubectl-annotate": ("metadata", "annotations"),
    "scale": ("spec", "replicas"),
}


class LoggedWrite(NamedTuple):
    time: int  # Microseconds since 1970.
    user: str | None
    verb: str
    manager: str | None
    user_agent: str | None
    subresource: str
    has_created: bool
    began: int
    touched: Touched | None


class Attribution:
    def __init__(self, log: Any, plurals: Mapping[str, str], taken_at: datetime) -> None:
        self._writes = Writes(log, plurals)
        self._facts = self._writes.facts
        self._taken_at = microseconds(taken_at)

    def notices(self) -> list[Notice]:
        return [Notice(None, None, Code.SKIPPED_FILE, message) for message in self._facts.warnings]

    def added_to(self, record: Record, verdict: Verdict) -> Verdict:
        if all(finding.change is Change.SAME for finding in verdict.findings):
            return verdict
        writes = self._writes.to(record.ref)
        by_question: dict[Hashable, _Suspects] = {}  # A busy object has many writes, and many fields that ask alike.

        def with_users(finding: Finding) -> Finding:
            if (question := _question_of(finding)) not in by_question:
                by_question[question] = _Suspects(self._candidates(record, verdict, finding, writes))
            return by_question[question].named_in(finding)

        findings = [one if one.change is Change.SAME else with_users(one) for one in verdict.findings]
        return verdict._replace(findings=findings, notices=[*verdict.notices, *self._gaps(record, findings)])

    def _candidates(
        self, record: Record, verdict: Verdict, finding: Finding, writes: list[LoggedWrite]
    ) -> list[LoggedWrite]:
        if record.intent is Intent.UNMANAGED:
            created_at = _time(dig(record.live, "metadata", "creationTimestamp"))
            return _at([write for write in writes if write.has_created], created_at) if created_at else []
        if finding.manager:
            return self._of_manager(finding.manager, _since_creation(writes))
        if finding.origin is Origin.SOURCE:  # Nobody has written anything yet.
            return []
        if finding.leaf.trail.path:
            return self._of_removal(record, verdict.deployer, finding.leaf.trail.path, _since_creation(writes))
        return self._of_deletion(record.ref, writes) if finding.change is Change.MISSING else []

    def _of_manager(self, manager: Manager, writes: list[LoggedWrite]) -> list[LoggedWrite]:
        """An entry of managedFields stands for all writes under its name, up to the last that changed anything."""
        own = [write for write in writes if _may_be_of(write, manager)]
        if not (time := _time(manager.time)):  # An entry for the scale subresource has none.
            return [write for write in own if write.time <= self._taken_at]
        last = _at(own, time)
        return [write for write in own if write.time <= last[-1].time] if last else []

    def _of_removal(
        self, record: Record, deployer: str | None, path: FieldPath, writes: list[LoggedWrite]
    ) -> list[LoggedWrite]:
        """Nobody owns a field that was removed, so any write since the last deployment may have done it."""
        managers = record.metadata.managers
        deployed_at = max((_time(one.time) for one in managers if one.name == deployer), default=0)
        since = [write for write in writes if deployed_at <= write.time <= self._taken_at]
        found = [write for write in since if _may_remove(write, path) and write.manager != deployer]
        if deployed_at and self._facts.start < deployed_at + _SECOND:
            return found
        # The removal may be from before the log. Only a write that left no entry of its own must have been one.
        return [write for write in found if not any(_may_be_of(write, manager) for manager in managers)]

    def _of_deletion(self, ref: Ref, writes: list[LoggedWrite]) -> list[LoggedWrite]:
        """The server refuses to delete an object that is gone, so all but the last delete of it were dry-runs.

        With a finalizer an earlier one may have been real. A later write that removes the finalizer shows that.
        """
        alive = [write for write in _since_creation(writes) if write.time <= self._taken_at]
        if deletes := [write for write in alive if write.verb == "delete"]:
            return deletes[-1:] if alive[-1] is deletes[-1] else deletes
        # The log does not say what a deletecollection selected, so each since the object's last write may be the one.
        wider = [write for write in self._writes.to(ref._replace(name="*")) if write.verb == "deletecollection"]
        if ref.namespace:
            wider += (write for write in self._writes.to(Ref(_NAMESPACE, "", ref.namespace)) if write.verb == "delete")
        last_seen = alive[-1].time if alive else 0
        return sorted((one for one in wider if last_seen <= one.time <= self._taken_at), key=lambda one: one.time)

    def _gaps(self, record: Record, findings: Sequence[Finding]) -> Iterator[Notice]:
        """One warning for a resource, about the first drift in it that the log says nothing of."""
        start, end = self._facts.start, self._facts.end
        for finding in findings:
            if not finding.is_drift or finding.logged or finding.origin is Origin.SOURCE:
                continue
            time = _time(finding.manager.time) if finding.manager else 0
            if not time:
                why = "The log has no write that explains this, and the cluster keeps no time for it"
            elif time + _SECOND <= start or time > end:
                why = f"Its manager last wrote the object at {_text(time)}, which the log does not cover"
            else:
                why = f"The log has no such write at {_text(time)}. Its policy may leave that user or kind out"
            message = f"{why}. The log runs from {_text(start)} to {_text(end)}."
            yield Notice(str(record.ref), finding.leaf.trail.text, Code.OUTSIDE_LOG, message)
            return


def _question_of(finding: Finding) -> Hashable:
    """All that a finding's candidates depend on, within one object."""
    if finding.manager:
        return id(finding.manager)
    path = finding.leaf.trail.path
    return finding.origin is Origin.SOURCE, bool(path), *(path[: len(reach)] == reach for reach in _REACH.values())


class _Suspects:
    """The writes that may have made a difference, before their bodies are looked at."""

    def __init__(self, writes: list[LoggedWrite]) -> None:
        self._writes = writes
        # The positions of each user's writes, by the checksums of what they touched. None is for those with no body.
        self._by_sum: dict[int | None, dict[str | None, list[int]]] = defaultdict(lambda: defaultdict(list))
        for position, write in enumerate(writes):
            for checksum in [None] if write.touched is None else write.touched:
                self._by_sum[checksum][write.user].append(position)

    def named_in(self, finding: Finding) -> Finding:
        path = finding.leaf.trail.path
        logged = _logged(self._reaching(finding) if path else self._writes)
        is_deleted = logged and not path and all(write.verb == "delete" for write in self._writes)
        return finding._replace(logged=logged, origin=Origin.CLUSTER if is_deleted else finding.origin)

    def _reaching(self, finding: Finding) -> list[LoggedWrite]:
        """The last write that is known to have set the field, and each user's first and last that may have since."""
        path = finding.leaf.trail.path
        found = set(sorted(own[-1] for own in self._positions(sums_that_set(path)))[-1:])
        start = max(found, default=0)
        for own in self._positions([None, *(sums_that_may_remove(path) if finding.leaf.live is None else ())]):
            if own[-1] >= start:
                found |= {own[bisect_left(own, start)], own[-1]}
        return [self._writes[position] for position in sorted(found)]

    def _positions(self, checksums: Iterable[int | None]) -> Iterator[list[int]]:
        return (own for checksum in checksums for own in self._by_sum.get(checksum, {}).values())


def _logged(writes: list[LoggedWrite]) -> Logged | None:
    times = defaultdict(list)
    for write in reversed(writes):
        times[write.user or "(no name)"].append(write.time)
    spans = (UsersWrites(user, as_datetime(own[-1]), as_datetime(own[0])) for user, own in times.items())
    return Logged(tuple(spans)) if writes else None


def _since_creation(writes: list[LoggedWrite]) -> list[LoggedWrite]:
    last = max((position for position, write in enumerate(writes) if write.has_created), default=0)
    return writes[last:]


def _at(writes: list[LoggedWrite], second: int) -> list[LoggedWrite]:
    """The writes that were under way in this second, and that the server may so have stamped with it."""
    return [write for write in writes if second <= write.time and write.began < second + _SECOND]


def _may_be_of(write: LoggedWrite, manager: Manager) -> bool:
    if write.subresource != manager.subresource or write.verb.startswith("delete"):
        return False
    if write.manager is not None:
        return write.manager == manager.name
    program = (write.user_agent or "").partition("/")[0]  # kubectl can write under any name, and Helm is `helm`.
    return program.startswith("kubectl") or manager.name.lower().startswith(program.lower())


def _may_remove(write: LoggedWrite, path: FieldPath) -> bool:
    if write.verb not in ("patch", "update") or write.has_created or is_control_plane(write.manager or ""):
        return False
    if write.subresource and write.subresource not in _REACH:
        return False
    reach = _REACH.get(write.subresource or write.manager, ())
    return path[: len(reach)] == reach


def _time(text: str | None) -> int:
    try:
        return microseconds(datetime.fromisoformat(text or ""))
    except ValueError:
        return 0


def _text(time: int) -> str:
    return f"{as_datetime(time):%Y-%m-%d %H:%M:%S} UTC"


class Writes:
    """The writes of a log, by the object that they went to."""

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
                details = self.facts.beginnings.get(time, time - QUICK), self.facts.touched.get((time, key, user))
                found.append(LoggedWrite(time, user, verb, manager, agent, subresource or "", has_created, *details))
        return sorted(found, key=lambda write: write.time)
