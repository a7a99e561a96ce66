"""Sends the dry-run of one object, so that it and the live object are of one resourceVersion."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import orjson

from kdrift_nb.analysis.next_request import Patches, body_to_send, patches_for, sends_a_patch
from kdrift_nb.analysis.ownership import Management, management_of
from kdrift_nb.cluster import access
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import TRIES, Answer, Transport
from kdrift_nb.collection.live import Live, stripped, with_live
from kdrift_nb.deployers.kubectl import with_last_applied
from kdrift_nb.deployers.merge_patches import Patch
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.redaction.secret_objects import unfolded
from kdrift_nb.schema.node import Node
from kdrift_nb.schema.unknown_fields import without_unknown

_NO_DEPLOYER = "kdrift-nb"  # The field manager of the dry-run where none is known.


class DryRun(NamedTuple):
    record: Record  # With the live object that the dry-run met, which may have been read again.
    live: Live
    body: Json  # The object as its deployer sends it.
    answer: Answer  # To the request that the deployer would send.
    result: Json | None  # The object as it should be. None if the server did not say.
    patch: Patch | None = None  # The deployer's, if it sends one.


def send_dry_run(
    transport: Transport, served: Served, node: Node, declared: Json, record: Record, live: Live
) -> DryRun:
    for attempt in range(TRIES):
        sent = _send(transport, served, node, declared, record, live)
        answer = sent.answer
        if _is_of_same_version(answer, live) or (answer.ok and sent.result is None):
            return sent
        before, live = live, Live.read(transport, served, record.ref)
        record = with_live(record, live)
        # An object whose status changes all the time never keeps its version, but the rest of it stays the same.
        is_steady = before.body and live.body and stripped(before.body) == stripped(live.body)
        is_final = (answer.status == 200 and attempt > 0) if answer.ok else answer.status != 409
        if is_steady and is_final:
            return sent._replace(record=record, live=live)
    if answer.ok:
        raise access.Refused(f"It changed between its read and its dry-run {TRIES} times in a row.")
    return sent._replace(record=record, live=live)


def _is_of_same_version(answer: Answer, live: Live) -> bool:
    """A refusal names no version. It counts where it cannot depend on the live object."""
    if not answer.ok:
        return answer.status == 403 or (live.body is None and answer.status != 409)
    return Live(answer.body if answer.status == 200 else None, ()).version == live.version


def body_as_sent(declared: Json, live: Live, node: Node, management: Management) -> Json:
    known, _ = without_unknown(declared, live.body, node)
    return body_to_send(known, live.body, node, management)


def _send(transport: Transport, served: Served, node: Node, declared: Json, record: Record, live: Live) -> DryRun:
    management = management_of(record, node)
    manager = management.name or _NO_DEPLOYER
    body = body_as_sent(declared, live, node, management)
    url = served.url(record.ref.namespace, record.ref.name)
    if live.body and sends_a_patch(management, node):
        original = management.original
        if original and record.ref.gvk.is_secret:
            original = unfolded(original)
        patches = patches_for(original, body, live.body, node, management)
        answer, result = _send_patches(partial(transport.dry_run_merge, url, manager=manager), patches, live.body, node)
        return DryRun(record, live, body, answer, result, patches.sent)

    if b":null" in orjson.dumps(body):
        body = _without_null_list_keys(body, node)
    if live.body is None and management.writes_last_applied:
        body = with_last_applied(body)
    answer = transport.dry_run_apply(url, body, manager)
    if live.body is None and not management.server_side and answer.status in (400, 422, 500):
        # Other deployers send a plain create, which takes some objects that a server-side apply does not.
        answer = transport.dry_run_create(served.url(record.ref.namespace), body)
    return DryRun(record, live, body, answer, _object_in(answer))


def _send_patches(
    send: Callable[[Patch], Answer], patches: Patches, live: Json, node: Node
) -> tuple[Answer, Json | None]:
    """The answer to the deployer's own patch, and the result of the complete one. One request usually gives both."""
    answer = send(patches.complete)
    result = _object_in(answer)
    if patches.sent is not patches.complete and (not answer.ok or patches.sent.applied_to(live, node) != live):
        answer = send(patches.sent)
    if result and (text := dig(live, "metadata", "annotations", LAST_APPLIED)):
        # The new last-applied only repeats the source.
        result["metadata"].setdefault("annotations", {})[LAST_APPLIED] = text
    return answer, result


def _object_in(answer: Answer) -> Json | None:
    if answer.ok and not isinstance(answer.body.get("metadata"), dict):
        raise Unreadable("The answer to its dry-run is not an object.")
    return answer.body if answer.ok else None


def _without_null_list_keys(value: Any, node: Node, keys: tuple[str, ...] = ()) -> Any:
    """A server-side apply would take a port with `protocol: null` for another one than the live TCP port."""
    if isinstance(value, list):
        return [_without_null_list_keys(item, node.item(), node.keys) for item in value]
    if not isinstance(value, dict):
        return value
    kept = (key for key in value if value[key] is not None or key not in keys)
    return {key: _without_null_list_keys(value[key], node.at(key)) for key in kept}
