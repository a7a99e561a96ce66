"""The request that an object's deployer would send next, and what a patch does to the object without a server."""

from typing import Any, NamedTuple

import orjson

from kdrift_nb.analysis.bookkeeping import with_live_marks
from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.analysis.ownership import Management
from kdrift_nb.deployers.kubectl import with_last_applied
from kdrift_nb.deployers.merge_patches import Patch, PatchType
from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.markers import PLACEHOLDERS, PREFIX
from kdrift_nb.model.paths import Element, FieldPath, Mark
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, dig, is_same
from kdrift_nb.redaction.secret_objects import as_stored, unfolded
from kdrift_nb.schema.lists import pair
from kdrift_nb.schema.node import Node


class Patches(NamedTuple):
    sent: Patch  # What the deployer sends.
    complete: Patch  # The three-way patch, which writes every declared field. Most deployers send just that.


def body_to_send(declared: Json, live: Json | None, node: Node, management: Management) -> Json:
    if PREFIX.encode() in orjson.dumps(declared):
        declared = _with_live_for_placeholders(declared, live, node)
    marked = with_live_marks(declared, live, management) if live else declared
    return management.deployer.body_to_send(marked, live, node)


def _with_live_for_placeholders(value: Any, live: Any, node: Node) -> Any:
    """A value that is encrypted, or known only after apply, is sent as it is live, or not at all."""
    if isinstance(value, dict):
        filled = {key: _with_live_for_placeholders(item, dig(live, key), node.at(key)) for key, item in value.items()}
        return {key: item for key, item in filled.items() if item is not None or value[key] is None}
    if isinstance(value, list):
        pairs = pair(node, [value, live if isinstance(live, list) else []])[: len(value)]
        items = (_with_live_for_placeholders(declared, found, node.item()) for _, (declared, found) in pairs)
        return [item for item in items if item is not None]
    return live if value in PLACEHOLDERS else value


def sends_a_patch(management: Management, node: Node) -> bool:
    """Without the kind's schema it is not known which patch that is, and a server-side apply stands in."""
    return management.patches and node.is_described


def patches_for(original: Json | None, body: Json, live: Json, node: Node, management: Management) -> Patches:
    if management.deployer.copy_annotation == LAST_APPLIED and dig(live, "metadata", "annotations", LAST_APPLIED):
        body = with_last_applied(body)
    complete = Patch.three_way(original or {}, body, live, node)
    return Patches(management.deployer.own_patch(original, body, node, management.settings) or complete, complete)


class PatchModel:
    """What a deployer's patch does to the live object, worked out without the server."""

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
