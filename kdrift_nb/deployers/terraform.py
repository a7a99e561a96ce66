"""Terraform's Kubernetes and Kustomization providers. For its Helm and kubectl providers, see those tools' files."""

from collections.abc import Sequence

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.deployers.merge_patches import Patch
from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.paths import Patterns, Trail
from kdrift_nb.model.records import DeploySettings, Manager, Record, Refreshed
from kdrift_nb.model.values import Json, members
from kdrift_nb.schema.node import Node

_MANIFEST_MANAGER = "Terraform"
_TYPED_MANAGER = "HashiCorp"
_DEFAULT_COMPUTED = Patterns(["metadata.annotations", "metadata.labels"])


class Terraform(Deployer):
    tool = "terraform"
    title = "Terraform"
    manager_pattern = f"{_MANIFEST_MANAGER}|{_TYPED_MANAGER}"
    skips_unchanged = True
    copy_annotation = None

    @classmethod
    def manifest_settings(
        cls, manager: str | None, forces: bool, computed_fields: tuple[str, ...] | None
    ) -> DeploySettings:
        return DeploySettings(cls.tool, manager or _MANIFEST_MANAGER, True, forces, computed_fields)

    @classmethod
    def typed_settings(cls, refreshed: Refreshed) -> DeploySettings:
        return DeploySettings(cls.tool, _TYPED_MANAGER, server_side=False, refreshed=refreshed)

    @classmethod
    def part_settings(cls, manager: str | None, forces: bool, refreshed: Refreshed) -> DeploySettings:
        """Each part is applied on the server. One patch gives the result of them all, whatever their managers are."""
        manager = manager or _MANIFEST_MANAGER
        return DeploySettings(cls.tool, manager, False, forces, refreshed=refreshed, part_managers=(manager,))

    def own_entries(self, managers: Sequence[Manager], settings: DeploySettings) -> list[Manager] | None:
        if settings.part_managers:
            return [manager for manager in managers if manager.name in settings.part_managers and manager.is_apply]
        return super().own_entries(managers, settings)

    def reason_to_skip(self, record: Record, trail: Trail) -> str | None:
        has_default = record.deploy.tool == self.tool and record.deploy.computed_fields is None
        if has_default and _DEFAULT_COMPUTED.covering(trail) and record.previous == record.declared:
            return "Terraform takes labels and annotations for computed unless computed_fields is set"
        return None


class KustomizationProvider(Deployer):
    """It patches as kubectl apply does. Its refresh reads only the last-applied annotation.

    https://github.com/kbst/terraform-provider-kustomization/blob/master/kustomize/resource_kustomization.go
    """

    tool = "terraform-kustomization"
    title = "Terraform"
    manager_pattern = "terraform-provider-kustomization.*"
    mark_annotations = ("kustomization.kubestack.com/last-applied-config-gzip",)

    def own_patch(self, original: Json | None, body: Json, node: Node, settings: DeploySettings) -> Patch | None:
        if original is None or _without_copy(original) != _without_copy(body):
            return None
        return Patch.two_way(body, body)

    def refuses_unknown_fields(self, node: Node, *, server_side: bool) -> bool:
        return False

    def reason_for_patch(self, patch: Patch) -> str:
        if not patch.body:
            return "Terraform patches a kustomization_resource only when its manifest changes"
        return super().reason_for_patch(patch)


def _without_copy(body: Json) -> Json:
    annotations = {key: text for key, text in members(body["metadata"].get("annotations")) if key != LAST_APPLIED}
    return body | {"metadata": body["metadata"] | {"annotations": annotations}}
