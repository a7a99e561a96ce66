"""The request that an object's deployer would send next. Collection dry-runs it, and the local comparison models it."""

from typing import Any, NamedTuple

import orjson

from kdrift_nb.analysis.bookkeeping import with_live_marks
from kdrift_nb.analysis.managers import Management
from kdrift_nb.deployers.kubectl import with_last_applied
from kdrift_nb.deployers.patches.patch import Patch
from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.markers import PREFIX
from kdrift_nb.model.placeholders import PLACEHOLDERS
from kdrift_nb.model.values import Json, dig
from kdrift_nb.schema.elements import pair
from kdrift_nb.schema.model import Node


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
    return Patches(management.deployer.own_patch(original, body, node) or complete, complete)
