"""Renders an Application's sources as Argo CD's repo-server does."""

from collections.abc import Callable
from pathlib import Path

from kdrift_nb.deployers.patches import json_merge
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.values import Json, dig, scalars
from kdrift_nb.sources.argocd.directory import render_directory
from kdrift_nb.sources.argocd.helm import render_helm
from kdrift_nb.sources.argocd.job import Job
from kdrift_nb.sources.argocd.kustomize import render_kustomize
from kdrift_nb.sources.argocd.settings import Installation
from kdrift_nb.sources.argocd.sync import Checkout
from kdrift_nb.sources.gitops.application import Application, Workspace
from kdrift_nb.sources.gitops.export import Export
from kdrift_nb.sources.gitops.kustomization import kustomization_in
from kdrift_nb.sources.gitops.rendered import Rendered
from kdrift_nb.sources.gitops.repositories import NotRenderable

_RENDERERS = {"helm": render_helm, "kustomize": render_kustomize, "directory": render_directory}
_PLUGIN = "It is rendered by a plugin, and kdrift-nb runs none, whatever repo is given."


def instance_name(application: Application) -> str:
    """What its marks call it."""
    _, namespace, name = application.ref
    return name if application.status.get("controllerNamespace") in (None, "", namespace) else f"{namespace}_{name}"


def render(
    application: Application, checkouts: list[Checkout], settings: Installation, workspace: Workspace
) -> Rendered:
    status = application.status
    if "Plugin" in (status.get("sourceType"), *(status.get("sourceTypes") or ())):
        raise NotRenderable(_PLUGIN)
    for checkout in checkouts:
        if "plugin" in checkout.source:
            raise NotRenderable(_PLUGIN)
        if checkout.source.get("chart") or checkout.url.startswith("oci://"):
            raise NotRenderable("It comes from a registry or a Helm repository, which no clone given as repo holds.")

    def export_of_ref(name: str) -> Export:
        for checkout in checkouts:
            if checkout.source.get("ref") == name:
                return checkout.export(workspace.repositories)
        raise KdriftError(f"A value file names ${name}, and no source has that ref.")

    parts = []
    for checkout in checkouts:
        if len(checkouts) > 1 and not checkout.source.get("path"):
            continue  # It only holds value files.
        export = checkout.export(workspace.repositories)
        folder = export.folder(checkout.source.get("path") or ".")
        job = Job(
            export=export,
            folder=folder,
            source=_with_overrides(checkout.source, export, folder, instance_name(application)),
            name=application.ref.name,
            namespace=dig(application.spec, "destination", "namespace") or "",
            variables=_variables(application, checkout, export.commit),
            settings=settings,
            capabilities=workspace.capabilities,
            export_of_ref=export_of_ref,
        )
        try:
            parts.append(_renderer(job)(job))
        except (AttributeError, KeyError, TypeError):
            if job.source == checkout.source:  # The server has checked these.
                raise
            raise KdriftError(
                f"An .argocd-source file in {export.name_of(folder)} has a setting of the wrong type."
            ) from None
    return Rendered.joined(parts)


def _with_overrides(source: Json, export: Export, folder: Path, name: str) -> Json:
    """These files win over the Application's own settings. Image updaters write them."""
    for file in (folder / ".argocd-source.yaml", folder / f".argocd-source-{name}.yaml"):
        for patch, _ in parse_documents(file.read_bytes(), export.name_of(file)) if file.is_file() else ():
            if not isinstance(patch, dict):
                raise KdriftError(f"{export.name_of(file)} is not a map of settings.")
            source = json_merge.apply_json_merge(source, patch)
    return source


def _renderer(job: Job) -> Callable[[Job], Rendered]:
    if "plugin" in job.source:
        raise NotRenderable(_PLUGIN)
    for key, renderer in _RENDERERS.items():
        if any(scalars(job.source.get(key))):
            return renderer
    if kustomization_in(job.folder):
        return render_kustomize
    return render_helm if (job.folder / "Chart.yaml").is_file() else render_directory


def _variables(application: Application, checkout: Checkout, commit: str) -> dict[str, str]:
    found = {
        "NAME": instance_name(application),
        "NAMESPACE": dig(application.spec, "destination", "namespace"),
        "PROJECT_NAME": application.spec.get("project"),
        "REVISION": commit,
        "REVISION_SHORT": commit[:7],
        "REVISION_SHORT_8": commit[:8],
        "SOURCE_REPO_URL": checkout.url,
        "SOURCE_PATH": checkout.source.get("path"),
        "SOURCE_TARGET_REVISION": checkout.source.get("targetRevision"),
    }
    return {f"ARGOCD_APP_{name}": value or "" for name, value in found.items()}
