"""What the walk asks of Argo CD and of Flux, and how both tell a setting that matters from one that cannot."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from typing import Any, ClassVar

from kdrift_nb.deployers.base import Cascade
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, is_same
from kdrift_nb.sources.gitops.applications import Application, LoadedApplication
from kdrift_nb.sources.gitops.repositories import Followed
from kdrift_nb.sources.gitops.workspace import Compare, Site, Workspace

_DEEPEST_PATH = 4
_ABSENT = object()


class Tool(ABC):
    """One for each load of a source. Its methods may raise KdriftError."""

    kinds: ClassVar[tuple[Gvk, ...]]  # Those whose objects deploy other objects.
    makers: ClassVar[tuple[Gvk, ...]] = ()  # Those of them that make applications from a repository's files.

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @abstractmethod
    def as_deployed(self, application: Application) -> LoadedApplication: ...

    @abstractmethod
    def preview(self, application: Application) -> LoadedApplication | None:
        """As the merge leaves it. None only where it is shown that the commit changes nothing that it reads."""

    @abstractmethod
    def followed(self, application: Application) -> list[Followed]: ...

    @abstractmethod
    def destinations(self, application: Application) -> set[str]:
        """The names and URLs of the cluster that it deploys to."""

    @abstractmethod
    def members(self, application: Application) -> list[Ref]:
        """The objects that it says it has deployed there."""

    @abstractmethod
    def cascade(self, application: Application) -> Cascade:
        """What its deletion takes along there."""

    @abstractmethod
    def parents(self, ref: Ref, metadata: Json) -> list[Ref]:
        """The applications that may have deployed an object, by its marks. They need not exist."""

    @abstractmethod
    def inputs(self, application: Application) -> list[Ref]:
        """The other objects that `preview` reads. It is asked again whenever the commit's output changes one."""

    @abstractmethod
    def note_urls_in_use(self) -> None:
        """Tells the fetcher of those that the cluster's objects name, whether they are audited or not."""

    def site_of(self, application: Application) -> Site:
        if not (site := self.workspace.site_of(self.destinations(application))):
            raise KdriftError(
                "It deploys to another cluster, which this audit does not read. Audit it there with hub (--hub), "
                "and give --destination in-cluster here."
            )
        return site


def settings_but(inert: Collection[str]) -> Compare:
    """Compares `spec`, less the paths below it that cannot alter what is deployed."""
    skipped = {("spec", *path.split(".")) for path in inert}
    sections = {("spec",), *(path[:length] for path in skipped for length in range(1, len(path)))}

    def differing(before: Any, after: Any, path: tuple[str, ...]) -> Iterator[str]:
        if path in skipped:
            return
        if path[:-1] in sections or path in sections:  # A typed setting that is empty or false is as good as absent.
            before, after = (value if value and value is not _ABSENT else {} for value in (before, after))
        if isinstance(before, dict) and isinstance(after, dict) and len(path) < _DEEPEST_PATH:
            for key in sorted(before | after):
                yield from differing(before.get(key, _ABSENT), after.get(key, _ABSENT), (*path, key))
        elif _ABSENT in (before, after) or not is_same(before, after):
            yield ".".join(path)

    return lambda before, after: list(differing(before.get("spec"), after.get("spec"), ("spec",)))


def data_keys(matters: Callable[[str], bool]) -> Compare:
    """Compares these keys of a ConfigMap or a Secret."""

    def compare(before: Json, after: Json) -> list[str]:
        old, new = _data(before), _data(after)
        return [f"data.{key}" for key in sorted(old | new) if matters(key) and old.get(key) != new.get(key)]

    return compare


def _data(body: Json) -> Json:
    sections = (body.get(name) for name in ("data", "binaryData", "stringData"))
    return {key: value for section in sections if isinstance(section, dict) for key, value in section.items()}


def owners_of(ref: Ref, metadata: Json) -> list[Ref]:
    return [
        Ref(Gvk.of(owner["apiVersion"], owner["kind"]), ref.namespace, owner["name"])
        for owner in metadata.get("ownerReferences") or ()
    ]
