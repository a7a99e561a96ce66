"""The patches that a deployer sends when it does not apply on the server, and what each does to an object."""

from collections import defaultdict
from enum import StrEnum
from typing import Any, NamedTuple, Self

from kdrift_nb.model.values import Json, is_same, to_json
from kdrift_nb.schema.node import Node

_DIRECTIVE = "$patch"
_RETAIN_KEYS = "$retainKeys"
_ORDER = "$setElementOrder/"
_DELETE_VALUES = "$deleteFromPrimitiveList/"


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
            return cls(PatchType.JSON_MERGE, _json_three_way(original, modified, live))
        return cls(PatchType.STRATEGIC, _strategic_three_way(original, modified, live, node))

    @classmethod
    def two_way(cls, original: Json, modified: Json) -> Self:
        """It holds only what changed in the source, and takes no notice of the live object."""
        return cls(PatchType.JSON_MERGE, _json_two_way(original, modified))

    def applied_to(self, live: Json, node: Node) -> Json:
        """The object before defaults and admission. It shares its unchanged parts with `live`."""
        if self.type is PatchType.JSON_MERGE:
            return apply_json_merge(live, self.body)
        return _apply_strategic_patch(live, self.body, node)


def _json_two_way(original: Json, modified: Json) -> Json:
    patch: Json = dict.fromkeys(key for key in original if key not in modified)
    for key, value in modified.items():
        old = original.get(key)
        if isinstance(value, dict) and isinstance(old, dict):
            if below := _json_two_way(old, value):
                patch[key] = below
        elif key not in original or not is_same(old, value):
            patch[key] = value
    return patch


def _json_three_way(original: Json, modified: Json, live: Json) -> Json:
    """A null in `modified` deletes only the first time: not once `original` has it too.

    https://github.com/kubernetes/apimachinery/blob/master/pkg/util/jsonmergepatch/patch.go
    """
    return _joined(_only_nulls(_json_two_way(original, modified)), _without_nulls(_json_two_way(live, modified)))


def _only_nulls(patch: Json) -> Json:
    found: Json = {}
    for key, value in patch.items():
        if value is None:
            found[key] = None
        elif isinstance(value, dict) and (below := _only_nulls(value)):
            found[key] = below
    return found


def _without_nulls(patch: Json) -> Json:
    """A map that held only nulls goes too. One that was empty is a value, and stays."""
    found: Json = {}
    for key, value in patch.items():
        if isinstance(value, dict) and value:
            if below := _without_nulls(value):
                found[key] = below
        elif value is not None:
            found[key] = value
    return found


def _joined(first: Json, second: Json) -> Json:
    found = first | second
    for key in first.keys() & second.keys():
        if isinstance(first[key], dict) and isinstance(second[key], dict):
            found[key] = _joined(first[key], second[key])
    return found


def apply_json_merge(live: Json, patch: Json) -> Json:
    merged = dict(live)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = apply_json_merge(live[key] if isinstance(live.get(key), dict) else {}, value)
        else:
            merged[key] = value
    return merged


def _strategic_three_way(original: Json, modified: Json, live: Json, node: Node, *, retains_keys: bool = False) -> Json:
    """With `retains_keys`, the struct is a union, and the patch clears the live fields that `modified` lacks.

    https://github.com/kubernetes/community/blob/master/contributors/devel/sig-api-machinery/strategic-merge-patch.md
    """
    patch: Json = dict.fromkeys(key for key in original if key not in modified)
    for key, value in modified.items():
        child, old, found = node.at(key), original.get(key), live.get(key)
        if isinstance(value, dict) and isinstance(found, dict) and "replace" not in child.patch_strategy:
            is_union = "retainKeys" in child.patch_strategy
            if below := _strategic_three_way(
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
            elif below := _strategic_three_way(before, item, found[text].pop(), node.item(), retains_keys=is_union):
                patches.append(below | {key: item[key]})
    return patches + [{key: item[key], _DIRECTIVE: "delete"} for items in old.values() for item in items]


def _by_key(items: list[Any], key: str) -> dict[str, list[Json]]:
    found = defaultdict(list)
    for item in items:
        if isinstance(item, dict) and key in item:
            found[to_json(item[key])].append(item)
    return found


def _apply_strategic_patch(live: Json, patch: Json, node: Node) -> Json:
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
            merged[key] = _apply_strategic_patch(found, value, child)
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
            merged[position] = _apply_strategic_patch(merged[position], patch, node.item())
    return merged
