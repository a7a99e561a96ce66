"""An entry of a log or of a cloud's export, as one request."""

import re
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qs

import orjson

from kdrift_nb.model.values import Json, dig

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


class LoggedRequest(NamedTuple):
    time: str
    write: WriteEvent | None  # None for a read, a refusal or a dry-run.


def requests_in(entry: Any) -> list[LoggedRequest]:
    """There are none in an entry that is no audit event, as the log of another component has."""
    if not isinstance(entry, dict):
        return []
    if "verb" in entry:
        return [_of_event(entry)] if "stageTimestamp" in entry or "requestReceivedTimestamp" in entry else []
    if "protoPayload" in entry:
        return [_of_gke(entry)] if dig(entry, "protoPayload", "serviceName") == "k8s.io" else []
    if "RequestUri" in entry:
        return requests_in({key: _parsed(entry[column]) for column, key in _AKS_COLUMNS.items() if column in entry})
    if batch := entry.get("items") or entry.get("records") or entry.get("events"):  # A webhook's, or an event hub's.
        return [request for one in batch for request in requests_in(one)]
    return requests_in(_parsed(entry.get("message") or dig(entry, "properties", "log")))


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
    )
    return LoggedRequest(entry["timestamp"], _if_stored(write))


def _if_stored(write: WriteEvent) -> WriteEvent | None:
    if write.group in _REVIEW_GROUPS or write.subresource in _STORE_NOTHING:
        return None
    if write.plural == "namespaces" and not write.group:  # The log gives a Namespace its own name as its namespace.
        return write._replace(namespace="", name=write.name or write.namespace)
    return write
