"""The cluster as sources may see it."""

from collections.abc import Iterable
from pathlib import Path

from kdrift_nb.cluster import objects
from kdrift_nb.cluster.openapi import fetch_schemas
from kdrift_nb.collection.cluster import Cluster
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.values import Json
from kdrift_nb.schema.model import Node


class ClusterReader:
    def __init__(self, cluster: Cluster, schema_mode: str) -> None:
        self._schema_mode = schema_mode
        self.namespace = cluster.context.namespace
        self.context = cluster.context.name
        self._context = cluster.context
        self._transport = cluster.transport
        self._discovery = cluster.discovery

    @property
    def kubeconfig_files(self) -> tuple[Path, ...]:
        if self._context.is_of_client:
            raise KdriftError("A preview runs a program, which cannot sign in with client=. Use a kubeconfig.")
        return self._context.files

    def lacks_namespace(self, name: str) -> bool:
        try:
            served = self._discovery.find(Gvk("", "v1", "Namespace"))
            return served is not None and objects.get(self._transport, served, "", name)[0] is None
        except Unreadable:
            return False

    def groups(self) -> list[str]:
        return list(self._discovery.versions)

    def kinds(self, group: str, *, namespaced_only: bool = False) -> list[Gvk]:
        usable = (served for served in self._discovery.preferred_kinds(group) if {"list", "patch"} <= set(served.verbs))
        return [served.gvk for served in usable if served.namespaced or not namespaced_only]

    def objects(self, gvk: Gvk, namespace: str, *, selector: str = "", metadata_only: bool = False) -> list[Json]:
        if not (served := self._discovery.find(gvk)):
            raise Unreadable(f"The server does not serve {gvk}.")
        query = {"labelSelector": selector} if selector else {}
        return objects.list_all(self._transport, served, namespace, metadata_only=metadata_only, **query)

    def schemas(self, kinds: Iterable[Gvk]) -> dict[Gvk, Node | str]:
        found: dict[Gvk, Node | str] = {}
        served = []
        for gvk in kinds:
            try:
                if kind := self._discovery.find(gvk):
                    served.append(kind)
                else:
                    found[gvk] = "The server does not serve that version."
            except Unreadable as error:
                found[gvk] = str(error)
        schemas, _ = fetch_schemas(self._transport, served, self._schema_mode)
        for gvk in (kind.gvk for kind in served):
            node = schemas.root(gvk)
            found[gvk] = node if node.is_described else schemas.kinds[str(gvk)].reason
        return found
