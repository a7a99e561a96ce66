"""What a source gives to collection, and what it may ask of the cluster."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import Document
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.paths import Path
from kdrift_nb.model.records import Deploy, Intent, Notice
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import Code


@dataclass(slots=True)
class Desired:
    body: Json
    declared_in: str
    namespace: str | None = None  # For a body that names none. The context's comes after it.
    intent: Intent = Intent.DECLARED
    deploy: Deploy = field(default_factory=Deploy)
    previous: Json | None = None
    computed: tuple[str, ...] = ()
    overlooked: tuple[str, ...] = ()
    sensitive: tuple[Path, ...] = ()
    error: str | None = None


@dataclass
class Loaded:
    objects: list[Desired] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    secrets: list[Any] = field(default_factory=list)  # Values to hide wherever they turn up.

    def warn(self, code: Code, message: str) -> None:
        self.notices.append(Notice(None, None, code, message))


class Reader(Protocol):
    """Read-only access to the audited cluster. Its methods raise `Unreadable`."""

    @property
    def namespace(self) -> str: ...

    def helm_environment(self) -> dict[str, str]:
        """What makes helm use the same kubeconfig and context."""

    def groups(self) -> list[str]: ...

    def kinds(self, group: str, *, namespaced_only: bool = False) -> list[Gvk]:
        """The kinds that can be listed and patched, each in its preferred version."""

    def objects(self, gvk: Gvk, namespace: str, *, selector: str = "", metadata_only: bool = False) -> list[Json]:
        """An empty namespace means all."""


@dataclass(frozen=True, kw_only=True)
class Source(ABC):
    enable_resources: bool = True

    @abstractmethod
    def load(self, reader: Reader) -> Loaded: ...


def stub(gvk: Gvk, namespace: str | None, name: str) -> Json:
    """A body with nothing but an identity."""
    return {"apiVersion": gvk.api_version, "kind": gvk.kind, "metadata": {"namespace": namespace, "name": name}}


def optional_text(value: Any, what: str) -> str | None:
    if value is not None and not isinstance(value, str):
        raise KdriftError(f"{what} must be text, but is of type {type(value).__name__}.")
    return value or None


def looks_like_object(value: Any) -> bool:
    """Also one with a slip in its header, which deserves an error and not to be passed over."""
    return isinstance(value, dict) and len(value.keys() & {"apiVersion", "kind", "metadata", "items"}) >= 2


def objects_in(documents: Iterable[Document], name: str) -> Iterator[Document]:
    """The objects of a file, with lists unpacked."""
    for value, line in documents:
        for body in _unpacked(value):
            if problem := header_problem(body):
                raise KdriftError(f"{name}, line {line}: {problem}.")
            yield Document(body, line)


def _unpacked(value: Any) -> Iterator[Any]:
    kind = dig(value, "kind")
    is_list = isinstance(kind, str) and kind.endswith("List") and not dig(value, "metadata", "name")
    if not (is_list or (kind == "List")) or not isinstance(value.get("items") or [], list):
        yield value
        return
    header = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
    for item in value.get("items") or ():
        yield from _unpacked(header | item if isinstance(item, dict) and "kind" not in item else item)


def header_problem(body: Any) -> str | None:
    if not isinstance(body, dict):
        return "this document is not a Kubernetes object, which is a map with apiVersion, kind and metadata"
    for key in ("apiVersion", "kind"):
        if not isinstance(body.get(key), str) or not body[key]:
            return f"this object has no {key}. Check its spelling and indentation"
    for key in ("name", "generateName", "namespace"):
        if not isinstance(dig(body, "metadata", key), str | None):
            return f"this object's metadata.{key} is not text. Put it in quotes"
    if not dig(body, "metadata", "name") and not dig(body, "metadata", "generateName"):
        return "this object has no metadata.name. Check its spelling and indentation"
    return None
