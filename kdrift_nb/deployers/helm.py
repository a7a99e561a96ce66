"""Helm 3, which patches, and Helm 4, which applies on the server. Programs that embed Helm behave the same."""

from collections.abc import Sequence

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.deployers.people import is_persons_tool
from kdrift_nb.model.keys import CRD
from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.model.paths import Trail
from kdrift_nb.model.records import DeploySettings, Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.schema.model import Node

_RELEASE_NAME = "meta.helm.sh/release-name"
_RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
_MANAGED_BY = "app.kubernetes.io/managed-by"
_RESOURCE_POLICY = "helm.sh/resource-policy"


class Helm(Deployer):
    tool = "helm"
    manager_pattern = r"helm(\.exe|-controller)?|terraform-provider-helm.*"  # The provider's name has its version.
    mark_labels = (_MANAGED_BY,)
    mark_annotations = (_RELEASE_NAME, _RELEASE_NAMESPACE)
    retention_annotations = (_RESOURCE_POLICY,)

    @classmethod
    def settings_of(cls, release: Json) -> DeploySettings:
        """Helm 4 keeps patching a release that Helm 3 installed, and the release says which it is."""
        server_side = release.get("apply_method") == "ssa"
        return DeploySettings(cls.tool, "helm", server_side, forces=False if server_side else None)

    def own_entries(self, managers: Sequence[Manager], settings: DeploySettings) -> list[Manager]:
        # A program that embeds Helm writes under its own name, and is told by Helm's annotation.
        embedding = {
            manager.name
            for manager in managers
            if manager.owns_annotation(_RELEASE_NAME) and not is_persons_tool(manager.name)
        }
        own = [manager for manager in managers if self.writes_as(manager.name) or manager.name in embedding]
        return sorted(own, key=lambda manager: manager.is_apply != settings.server_side)

    def overwrote(self, label: str, live: object, manager: str | None) -> bool:
        return label == _MANAGED_BY and live == "Helm"

    def body_to_send(self, declared: Json, live: Json | None, node: Node) -> Json:
        """Without Helm's marks a dry-run would take them off, which a policy might refuse."""
        annotations = {
            key: value for key in self.mark_annotations if (value := dig(live, "metadata", "annotations", key))
        }
        metadata = dict(declared["metadata"])
        for section, marks in (("labels", {_MANAGED_BY: "Helm"}), ("annotations", annotations)):
            own = metadata.get(section) or {}
            if marks and isinstance(own, dict):
                metadata[section] = own | marks
        return declared | {"metadata": metadata}

    def reason_to_skip(self, record: Record, node: Node, trail: Trail) -> str | None:
        if not record.deploy.server_side and (node.custom or record.ref.gvk.kind == CRD.kind):
            return "Helm 3 patches this kind only where the chart changes"
        return None

    def keeps_when_dropped(self, live: Json) -> bool:
        return bool(dig(live, "metadata", "annotations", _RESOURCE_POLICY) == "keep")
