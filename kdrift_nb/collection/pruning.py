"""What becomes of an object that is taken out of the files, which the files themselves cannot say.

kubectl prunes the members of an ApplySet, and those are found by their label. Helm, Argo CD and Flux prune by lists of
their own, which only their own sources read.
"""

import contextlib
from collections.abc import Container, Iterator
from typing import NamedTuple

from kdrift_nb.analysis.ownership import management_of
from kdrift_nb.cluster import access
from kdrift_nb.cluster.access import ClusterAccess
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.collection.targets import Target
from kdrift_nb.deployers.base import Deployer
from kdrift_nb.deployers.kubectl import APPLY_SET_LABEL, Kubectl
from kdrift_nb.deployers.registry import DEPLOYERS, deployer_writing_as
from kdrift_nb.errors import Unreadable
from kdrift_nb.io.runtime import Once
from kdrift_nb.model.inventory_items import Holder
from kdrift_nb.model.keys import CRD, Gvk, Ref
from kdrift_nb.model.records import DeploySettings, Intent, Location, Record, SourceKind
from kdrift_nb.model.values import Json, dig
from kdrift_nb.schema.node import Node

_FILES = (SourceKind.FILE, SourceKind.KUSTOMIZATION, SourceKind.OTHER)
_GITOPS = [deployer for deployer in DEPLOYERS if deployer.is_gitops]
_APPLY_SET = "applyset.kubernetes.io"
_USUAL_PARENTS = (Gvk("", "v1", "Secret"), Gvk("", "v1", "ConfigMap"))


class _Member(NamedTuple):
    ref: Ref
    served: Served
    parent: Ref


class Pruning:
    def __init__(self, cluster: ClusterAccess) -> None:
        self._cluster = cluster
        self._members: dict[str, _Member] = {}
        self._has_read_apply_set = Once(self._read_apply_set)
        self._not_pruning = Once(self._marks_of_applications_that_keep)

    def noted(self, record: Record, node: Node, metadata: Json) -> Record:
        """For a live object with this metadata. It notes the tool whose deletions the audit cannot see."""
        if record.deploy.tool is not None or record.location.kind not in _FILES:
            return record
        pruner = self._pruner(record, node, metadata)
        return record.replaced(deploy=record.deploy.replaced(pruned_by=pruner.tool)) if pruner else record

    def dropped_members(self, keys: Container[str]) -> list[Target]:
        """Those members of the ApplySets that were met whose keys no source has."""
        targets = []
        for key, (ref, served, parent) in sorted(self._members.items()):
            if key not in keys:
                location = Location(SourceKind.OTHER, f"ApplySet {parent}")
                targets.append(Target(Record(ref, location, Intent.DROPPED, DeploySettings(Kubectl.tool)), served))
        return targets

    def _pruner(self, record: Record, node: Node, metadata: Json) -> Deployer | None:
        if apply_set := dig(metadata, "labels", APPLY_SET_LABEL):
            return None if self._has_read_apply_set(apply_set) else Kubectl()
        for deployer in _GITOPS:
            if mark := deployer.mark_on(record.ref, metadata):
                return None if mark in self._not_pruning(deployer) else deployer
        writers = filter(None, (deployer_writing_as(manager.name) for manager in record.metadata.managers))
        if not any(writer.prunes for writer in writers):
            return None  # Most objects, at less cost than telling which writer is the deployer.
        deployer = management_of(record, node).deployer
        return deployer if deployer.prunes else None

    def _marks_of_applications_that_keep(self, deployer: Deployer) -> set[Holder]:
        """An application that cannot be read may prune."""
        kind, _, group = deployer.application_kinds[0].partition(".")
        applications = []
        with contextlib.suppress(Unreadable):
            applications = self._list(self._kind_named(group, kind), "")
        keeping = {
            mark for one in applications if not deployer.is_told_to_prune(one) for mark in deployer.marks_of(one)
        }
        pruning = {mark for one in applications if deployer.is_told_to_prune(one) for mark in deployer.marks_of(one)}
        return keeping - pruning

    def _read_apply_set(self, apply_set: str) -> bool:
        """Whether all its members are known now. Its parent names their kinds and namespaces."""
        parent = next(self._parents(apply_set), None)
        if parent is None:
            return False
        ref, annotations = parent
        namespaces = {ref.namespace, *annotations.get(f"{_APPLY_SET}/additional-namespaces", "").split(",")} - {""}
        try:
            for name in filter(None, annotations.get(f"{_APPLY_SET}/contains-group-kinds", "").split(",")):
                kind, _, group = name.partition(".")
                served = self._kind_named(group, kind.lower())
                for namespace in namespaces if served and served.namespaced else [""]:
                    for body in self._list(served, namespace, f"{APPLY_SET_LABEL}={apply_set}"):
                        assert served is not None
                        member = Ref(served.gvk, namespace, body["metadata"]["name"])
                        self._members[str(member)] = _Member(member, served, ref)
        except Unreadable:
            return False
        return True

    def _parents(self, apply_set: str) -> Iterator[tuple[Ref, Json]]:
        """With its annotations. A user who may not list everywhere finds it in the context's namespace."""
        for served in self._kinds_of_parents():
            for namespace in ("", self._cluster.context.namespace):
                with contextlib.suppress(Unreadable):
                    for body in self._list(served, namespace, f"{_APPLY_SET}/id={apply_set}"):
                        metadata = body["metadata"]
                        ref = Ref(served.gvk, metadata.get("namespace", ""), metadata["name"])
                        yield ref, metadata.get("annotations") or {}
                    break

    def _kinds_of_parents(self) -> Iterator[Served]:
        discovery = self._cluster.discovery
        with contextlib.suppress(Unreadable):
            yield from filter(None, map(discovery.find, _USUAL_PARENTS))
            for body in self._list(discovery.find(CRD), "", f"{_APPLY_SET}/is-parent-type=true"):
                plural, _, group = body["metadata"]["name"].partition(".")
                yield from (served for served in discovery.preferred_kinds(group) if served.plural == plural)

    def _kind_named(self, group: str, kind: str) -> Served | None:
        discovery = self._cluster.discovery
        kinds = discovery.preferred_kinds(group) if group in discovery.versions else []
        return next((served for served in kinds if served.gvk.kind.lower() == kind), None)

    def _list(self, served: Served | None, namespace: str, selector: str = "") -> list[Json]:
        """With a selector, only the metadata."""
        if served is None:
            return []
        query = {"labelSelector": selector, "metadata_only": True} if selector else {}
        return access.list_all(self._cluster.transport, served, namespace, **query)
