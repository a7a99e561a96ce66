"""The provider's update, as a three-way patch: it goes from what the provider reads to what is declared."""

from typing import Any

from kdrift_nb.analysis.claims import claims_by_element
from kdrift_nb.deployers.people import is_persons_tool
from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.model.values import Json, dig
from kdrift_nb.schema.elements import element_of
from kdrift_nb.schema.model import Node, Shape
from kdrift_nb.sources.terraform.typed.irregular import is_never_read
from kdrift_nb.sources.terraform.typed.outline import Unset, fitted, paired

_SPEC_IS_REPLACED = ("Deployment", "DaemonSet")
_PUT_WHOLE = ("CronJob", "Ingress")


def as_next_refreshed(outline: Json, live: Json, node: Node) -> Json:
    """For a state: the declared object, and what people have added that a refresh will read and an apply remove.

    A state does not say whether the configuration ignores the additions of controllers, as it usually does.
    """
    found: Json = fitted(outline, live, node)
    for manager in map(Manager.of, live["metadata"].get("managedFields") or ()):
        if is_persons_tool(manager.name) and not manager.subresource:
            found = _with_additions(found, outline, live, manager, manager.fields, node)
    return found


def with_overwritten_parts(before: Json, after: Json, live: Json) -> Json:
    """Where the provider sends a whole spec or object, the update also removes what the provider cannot read."""
    if after["kind"] in _PUT_WHOLE and before != after:
        sections = {key: value for key, value in live["metadata"].items() if key in ("labels", "annotations")}
        return before | {"metadata": before["metadata"] | sections, "spec": live.get("spec")}
    if after["kind"] in _SPEC_IS_REPLACED and before.get("spec") != after.get("spec"):
        return before | {"spec": live.get("spec")}
    return before


def _with_additions(declared: Any, outline: Any, live: Any, manager: Manager, owned: Json, node: Node) -> Any:
    """`owned` is the manager's fieldsV1 tree at this place."""
    if not owned or not isinstance(live, dict | list):
        return live if declared is None else declared
    if isinstance(live, list):
        return _with_added_elements(declared or [], outline, live, manager, owned, node)
    found = dict(declared or {})
    for key, value in live.items():
        if f"f:{key}" in owned and _is_read(key, outline, node):
            below = _with_additions(found.get(key), dig(outline, key), value, manager, owned[f"f:{key}"], node.at(key))
            found[key] = below
    return found


def _with_added_elements(
    declared: list[Any], outline: Any, live: list[Any], manager: Manager, owned: Json, node: Node
) -> list[Any]:
    outlines = outline if isinstance(outline, list) else []
    pairs = paired([fitted(item, None, node.item()) for item in outlines], live, node)
    outline_at = {position: outlines[at] for at, position in pairs.items()}
    declared_at = {position: at for at, position in paired(declared, live, node).items()}
    claims, found = claims_by_element([(manager, owned)], node), list(declared)
    for position, item in enumerate(live):
        for _, subtree in claims.get(element_of(item, node), ()):
            if (at := declared_at.get(position)) is None:
                found.append(item)
            else:
                found[at] = _with_additions(found[at], outline_at.get(position), item, manager, subtree, node.item())
    return found


def _is_read(key: str, outline: Any, node: Node) -> bool:
    if node.shape is Shape.MAP:
        return not is_never_read(key)
    if not isinstance(outline, dict):  # A block that is not set has no attributes to go by.
        return True
    slot = outline.get(key)
    return slot is not None and not (isinstance(slot, Unset) and slot.keeps_live_value)
