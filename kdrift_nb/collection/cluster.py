"""The connection that the steps of one collection share."""

import contextlib
import hashlib
from collections.abc import Iterable

from kdrift_nb.cluster.discovery import Discovery
from kdrift_nb.cluster.settings import Context
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.collection.permissions import Permissions
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.values import dig
from kdrift_nb.snapshot.contents import ClusterIdentity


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
