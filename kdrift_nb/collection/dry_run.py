"""Sends the dry-run of one object, so that it and the live object are of one resourceVersion."""

from typing import Any, NamedTuple

import orjson

from kdrift_nb.analysis.comparison import preview_apply
from kdrift_nb.analysis.edits import edits_for
from kdrift_nb.analysis.json_patch import json_patch
from kdrift_nb.analysis.managers import management_of
from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import TRIES, Answer, Transport
from kdrift_nb.collection.forms import stripped
from kdrift_nb.collection.live import Live, with_live
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json
from kdrift_nb.schema.model import Node
from kdrift_nb.schema.unknown import without_unknown

_NO_DEPLOYER = "kdrift-nb"  # The field manager of the dry-run where none is known.


class DryRun(NamedTuple):
    record: Record  # With the live object that the dry-run met, which may have been read again.
    live: Live
    body: Json  # The object as its deployer sends it.
    answer: Answer


def send_dry_run(
    transport: Transport, served: Served, node: Node, declared: Json, record: Record, live: Live
) -> DryRun:
    for attempt in range(TRIES):
        sent = _send(transport, served, node, declared, record, live)
        answer = sent.answer
        if _is_of_same_version(answer, live):
            return sent
        before, live = live, Live.read(transport, served, record.ref)
        record = with_live(record, live)
        # An object whose status changes all the time never keeps its version, but the rest of it stays the same.
        is_steady = before.body and live.body and stripped(before.body) == stripped(live.body)
        is_final = (answer.status == 200 and attempt > 0) if answer.ok else answer.status != 409
        if is_steady and is_final:
            return sent._replace(record=record, live=live)
    if answer.ok:
        raise objects.Refused(f"It changed between its read and its dry-run {TRIES} times in a row.")
    return sent._replace(record=record, live=live)


def _is_of_same_version(answer: Answer, live: Live) -> bool:
    """A refusal names no version. It counts where it cannot depend on the live object."""
    if not answer.ok:
        return answer.status == 403 or (live.body is None and answer.status != 409)
    return Live(answer.body if answer.status == 200 else None, ()).version == live.version


def _send(transport: Transport, served: Served, node: Node, declared: Json, record: Record, live: Live) -> DryRun:
    management = management_of(record, node)
    body, _ = without_unknown(declared, live.body, node)
    if b":null" in orjson.dumps(body):
        body = _without_null_list_keys(body, node)
    body = management.deployer.body_to_send(body, live.body, node)
    url = served.url(record.ref.namespace, record.ref.name)
    answer = transport.dry_run_apply(url, body, management.name or _NO_DEPLOYER)
    if answer.ok and not isinstance(answer.body.get("metadata"), dict):
        raise Unreadable("The answer to its dry-run is not an object.")
    return DryRun(record, live, body, answer)


def _without_null_list_keys(value: Any, node: Node, keys: tuple[str, ...] = ()) -> Any:
    """A server-side apply would take a port with `protocol: null` for another one than the live TCP port."""
    if isinstance(value, list):
        return [_without_null_list_keys(item, node.item(), node.keys) for item in value]
    if not isinstance(value, dict):
        return value
    kept = (key for key in value if value[key] is not None or key not in keys)
    return {key: _without_null_list_keys(value[key], node.at(key)) for key in kept}


def refused_removal(transport: Transport, served: Served, node: Node, record: Record) -> Answer | None:
    """The dry-run keeps what a deployer that patches would remove, and the server may refuse just that."""
    before, now = record.previous or record.metadata.last_applied, record.declared or {}
    if before is None or all(value == now.get(key) for key, value in before.items() if key != "metadata"):
        return None
    preview = preview_apply(record, node)
    if not any(finding.leaf.dry_run == finding.leaf.live for finding in preview.writes):
        return None
    operations = json_patch(preview.subject, edits_for(preview, preview.writes))
    answer = transport.dry_run_patch(served.url(record.ref.namespace, record.ref.name), operations)
    return None if answer.ok else answer
