"""Bookkeeping: the marks that tools and the server leave on objects, which nobody means to declare."""

from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.paths import Path

HELM_NAME = "meta.helm.sh/release-name"
HELM_NAMESPACE = "meta.helm.sh/release-namespace"
MANAGED_BY = "app.kubernetes.io/managed-by"
_INSTANCE = "app.kubernetes.io/instance"
_RESTARTED = "kubectl.kubernetes.io/restartedAt"
_STAMPS = {
    "annotations": {
        LAST_APPLIED,
        HELM_NAME,
        HELM_NAMESPACE,
        "argocd.argoproj.io/tracking-id",
        "argocd.argoproj.io/installation-id",
        "kustomize.toolkit.fluxcd.io/checksum",
        "kubernetes.io/change-cause",
        "deprecated.daemonset.template.generation",
    },
    "labels": {
        MANAGED_BY,
        _INSTANCE,
        "argocd.argoproj.io/instance",
        "kustomize.toolkit.fluxcd.io/name",
        "kustomize.toolkit.fluxcd.io/namespace",
        "helm.toolkit.fluxcd.io/name",
        "helm.toolkit.fluxcd.io/namespace",
        "kubernetes.io/metadata.name",
    },
}


def is_stamp(path: Path, *, declared: bool = False, live: object = None, manager: str | None = None) -> bool:
    if path[-2:] == ("annotations", _RESTARTED):
        return True
    if len(path) != 3 or path[0] != "metadata" or path[2] not in _STAMPS.get(str(path[1]), ()):
        return False
    # People declare these two for themselves. Then they are stamps only where the tool wrote over them.
    if declared and path[2] == MANAGED_BY:
        return live == "Helm"
    if declared and path[2] == _INSTANCE:
        return (manager or "").startswith("argocd")
    return True
