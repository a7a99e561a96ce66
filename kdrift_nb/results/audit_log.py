"""`kd.audit_log`: streams the API server's audit logs and the clouds' exports into a frame of writes."""

import glob
import gzip
import io
import json
import re
import warnings
import zlib
from array import array
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TextIO
from urllib.parse import parse_qs

import numpy as np
import orjson
import pandas as pd

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits
from kdrift_nb.io.files import FilePath, as_path, encoding_of
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, dig, of_type
from kdrift_nb.results.touched_paths import Touched, touched_by

COLUMNS = ("user", "acting_as", "verb", "resource", "manager", "user_agent", "source_ip", "subresource", "plural")
_OTHER_COLUMNS = tuple(name for name in COLUMNS if name != "resource")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_ES_ENDING = re.compile(r"(ss|us|x|ch|sh)es$")

_WRITES = ("create", "update", "patch", "delete", "deletecollection")
_REVIEW_GROUPS = ("authentication.k8s.io", "authorization.k8s.io")
# A create of these stores nothing. An eviction deletes its Pod, and stays.
_STORE_NOTHING = ("token", "exec", "attach", "portforward", "proxy")
_GKE_NAME = re.compile(r"([^/]+)/[^/]+/(?:namespaces/([^/]+)/(?!(?:status|finalize)$))?([^/]+)(?:/([^/]+))?(?:/(.+))?")
_AKS_COLUMNS = {
    "RequestUri": "requestURI",
    "Verb": "verb",
    "Stage": "stage",
    "User": "user",
    "ImpersonatedUser": "impersonatedUser",
    "SourceIps": "sourceIPs",
    "UserAgent": "userAgent",
    "ObjectRef": "objectRef",
    "ResponseStatus": "responseStatus",
    "RequestObject": "requestObject",
    "RequestReceivedTime": "requestReceivedTimestamp",
    "StageReceivedTime": "stageTimestamp",
}

QUICK = 100_000  # Microseconds.
_CHUNK = 2**20
# An array of entries, which CloudWatch Logs puts under "events", and Azure under "records".
_ARRAY_START = re.compile(r'(?:\A\s*|^)\[|\s*\{\s*"(?:events|records)"\s*:\s*\[', re.MULTILINE)
_EVENT_KEY = re.compile(r'audit\.k8s\.io|"auditID"|"stage"')
_BETWEEN_ENTRIES = re.compile(r"[\s,]*")


class LogFacts(NamedTuple):
    """What the rows do not say. Times are microseconds since 1970."""

    start: int  # Of any request, a read too.
    end: int
    creating_patches: frozenset[int]  # The times of the server-side applies that created their object.
    warnings: tuple[str, ...]
    beginnings: Mapping[int, int] = {}  # Of the writes that took longer than `QUICK`, by the time of their end.
    touched: Mapping[tuple[int, str, str | None], Touched] = {}  # By a write's time, resource and user.


class AuditLog(pd.DataFrame):
    """A frame that keeps its facts when it is filtered."""

    _metadata: ClassVar[list[str]] = ["facts"]
    facts: LogFacts | None = None

    @property
    def _constructor(self) -> Callable[..., "AuditLog"]:
        return AuditLog


def audit_log(*paths: FilePath) -> pd.DataFrame:
    """The successful writes in API server audit logs, oldest first, for `snapshot.audit(log=...)`.

    `paths` are files or globs: JSON lines, also gzipped, or exports of EKS, GKE and AKS. No value is kept.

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
    files = [file for path in paths for file in _files_named(as_path(path))]
    messages = [message for file in files for message in builder.read(LogFile(file))]
    if builder.is_empty:
        raise KdriftError(f"{files[0]} is no audit log: it is empty.")
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return builder.frame(tuple(messages))


def _files_named(path: Path) -> list[Path]:
    found = [] if path.exists() else sorted(glob.glob(str(path)))  # noqa: PTH207 (the pattern may be absolute)
    return list(map(Path, found)) or [path]


class WriteEvent(NamedTuple):
    user: str | None
    acting_as: str | None
    verb: str
    group: str
    plural: str
    namespace: str
    name: str  # Empty for a deletecollection, and for a generated name that the log lacks.
    subresource: str | None
    manager: str | None  # None where the log cannot tell.
    user_agent: str | None
    source_ip: str | None
    has_created: bool  # Also a server-side apply can do that.
    began: str | None = None
    patch: Any = None  # Its body, where the log has that.


class LogFile:
    """Streams the entries of a log or an export, so that its size does not matter."""

    def __init__(self, path: FilePath) -> None:
        self.path = path
        self.is_cut_off = False
        self.unreadable_lines = 0  # Before the last one.

    def entries(self) -> Iterator[Any]:
        try:
            with as_path(self.path).open("rb") as file:
                binary: Any = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
                text = io.TextIOWrapper(binary, encoding_of(binary.peek(4)[:4]), errors="replace")
                start = text.read(_CHUNK // 256)
                if array := _ARRAY_START.match(start):
                    yield from self._of_array(start[array.end() :], text)
                else:
                    yield from self._of_lines(_lines(start, text))
        except EOFError:  # Of a gzip file that is still being written.
            self.is_cut_off = True
        except (OSError, zlib.error) as error:
            raise KdriftError(f"Cannot read {self.path}: {getattr(error, 'strerror', None) or error}.") from None

    def _of_lines(self, lines: Iterator[str]) -> Iterator[Any]:
        for number, line in enumerate(lines, 1):
            if len(line) > limits.LOG_ENTRY_CHARACTERS:
                raise KdriftError(
                    f"{self.path}, line {number}: it is longer than the limit of {_limit()} for one entry. "
                    "Take that line out, or export the log again."
                )
            if line.isspace():
                continue
            self.unreadable_lines += self.is_cut_off
            try:
                entry = orjson.loads(line)
            except orjson.JSONDecodeError:
                self.is_cut_off = True  # Unless another line follows.
            else:
                self.is_cut_off = False
                yield entry

    def _of_array(self, buffer: str, text: TextIO) -> Iterator[Any]:
        decoder, position = json.JSONDecoder(), 0
        while True:
            position += len((_BETWEEN_ENTRIES.match(buffer, position) or [""])[0])
            if buffer.startswith("]", position):  # Another export may have been appended.
                if len(buffer) - position < _CHUNK // 2:
                    buffer, position = buffer[position:] + text.read(_CHUNK), 0
                if not (array := _ARRAY_START.search(buffer, position)):
                    return
                position = array.end()
                continue
            try:
                entry, position = decoder.raw_decode(buffer, position)
            except (ValueError, RecursionError):
                rest = buffer[position:]
                if (room := limits.LOG_ENTRY_CHARACTERS - len(rest)) <= 0:
                    raise KdriftError(
                        f"{self.path} has an entry that is not valid JSON, or is longer than the limit of {_limit()}. "
                        "Export it again."
                    ) from None
                if not (more := text.read(min(max(_CHUNK, len(rest)), room))):
                    self.is_cut_off = True
                    return
                buffer, position = rest + more, 0
            else:
                yield entry


class _LogBuilder:
    """Few writes differ in more than their time and their resource. So a row is a time and two numbers."""

    def __init__(self) -> None:
        self._times = array("q")
        self._resource_numbers, self._kind_numbers = array("i"), array("i")
        self._resources: dict[str, int] = {}
        self._kinds: dict[tuple[str | None, ...], int] = {}  # Of writes: the cells of `_OTHER_COLUMNS`.
        self._creating_patches: set[int] = set()
        self._beginnings: dict[int, int] = {}
        self._touched: dict[tuple[int, str, str | None], Touched] = {}
        self._distinct: dict[Touched, Touched] = {}
        self._start = self._end = 0

    @property
    def is_empty(self) -> bool:
        return not self._end

    def read(self, file: LogFile) -> list[str]:
        """Returns the warnings."""
        count = entries = 0
        for entry in file.entries():
            entries += 1
            try:
                for time, write in _requests_in(entry):
                    if time:
                        self._add(microseconds(datetime.fromisoformat(time)), write)
                        count += 1
                    else:
                        file.unreadable_lines += 1
            except (TypeError, ValueError, LookupError, AttributeError, RecursionError):  # It lacks an event's shape.
                file.unreadable_lines += 1
        # A log that has just been rotated is empty.
        if not count and (entries or file.is_cut_off or file.unreadable_lines):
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
            user, acting_as, verb, group, plural, namespace, name, subresource, manager, agent, address = write[:11]
            cells = (user, acting_as, verb, manager, agent, address, subresource, plural)
            if cells not in self._kinds:
                self._kinds[tuple(of_type(str | None, cell) for cell in cells)] = len(self._kinds)
            resource = f"{_key_start(group, plural, namespace)}/{name or '*'}"
            self._times.append(time)
            self._kind_numbers.append(self._kinds[cells])
            self._resource_numbers.append(self._resources.setdefault(resource, len(self._resources)))
            if write.has_created and verb != "create":
                self._creating_patches.add(time)
            if write.began and time - (began := microseconds(datetime.fromisoformat(write.began))) > QUICK:
                self._beginnings[time] = began
            if write.patch and (touched := touched_by(write.patch)) is not None:
                self._touched[time, resource, user] = self._distinct.setdefault(touched, touched)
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
        found.facts = LogFacts(
            self._start, self._end, frozenset(self._creating_patches), messages, self._beginnings, self._touched
        )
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


class LoggedRequest(NamedTuple):
    time: str  # Empty for an event that cannot be read.
    write: WriteEvent | None  # None for a read, a refusal or a dry-run.


def _requests_in(entry: Any) -> list[LoggedRequest]:
    """There are none in an entry that is no audit event, as the log of another component has."""
    if not isinstance(entry, dict):
        return []
    if "verb" in entry:
        return [_of_event(entry)] if "stageTimestamp" in entry or "requestReceivedTimestamp" in entry else []
    if "protoPayload" in entry:
        return [_of_gke(entry)] if dig(entry, "protoPayload", "serviceName") == "k8s.io" else []
    if "RequestUri" in entry:
        return _requests_in({key: _parsed(entry[column]) for column, key in _AKS_COLUMNS.items() if column in entry})
    if batch := entry.get("items") or entry.get("records") or entry.get("events"):  # A webhook's, or an event hub's.
        return [request for one in batch for request in _requests_in(one)]
    text = entry.get("message") or dig(entry, "properties", "log")
    if (event := _parsed(text)) is None and isinstance(text, str) and _EVENT_KEY.search(text):
        return [LoggedRequest("", None)]  # CloudWatch cuts a long message off.
    return _requests_in(event)


def _parsed(value: Any) -> Any:
    """Exports keep JSON as text."""
    if not (isinstance(value, str) and value.startswith(("{", "["))):
        return value
    try:
        return orjson.loads(value)
    except orjson.JSONDecodeError:
        return None


def _of_event(event: Json) -> LoggedRequest:
    time = event.get("stageTimestamp") or event["requestReceivedTimestamp"]
    verb, target = event["verb"], event.get("objectRef")
    if verb not in _WRITES or not target or event.get("stage") != "ResponseComplete":
        return LoggedRequest(time, None)
    code = int(event.get("responseStatus", {}).get("code", 0))
    manager, is_dry_run = _options(event.get("requestURI", "").partition("?")[2])
    if not 200 <= code < 300 or is_dry_run or (verb.startswith("delete") and dig(event, "requestObject", "dryRun")):
        return LoggedRequest(time, None)
    agent, subresource, acting_as = event.get("userAgent"), target.get("subresource"), event.get("impersonatedUser")
    name = target.get("name") or (verb == "create" and dig(event, "responseObject", "metadata", "name"))
    # By position, since this runs for each of a million lines.
    write = WriteEvent(
        event["user"].get("username"),
        acting_as.get("username") if acting_as else None,
        verb,
        target.get("apiGroup", ""),
        target.get("resource", ""),
        target.get("namespace", ""),
        name or "",
        subresource,
        manager or (agent or "").partition("/")[0] or "unknown",
        agent,
        (event.get("sourceIPs") or [None])[0],
        code == 201 and not subresource,
        event.get("requestReceivedTimestamp"),
        event.get("requestObject") if verb == "patch" else None,
    )
    return LoggedRequest(time, _if_stored(write))


@lru_cache(maxsize=1024)
def _options(query: str) -> tuple[str | None, bool]:
    """The field manager that a query names, and whether it asks for a dry-run."""
    found = parse_qs(query)
    return found["fieldManager"][0] if "fieldManager" in found else None, "dryRun" in found


def _of_gke(entry: Json) -> LoggedRequest:
    """GKE logs no URI, and so no field manager."""
    payload = entry["protoPayload"]
    verb, named = payload.get("methodName", "").rpartition(".")[2], _GKE_NAME.fullmatch(payload.get("resourceName", ""))
    is_dry_run = dig(entry, "labels", "command.gke.io/dryRun") or dig(payload, "request", "dryRun")
    if verb not in _WRITES or not named or int(dig(payload, "status", "code") or 0) or is_dry_run:
        return LoggedRequest(entry["timestamp"], None)
    group, namespace, plural, name, subresource = named.groups()
    write = WriteEvent(
        user=dig(payload, "authenticationInfo", "principalEmail"),
        acting_as=None,
        verb=verb,
        group="" if group == "core" else group,
        plural=plural,
        namespace=namespace or "",
        name=name or "",
        subresource=subresource,
        manager=None,
        user_agent=dig(payload, "requestMetadata", "callerSuppliedUserAgent"),
        source_ip=dig(payload, "requestMetadata", "callerIp"),
        has_created=verb == "create" and not subresource,
        patch=payload.get("request") if verb == "patch" else None,
    )
    return LoggedRequest(entry["timestamp"], _if_stored(write))


def _if_stored(write: WriteEvent) -> WriteEvent | None:
    if write.group in _REVIEW_GROUPS or write.subresource in _STORE_NOTHING:
        return None
    if write.plural == "namespaces" and not write.group:  # The log gives a Namespace its own name as its namespace.
        return write._replace(namespace="", name=write.name or write.namespace)
    return write


def _lines(start: str, text: TextIO) -> Iterator[str]:
    """`start` has been read already. A line that is too long is read only until that shows."""
    read_line = partial(text.readline, limits.LOG_ENTRY_CHARACTERS + 1)
    *whole, begun = start.split("\n")
    return chain((f"{line}\n" for line in whole), filter(None, [begun + read_line()]), iter(read_line, ""))


def _limit() -> str:
    return f"{limits.LOG_ENTRY_CHARACTERS >> 20} MiB"
