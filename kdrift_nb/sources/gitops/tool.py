"""What the safety net asks of Argo CD and of Flux, and how both tell a setting that matters from one that cannot."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, is_same
from kdrift_nb.sources.gitops.applications import Application, LoadedApplication, Workspace

Compare = Callable[[Json, Json], list[str]]  # From an object before and after, the paths that differ and matter.
_DEEPEST_PATH = 4
_ABSENT = object()


class Followed(NamedTuple):
    """A Git repository that an application reads."""

    url: str
    synced: str  # The commit that the application has now. Empty if that is not known.
    target: str  # The branch, tag or commit that it asks for.
    is_pinned: bool = False  # Its settings say that the target is no branch.


class Input(NamedTuple):
    """An object whose content decides what an application deploys."""

    ref: Ref
    compare: Compare


class Tool(ABC):
    """One for each load of a source. Its methods may raise KdriftError."""

    kinds: ClassVar[tuple[Gvk, ...]]  # Those whose objects deploy other objects.
    makers: ClassVar[tuple[Gvk, ...]] = ()  # Those of them that make applications from a repository's files.

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @abstractmethod
    def load(self, application: Application) -> LoadedApplication: ...

    @abstractmethod
    def followed(self, application: Application) -> list[Followed]: ...

    @abstractmethod
    def members(self, application: Application) -> list[Ref]:
        """The objects that the cluster says it has deployed."""

    @abstractmethod
    def parents(self, ref: Ref, metadata: Json) -> list[Ref]:
        """The applications that may have deployed an object, by its marks. They need not exist."""

    @abstractmethod
    def inputs(self, outcome: LoadedApplication) -> list[Input]:
        """The first is the application itself."""

    @abstractmethod
    def unrendered_paths(self, application: Application) -> list[str]:
        """The paths that the commit changes, and that reach the application in a way that `load` does not follow."""

    def selects(self, application: Application, body: Json) -> bool:
        """Whether it reads this object because of its labels, and so has it in none of its `inputs`."""
        return False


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


def paths_below(paths: Iterable[str], places: Iterable[str]) -> list[str]:
    """Those that are one of these files, or are in one of these folders."""
    starts = ["".join(f"{part}/" for part in place.split("/") if part not in ("", ".")) for place in places]
    return sorted(path for path in paths if f"{path}/".startswith(tuple(starts)))
