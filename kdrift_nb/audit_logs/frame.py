"""`kd.audit_log`."""

import re
import warnings
from array import array
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from kdrift_nb.audit_logs.events import WriteEvent, requests_in
from kdrift_nb.audit_logs.files import LogFile
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import FilePath
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import of_type

COLUMNS = ("user", "acting_as", "verb", "resource", "manager", "user_agent", "source_ip", "subresource", "plural")
_OTHER_COLUMNS = tuple(name for name in COLUMNS if name != "resource")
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
    builder = _LogBuilder()
    messages = [message for path in paths for message in builder.read(LogFile(path))]
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return builder.frame(tuple(messages))


class _LogBuilder:
    """Few writes differ in more than their time and their resource. So a row is a time and two numbers."""

    def __init__(self) -> None:
        self._times = array("q")
        self._resource_numbers, self._kind_numbers = array("i"), array("i")
        self._resources: dict[str, int] = {}
        self._kinds: dict[tuple[str | None, ...], int] = {}  # Of writes: the cells of `_OTHER_COLUMNS`.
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

    def _add(self, time: int, write: WriteEvent | None) -> None:
        if write:
            user, acting_as, verb, group, plural, namespace, name, subresource, manager, agent, address, created = write
            cells = (user, acting_as, verb, manager, agent, address, subresource, plural)
            if cells not in self._kinds:
                self._kinds[tuple(of_type(str | None, cell) for cell in cells)] = len(self._kinds)
            resource = f"{_key_start(group, plural, namespace)}/{name or '*'}"
            self._times.append(time)
            self._kind_numbers.append(self._kinds[cells])
            self._resource_numbers.append(self._resources.setdefault(resource, len(self._resources)))
            if created and verb != "create":
                self._creating_patches.add(time)
        if time > self._end:
            self._end = time
        if time < self._start or not self._start:
            self._start = time

    def frame(self, messages: tuple[str, ...]) -> AuditLog:
        times, resources, kinds = _in_order_once(self._times, self._resource_numbers, self._kind_numbers)
        columns: dict[str, Any] = {
            "time": pd.DatetimeIndex(times.astype("datetime64[us]"), tz=UTC),
            "resource": pd.Categorical.from_codes(resources, pd.Index(list(self._resources), dtype=str)),
        }
        for position, name in enumerate(_OTHER_COLUMNS):
            columns[name] = pd.Categorical(pd.Index([cells[position] for cells in self._kinds], dtype="string")).take(
                kinds
            )
        found = AuditLog({name: columns[name] for name in ("time", *COLUMNS)})
        found.facts = LogFacts(self._start, self._end, frozenset(self._creating_patches), messages)
        return found


def _in_order_once(*columns: "array[int]") -> list[Any]:
    """The rows by their first column. Files that overlap have some of them twice."""
    arrays = list(map(np.asarray, columns))
    order = np.lexsort(arrays[::-1])
    is_new = np.arange(len(order)) == 0
    for column in arrays:
        is_new[1:] |= np.diff(column[order]) != 0
    return [column[order[is_new]] for column in arrays]


def microseconds(time: datetime) -> int:
    """A time with no zone is in UTC."""
    return ((time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


def as_datetime(time: int) -> datetime:
    return _EPOCH + time * _MICROSECOND


@lru_cache(maxsize=4096)
def _key_start(group: str, plural: str, namespace: str) -> str:
    return str(Ref(Gvk(group, "", singular(plural)), namespace, ""))


def singular(plural: str) -> str:
    """Right for every built-in kind. A CRD's plural is free, so the join goes by the snapshot's plurals."""
    if plural == "endpoints":
        return plural
    if plural.endswith("ies"):
        return f"{plural[:-3]}y"
    return plural[:-2] if _ES_ENDING.search(plural) else plural.removesuffix("s")
