"""Every field of a kind, as rows."""

from collections.abc import Iterator
from typing import Any

from kdrift_nb.analysis.replacements import catalog
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.paths import Mark, Trail
from kdrift_nb.model.rows import SchemaFieldRow
from kdrift_nb.model.values import cell
from kdrift_nb.model.vocabulary import Evidence
from kdrift_nb.schema.node import Node, Shape, Zero


def describe(gvk: Gvk, root: Node) -> Iterator[SchemaFieldRow]:
    entries = catalog().get(gvk.group_kind, [])
    for trail, node, by_schema in _fields(Trail(), root, (), None):
        conditions = [entry.condition for entry in entries if entry.covers(trail)]
        is_conditional = conditions and not by_schema and None not in conditions
        yield SchemaFieldRow(
            gvk=str(gvk),
            path=trail.text,
            type=node.type,
            list_type=node.list_type,
            list_keys=",".join(node.keys) or None,
            default=cell(_real_default(node)),
            required=node.required,
            free_form=_is_free_form(node),
            immutable=by_schema or (Evidence.CATALOG if conditions else None),
            description=node.description or None,
            condition=" ".join(filter(None, conditions)) if is_conditional else None,
        )


def _is_free_form(node: Node) -> bool:
    """The items of a list and the values of a map have no row of their own."""
    items = node.rest if node.shape in (Shape.LIST, Shape.MAP) else None
    return node.free_form or (items is not None and items.free_form)


def _real_default(node: Node) -> Any:
    """OpenAPI gives Go's zero value as the default of a built-in field that has none."""
    if node.default is False:
        return None if node.zero is Zero.DROPPED else False
    return node.default if node.custom or node.default else None


def _fields(
    trail: Trail, node: Node, ancestors: tuple[object, ...], inherited: Evidence | None
) -> Iterator[tuple[Trail, Node, Evidence | None]]:
    """Each field below the node, with the schema's evidence that it is immutable."""
    if any(node.fields is fields for fields in ancestors):  # The schema is recursive.
        return
    for key, child in node.fields.items():
        if not trail.path and key == "status":
            continue
        below = trail.child(key)
        by_schema = Evidence.SCHEMA if child.immutable else inherited
        yield below, child, by_schema
        yield from _fields(below, child, (*ancestors, node.fields), by_schema)
    if node.shape in (Shape.LIST, Shape.MAP) and node.rest:
        by_schema = Evidence.SCHEMA if node.rest.immutable else inherited
        yield from _fields(trail.child(Mark.ANY), node.rest, ancestors, by_schema)
