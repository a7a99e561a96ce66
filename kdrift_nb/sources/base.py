"""What a source gives to collection, what it may ask of the cluster, and how it finds objects in documents."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from kdrift_nb.analysis.source_lines import FilePlace
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.progress import Draw
from kdrift_nb.io.yaml_values import Document
from kdrift_nb.model.inventory_items import Inventory
from kdrift_nb.model.keys import SOURCE, Gvk, Ref
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.records import DeploySettings, Intent, Location, Notice, Planned, SourceKind
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.schema.node import Node

_Given = TypeVar("_Given")
_Made = TypeVar("_Made")


class Desired(NamedTuple):
    """An object that a source speaks of."""

    ref: Ref  # As the source names it. An empty namespace stands for the context's.
    location: Location
    body: Json | None = None  # None where the source knows only the object's name.
    intent: Intent = Intent.DECLARED
    deploy: DeploySettings = DeploySettings()
    previous: Json | None = None
    sensitive: tuple[FieldPath, ...] = ()
    is_fallback: bool = False  # What any other source says of the object counts for more.
    # For a source that can say exactly what it declares only beside the live object: gives this again, made exact.
    fit: "Callable[[Json], Desired] | None" = None
    find_line: Callable[[FieldPath], int | None] | None = None  # In its file, by a path of keys and positions.
    find_place: Callable[[], FilePlace | None] | None = None  # For an object that was rendered from a repository.

    @property
    def is_pruned(self) -> bool:
        return self.intent is Intent.DROPPED and self.deploy.planned is not Planned.ABANDON

    @classmethod
    def of(cls, body: Json, location: Location, namespace: str | None = None, **more: Any) -> Self:
        """`namespace` is for a body that names none."""
        return cls(ref_of(body, namespace), location, body, **more)


class Unchecked(NamedTuple):
    """Something that a source should have compared and could not. It is an `error` row under this key."""

    ref: Ref
    location: Location
    error: str
    is_fallback: bool = False  # It gives way to a source that declares the object.
    unless: str | None = None  # It is no error if any source of the audit has this in `Loaded.done`.


class FailedApplication(NamedTuple):
    """An application whose controller deploys nothing any more. It is drifted, whatever declares it."""

    ref: Ref
    location: Location
    why: str  # A short phrase that stays the same from one audit to the next.


class Loaded(NamedTuple):
    objects: Sequence[Desired] = ()
    unchecked: Sequence[Unchecked] = ()
    notices: Sequence[Notice] = ()
    secrets: Sequence[Any] = ()  # Values that the user marked, to hide wherever they turn up.
    unaudited: Sequence[Json] = ()  # Objects that are not compared, and whose secrets must be hidden all the same.
    unseen: Sequence[Ref] = ()  # Live objects that it cannot compare. Another source may declare them.
    inventories: Sequence[Inventory] = ()
    applications: Sequence[Ref] = ()  # Those of Argo CD and Flux whose objects it has loaded.
    failures: Sequence[FailedApplication] = ()
    done: Sequence[str] = ()  # What it has seen to, so that no other source has to. See `Unchecked.unless`.

    @classmethod
    def joined(cls, parts: Iterable["Loaded"]) -> Self:
        parts = list(parts)
        return cls(
            objects=[desired for part in parts for desired in part.objects],
            unchecked=[unchecked for part in parts for unchecked in part.unchecked],
            notices=[notice for part in parts for notice in part.notices],
            secrets=[secret for part in parts for secret in part.secrets],
            unaudited=[body for part in parts for body in part.unaudited],
            unseen=[ref for part in parts for ref in part.unseen],
            inventories=[inventory for part in parts for inventory in part.inventories],
            applications=[ref for part in parts for ref in part.applications],
            failures=[failure for part in parts for failure in part.failures],
            done=[text for part in parts for text in part.done],
        )

    def only_listed(self) -> Self:
        """For `enable_resources=False`. An object whose values are lacking is then no error."""
        named = [Desired(one.ref, one.location) for one in self.unchecked if one.is_fallback]
        return self._replace(
            objects=[desired._replace(intent=Intent.LISTED) for desired in (*self.objects, *named)],
            unchecked=[one for one in self.unchecked if not one.is_fallback],
            failures=[],
        )

    @classmethod
    def warning(cls, code: Code, message: str) -> Self:
        return cls(notices=[Notice(None, None, code, message)])

    @classmethod
    def error(cls, ref: Ref, location: Location, error: str) -> Self:
        return cls(unchecked=[Unchecked(ref, location, error)])

    @classmethod
    def source_error(cls, name: str, error: str, unless: str | None = None) -> Self:
        """An `error` row under the key `source/NAME`, for what names no object."""
        return cls(unchecked=[Unchecked(Ref(SOURCE, "", name), Location(SourceKind.OTHER, name), error, unless=unless)])


class Reader(Protocol):
    """Read-only access to the audited cluster. Its methods raise `Unreadable`."""

    @property
    def namespace(self) -> str:
        """The context's."""

    @property
    def context(self) -> str: ...

    @property
    def server(self) -> str:
        """Its URL."""

    @property
    def timeout(self) -> float:
        """The seconds that the user gives one request."""

    @property
    def draw(self) -> Draw:
        """Shows progress."""

    def server_of(self, context: str) -> str:
        """The URL of another context of the same kubeconfig. It raises KdriftError if there is none."""

    def of_context(self, name: str) -> AbstractContextManager["Reader"]:
        """For another context of the same kubeconfig."""

    @property
    def kubeconfig_files(self) -> Sequence[Path]:
        """There are none in a Pod that uses its service account. It raises if a program cannot reach the cluster."""

    def lacks_namespace(self, name: str) -> bool:
        """True only if the server says that there is none of this name. It never raises."""

    @property
    def server_version(self) -> str: ...

    def groups(self) -> list[str]: ...

    def api_versions(self) -> list[str]:
        """Every served `GROUP/VERSION` and `GROUP/VERSION/KIND`, as a chart sees them. It never raises."""

    def kinds(
        self, group: str, *, namespaced_only: bool = False, verbs: Iterable[str] = ("list", "patch")
    ) -> list[Gvk]:
        """The kinds that have these verbs, each in its preferred version."""

    def resolved(self, ref: Ref) -> Ref | None:
        """With no namespace if its kind has none, and None if that is not served. It never raises."""

    def in_parallel(self, function: Callable[[_Given], _Made], items: Iterable[_Given]) -> list[_Made]: ...

    def get(self, ref: Ref) -> Json | None:
        """In the version that the server prefers. None if it is absent, or its kind is not served."""

    def objects(self, gvk: Gvk, namespace: str, *, selector: str = "", metadata_only: bool = False) -> list[Json]:
        """An empty namespace means all."""

    def schemas(self, kinds: Iterable[Gvk]) -> dict[Gvk, Node | str]:
        """Each kind's schema, or a sentence on why there is none."""


@dataclass(frozen=True, kw_only=True)
class Source(ABC):
    enable_resources: bool = True

    @property
    @abstractmethod
    def label(self) -> str:
        """What messages call it."""

    @abstractmethod
    def load(self, reader: Reader) -> Loaded: ...

    def when_empty(self, reader: Reader) -> Loaded:
        """What it means that `load` gave no object and no error."""
        return no_object_in(self.label)


def no_object_in(name: str) -> Loaded:
    return Loaded.source_error(name, "It yields no Kubernetes object. Check the step that writes or renders it.")


def nothing_found(what: str, namespace: str, reader: Reader) -> Loaded:
    """For a search of the cluster. The server lists no objects in a namespace that does not exist, and no error."""
    if namespace and reader.lacks_namespace(namespace):
        return Loaded.source_error(
            f"{what} in {namespace}", f"There is no namespace {namespace!r}. Check its spelling."
        )
    where = f"namespace {namespace!r}" if namespace else "any namespace"
    return Loaded.warning(Code.EMPTY_SOURCE, f"There are no {what} in {where}.")


def optional_text(value: Any, what: str) -> str | None:
    if value is not None and not isinstance(value, str):
        raise KdriftError(f"{what} must be text, but is of type {type(value).__name__}.")
    return value or None


def ref_of(body: Json, namespace: str | None = None) -> Ref:
    """`namespace` is for a body that names none."""
    metadata = body["metadata"]
    gvk = Gvk.of(body["apiVersion"], body["kind"])
    return Ref(gvk, metadata.get("namespace") or namespace or "", metadata.get("name") or metadata["generateName"])


def looks_like_object(value: Any) -> bool:
    """Also true with a mistake in its header, which must be an error and not a skipped file."""
    header = {"apiversion", "kind", "metadata", "items"}
    return isinstance(value, dict) and len(set(map(str.lower, value)) & header) >= 2


def objects_in(documents: Iterable[Document], name: str) -> Iterator[Document]:
    """The objects of a file, with lists unpacked."""
    for value, line in documents:
        for body in unpacked(value):
            if problem := header_problem(body):
                raise KdriftError(f"{name}, line {line}: {problem}.")
            yield Document(body, line)


def _is_list(value: Any) -> bool:
    """A kind such as AllowList is an object of its own, and has a name."""
    kind = dig(value, "kind")
    return kind == "List" or (isinstance(kind, str) and kind.endswith("List") and not dig(value, "metadata", "name"))


def unpacked(value: Any) -> Iterator[Any]:
    if not _is_list(value) or "items" not in value or not isinstance(value["items"], list | None):
        yield value
        return
    header = {"apiVersion": value.get("apiVersion"), "kind": value["kind"].removesuffix("List")}
    for item in value.get("items") or ():
        yield from unpacked(header | item if isinstance(item, dict) and "kind" not in item else item)


def header_problem(body: Any) -> str | None:
    if not isinstance(body, dict):
        return "this document is not a Kubernetes object, which is a map with apiVersion, kind and metadata"
    for key in ("apiVersion", "kind"):
        if not isinstance(body.get(key), str) or not body[key]:
            return f"this object has no {key}. Check its spelling and indentation"
    if _is_list(body):
        return f"this {body['kind']} has no list under items. Check its spelling and indentation"
    for key in ("name", "generateName", "namespace"):
        if not isinstance(dig(body, "metadata", key), str | None):
            return f"this object's metadata.{key} is not text. Put it in quotes"
    if not dig(body, "metadata", "name") and not dig(body, "metadata", "generateName"):
        return "this object has no metadata.name. Check its spelling and indentation"
    return None
