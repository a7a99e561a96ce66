"""What the two sources do alike: find the applications, and hand them to the walk."""

import contextlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io.runtime import Once
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import Location, SourceKind
from kdrift_nb.model.values import Json, listed
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.argocd.argocd_tool import ArgoCdTool
from kdrift_nb.sources.base import Loaded, Reader, Source, nothing_found, optional_text
from kdrift_nb.sources.flux.flux_tool import FluxTool
from kdrift_nb.sources.gitops.applications import Application
from kdrift_nb.sources.gitops.git import temporary_folder
from kdrift_nb.sources.gitops.repositories import Followed, Revision, Wanted
from kdrift_nb.sources.gitops.tool import Tool
from kdrift_nb.sources.gitops.walk import Walk, is_excluded_by
from kdrift_nb.sources.gitops.workspace import Scope, Workspace


@dataclass(frozen=True)
class GitOpsSource(Source):
    name: str | None
    namespace: str  # Empty for all.
    wanted: Wanted
    scope: Scope

    kinds: ClassVar[tuple[Gvk, ...]]
    tool: ClassVar[type[Tool]]
    title: ClassVar[str]  # What messages call its applications.

    @classmethod
    def of(
        cls, name: str | None, namespace: str | None, wanted: Wanted, scope: Scope, *, enable_resources: bool
    ) -> Self:
        name, namespace = optional_text(name, "name"), optional_text(namespace, "namespace")
        return cls(name, namespace or "", wanted, scope, enable_resources=enable_resources)

    @abstractmethod
    def states(self, applications: list[Application], tool: Any) -> Loaded:
        """What is to be said of the state of these applications. `tool` is of its own class."""

    def at(self, revision: Revision) -> Self:
        return replace(self, wanted=self.wanted.at(revision))

    @property
    def label(self) -> str:
        return f"{self.title} named {self.name!r}" if self.name else self.title

    def when_empty(self, reader: Reader) -> Loaded:
        return nothing_found(f"objects of {self.label}", self.namespace, reader)

    def load(self, reader: Reader) -> Loaded:
        with temporary_folder() as folder, reader.of_context(self.scope.hub or reader.context) as hub:
            workspace = Workspace(reader, hub, folder, self.wanted, self.scope)
            tools = [ArgoCdTool(workspace), FluxTool(workspace)]
            tool = next(one for one in tools if isinstance(one, self.tool))
            found, unlisted = self._find(hub)
            applications, parts = self._for_this_cluster(found, tool)
            audited = [
                one for one in applications if not any(is_excluded_by(glob, one.ref) for glob in self.scope.exclude)
            ]
            parts += [unlisted, self.states(audited, tool), self._unused_globs(found)]
            repositories, walk = workspace.repositories, Walk(workspace, tools)
            if repositories.has_clones:
                for followed in _followed_by(applications, tool):
                    repositories.note(followed.url, followed.synced)
            walk.start_at(applications)
            if repositories.has_revisions:
                repositories.followers = Once(lambda: self._followers(found, tools))
                if not self.name:
                    walk.start_at_makers(tool, self.namespace)
                walk.preview()
            loaded = Loaded.joined([*parts, walk.loaded(), repositories.unused(self.label)])
        if not loaded.objects and loaded.unchecked and all(one.unless for one in loaded.unchecked):
            return Loaded.joined([loaded, self.when_empty(reader)])  # Another source may settle every such error.
        return loaded

    def _for_this_cluster(self, found: list[Application], tool: Tool) -> tuple[list[Application], list[Loaded]]:
        """With neither hub nor destination all are kept, and each that deploys elsewhere is then an error."""
        workspace = tool.workspace
        if not workspace.chooses_by_destination:
            return found, []
        destinations = workspace.audited.reader.in_parallel(tool.destinations, found)
        own = [one for one, names in zip(found, destinations, strict=True) if workspace.is_here(names)]
        if own or not found:
            return own, []
        known = sorted(set().union(*destinations))
        asked = self.scope.destination or f"the context {workspace.audited.reader.context} or its server"
        message = (
            f"None of the {self.label} deploys to {asked}. They deploy to {listed(known)}. "
            "Give the audited cluster's name as destination (--destination)."
        )
        return [], [Loaded.source_error(f"destination of {self.label}", message)]

    def _unused_globs(self, found: list[Application]) -> Loaded:
        globs = (glob for glob in self.scope.exclude if not any(is_excluded_by(glob, one.ref) for one in found))
        messages = [] if self.name else [f"exclude: {glob} names none of the {self.label}." for glob in globs]
        return Loaded.joined(Loaded.warning(Code.UNUSED_RULE, message) for message in messages)

    def _followers(self, found: list[Application], tools: Sequence[Tool]) -> list[Followed]:
        """Of all applications that the user may list, so that a revision means the same whichever are audited."""
        followers = []
        for tool, gvk in ((one, gvk) for one in tools for gvk in one.kinds):
            applications = [one for one in found if one.ref.gvk.kind == gvk.kind]
            for namespace in (self.namespace, ""):
                with contextlib.suppress(Unreadable):
                    applications = tool.workspace.hub.applications(gvk, namespace)
            followers += _followed_by(applications, tool)
        return followers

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
            found += [Application.of(gvk, body)._replace(is_named=bool(self.name)) for body in bodies]
        if self.name and not found and not errors:
            where = f"namespace {self.namespace!r}" if self.namespace else "any namespace"
            raise KdriftError(f"There are no {self.label} in {where}. Check the name and the namespace.")
        return found, Loaded.joined(errors)

    def _of_kind(self, reader: Reader, gvk: Gvk) -> list[Json]:
        if self.name and self.namespace:
            return list(filter(None, [reader.get(Ref(gvk, self.namespace, self.name))]))
        return [body for body in reader.objects(gvk, self.namespace) if self.name in (None, body["metadata"]["name"])]


def _followed_by(applications: list[Application], tool: Tool) -> list[Followed]:
    found = []
    for application in applications:
        with contextlib.suppress(KdriftError):  # If the application needs its source, loading it says so.
            found += tool.followed(application)
    return found
