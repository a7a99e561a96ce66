"""Tells a 403 for a missing permission from the 403 of an admission policy."""

import re

from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Answer, Transport
from kdrift_nb.io.once import Once
from kdrift_nb.model.keys import Ref

_AUTHORIZER = re.compile(r'is forbidden: User ".*" cannot \w+ resource')
_ESCALATION = "is attempting to grant RBAC permissions not currently held"


class Permissions:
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
