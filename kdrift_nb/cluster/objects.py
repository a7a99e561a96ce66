"""Reads live objects, by GET and by paged LIST."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import TRIES, Answer, Transport
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.values import Json, dig

logger = logging.getLogger(__name__)

PAGE = 500
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


class Refused(Unreadable):
    """The server answered, and refused the request. The usual cause is a missing permission."""


@dataclass(frozen=True)
class Page:
    """One page of a LIST."""

    items: list[Json] = field(repr=False)
    warnings: tuple[str, ...]
    restarted: bool  # The continue token expired, and this is a first page again. Discard the earlier pages.
    has_more: bool
    remaining: int | None  # How many objects the later pages hold, if the server says.


def get(transport: Transport, served: Served, namespace: str, name: str) -> tuple[Json | None, tuple[str, ...]]:
    """Returns the object, or None if the server says that it does not exist, and the server's warnings."""
    answer = transport.get(served.url(namespace, name))
    if answer.ok and isinstance(answer.body.get("metadata"), dict):
        return answer.body, answer.warnings
    # A 404 without this reason comes from a gateway, and does not show that the object is absent.
    if answer.status == 404 and answer.body.get("reason") == "NotFound":
        return None, answer.warnings
    raise Refused(f"Cannot read it: {answer}")


def pages(
    transport: Transport, served: Served, namespace: str, *, metadata_only: bool = False, **query: Any
) -> Iterator[Page]:
    """The pages of a LIST, in all namespaces if `namespace` is empty. It starts again if its continue token expires."""
    accept = _METADATA_ONLY if metadata_only else "application/json"
    first_query = {"limit": PAGE, **query}
    next_query = first_query
    expiries = 0
    restarted = False
    while True:
        answer = transport.get(served.url(namespace), next_query, accept)
        if answer.status == 410:
            expiries += 1
            if expiries < TRIES:
                logger.debug("The LIST of %s expired, and starts again.", served.plural)
                next_query = first_query
                restarted = True
                continue
        token = dig(answer.body, "metadata", "continue")
        yield Page(
            items=_items_of(answer, served, namespace),
            warnings=answer.warnings,
            restarted=restarted,
            has_more=bool(token),
            remaining=dig(answer.body, "metadata", "remainingItemCount"),
        )
        if not token:
            return
        next_query = first_query | {"continue": token}
        restarted = False


def _items_of(answer: Answer, served: Served, namespace: str) -> list[Json]:
    if not answer.ok or "items" not in answer.body:
        where = f" in {namespace}" if namespace else ""
        raise Refused(f"Cannot list {served.plural}{where}: {answer}")
    items: list[Json] = answer.body["items"] or []
    for item in items:  # The server leaves these two fields out of the items of built-in kinds.
        item["apiVersion"] = served.gvk.api_version
        item["kind"] = served.gvk.kind
    return items


def list_all(transport: Transport, served: Served, namespace: str, **options: Any) -> list[Json]:
    found: list[Json] = []
    for page in pages(transport, served, namespace, **options):
        if page.restarted:
            found.clear()
        found.extend(page.items)
    return found
