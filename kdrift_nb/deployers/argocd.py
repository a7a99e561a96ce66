"""Argo CD."""

from kdrift_nb.deployers.base import Deployer

_INSTANCE = "app.kubernetes.io/instance"


class ArgoCd(Deployer):
    tool = "argocd"
    manager_pattern = "argocd-controller"
    mark_labels = (_INSTANCE, "argocd.argoproj.io/instance")
    mark_annotations = ("argocd.argoproj.io/tracking-id", "argocd.argoproj.io/installation-id")

    def overwrote(self, label: str, live: object, manager: str | None) -> bool:
        return label == _INSTANCE and (manager or "").startswith("argocd")
