"""What the steps of one collection share: the connection, the user's permissions, and reads by GET and paged LIST."""

import contextlib
import hashlib
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from kdrift_nb.cluster.discovery import Discovery, Served
from kdrift_nb.cluster.kubeconfig import Context
from kdrift_nb.cluster.transport import TRIES, Answer, Transport
from kdrift_nb.errors import Unreadable
from kdrift_nb.io.runtime import Once
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, dig
from kdrift_nb.snapshot.contents import ClusterIdentity

_AUTHORIZER = re.compile(r'is forbidden: User ".*" cannot \w+ resource')
_ESCALATION = "is attempting to grant RBAC permissions not currently held"

logger = logging.getLogger(__name__)

PAGE = 500
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


class ClusterAccess:
    def __init__(self, context: Context, transport: Transport) -> None:
        self.context = context
        self.transport = transport
        self.version = str(transport.version().body.get("gitVersion", "unknown"))
        transport.require_ready()
        self.discovery = Discovery(transport)
        self.permissions = Permissions(transport)

    def plurals(self, kinds: Iterable[Gvk]) -> dict[str, str]:
        """By group and kind. An audit log names only plurals."""
        found = {}
        for gvk in kinds:
            with contextlib.suppress(Unreadable):
                if served := self.discovery.find(gvk):
                    found[gvk.group_kind] = served.plural
        return found

    def identity(self) -> ClusterIdentity:
        """Kubernetes has no cluster id. The uid of kube-system is the usual stand-in."""
        uid = None
        with contextlib.suppress(Unreadable):
            uid = dig(self.transport.get("/api/v1/namespaces/kube-system").body, "metadata", "uid")
        return ClusterIdentity(uid, hashlib.sha256(self.context.cluster.server.encode()).hexdigest())


class Permissions:
    """Tells a 403 for a missing permission from the 403 of an admission policy."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._denied: set[tuple[str, Served, str]] = set()
        self._review = Once(self._ask)

    def is_granted(self, verb: str, served: Served, namespace: str) -> bool:
        """For all objects of the kind there. For a user who may in every namespace, it takes one review."""
        return bool(self._review(verb, served, "") or (namespace and self._review(verb, served, namespace)))

    def _ask(self, verb: str, served: Served, namespace: str) -> bool | None:
        return self._transport.may(verb=verb, group=served.gvk.group, resource=served.plural, namespace=namespace)

    def are_lacking(self, answer: Answer, verb: str, served: Served, ref: Ref) -> bool:
        if answer.status != 403:
            return False
        if _ESCALATION in answer.message:  # An access review does not know of the permission to grant a role.
            return True
        is_worded_so = _AUTHORIZER.search(answer.message) is not None
        scope = (verb, served, ref.namespace)
        if is_worded_so and scope in self._denied:
            return True
        name = ref.name if verb == "patch" else ""
        allowed = self._transport.may(
            verb=verb, group=ref.gvk.group, resource=served.plural, namespace=ref.namespace, name=name
        )
        if allowed is False:
            self._denied.add(scope)
        return is_worded_so if allowed is None else not allowed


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
