"""Flux's kustomize-controller. Its helm-controller deploys with Helm: see helm.py."""

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.records import DeploySettings
from kdrift_nb.model.values import Json, dig


class Flux(Deployer):
    tool = "flux"
    title = "Flux"
    manager_pattern = "kustomize-controller"
    is_gitops = True
    mark_labels = (
        "kustomize.toolkit.fluxcd.io/name",
        "kustomize.toolkit.fluxcd.io/namespace",
        "helm.toolkit.fluxcd.io/name",
        "helm.toolkit.fluxcd.io/namespace",
    )
    mark_annotations = (
        "kustomize.toolkit.fluxcd.io/checksum",
        "reconcile.fluxcd.io/requestedAt",
        "reconcile.fluxcd.io/forceAt",
        "reconcile.fluxcd.io/resetAt",
    )
    mark_finalizers = ("finalizers.fluxcd.io",)

    def forces(self, settings: DeploySettings, manager: str | None) -> bool:
        return True

    def mark_on(self, ref: Ref, metadata: Json) -> str | None:
        name, namespace = (dig(metadata, "labels", label) for label in self.mark_labels[:2])
        return f"Kustomization {namespace}/{name}" if name and namespace else None
