"""Argo CD. It runs a client-side apply, unless a sync option asks for a server-side one."""

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.model.keys import Ref

_INSTANCE = "app.kubernetes.io/instance"
_HOOK = "argocd.argoproj.io/hook"


class ArgoCd(Deployer):
    tool = "argocd"
    manager_pattern = "argocd-controller|argocd-application-controller"
    is_gitops = True
    mark_labels = (_INSTANCE, "argocd.argoproj.io/instance")
    mark_annotations = (
        "argocd.argoproj.io/tracking-id",
        "argocd.argoproj.io/installation-id",
        "argocd.argoproj.io/refresh",
    )
    mark_finalizers = ("argocd.argoproj.io/hook-finalizer",)
    hook_annotations = (_HOOK,)

    def operates(self, manager: str, ref: Ref) -> bool:
        if manager == "argocd-server":  # Anywhere else it writes only when a person asks. Here it keeps its own keys.
            return ref.gvk.is_secret and ref.name == "argocd-secret"
        return self.writes_as(manager) and ref.gvk.group == "argoproj.io" and ref.gvk.kind == "Application"

    def overwrote(self, label: str, live: object, manager: str | None) -> bool:
        return label == _INSTANCE and (manager or "").startswith("argocd")
