"""What a dry-run sends: the declared object, as its deployer would send it."""

from typing import Any

import orjson

from kdrift_nb.analysis.bookkeeping import HELM_NAME, HELM_NAMESPACE, MANAGED_BY
from kdrift_nb.model.records import Tool
from kdrift_nb.model.values import UNKNOWN, Json, dig
from kdrift_nb.schema.elements import pair
from kdrift_nb.schema.model import Node
from kdrift_nb.schema.unknown import without_unknown


def to_send(declared: Json, tool: Tool, live: Json | None, node: Node) -> Json:
    body: Json = without_unknown(declared, live, node)[0]
    if b":null" in orjson.dumps(body):
        body = _without_null_keys(body, node)
    if tool is Tool.TERRAFORM:
        return dict(_with_live_for_unknown(body, live, node))
    return _stamped(body, live) if tool is Tool.HELM else body


def _without_null_keys(value: Any, node: Node, keys: tuple[str, ...] = ()) -> Any:
    """A server-side apply would take a port with `protocol: null` for another one than the live TCP port."""
    if isinstance(value, list):
        return [_without_null_keys(item, node.item(), node.keys) for item in value]
    if not isinstance(value, dict):
        return value
    kept = (key for key in value if value[key] is not None or key not in keys)
    return {key: _without_null_keys(value[key], node.at(key)) for key in kept}


def _stamped(body: Json, live: Json | None) -> Json:
    """As Helm sends it. Without its stamps a dry-run would take them off, which a policy might refuse."""
    metadata = dict(body["metadata"])
    for section, keys in (("labels", [MANAGED_BY]), ("annotations", [HELM_NAME, HELM_NAMESPACE])):
        stamps = {key: value for key in keys if (value := dig(live, "metadata", section, key))}
        if section == "labels":
            stamps[MANAGED_BY] = "Helm"
        if stamps and isinstance(metadata.get(section) or {}, dict):
            metadata[section] = (metadata.get(section) or {}) | stamps
    return body | {"metadata": metadata}


def _with_live_for_unknown(value: Any, live: Any, node: Node) -> Any:
    """A value that is known only after apply is sent as it is live, or not at all."""
    if isinstance(value, dict):
        filled = {k: _with_live_for_unknown(v, dig(live, k), node.at(k)) for k, v in value.items()}
        return {key: item for key, item in filled.items() if item is not None or value[key] is None}
    if isinstance(value, list):
        pairs = pair(node, [value, live if isinstance(live, list) else []])[: len(value)]
        items = (_with_live_for_unknown(mine, other, node.item()) for _, (mine, other) in pairs)
        return [item for item in items if item is not None]
    return live if value == UNKNOWN else value
