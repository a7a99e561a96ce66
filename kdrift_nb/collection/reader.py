"""The cluster as sources may see it."""

import os

from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Discovery, Served
from kdrift_nb.cluster.kubeconfig import Context
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.values import Json


class ClusterReader:
    def __init__(self, context: Context, transport: Transport, discovery: Discovery) -> None:
        self.namespace = context.namespace
        self._context = context
        self._transport = transport
        self._discovery = discovery

    def helm_environment(self) -> dict[str, str]:
        # HELM_KUBEAPISERVER and its like would send helm to another cluster, and HELM_DEBUG makes it print values.
        cleared = {name: "" for name in os.environ if name.startswith(("HELM_KUBE", "HELM_DEBUG"))}
        files = os.pathsep.join(map(str, self._context.files))
        return cleared | ({"KUBECONFIG": files, "HELM_KUBECONTEXT": self._context.name} if files else {})

    def groups(self) -> list[str]:
        return list(self._discovery.versions)

    def kinds(self, group: str, *, namespaced_only: bool = False) -> list[Gvk]:
        found: dict[str, Served] = {}
        for version in self._discovery.versions[group]:
            found = self._discovery.kinds_in(group, version) | found
        usable = (served for served in found.values() if {"list", "patch"} <= set(served.verbs))
        return [served.gvk for served in usable if served.namespaced or not namespaced_only]

    def objects(self, gvk: Gvk, namespace: str, *, selector: str = "", metadata_only: bool = False) -> list[Json]:
        if not (served := self._discovery.find(gvk)):
            raise Unreadable(f"The server does not serve {gvk}.")
        query = {"labelSelector": selector} if selector else {}
        return objects.list_all(self._transport, served, namespace, metadata_only=metadata_only, **query)
