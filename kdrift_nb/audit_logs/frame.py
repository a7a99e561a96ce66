"""`kd.audit_log`."""

import re
import warnings
from array import array
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from kdrift_nb.audit_logs.events import Write, requests_in
from kdrift_nb.audit_logs.files import LogFile
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import FilePath
from kdrift_nb.model.keys import Gvk, Ref

COLUMNS = ("user", "acting_as", "verb", "resource", "manager", "user_agent", "source_ip", "subresource", "plural")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_ES_ENDING = re.compile(r"(ss|us|x|ch|sh)es$")


class LogFacts(NamedTuple):
    """What the rows do not say. Times are microseconds since 1970."""

    start: int  # Of any request, a read too.
    end: int
    creating_patches: frozenset[int]  # The times of the server-side applies that created their object.
    warnings: tuple[str, ...]


class AuditLog(pd.DataFrame):
    """A frame that keeps its facts when it is filtered."""

    _metadata: ClassVar[list[str]] = ["facts"]
    facts: LogFacts | None = None

    @property
    def _constructor(self) -> Callable[..., "AuditLog"]:
        return AuditLog


def audit_log(*paths: FilePath) -> pd.DataFrame:
    """The successful writes in API server audit logs, oldest first, for `snapshot.audit(log=...)`.

    It reads JSON lines, also gzipped, and the exports of EKS, GKE and AKS. It keeps no request's or response's body.

    >>> import kdrift_nb as kd
    >>> from pathlib import Path
    >>> _ = Path("audit.log").write_text(
    ...     '{"stage": "ResponseComplete", "stageTimestamp": "2026-01-05T10:00:00Z", "verb": "delete",'
    ...     ' "user": {"username": "day-shift"}, "responseStatus": {"code": 200},'
    ...     ' "objectRef": {"resource": "services", "namespace": "shop", "name": "web"}}'
    ... )
    >>> kd.audit_log("audit.log")[["user", "verb", "resource"]].values.tolist()
    [['day-shift', 'delete', 'service/shop/web']]
    """
    if not paths:
        raise KdriftError("audit_log() needs at least one file.")
    builder = _Builder()
    messages = [message for path in paths for message in builder.read(LogFile(path))]
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return builder.frame(tuple(messages))


class _Builder:
    """Each distinct text of a column is kept once, so that a row takes 44 bytes."""

    def __init__(self) -> None:
        self._times = array("q")
        self._codes = [array("i") for _ in COLUMNS]
        self._distinct: list[dict[str | None, int]] = [{None: -1} for _ in COLUMNS]
        self._creating_patches: set[int] = set()
        self._start = self._end = 0

    def read(self, file: LogFile) -> list[str]:
        """Returns the warnings."""
        count = 0
        for entry in file.entries():
            try:
                for time, write in requests_in(entry):
                    self._add(microseconds(datetime.fromisoformat(time)), write)
                    count += 1
            except (TypeError, ValueError, LookupError, AttributeError):  # It has an event's keys, and not its shape.
                file.unreadable_lines += 1
        if not count:
            raise KdriftError(
                f"{file.path} is no audit log: it has no event of the API server. "
                "kdrift-nb reads JSON lines of audit.k8s.io, and the JSON exports of EKS, GKE and AKS."
            )
        messages = [f"{file.path} is cut off, and its last entry is skipped."] if file.is_cut_off else []
        if file.unreadable_lines:
            messages.append(f"{file.path}: {file.unreadable_lines:,} entries cannot be read, and are skipped.")
        return messages

    def _add(self, time: int, write: Write | None) -> None:
        if write:
            cells = _cells(write)
            if not all(cell is None or type(cell) is str for cell in cells):
                raise TypeError
            self._times.append(time)
            for cell, codes, distinct in zip(cells, self._codes, self._distinct, strict=True):
                codes.append(distinct.setdefault(cell, len(distinct) - 1))
            if write.has_created and write.verb != "create":
                self._creating_patches.add(time)
        self._start, self._end = min(self._start or time, time), max(self._end, time)

    def frame(self, messages: tuple[str, ...]) -> AuditLog:
        times = np.asarray(self._times)
        order = self._in_order_once(times)
        columns: dict[str, Any] = {"time": pd.DatetimeIndex(times[order].astype("datetime64[us]"), tz=UTC)}
        for name, codes, distinct in zip(COLUMNS, self._codes, self._distinct, strict=True):
            categories = pd.Index(list(distinct)[1:], dtype=str)
            columns[name] = pd.Categorical.from_codes(np.asarray(codes)[order], categories)
        found = AuditLog(columns)
        found.facts = LogFacts(self._start, self._end, frozenset(self._creating_patches), messages)
        return found

    def _in_order_once(self, times: Any) -> Any:
        """Files that overlap have some requests twice."""
        columns = [times, *map(np.asarray, self._codes)]
        order = np.lexsort(columns[::-1])
        is_new = np.arange(len(order)) == 0
        for column in columns:
            is_new[1:] |= np.diff(column[order]) != 0
        return order[is_new]


def microseconds(time: datetime) -> int:
    """A time with no zone is in UTC."""
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // _MICROSECOND


def _cells(write: Write) -> tuple[str | None, ...]:
    resource = str(Ref(Gvk(write.group, "", singular(write.plural)), write.namespace, write.name or "*"))
    by_whom = (write.user, write.acting_as, write.verb)
    return *by_whom, resource, write.manager, write.user_agent, write.source_ip, write.subresource, write.plural


@cache
def singular(plural: str) -> str:
    """Right for every built-in kind. A CRD's plural is free, so the join goes by the snapshot's plurals."""
    if plural == "endpoints":
        return plural
    if plural.endswith("ies"):
        return f"{plural[:-3]}y"
    return plural[:-2] if _ES_ENDING.search(plural) else plural.removesuffix("s")
