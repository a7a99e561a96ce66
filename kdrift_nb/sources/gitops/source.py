"""What the two sources do alike: find the applications, and audit each on its own."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.location import Location, SourceKind
from kdrift_nb.model.values import Json
from kdrift_nb.sources.base import Loaded, Reader, Source, nothing_found, optional_text
from kdrift_nb.sources.gitops.application import Application, Workspace
from kdrift_nb.sources.gitops.export import temporary_folder
from kdrift_nb.sources.gitops.repositories import Repositories, Wanted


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
    def load_applications(self, applications: list[Application], workspace: Workspace) -> Loaded: ...

    @property
    def label(self) -> str:
        return f"{self.title} named {self.name!r}" if self.name else self.title

    def when_empty(self, reader: Reader) -> Loaded:
        return nothing_found(f"objects of {self.label}", self.namespace, reader)

    def load(self, reader: Reader) -> Loaded:
        with temporary_folder() as folder:
            repositories = Repositories(self.wanted, folder)
            applications, unlisted = self._find(reader)
            loaded = self.load_applications(applications, Workspace(reader, repositories))
            followed = Loaded(applications=[application.ref for application in applications])
            return Loaded.joined([unlisted, loaded, followed, repositories.unused(self.label)])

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
