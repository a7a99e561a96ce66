"""Reads live objects, by GET and by paged LIST."""

from collections.abc import Iterator
from typing import Any

from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import TRIES, Answer, Transport
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.values import Json, dig

PAGE = 500
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


class Refused(Unreadable):
    """The server answered with a plain no, as it does for want of rights."""


def get(transport: Transport, served: Served, namespace: str, name: str) -> tuple[Json | None, tuple[str, ...]]:
    """The object, or None where the server says that there is none; and the server's warnings."""
    answer = transport.get(served.url(namespace, name))
    if answer.ok and isinstance(answer.body.get("metadata"), dict):
        return answer.body, answer.warnings
    if answer.status == 404 and answer.body.get("reason") == "NotFound":  # A gateway's 404 says nothing of the object.
        return None, answer.warnings
    raise Refused(f"Cannot read it: {answer}")


def pages(
    transport: Transport, served: Served, namespace: str, *, metadata_only: bool = False, **query: Any
) -> Iterator[Answer | None]:
    """Yields None where the continue token expired: the LIST then starts again, and what came before is void."""
    accept = _METADATA_ONLY if metadata_only else "application/json"
    token, restarts = None, 0
    while True:
        answer = transport.get(
            served.url(namespace), {"limit": PAGE, **query, **({"continue": token} if token else {})}, accept
        )
        if answer.status == 410 and (restarts := restarts + 1) < TRIES:
            token = None
            yield None
            continue
        if not answer.ok or "items" not in answer.body:
            raise Refused(f"Cannot list {served.plural}{f' in {namespace}' if namespace else ''}: {answer}")
        answer.body["items"] = answer.body["items"] or []
        for item in answer.body["items"]:  # The items of built-in kinds come without these.
            item["apiVersion"], item["kind"] = served.gvk.api_version, served.gvk.kind
        yield answer
        if not (token := dig(answer.body, "metadata", "continue")):
            return


def list_all(transport: Transport, served: Served, namespace: str, **options: Any) -> list[Json]:
    found: list[Json] = []
    for page in pages(transport, served, namespace, **options):
        found[len(found) if page else 0 :] = page.body["items"] if page else []
    return found
