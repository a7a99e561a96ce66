"""What a deployer's patch does to the live object, worked out without the server."""

from typing import Any

from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.analysis.managers import Management
from kdrift_nb.analysis.next_request import body_to_send, patches_for
from kdrift_nb.deployers.patches.patch import Patch, PatchType
from kdrift_nb.model.paths import Element, FieldPath, Mark
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, is_same
from kdrift_nb.redaction.secret_objects import as_stored, unfolded
from kdrift_nb.schema.model import Node


class PatchModel:
    def __init__(self, declared: Json, record: Record, node: Node, management: Management) -> None:
        self._live = record.live or {}
        self._node = node
        self._lookup = Lookup()
        self._is_secret = record.ref.gvk.is_secret
        original = management.original
        if self._is_secret:
            original, declared = original and unfolded(original), unfolded(declared)
        body = body_to_send(declared, self._live, node, management)
        self.sent, complete = patches_for(original, body, self._live, node, management)
        self._after_sent = self._after(self.sent)
        self._after_complete = self._after_sent if complete is self.sent else self._after(complete)

    def _after(self, patch: Patch) -> Json:
        merged = patch.applied_to(self._live, self._node)
        return as_stored(merged) if self._is_secret else merged

    def writes(self, path: FieldPath) -> bool:
        """Whether the deployer's patch changes the value at a path, or the unkeyed list that it is in."""
        return self._differs(self._after_sent, path)

    def should_write(self, path: FieldPath) -> bool:
        """The same, for the complete three-way patch."""
        return self._differs(self._after_complete, path)

    def _differs(self, after: Any, path: FieldPath) -> bool:
        before: Any = self._live
        node = self._node
        for step in path:
            if step is Mark.ORDER and self.sent.type is PatchType.STRATEGIC:
                return True
            if before is after or not isinstance(step, str | Element):
                break
            before, after = (self._lookup.child(value, step, node, Side.LIVE) for value in (before, after))
            node = node.at(step)
        return before is not after and not is_same(before, after)
