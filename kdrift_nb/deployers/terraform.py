"""Terraform's Kubernetes provider. A helm_release is deployed by Helm: see helm.py."""

from typing import Any

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.paths import Patterns, Trail
from kdrift_nb.model.records import DeploySettings, Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.schema.elements import pair
from kdrift_nb.schema.model import Node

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

    def body_to_send(self, declared: Json, live: Json | None, node: Node) -> Json:
        return dict(_with_live_for_unknown(declared, live, node))

    def reason_to_skip(self, record: Record, trail: Trail) -> str | None:
        has_default = record.deploy.tool == self.tool and record.deploy.computed_fields is None
        if has_default and _DEFAULT_COMPUTED.covering(trail) and record.previous == record.declared:
            return "Terraform takes labels and annotations for computed unless computed_fields is set"
        return None


def _with_live_for_unknown(value: Any, live: Any, node: Node) -> Any:
    """A value that is known only after apply is sent as it is live, or not at all."""
    if isinstance(value, dict):
        filled = {key: _with_live_for_unknown(item, dig(live, key), node.at(key)) for key, item in value.items()}
        return {key: item for key, item in filled.items() if item is not None or value[key] is None}
    if isinstance(value, list):
        pairs = pair(node, [value, live if isinstance(live, list) else []])[: len(value)]
        items = (_with_live_for_unknown(declared, found, node.item()) for _, (declared, found) in pairs)
        return [item for item in items if item is not None]
    return live if value == UNKNOWN else value
