"""Helm 3, which patches, and Helm 4, which applies on the server. Programs that embed Helm behave the same."""

import re
from collections.abc import Iterable, Sequence

from kdrift_nb.deployers.base import FORCE, Deployer, Method
from kdrift_nb.deployers.merge_patches import Patch, PatchType
from kdrift_nb.deployers.people import is_persons_tool
from kdrift_nb.model.inventory_items import Holder, InventoryItem, KnownReleases, StoredRevision
from kdrift_nb.model.keys import CRD, Gvk, Ref
from kdrift_nb.model.records import DeploySettings, Manager, Record
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.schema.node import Node

CORRECTS_DRIFT = "corrects-drift"  # Among the `options` of a HelmRelease whose drift detection is enabled.
RESOURCE_POLICY = "helm.sh/resource-policy"
_RELEASE_NAME = "meta.helm.sh/release-name"
_RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
_MANAGED_BY = "app.kubernetes.io/managed-by"
_HOOK = "helm.sh/hook"
_RELEASE = "release"
_FLUX_MANAGER = "helm-controller"
_RECORD_NAME = re.compile(r"sh\.helm\.release\.v1\.(.+)\.v([0-9]{1,9})")


def hook_events(body: Json) -> set[str]:
    """Empty for an object that is no hook."""
    return _words(body, _HOOK)


def is_deleted_first(hook: Json) -> bool:
    """Whether Helm deletes the object of an earlier run. It never deletes a CRD so."""
    policies = _words(hook, f"{_HOOK}-delete-policy") or {"before-hook-creation"}
    return "before-hook-creation" in policies and hook["kind"] != CRD.kind


def _words(body: Json, annotation: str) -> set[str]:
    text = dig(body, "metadata", "annotations", annotation) or ""
    return {word.strip().lower() for word in str(text).split(",")} - {""}


def kinds_defined_by(objects: Iterable[Json]) -> list[Gvk]:
    """By the CRDs among them, in each version that is served."""
    return [
        Gvk(str(dig(body, "spec", "group")), str(dig(version, "name")), str(dig(body, "spec", "names", "kind")))
        for body in objects
        if body.get("kind") == CRD.kind
        for _, version in members(dig(body, "spec", "versions"))
        if dig(version, "served")
    ]


class Helm(Deployer):
    tool = "helm"
    title = "Helm"
    manager_pattern = r"helm(\.exe|-controller)?|terraform-provider-helm.*"  # The provider's name has its version.
    mark_labels = (_MANAGED_BY,)
    mark_annotations = (_RELEASE_NAME, _RELEASE_NAMESPACE)
    copy_annotation = None
    prunes = True
    hook_annotations = (_HOOK,)
    retention_annotations = (RESOURCE_POLICY,)

    @classmethod
    def settings_of(cls, release: Json) -> DeploySettings:
        """Helm 4 keeps patching a release that Helm 3 installed, and the release says which it is."""
        chart = cls.chart_name(dig(release, "chart", "metadata"))
        return DeploySettings(
            cls.tool,
            "helm",
            server_side=release.get("apply_method") == "ssa",
            release=f"{release['namespace']}/{release['name']}" if release.get("name") else None,
            chart=chart,
            chart_live=chart,
        )

    @staticmethod
    def chart_name(metadata: Json | None) -> str | None:
        return f"{metadata.get('name')}-{metadata.get('version')}" if metadata else None

    @staticmethod
    def major_version_of(release: Json) -> int:
        """Of the Helm that wrote this revision. Only Helm 4 notes how it applied the objects."""
        return 4 if release.get("apply_method") else 3

    @staticmethod
    def holder_named(namespace: str, name: str) -> Holder:
        return Holder(_RELEASE, namespace, name)

    @staticmethod
    def keeps_on_uninstall(declared: Json) -> bool:
        """An uninstall reads the policy from the release's manifest, and passes over an object with any policy at all.

        See filterManifestsToKeep in https://github.com/helm/helm/blob/release-3.19/pkg/action/resource_policy.go
        """
        return dig(declared, "metadata", "annotations", RESOURCE_POLICY) is not None

    def uninstalls(self, namespace: str, name: str, ref: Ref, metadata: Json) -> bool:
        """Whether a live object goes with this release. A policy that somebody else added is not in the manifest."""
        managers = map(Manager.of, metadata.get("managedFields") or ())
        is_kept = any(self.writes_as(one.name) and one.owns_annotation(RESOURCE_POLICY) for one in managers)
        return self.mark_on(ref, metadata) == self.holder_named(namespace, name) and not is_kept

    def own_entries(self, managers: Sequence[Manager], settings: DeploySettings) -> list[Manager]:
        # A program that embeds Helm writes under its own name, and is told by Helm's annotation.
        embedding = {
            manager.name
            for manager in managers
            if manager.owns_annotation(_RELEASE_NAME) and not is_persons_tool(manager.name)
        }
        own = [manager for manager in managers if self.writes_as(manager.name) or manager.name in embedding]
        return sorted(own, key=lambda manager: manager.is_apply != settings.server_side)

    def method(self, record: Record) -> Method:
        """A release that is applied on the server has no use for force."""
        is_forced = FORCE in (record.deploy.options or ()) and not record.deploy.server_side
        return Method.REPLACE if is_forced else Method.APPLY

    def overwrote(self, label: str, live: object, manager: str | None) -> bool:
        return label == _MANAGED_BY and live == "Helm"

    def body_to_send(self, declared: Json, live: Json | None, node: Node) -> Json:
        labels = declared["metadata"].get("labels") or {}
        is_unmarked_crd = declared["kind"] == CRD.kind and live and not dig(live, "metadata", "labels", _MANAGED_BY)
        if is_unmarked_crd or not isinstance(labels, dict):  # Helm marks nothing of crds/.
            return declared
        return declared | {"metadata": declared["metadata"] | {"labels": labels | {_MANAGED_BY: "Helm"}}}

    def own_patch(self, original: Json | None, body: Json, node: Node, settings: DeploySettings) -> Patch | None:
        """Helm has no Go type for a custom kind, and then leaves the live object out of the patch.

        See createPatch in https://github.com/helm/helm/blob/release-3.19/pkg/kube/client.go
        """
        has_go_type = not node.custom and body.get("kind") != "APIService"
        if has_go_type or original is None or {CORRECTS_DRIFT, FORCE}.intersection(settings.options or ()):
            return None
        return Patch.two_way(original, body)

    def reason_for_patch(self, patch: Patch) -> str:
        if patch.type is PatchType.JSON_MERGE:
            return "Helm 3 patches this kind only where the chart changes"
        return super().reason_for_patch(patch)

    def forces(self, settings: DeploySettings, manager: str | None) -> bool:
        """Flux always does: https://github.com/fluxcd/helm-controller/blob/main/internal/action/upgrade.go"""
        return manager == _FLUX_MANAGER or bool(settings.forces)

    def refuses_unknown_fields(self, node: Node, *, server_side: bool) -> bool:
        """With a patch, the server only warns of them."""
        return server_side

    def why_deletions_are_unseen(self) -> str:
        return (
            "Helm deletes the objects that a chart drops, and files do not say which those are. "
            "In place of the files, preview the upgrade with --helm and --chart, or the commit with --flux."
        )

    def keeps_when_dropped(self, live: Json) -> bool:
        return bool(dig(live, "metadata", "annotations", RESOURCE_POLICY) == "keep")

    def mark_on(self, ref: Ref, metadata: Json) -> Holder | None:
        name, namespace = (dig(metadata, "annotations", key) for key in self.mark_annotations)
        return Holder(_RELEASE, namespace, name) if name and namespace else None

    def revision_in(self, ref: Ref, metadata: Json) -> StoredRevision | None:
        found = _RECORD_NAME.fullmatch(ref.name) if ref.gvk.group_kind in ("secret", "configmap") else None
        if not found or dig(metadata, "labels", "owner") != "helm":
            return None
        is_installed = dig(metadata, "labels", "status") != "uninstalled"
        return StoredRevision(Holder(_RELEASE, ref.namespace, found[1]), int(found[2]), is_installed)

    def claim_to(self, item: InventoryItem, maker: str | None, releases: KnownReleases) -> str | None:
        """An object that a release has left behind keeps its marks. Hooks, crds/ and a namespace have none."""
        holder = self.holder_of(item, maker)
        if holder is None or (holder in releases.audited and not item.is_hook):
            return None
        if any(writer.name == _FLUX_MANAGER for writer in item.writers):  # Its records may be in any namespace.
            return str(holder)
        if holder.name:
            is_unseen = holder.namespace not in releases.namespaces and not item.is_left_behind
            return str(holder) if holder in releases.installed or is_unseen else None
        if not item.is_hook or item.ref.namespace not in releases.namespaces:
            return str(holder)
        beside = sorted(release for release in releases.installed if release.namespace == item.ref.namespace)
        named = [release for release in beside if item.ref.name.startswith(f"{release.name}-")]
        return " or ".join(map(str, named or beside)) or None
