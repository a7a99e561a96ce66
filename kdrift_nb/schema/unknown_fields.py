"""Fields that a source declares and the schema does not know."""

from typing import Any

from kdrift_nb.model.paths import Element, FieldPath
from kdrift_nb.schema.lists import element_of
from kdrift_nb.schema.node import Node, Shape


def without_unknown(value: Any, live: Any, node: Node) -> tuple[Any, list[FieldPath]]:
    """The value less its unknown fields, and their paths.

    A field that is live is known, whatever the schema says: OpenAPI lags behind a CRD that was just changed.
    """
    if not _has_unknown(value, node):
        return value, []
    found: list[FieldPath] = []
    return _pruned(value, live, node, (), found), found


def _has_unknown(value: Any, node: Node) -> bool:
    if type(value) is list:
        item = node.item()
        return item.shape is not Shape.SCALAR and any(_has_unknown(element, item) for element in value)
    if type(value) is dict and node.shape is not Shape.ANY:
        for key, item in value.items():
            child = node.fields.get(key) or node.child(key)
            if child is None or (type(item) is not str and _has_unknown(item, child)):
                return True
    return False


def _pruned(value: Any, live: Any, node: Node, path: FieldPath, found: list[FieldPath]) -> Any:
    if isinstance(value, list):
        others = {_step(item, n, node): item for n, item in enumerate(live if isinstance(live, list) else ())}
        steps = [_step(item, n, node) for n, item in enumerate(value)]
        return [_pruned(v, others.get(s), node.item(), (*path, s), found) for s, v in zip(steps, value, strict=True)]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        other = live.get(key) if isinstance(live, dict) else None
        if child := node.child(key):
            kept[key] = _pruned(item, other, child, (*path, key), found)
        elif other is not None:
            kept[key] = item
        else:
            found.append((*path, key))
    return kept


def _step(item: Any, position: int, node: Node) -> Element | int:
    return element_of(item, node) or position
