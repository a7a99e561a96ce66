"""The cluster as sources may see it, and the short look at it from which a new project chooses its sources."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import TypeVar

from kdrift_nb.cluster import access
from kdrift_nb.cluster.access import ClusterAccess
from kdrift_nb.cluster.contexts import choose_context
from kdrift_nb.cluster.discovery import Discovery, Served, fetch_schemas
from kdrift_nb.cluster.kubeconfig import Context, context_from_files
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.collection.workers import workers
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io.progress import Draw
from kdrift_nb.model.keys import NAMESPACE, Gvk, Ref
from kdrift_nb.model.values import Json
from kdrift_nb.schema.node import Node

_Given = TypeVar("_Given")
_Made = TypeVar("_Made")

_SECONDS = 5


class ClusterReader:
    def __init__(
        self, cluster: ClusterAccess, schema_mode: str, pool: Executor, timeout: float, concurrency: int, draw: Draw
    ) -> None:
        self.timeout = timeout
        self.draw = draw
        self.server = cluster.context.cluster.server
        self.other_credentials: list[str | bytes] = []  # Those with which it has read other clusters.
        self._concurrency = concurrency
        self._pool = pool
        self._owner_kinds: dict[Gvk, Served | None] = {}
        self._schema_mode = schema_mode
        self.namespace = cluster.context.namespace
        self.context = cluster.context.name
        self.server_version = cluster.version
        self._context = cluster.context
        self._transport = cluster.transport
        self._discovery = cluster.discovery

    @property
    def kubeconfig_files(self) -> tuple[Path, ...]:
        if self._context.is_of_client:
            raise KdriftError("A preview runs a program, which cannot sign in with client=. Use a kubeconfig.")
        return self._context.files

    @contextlib.contextmanager
    def of_context(self, name: str) -> Iterator["ClusterReader"]:
        if name == self.context:
            yield self
            return
        context = self._context_named(name)
        with contextlib.closing(Transport(context, self.timeout, self._concurrency)) as transport:
            cluster = ClusterAccess(context, transport)
            yield ClusterReader(cluster, self._schema_mode, self._pool, self.timeout, self._concurrency, self.draw)
            self.other_credentials += transport.secrets()

    def server_of(self, context: str) -> str:
        return self.server if context == self.context else self._context_named(context).cluster.server

    def _context_named(self, name: str) -> Context:
        if not (files := self._context.files):
            raise KdriftError(f"The context {name!r} is read from a kubeconfig, and this audit uses none.")
        return context_from_files(files, name, os.pathsep.join(map(str, files)))

    def lacks_namespace(self, name: str) -> bool:
        try:
            served = self._discovery.find(NAMESPACE)
            return served is not None and access.get(self._transport, served, "", name)[0] is None
        except Unreadable:
            return False

    def groups(self) -> list[str]:
        return list(self._discovery.versions)

    def api_versions(self) -> list[str]:
        found = []
        for group, versions in self._discovery.versions.items():
            for version in versions:
                found.append(Gvk(group, version, "").api_version)
                with contextlib.suppress(Unreadable):
                    found += (str(served.gvk) for served in self._discovery.kinds_in(group, version).values())
        return found

    def kinds(
        self, group: str, *, namespaced_only: bool = False, verbs: Iterable[str] = ("list", "patch")
    ) -> list[Gvk]:
        usable = (served for served in self._discovery.preferred_kinds(group) if set(served.verbs).issuperset(verbs))
        return [served.gvk for served in usable if served.namespaced or not namespaced_only]

    def resolved(self, ref: Ref) -> Ref | None:
        if ref.gvk not in self._owner_kinds:
            try:
                self._owner_kinds[ref.gvk] = self._discovery.find_in_any_version(ref.gvk)
            except Unreadable:  # Its group is there, and does not answer.
                return ref
        served = self._owner_kinds[ref.gvk]
        return served and Ref(served.gvk, ref.namespace if served.namespaced else "", ref.name)

    def in_parallel(self, function: Callable[[_Given], _Made], items: Iterable[_Given]) -> list[_Made]:
        return list(self._pool.map(function, items))

    def get(self, ref: Ref) -> Json | None:
        served = self._discovery.find_in_any_version(ref.gvk)
        return access.get(self._transport, served, ref.namespace, ref.name)[0] if served else None

    def objects(self, gvk: Gvk, namespace: str, *, selector: str = "", metadata_only: bool = False) -> list[Json]:
        if not (served := self._discovery.find(gvk)):
            raise Unreadable(f"The server does not serve {gvk}.")
        query = {"labelSelector": selector} if selector else {}
        return access.list_all(self._transport, served, namespace, metadata_only=metadata_only, **query)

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


def survey(context: str | None, usual_namespaces: Mapping[Gvk, str]) -> tuple[dict[Gvk, list[Json]], list[Gvk]]:
    """The objects of each kind, and the kinds that the user may not list everywhere.

    Of those kinds it has the objects in their usual namespace, if the user may list that.
    """
    transport = Transport(choose_context(None, context), _SECONDS, 1)
    found: dict[Gvk, list[Json]] = {gvk: [] for gvk in usual_namespaces}
    refused = []
    with workers(transport, 1):
        transport.version()
        discovery = Discovery(transport)
        for gvk, usual_namespace in usual_namespaces.items():
            try:
                found[gvk] = _objects(transport, discovery, gvk, "")
            except Unreadable:
                refused.append(gvk)
                with contextlib.suppress(Unreadable):
                    found[gvk] = _objects(transport, discovery, gvk, usual_namespace)
    return found, refused


def _objects(transport: Transport, discovery: Discovery, gvk: Gvk, namespace: str) -> list[Json]:
    served = discovery.find_in_any_version(gvk)
    return access.list_all(transport, served, namespace) if served else []
