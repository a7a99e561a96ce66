"""Argo CD. It runs a client-side apply, unless a sync option asks for a server-side one."""

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.model.inventory import Item, Releases
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.values import Json, dig

_INSTANCE = "app.kubernetes.io/instance"
_HOOK = "argocd.argoproj.io/hook"
_TRACKING_ID = "argocd.argoproj.io/tracking-id"
# What its own programs make at their first start, under the names of tools that people use too.
_OWN_OBJECTS = {
    "secret": ("argocd-secret", "argocd-initial-admin-secret", "argocd-redis"),
    "appproject.argoproj.io": ("default",),
}


class ArgoCd(Deployer):
    tool = "argocd"
    title = "Argo CD"
    manager_pattern = "argocd-controller|argocd-application-controller"
    is_gitops = True
    mark_labels = (_INSTANCE, "argocd.argoproj.io/instance")
    mark_annotations = (
        _TRACKING_ID,
        "argocd.argoproj.io/installation-id",
        "argocd.argoproj.io/refresh",
    )
    mark_finalizers = ("argocd.argoproj.io/hook-finalizer",)
    hook_annotations = (_HOOK,)

    def operates(self, manager: str, ref: Ref) -> bool:
        if manager in ("argocd-server", "argocd"):  # Anywhere else these write only when a person asks.
            return ref.name in _OWN_OBJECTS.get(ref.gvk.group_kind, ())
        return self.writes_as(manager) and ref.gvk.group == "argoproj.io" and ref.gvk.kind == "Application"

    def overwrote(self, label: str, live: object, manager: str | None) -> bool:
        return label == _INSTANCE and (manager or "").startswith("argocd")

    def mark_on(self, ref: Ref, metadata: Json) -> str | None:
        if tracking_id := dig(metadata, "annotations", _TRACKING_ID):
            application, _, named = tracking_id.partition(":")
            # An object of the cluster's scope has the destination's namespace there.
            namespace = ref.namespace or named.partition(":")[2].partition("/")[0]
            is_own = named == f"{ref.gvk.group}/{ref.gvk.kind}:{namespace}/{ref.name}"
            return f"Application {application}" if is_own else None
        # Before version 3 the mark was a label, which charts set too.
        names = filter(None, (dig(metadata, "labels", label) for label in reversed(self.mark_labels)))
        wrote = any(self.writes_as(str(entry.get("manager"))) for entry in metadata.get("managedFields") or ())
        return next((f"Application {name}" for name in names), None) if wrote else None

    def claim_to(self, item: Item, maker: str | None, releases: Releases) -> str | None:
        """A tracking id names its own object, so no copy has a valid one."""
        return item.marks.get(self.tool) or super().claim_to(item, maker, releases)
