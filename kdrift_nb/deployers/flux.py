"""Flux's kustomize-controller. Its helm-controller deploys with Helm: see helm.py."""

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.model.records import DeploySettings


class Flux(Deployer):
    tool = "flux"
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
