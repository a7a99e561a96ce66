"""Follows the fieldsV1 trees of managedFields down an object."""

from functools import lru_cache
from typing import Any

import orjson

from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.model.paths import Element
from kdrift_nb.model.values import Json
from kdrift_nb.schema.elements import element_of
from kdrift_nb.schema.model import Node

# The entries that reach a place in the object, each with its fieldsV1 subtree there.
Owners = list[tuple[Manager, Json]]


@lru_cache(maxsize=8192)
def _claimed_element(text: str, node: Node) -> Element | None:
    """`text` is a key of fieldsV1, such as `k:{"name":"web"}`."""
    try:
        return element_of(orjson.loads(text[2:]), node)
    except ValueError:
        return None


def claims_by_element(claims: Owners, node: Node) -> dict[Element | None, Owners]:
    found: dict[Element | None, Owners] = {}
    for manager, tree in claims:
        for text, subtree in tree.items():
            if text != ".":
                found.setdefault(_claimed_element(text, node), []).append((manager, subtree))
    found.pop(None, None)
    return found


def owns_absent_fields(tree: Json, live: Any) -> bool:
    """Whether a fieldsV1 tree names a field that the live object lacks. It does not look into lists."""
    if not isinstance(live, dict):
        return False
    fields = ((name.removeprefix("f:"), subtree) for name, subtree in tree.items() if name.startswith("f:"))
    return any(key not in live or owns_absent_fields(subtree, live[key]) for key, subtree in fields)


def count_owned(value: Any, tree: Json, node: Node) -> int:
    """How many of a declared value's leaves a fieldsV1 tree owns."""
    if isinstance(value, dict) and value:
        if node.atomic:
            return len(value)
        count = 0
        for key, item in value.items():
            subtree = tree.get(f"f:{key}")
            if subtree is None and key == "data":  # A Secret's values are owned under the key that the file used.
                subtree = tree.get("f:stringData")
            if subtree is not None:
                count += count_owned(item, subtree, node.at(key))
        return count
    if isinstance(value, list) and tree:
        subtrees = {_claimed_element(text, node): subtree for text, subtree in tree.items()}
        keyed = ((item, element_of(item, node)) for item in value)
        return sum(count_owned(item, subtrees[key], node.item()) for item, key in keyed if key and key in subtrees)
    return 1
