"""Flux's kustomize-controller. Its helm-controller deploys with Helm: see helm.py."""

from kdrift_nb.deployers.base import Deployer


class Flux(Deployer):
    tool = "flux"
    manager_pattern = "kustomize-controller"
    mark_labels = (
        "kustomize.toolkit.fluxcd.io/name",
        "kustomize.toolkit.fluxcd.io/namespace",
        "helm.toolkit.fluxcd.io/name",
        "helm.toolkit.fluxcd.io/namespace",
    )
    mark_annotations = ("kustomize.toolkit.fluxcd.io/checksum",)
