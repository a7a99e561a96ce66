"""What a source gives to collection, and what it may ask of the cluster."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path as File
from typing import Any, NamedTuple, Protocol, Self

from kdrift_nb.errors import KdriftError
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.location import Location
from kdrift_nb.model.paths import Path
from kdrift_nb.model.records import DeploySettings, Intent, Notice
from kdrift_nb.model.values import Json
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.objects import ref_of


class Desired(NamedTuple):
    """An object that a source speaks of."""

    ref: Ref  # As the source names it. An empty namespace stands for the context's.
    location: Location
    body: Json | None = None  # None where the source knows only the object's name.
    intent: Intent = Intent.DECLARED
    deploy: DeploySettings = DeploySettings()
    previous: Json | None = None
    sensitive: tuple[Path, ...] = ()

    @classmethod
    def of(cls, body: Json, location: Location, namespace: str | None = None, **more: Any) -> Self:
        """`namespace` is for a body that names none."""
        return cls(ref_of(body, namespace), location, body, **more)


class Unchecked(NamedTuple):
    """Something that a source should have compared and could not. It is an `error` row under this key."""

    ref: Ref
    location: Location
    error: str


class Loaded(NamedTuple):
    objects: Sequence[Desired] = ()
    unchecked: Sequence[Unchecked] = ()
    notices: Sequence[Notice] = ()
    secrets: Sequence[Any] = ()  # Values to hide wherever they turn up.

    @classmethod
    def joined(cls, parts: Iterable["Loaded"]) -> Self:
        parts = list(parts)
        return cls(
            objects=[desired for part in parts for desired in part.objects],
            unchecked=[unchecked for part in parts for unchecked in part.unchecked],
            notices=[notice for part in parts for notice in part.notices],
            secrets=[secret for part in parts for secret in part.secrets],
        )

    @classmethod
    def warning(cls, code: Code, message: str) -> Self:
        return cls(notices=[Notice(None, None, code, message)])

    @classmethod
    def error(cls, ref: Ref, location: Location, error: str) -> Self:
        return cls(unchecked=[Unchecked(ref, location, error)])


class Reader(Protocol):
    """Read-only access to the audited cluster. Its methods raise `Unreadable`."""

    @property
    def namespace(self) -> str:
        """The context's."""

    @property
    def context(self) -> str: ...

    @property
    def kubeconfig_files(self) -> Sequence[File]:
        """There are none in a Pod that uses its service account."""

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


def optional_text(value: Any, what: str) -> str | None:
    if value is not None and not isinstance(value, str):
        raise KdriftError(f"{what} must be text, but is of type {type(value).__name__}.")
    return value or None
