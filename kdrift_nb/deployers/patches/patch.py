"""A patch of either type."""

from enum import StrEnum
from typing import NamedTuple, Self

from kdrift_nb.deployers.patches import json_merge, strategic
from kdrift_nb.model.values import Json
from kdrift_nb.schema.model import Node


class PatchType(StrEnum):
    STRATEGIC = "application/strategic-merge-patch+json"
    JSON_MERGE = "application/merge-patch+json"


class Patch(NamedTuple):
    type: PatchType
    body: Json

    @classmethod
    def three_way(cls, original: Json, modified: Json, live: Json, node: Node) -> Self:
        """It sets what `modified` has and live lacks, and deletes what `original` had and `modified` lacks."""
        if node.custom:
            return cls(PatchType.JSON_MERGE, json_merge.json_three_way(original, modified, live))
        return cls(PatchType.STRATEGIC, strategic.strategic_three_way(original, modified, live, node))

    @classmethod
    def two_way(cls, original: Json, modified: Json) -> Self:
        """It holds only what changed in the source, and takes no notice of the live object."""
        return cls(PatchType.JSON_MERGE, json_merge.json_two_way(original, modified))

    def applied_to(self, live: Json, node: Node) -> Json:
        """The object before defaults and admission. It shares its unchanged parts with `live`."""
        if self.type is PatchType.JSON_MERGE:
            return json_merge.apply_json_merge(live, self.body)
        return strategic.apply_strategic_patch(live, self.body, node)
