"""Strategic merge patches, which built-in kinds take. The schema says which lists merge, and by which key.

https://github.com/kubernetes/community/blob/master/contributors/devel/sig-api-machinery/strategic-merge-patch.md
"""

from collections import defaultdict
from typing import Any

from kdrift_nb.model.values import Json, is_same, to_json
from kdrift_nb.schema.model import Node

_DIRECTIVE = "$patch"
_RETAIN_KEYS = "$retainKeys"
_ORDER = "$setElementOrder/"
_DELETE_VALUES = "$deleteFromPrimitiveList/"


def strategic_three_way(original: Json, modified: Json, live: Json, node: Node, *, retains_keys: bool = False) -> Json:
    """With `retains_keys`, the struct is a union, and the patch clears the live fields that `modified` lacks."""
    patch: Json = dict.fromkeys(key for key in original if key not in modified)
    for key, value in modified.items():
        child, old, found = node.at(key), original.get(key), live.get(key)
        if isinstance(value, dict) and isinstance(found, dict) and "replace" not in child.patch_strategy:
            is_union = "retainKeys" in child.patch_strategy
            if below := strategic_three_way(
                old if isinstance(old, dict) else {}, value, found, child, retains_keys=is_union
            ):
                patch[key] = below
        elif isinstance(value, list) and isinstance(found, list) and _merges(child, value, found):
            patch |= _list_patch(key, old if isinstance(old, list) else [], value, found, child)
        elif key not in live or not is_same(value, found):
            patch[key] = value
    if retains_keys:
        retained = sorted(key for key, value in modified.items() if value is not None)
        if retained and (patch or live.keys() - modified.keys()):
            patch[_RETAIN_KEYS] = retained
    return patch


def _merges(node: Node, *lists: list[Any]) -> bool:
    """A list with an element that lacks its key is sent whole, and the server then says what is wrong with it."""
    if "merge" not in node.patch_strategy:
        return False
    key = node.merge_key
    return key is None or all(isinstance(item, dict) and key in item for items in lists for item in items)


def _list_patch(name: str, original: list[Any], modified: list[Any], live: list[Any], node: Node) -> Json:
    key = node.merge_key
    patch: Json = {}
    if key is None:
        order, live_order = modified, live
        changes = [item for item in modified if item not in live]
        if dropped := [item for item in original if item not in modified]:
            patch[_DELETE_VALUES + name] = dropped
    else:
        order, live_order = [{key: item[key]} for item in modified], [{key: item[key]} for item in live]
        changes = _element_patches(original, modified, live, node, key)
    if changes:
        patch[name] = changes
    if order and (patch or order != live_order):
        patch[_ORDER + name] = order
    return patch


def _element_patches(original: list[Any], modified: list[Any], live: list[Any], node: Node, key: str) -> list[Json]:
    """Elements pair by the merge key alone, though the server tells a port by its protocol too.

    Those that repeat a key pair from the last one back, and their patches come in that order. This is how an apply
    loses a port: https://github.com/kubernetes/kubernetes/issues/105610
    """
    old, found = _by_key(original, key), _by_key(live, key)
    is_union = "retainKeys" in node.patch_strategy
    patches = []
    for text, items in _by_key(modified, key).items():
        for item in reversed(items):
            before = old[text].pop() if old.get(text) else {}
            if not found.get(text):
                patches.append(item)
            elif below := strategic_three_way(before, item, found[text].pop(), node.item(), retains_keys=is_union):
                patches.append(below | {key: item[key]})
    return patches + [{key: item[key], _DIRECTIVE: "delete"} for items in old.values() for item in items]


def _by_key(items: list[Any], key: str) -> dict[str, list[Json]]:
    found = defaultdict(list)
    for item in items:
        if isinstance(item, dict) and key in item:
            found[to_json(item[key])].append(item)
    return found


def apply_strategic_patch(live: Json, patch: Json, node: Node) -> Json:
    """The order of a list's elements is not modelled."""
    retained = patch.get(_RETAIN_KEYS)
    merged = {key: value for key, value in live.items() if retained is None or key in retained}
    for key, value in patch.items():
        if key == _RETAIN_KEYS or key.startswith(_ORDER):
            continue
        if key.startswith(_DELETE_VALUES):
            name = key.removeprefix(_DELETE_VALUES)
            merged[name] = [item for item in merged.get(name, ()) if item not in value]
            continue
        child, found = node.at(key), merged.get(key)
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(found, dict) and "replace" not in child.patch_strategy:
            merged[key] = apply_strategic_patch(found, value, child)
        elif isinstance(value, list) and isinstance(found, list) and _merges(child, value, found):
            merged[key] = _merged_list(found, value, child)
        else:
            merged[key] = value
    return merged


def _merged_list(live: list[Any], patches: list[Any], node: Node) -> list[Any]:
    key = node.merge_key
    if key is None:
        return live + [item for item in patches if item not in live]
    deleted = {to_json(patch[key]) for patch in patches if _DIRECTIVE in patch}
    merged = [item for item in live if to_json(item[key]) not in deleted]
    first_positions: dict[str, int] = {}
    for position, item in enumerate(merged):
        first_positions.setdefault(to_json(item[key]), position)
    for patch in (patch for patch in patches if _DIRECTIVE not in patch):
        position = first_positions.setdefault(to_json(patch[key]), len(merged))
        if position == len(merged):
            merged.append(patch)
        else:
            merged[position] = apply_strategic_patch(merged[position], patch, node.item())
    return merged
