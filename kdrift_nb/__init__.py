"""Audit Kubernetes drift: what differs, who did it and when, and what applying would destroy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kdrift_nb.api.collect import collect
from kdrift_nb.api.snapshot import Snapshot, demo, load
from kdrift_nb.errors import DriftError, KdriftError
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.sources.in_memory import objects
from kdrift_nb.sources.inventory import inventory
from kdrift_nb.sources.kustomize import kustomize
from kdrift_nb.sources.last_applied import last_applied
from kdrift_nb.sources.manifests import manifests

if TYPE_CHECKING:
    from kdrift_nb.api.audit import Audit
    from kdrift_nb.api.compare import compare
    from kdrift_nb.api.fleet import Fleet, fleet
    from kdrift_nb.api.history import changes, timeline
    from kdrift_nb.api.project import Project, project
    from kdrift_nb.render.html import table
    from kdrift_nb.results.audit_log import audit_log
    from kdrift_nb.results.questions import amounts
    from kdrift_nb.sources.argocd.argocd_source import argocd
    from kdrift_nb.sources.flux.flux_source import flux
    from kdrift_nb.sources.helm.helm_source import helm
    from kdrift_nb.sources.terraform.terraform_source import terraform

__all__ = [
    "Audit",
    "DriftError",
    "Fleet",
    "KdriftError",
    "Project",
    "Rules",
    "Snapshot",
    "amounts",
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

# These are slow to import, and most programs use few of them.
_ON_FIRST_USE = {
    "Audit": "api.audit",
    "Fleet": "api.fleet",
    "amounts": "results.questions",
    "audit_log": "results.audit_log",
    "changes": "api.history",
    "compare": "api.compare",
    "timeline": "api.history",
    "fleet": "api.fleet",
    "table": "render.html",
    "Project": "api.project",
    "project": "api.project",
    "argocd": "sources.argocd.argocd_source",
    "flux": "sources.flux.flux_source",
    "helm": "sources.helm.helm_source",
    "terraform": "sources.terraform.terraform_source",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)


def __dir__() -> list[str]:
    return __all__
