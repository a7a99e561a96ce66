"""Where an object is declared."""

from enum import StrEnum
from typing import NamedTuple


class SourceKind(StrEnum):
    FILE = "file"
    KUSTOMIZATION = "kustomization"
    RELEASE = "release"
    UPGRADE = "upgrade"
    INSTALL = "install"
    TERRAFORM = "terraform"
    LAST_APPLIED = "last-applied"
    APPLICATION = "application"  # Of Argo CD or Flux.
    OTHER = "other"


class Location(NamedTuple):
    """Its text is the `declared_in` column."""

    kind: SourceKind
    name: str  # A path, a release's NAMESPACE/NAME, a Terraform address, or an application's KIND NAMESPACE/NAME.
    line: int | None = None
    revision: int | None = None
    field_lines: tuple[tuple[str, int], ...] = ()  # Field paths with their lines, where a source gives them.

    def __str__(self) -> str:
        match self.kind:
            case SourceKind.FILE if self.line is not None:
                return f"{self.name}:{self.line}"
            case SourceKind.KUSTOMIZATION:
                return f"kustomize {self.name}"
            case SourceKind.RELEASE:
                return f"release {self.name}, revision {self.revision}"
            case SourceKind.UPGRADE:
                return f"upgrade of release {self.name}, revision {self.revision}"
            case SourceKind.INSTALL:
                return f"install of release {self.name}"
        return self.name
