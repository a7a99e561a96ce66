"""Terraform's Kubernetes provider. A helm_release is deployed by Helm: see helm.py."""

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.model.paths import Patterns, Trail
from kdrift_nb.model.records import DeploySettings, Record

_MANIFEST_MANAGER = "Terraform"
_TYPED_MANAGER = "HashiCorp"
_DEFAULT_COMPUTED = Patterns(["metadata.annotations", "metadata.labels"])


class Terraform(Deployer):
    tool = "terraform"
    manager_pattern = f"{_MANIFEST_MANAGER}|{_TYPED_MANAGER}"
    skips_unchanged = True
    copy_annotation = None

    @classmethod
    def manifest_settings(
        cls, manager: str | None, forces: bool, computed_fields: tuple[str, ...] | None
    ) -> DeploySettings:
        return DeploySettings(cls.tool, manager or _MANIFEST_MANAGER, True, forces, computed_fields)

    @classmethod
    def typed_settings(cls) -> DeploySettings:
        return DeploySettings(cls.tool, _TYPED_MANAGER)

    def reason_to_skip(self, record: Record, trail: Trail) -> str | None:
        has_default = record.deploy.tool == self.tool and record.deploy.computed_fields is None
        if has_default and _DEFAULT_COMPUTED.covering(trail) and record.previous == record.declared:
            return "Terraform takes labels and annotations for computed unless computed_fields is set"
        return None
