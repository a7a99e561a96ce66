"""What the two sources do alike: find the applications, and audit each on its own."""

import contextlib
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import Location, SourceKind
from kdrift_nb.model.values import Json
from kdrift_nb.sources.base import Loaded, Reader, Source, nothing_found, optional_text
from kdrift_nb.sources.gitops.applications import Application, LoadedApplication, Workspace
from kdrift_nb.sources.gitops.fates import with_fates
from kdrift_nb.sources.gitops.git import temporary_folder
from kdrift_nb.sources.gitops.repositories import Repositories, Revision, Wanted
from kdrift_nb.sources.gitops.safety_net import unrendered_changes
from kdrift_nb.sources.gitops.tool import Tool


@dataclass(frozen=True)
class GitOpsSource(Source):
    name: str | None
    namespace: str  # Empty for all.
    wanted: Wanted

    kinds: ClassVar[tuple[Gvk, ...]]
    title: ClassVar[str]  # What messages call its applications.

    @classmethod
    def of(cls, name: str | None, namespace: str | None, wanted: Wanted, *, enable_resources: bool) -> Self:
        name, namespace = optional_text(name, "name"), optional_text(namespace, "namespace")
        return cls(name, namespace or "", wanted, enable_resources=enable_resources)

    @abstractmethod
    def tool_for(self, applications: list[Application], workspace: Workspace) -> tuple[Tool, Loaded]:
        """What loads these applications, and what is to be said of their state."""

    def at(self, revision: Revision) -> Self:
        return replace(self, wanted=self.wanted.at(revision))

    @property
    def label(self) -> str:
        return f"{self.title} named {self.name!r}" if self.name else self.title

    def when_empty(self, reader: Reader) -> Loaded:
        return nothing_found(f"objects of {self.label}", self.namespace, reader)

    def load(self, reader: Reader) -> Loaded:
        with temporary_folder() as folder:
            repositories = Repositories(self.wanted, folder)
            applications, unlisted = self._find(reader)
            tool, states = self.tool_for(applications, Workspace(reader, repositories))
            outcomes = reader.in_parallel(partial(_load_one, tool), applications)
            unrendered = Loaded()
            if repositories.has_revisions and self.enable_resources:
                outcomes = with_fates(outcomes, tool, self._wants)
                unrendered = unrendered_changes(outcomes, tool, self.namespace, is_named=self.name is not None)
            parts = [unlisted, states, *(outcome.loaded for outcome in outcomes), unrendered]
            followed = Loaded(applications=[outcome.application.ref for outcome in outcomes])
            loaded = Loaded.joined([*parts, followed, repositories.unused(self.label)])
        if not loaded.objects and loaded.unchecked and all(one.unless for one in loaded.unchecked):
            return Loaded.joined([loaded, self.when_empty(reader)])  # Another source may settle every such error.
        return loaded

    def _wants(self, ref: Ref) -> bool:
        """Whether it would audit this application, if that were in the cluster."""
        is_of_its_kinds = any(gvk.group_kind == ref.gvk.group_kind for gvk in self.kinds)
        return is_of_its_kinds and self.name is None and self.namespace in ("", ref.namespace)

    def _find(self, reader: Reader) -> tuple[list[Application], Loaded]:
        """The applications, and an error for each kind that cannot be read."""
        served = [ref.gvk for gvk in self.kinds if (ref := reader.resolved(Ref(gvk, "", "")))]
        if not served:
            raise KdriftError(f"There are no {self.title}: the cluster does not serve {self.kinds[0].group_kind}.")
        found, errors = [], []
        for gvk in served:
            try:
                bodies = self._of_kind(reader, gvk)
            except Unreadable as error:
                key = Ref(gvk, self.namespace or "*", self.name or "*")
                errors.append(Loaded.error(key, Location(SourceKind.OTHER, self.label), str(error)))
                continue
            found += [
                Application(Ref(gvk, body["metadata"]["namespace"], body["metadata"]["name"]), body) for body in bodies
            ]
        if self.name and not found and not errors:
            where = f"namespace {self.namespace!r}" if self.namespace else "any namespace"
            raise KdriftError(f"There are no {self.label} in {where}. Check the name and the namespace.")
        return found, Loaded.joined(errors)

    def _of_kind(self, reader: Reader, gvk: Gvk) -> list[Json]:
        if self.name and self.namespace:
            return list(filter(None, [reader.get(Ref(gvk, self.namespace, self.name))]))
        return [body for body in reader.objects(gvk, self.namespace) if self.name in (None, body["metadata"]["name"])]


def _load_one(tool: Tool, application: Application) -> LoadedApplication:
    if (repositories := tool.workspace.repositories).has_clones:
        with contextlib.suppress(KdriftError):  # If the application needs its source, loading it says so.
            for followed in tool.followed(application):
                repositories.note(followed.url, followed.synced)
    return LoadedApplication.of(tool.load, application)
