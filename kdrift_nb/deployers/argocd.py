"""Argo CD. It runs a client-side apply, unless a sync option asks for a server-side one or for a replace."""

from collections.abc import Sequence

from kdrift_nb.deployers.base import CONFLICT_OR_INVALID, Cascade, Deployer, Method
from kdrift_nb.deployers.helm import RESOURCE_POLICY
from kdrift_nb.deployers.kubectl import CLIENT_SIDE_MANAGER
from kdrift_nb.model.inventory_items import Holder, InventoryItem
from kdrift_nb.model.keys import CRD, LAST_APPLIED, Gvk, Ref
from kdrift_nb.model.records import DeploySettings, Manager, Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.schema.node import Node

INSTANCE = "app.kubernetes.io/instance"
HOOK = "argocd.argoproj.io/hook"
IN_CLUSTER = "https://kubernetes.default.svc"
INSTALLATION_ID = "argocd.argoproj.io/installation-id"
_KIND = "Application"
_FINALIZER = "resources-finalizer.argocd.argoproj.io"  # It may end in /background or /foreground.
_MIGRATES_FROM = "argocd.argoproj.io/client-side-apply-migration-manager"
TRACKING_ID = "argocd.argoproj.io/tracking-id"
_SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
_HOOK_FINALIZER = "argocd.argoproj.io/hook-finalizer"
_APPLY_MANAGER = "argocd-controller"
_PROGRAM = "argocd-application-controller"  # A replace names no manager, and so gets the program's name.
# What its own programs make at their first start, under the names of tools that people use too.
_OWN_OBJECTS = {
    "secret": ("argocd-secret", "argocd-initial-admin-secret", "argocd-redis"),
    "appproject.argoproj.io": ("default",),
}


def sync_options_of(application: Json) -> list[str]:
    """Those that reach its objects. Force counts only on an object, and one setting is an annotation."""
    options = [one for one in dig(application, "spec", "syncPolicy", "syncOptions") or () if one != "Force=true"]
    manager = dig(application, "metadata", "annotations", _MIGRATES_FROM)
    return [*options, f"{_MIGRATES_FROM}={manager}"] if manager else options


def allows_pruning(sync_options: Sequence[str], metadata: Json) -> bool:
    """A live object's own option wins over its Application's. With `confirm` it is pruned once somebody approves."""
    own = [option for option in _with_own_options((), {"metadata": metadata}) if option.startswith("Prune=")]
    return "Prune=false" not in (own or sync_options)


def label_value(instance_name: str) -> str:
    """An Application's name, cut to what a label may hold."""
    return instance_name[:63].rstrip("-._")


def may_be_for_this_cluster(application: Json) -> bool:
    """Any name may stand for the local server. Only Argo CD's cluster Secrets tell."""
    return str(dig(application, "spec", "destination", "server") or IN_CLUSTER).rstrip("/") == IN_CLUSTER


def ref_of_row(row: Json) -> Ref:
    """Of an entry of `status.resources`."""
    gvk = Gvk(row.get("group") or "", row.get("version") or "", row.get("kind") or "")
    return Ref(gvk, row.get("namespace") or "", row.get("name") or "")


def deploy_settings(sync_options: Sequence[str], declared: Json | None) -> DeploySettings:
    """For an object of an Application that has these sync options."""
    options = _with_own_options(sync_options, declared)
    replaces = "Replace=true" in options
    return DeploySettings(
        tool=ArgoCd.tool,
        manager=_PROGRAM if replaces else _APPLY_MANAGER,
        server_side="ServerSideApply=true" in options and not replaces,
        options=options,
    )


def _with_own_options(sync_options: Sequence[str], body: Json | None) -> tuple[str, ...]:
    """An object adds to its Application's options. Server-side apply is the only one that it can turn off."""
    text = dig(body, "metadata", "annotations", _SYNC_OPTIONS)
    own = [option.strip() for option in text.split(",")] if isinstance(text, str) else []
    options = {*sync_options, *own} - {""}
    if "ServerSideApply=false" in own:
        options.discard("ServerSideApply=true")
    return tuple(sorted(options))


class ArgoCd(Deployer):
    tool = "argocd"
    title = "Argo CD"
    manager_pattern = f"{_APPLY_MANAGER}|{_PROGRAM}"
    is_gitops = prunes = True
    application_kinds = ("application.argoproj.io",)
    mark_labels = (INSTANCE, "argocd.argoproj.io/instance")
    mark_annotations = (
        TRACKING_ID,
        INSTALLATION_ID,
        "argocd.argoproj.io/refresh",
    )
    mark_finalizers = passing_finalizers = (_HOOK_FINALIZER,)
    hook_annotations = (HOOK,)
    retention_annotations = (_SYNC_OPTIONS,)

    def operates(self, manager: str, ref: Ref) -> bool:
        if manager in ("argocd-server", "argocd"):  # Anywhere else these write only when a person asks.
            return ref.name in _OWN_OBJECTS.get(ref.gvk.group_kind, ())
        return self.writes_as(manager) and ref.gvk.group == "argoproj.io" and ref.gvk.kind == "Application"

    def own_entries(self, managers: Sequence[Manager], settings: DeploySettings) -> list[Manager]:
        """Its controller writes under the program's name too, in the Applications that another one deploys."""
        names = (settings.manager, _APPLY_MANAGER)
        own = [
            one for one in managers if one.name in names or (one.name == _PROGRAM and one.owns_annotation(LAST_APPLIED))
        ]
        return sorted(own, key=lambda one: (one.name != settings.manager, one.is_apply != settings.server_side))

    def method(self, record: Record) -> Method:
        options = record.deploy.options
        if options is None:
            options = _with_own_options(["Replace=true"] if self._has_replaced(record) else [], record.declared)
        options = _with_own_options(options, record.live)
        if "Replace=true" not in options:
            return Method.APPLY
        # It never deletes these two for a replace, since all that they hold would go with them.
        is_spared = record.ref.gvk.kind in ("Namespace", "CustomResourceDefinition")
        return Method.RECREATE if "Force=true" in options and not is_spared else Method.REPLACE

    def _has_replaced(self, record: Record) -> bool:
        """Old versions applied under the program's name too, but an apply writes last-applied."""
        own = [manager for manager in record.metadata.managers if self.writes_as(manager.name)]
        return bool(own) and all(
            one.name == _PROGRAM and not one.is_apply and not one.owns_annotation(LAST_APPLIED) for one in own
        )

    def takes_over(self, manager: Manager, record: Record) -> bool:
        options = _with_own_options(record.deploy.options or (), record.declared)
        named = (one.partition("=")[2] for one in options if one.startswith(_MIGRATES_FROM))
        is_migrated = manager.name == next(named, CLIENT_SIDE_MANAGER) and not manager.is_apply
        return is_migrated and "ClientSideApplyMigration=false" not in options

    def writes_computed_fields(self, settings: DeploySettings) -> bool:
        return "RespectIgnoreDifferences=true" not in (settings.options or ())

    def forces(self, settings: DeploySettings, manager: str | None) -> bool:
        return True

    def refuses_unknown_fields(self, node: Node, *, server_side: bool) -> bool:
        """It leaves validation to the server, and does not ask for the strict kind.

        See newApplyOptions in https://github.com/argoproj/argo-cd/blob/master/gitops-engine/pkg/utils/kube/resource_ops.go
        """
        return server_side

    def replaces_when_refused(self, record: Record) -> bool:
        """With an object's own Force=true it runs kubectl apply --force, which has no server-side form."""
        is_forced = any("Force=true" in _with_own_options((), body) for body in (record.declared, record.live))
        status = record.refusal.status if record.refusal else None
        is_applied_by_force = is_forced and not record.deploy.server_side and status in (None, *CONFLICT_OR_INVALID)
        return is_applied_by_force or self.method(record) is Method.RECREATE

    def restores(self, record: Record) -> bool:
        """kubectl apply --force does, and kubectl replace --force does not."""
        return self.method(record) is not Method.RECREATE

    def recreates_unchanged(self, settings: DeploySettings) -> bool:
        return "ApplyOutOfSyncOnly=true" not in (settings.options or ())

    def orphans_dependants(self, settings: DeploySettings) -> bool:
        return "PrunePropagationPolicy=orphan" in (settings.options or ())

    def is_told_to_prune(self, application: Json) -> bool:
        automated = dig(application, "spec", "syncPolicy", "automated") or {}
        return bool(automated.get("prune")) and automated.get("enabled") is not False

    def members_of(self, application: Json) -> list[Ref]:
        rows = dig(application, "status", "resources") if may_be_for_this_cluster(application) else None
        return [ref_of_row(row) for row in rows or ()]

    def cascade_of(self, application: Json) -> Cascade:
        """See shouldBeDeleted in https://github.com/argoproj/argo-cd/blob/master/controller/appcontroller.go"""
        if not any(one.startswith(_FINALIZER) for one in application["metadata"].get("finalizers") or ()):
            return Cascade()
        if not may_be_for_this_cluster(application):
            return Cascade(is_elsewhere=True)
        members, marks = self.members_of(application), self.marks_of(application)
        keys = set(map(str, members))

        def takes(ref: Ref, metadata: Json) -> bool:
            is_its_own = self.mark_on(ref, metadata) in marks or (
                str(ref) in keys and any(self.may_have_labelled(metadata, mark.name) for mark in marks)
            )
            opts_out = "Delete=false" in _with_own_options((), {"metadata": metadata})
            is_kept = opts_out or dig(metadata, "annotations", RESOURCE_POLICY) == "keep"
            return is_its_own and not is_kept and ref.gvk.kind != CRD.kind

        destination = dig(application, "spec", "destination") or {}
        namespaces = {ref.namespace for ref in members} | set(filter(None, [destination.get("namespace")]))
        return Cascade(takes, namespaces, is_elsewhere=destination.get("name") not in (None, "", "in-cluster"))

    def may_have_labelled(self, metadata: Json, instance_name: str) -> bool:
        """An installation may track by a label of its own choice, in place of the annotation."""
        labels = metadata.get("labels") or {}
        return not dig(metadata, "annotations", TRACKING_ID) and label_value(instance_name) in labels.values()

    def marks_of(self, application: Json) -> tuple[Holder, ...]:
        name, namespace = application["metadata"]["name"], application["metadata"]["namespace"]
        return Holder(_KIND, name=name), Holder(_KIND, name=f"{namespace}_{name}")

    def keeps_when_dropped(self, live: Json) -> bool:
        return not allows_pruning((), live["metadata"])

    def overwrote(self, label: str, live: object, manager: str | None) -> bool:
        return label == INSTANCE and (manager or "").startswith("argocd")

    def mark_on(self, ref: Ref, metadata: Json) -> Holder | None:
        if tracking_id := dig(metadata, "annotations", TRACKING_ID):
            application, _, named = tracking_id.partition(":")
            # An object of the cluster's scope has the destination's namespace there.
            namespace = ref.namespace or named.partition(":")[2].partition("/")[0]
            is_own = named == f"{ref.gvk.group}/{ref.gvk.kind}:{namespace}/{ref.name}"
            return Holder(_KIND, name=application) if is_own else None
        # Before version 3 the mark was a label, which charts set too.
        names = filter(None, (dig(metadata, "labels", label) for label in reversed(self.mark_labels)))
        wrote = any(self.writes_as(str(entry.get("manager"))) for entry in metadata.get("managedFields") or ())
        return next((Holder(_KIND, name=name) for name in names), None) if wrote else None

    def holder_of(self, item: InventoryItem, maker: str | None) -> Holder | None:
        """A tracking id names its own object, so no copy has a valid one."""
        return item.marks.get(self.tool) or super().holder_of(item, maker)
