"""Finds what a deletion takes along. It lists only metadata, and each kind once for each place."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Executor
from functools import cache, cached_property, partial
from typing import NamedTuple

from kdrift_nb.cluster import access
from kdrift_nb.cluster.access import ClusterAccess
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.deployers.base import Cascade
from kdrift_nb.deployers.registry import BY_APPLICATION_KIND
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import CRD, NAMESPACE, Ref
from kdrift_nb.model.values import Json

_EVERYWHERE = ""
_FEW_NAMESPACES = 3  # For more than these, a kind is listed once in the whole cluster.
# By an owner's kind: the parts that its controller makes and removes all the time. Its own impact speaks for them.
_USUAL_PARTS = {
    "Deployment": ("ReplicaSet",),
    "ReplicaSet": ("Pod",),
    "ReplicationController": ("Pod",),
    "StatefulSet": ("Pod", "ControllerRevision"),
    "DaemonSet": ("Pod", "ControllerRevision"),
    "CronJob": ("Job",),
    "Job": ("Pod",),
    "Service": ("EndpointSlice",),
    "Endpoints": ("EndpointSlice",),
    "Pod": ("PersistentVolumeClaim", "ResourceClaim", "CiliumEndpoint"),
}


class LiveObject(NamedTuple):
    ref: Ref
    uid: str
    owners: frozenset[str] = frozenset()  # Their uids.
    metadata: Json = {}  # noqa: RUF012 (never changed)

    @classmethod
    def of(cls, served: Served, metadata: Json) -> "LiveObject":
        ref = Ref(served.gvk, metadata.get("namespace") or "", metadata["name"])
        owners = frozenset(owner["uid"] for owner in metadata.get("ownerReferences") or ())
        return cls(ref, metadata.get("uid") or str(ref), owners, metadata)


class _Place(NamedTuple):
    """The objects of one namespace, or of the whole cluster."""

    objects: list[LiveObject]
    by_owner: dict[str, list[LiveObject]]
    unlisted: frozenset[str]  # Kinds, and the groups whose kinds are not known.


class Taken:
    """What some deletions take along."""

    def __init__(self) -> None:
        self.objects: dict[str, LiveObject] = {}  # By uid.
        self.usual_parts: set[str] = set()  # The uids of some of them.
        self.unlisted: set[str] = set()
        self.reaches_elsewhere = False


class Dependants:
    def __init__(self, cluster: ClusterAccess, pool: Executor, namespaces: Collection[str]) -> None:
        """`namespaces` are those of the objects that it will be asked about."""
        self._cluster = cluster
        self._pool = pool
        self._prefers_whole_cluster = _EVERYWHERE in namespaces or len(namespaces) > _FEW_NAMESPACES
        self._list = cache(self._listed)
        self._by_namespace = cache(self._grouped)
        self._place = cache(self._read_place)
        self._cascade = cache(self._read_cascade)

    def of(self, deleted: Iterable[LiveObject], also_gone: Collection[str], orphaning: Collection[str]) -> Taken:
        """The garbage collector deletes an object once all its owners are gone.

        `also_gone` are the uids of what other deletions remove, and `orphaning` of owners that leave what they own.
        """
        taken, waiting = Taken(), list(deleted)
        gone = {one.uid for one in waiting}
        while waiting:
            parent = waiting.pop()
            found = list(self._held_by(parent.ref, taken))
            if parent.uid not in orphaning:
                place = self._place(parent.ref.namespace)  # An owner in a namespace owns nothing outside it.
                taken.unlisted |= place.unlisted
                for one in place.by_owner.get(parent.uid, ()):
                    if all(owner in gone or owner in also_gone for owner in one.owners):
                        if one.uid not in gone and one.ref.gvk.kind in _USUAL_PARTS.get(parent.ref.gvk.kind, ()):
                            taken.usual_parts.add(one.uid)
                        found.append(one)
            for one in found:
                if one.uid not in gone:
                    gone.add(one.uid)
                    taken.objects[one.uid] = one
                    waiting.append(one)
        return taken

    def objects_of(self, definition: Ref) -> list[LiveObject] | None:
        """Those of the kind that a CRD defines. None if they cannot be listed."""
        plural, _, group = definition.name.partition(".")
        kinds, unknown_groups = self._kinds
        served = next((one for one in kinds if (one.gvk.group, one.plural) == (group, plural)), None)
        if served is None:
            return None if group in unknown_groups else []
        return self._list(served, _EVERYWHERE)

    def _held_by(self, ref: Ref, taken: Taken) -> Iterator[LiveObject]:
        """What goes with a Namespace, a CRD or an application, with no owner reference to say so."""
        if ref.gvk == NAMESPACE:
            taken.unlisted |= self._place(ref.name).unlisted
            yield from self._place(ref.name).objects
        elif ref.gvk == CRD:
            yield from self.objects_of(ref) or ()  # Its own place is the whole cluster, which tells what is unlisted.
        elif ref.gvk.group_kind in BY_APPLICATION_KIND:
            if (cascade := self._cascade(ref)) is None:
                taken.unlisted.add(ref.gvk.group_kind)
                return
            taken.reaches_elsewhere |= cascade.is_elsewhere
            for place in map(self._place, sorted(cascade.namespaces)):
                taken.unlisted |= place.unlisted
                yield from (one for one in place.objects if cascade.takes(one.ref, one.metadata))

    def _read_cascade(self, ref: Ref) -> Cascade | None:
        with contextlib.suppress(Unreadable):
            served = self._cluster.discovery.find_in_any_version(ref.gvk)
            body = served and access.get(self._cluster.transport, served, ref.namespace, ref.name)[0]
            return BY_APPLICATION_KIND[ref.gvk.group_kind].cascade_of(body) if body else Cascade()
        return None

    @cached_property
    def _kinds(self) -> tuple[list[Served], list[str]]:
        """Those whose objects can be deleted, and the groups that do not answer."""
        discovery = self._cluster.discovery

        def kinds_in(group: str) -> list[Served] | None:
            with contextlib.suppress(Unreadable):
                return discovery.preferred_kinds(group)
            return None

        by_group = dict(zip(discovery.versions, self._pool.map(kinds_in, discovery.versions), strict=True))
        every = (served for kinds in by_group.values() for served in kinds or ())
        kinds = [one for one in every if {"list", "delete"} <= set(one.verbs) and one.gvk.kind != "Event"]
        return kinds, [group or "v1" for group, found in by_group.items() if found is None]

    def _read_place(self, namespace: str) -> _Place:
        every, unknown_groups = self._kinds
        kinds = [served for served in every if served.namespaced or namespace == _EVERYWHERE]
        objects, by_owner, unlisted = [], defaultdict(list), set(unknown_groups)
        for served, found in zip(kinds, self._pool.map(partial(self._in, namespace), kinds), strict=True):
            if found is None:
                unlisted.add(served.gvk.group_kind)
            objects += found or []
        for one in objects:
            for owner in one.owners:
                by_owner[owner].append(one)
        return _Place(objects, by_owner, frozenset(unlisted))

    def _in(self, namespace: str, served: Served) -> list[LiveObject] | None:
        if namespace and self._prefers_whole_cluster and self._list(served, _EVERYWHERE) is not None:
            return self._by_namespace(served).get(namespace, [])
        return self._list(served, namespace)

    def _grouped(self, served: Served) -> dict[str, list[LiveObject]]:
        found = defaultdict(list)
        for one in self._list(served, _EVERYWHERE) or ():
            found[one.ref.namespace].append(one)
        return found

    def _listed(self, served: Served, namespace: str) -> list[LiveObject] | None:
        with contextlib.suppress(Unreadable):
            bodies = access.list_all(self._cluster.transport, served, namespace, metadata_only=True)
            return [LiveObject.of(served, body["metadata"]) for body in bodies]
        return None
