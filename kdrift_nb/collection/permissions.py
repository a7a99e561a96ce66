"""Tells a 403 for a missing permission from the 403 of an admission policy."""

import re

from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Answer, Transport
from kdrift_nb.model.keys import Ref

_AUTHORIZER = re.compile(r'is forbidden: User ".*" cannot \w+ resource')
_ESCALATION = "is attempting to grant RBAC permissions not currently held"


class Permissions:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._denied: set[tuple[str, Served, str]] = set()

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
