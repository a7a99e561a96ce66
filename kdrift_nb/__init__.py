"""Audit Kubernetes drift: what differs, who did it and when, and what applying would destroy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kdrift_nb.collection.collect import collect
from kdrift_nb.errors import DriftError, KdriftError
from kdrift_nb.projects.project import Project, project
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.snapshot.archive import demo, load
from kdrift_nb.snapshot.snapshot import Snapshot
from kdrift_nb.sources.argocd.source import argocd
from kdrift_nb.sources.flux.source import flux
from kdrift_nb.sources.helm.source import helm
from kdrift_nb.sources.in_memory import objects
from kdrift_nb.sources.inventory import inventory
from kdrift_nb.sources.kustomize import kustomize
from kdrift_nb.sources.last_applied import last_applied
from kdrift_nb.sources.manifests import manifests
from kdrift_nb.sources.terraform.source import terraform

if TYPE_CHECKING:
    from kdrift_nb.audit import Audit
    from kdrift_nb.audit_logs.frame import audit_log
    from kdrift_nb.comparing.compare import compare
    from kdrift_nb.fleets.runner import fleet
    from kdrift_nb.history import changes, timeline
    from kdrift_nb.render.html import table

__all__ = [
    "Audit",
    "DriftError",
    "KdriftError",
    "Project",
    "Rules",
    "Snapshot",
    "argocd",
    "audit_log",
    "changes",
    "collect",
    "compare",
    "demo",
    "fleet",
    "flux",
    "helm",
    "inventory",
    "kustomize",
    "last_applied",
    "load",
    "manifests",
    "objects",
    "project",
    "table",
    "terraform",
    "timeline",
]

# These need pandas, which takes most of a second to import.
_ON_FIRST_USE = {
    "Audit": "audit",
    "audit_log": "audit_logs.frame",
    "changes": "history",
    "compare": "comparing.compare",
    "timeline": "history",
    "fleet": "fleets.runner",
    "table": "render.html",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)


def __dir__() -> list[str]:
    return __all__
