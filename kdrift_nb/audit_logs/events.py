"""An entry of a log or of a cloud's export, as one request."""

import re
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


class Write(NamedTuple):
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


class Request(NamedTuple):
    time: str
    write: Write | None  # None for a read, a refusal or a dry-run.


def requests_in(entry: Any) -> list[Request]:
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


def _of_event(event: Json) -> Request:
    time = event.get("stageTimestamp") or event["requestReceivedTimestamp"]
    verb, code, target = event["verb"], dig(event, "responseStatus", "code"), event.get("objectRef")
    if verb not in _WRITES or not target or event.get("stage") != "ResponseComplete" or not 200 <= (code or 0) < 300:
        return Request(time, None)
    query = parse_qs(event.get("requestURI", "").partition("?")[2])
    if query.get("dryRun") or (verb.startswith("delete") and dig(event, "requestObject", "dryRun")):
        return Request(time, None)
    agent = event.get("userAgent")
    generated_name = dig(event, "responseObject", "metadata", "name") if verb == "create" else None
    write = Write(
        user=dig(event, "user", "username"),
        acting_as=dig(event, "impersonatedUser", "username"),
        verb=verb,
        group=target.get("apiGroup", ""),
        plural=target.get("resource", ""),
        namespace=target.get("namespace", ""),
        name=target.get("name") or generated_name or "",
        subresource=target.get("subresource"),
        manager=query["fieldManager"][0] if "fieldManager" in query else (agent or "").partition("/")[0] or "unknown",
        user_agent=agent,
        source_ip=next(iter(event.get("sourceIPs") or ()), None),
        has_created=code == 201 and not target.get("subresource"),
    )
    return Request(time, _if_stored(write))


def _of_gke(entry: Json) -> Request:
    """GKE logs no URI, and so no field manager."""
    payload = entry["protoPayload"]
    verb, named = payload.get("methodName", "").rpartition(".")[2], _GKE_NAME.fullmatch(payload.get("resourceName", ""))
    is_dry_run = dig(entry, "labels", "command.gke.io/dryRun") or dig(payload, "request", "dryRun")
    if verb not in _WRITES or not named or dig(payload, "status", "code") or is_dry_run:
        return Request(entry["timestamp"], None)
    group, namespace, plural, name, subresource = named.groups()
    write = Write(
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
    return Request(entry["timestamp"], _if_stored(write))


def _if_stored(write: Write) -> Write | None:
    if write.group in _REVIEW_GROUPS or write.subresource in _STORE_NOTHING:
        return None
    if (write.group, write.plural) == ("", "namespaces"):  # The log gives a Namespace its own name as its namespace.
        return write._replace(namespace="", name=write.name or write.namespace)
    return write
