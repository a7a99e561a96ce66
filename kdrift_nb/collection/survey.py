"""A short look at a cluster, to choose the sources of a new project."""

import contextlib
from collections.abc import Mapping

from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Discovery
from kdrift_nb.cluster.kubeconfig import choose_context
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.collection.workers import workers
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.values import Json

_SECONDS = 5


def survey(context: str | None, usual_namespaces: Mapping[Gvk, str]) -> dict[Gvk, list[Json]]:
    """The objects of each kind: all, or those in its usual namespace for a user who may not list all."""
    transport = Transport(choose_context(None, context), _SECONDS, 1)
    with workers(transport, 1):
        transport.version()
        discovery = Discovery(transport)
        return {gvk: _objects(transport, discovery, gvk, usual) for gvk, usual in usual_namespaces.items()}


def _objects(transport: Transport, discovery: Discovery, gvk: Gvk, usual_namespace: str) -> list[Json]:
    for namespace in ("", usual_namespace):
        with contextlib.suppress(Unreadable):
            served = discovery.find_in_any_version(gvk)
            return objects.list_all(transport, served, namespace) if served else []
    return []
