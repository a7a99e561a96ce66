"""Every field of a kind, as rows."""

from collections.abc import Iterator
from typing import Any

from kdrift_nb.analysis.catalog import Fixed, catalog
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.paths import Mark, Trail
from kdrift_nb.model.values import cell
from kdrift_nb.model.vocabulary import Evidence
from kdrift_nb.schema.model import Node, Shape, Zero


def describe(gvk: Gvk, node: Node) -> Iterator[tuple[Any, ...]]:
    """gvk, path, type, list_type, list_keys, default, required, free_form, immutable and description."""
    for trail, field, immutable in _fields(Trail(), node, (), None, catalog().get(gvk.group_kind, [])):
        # OpenAPI gives Go's zero as the default of a built-in field that has none.
        default = field.default if field.custom or field.default or field.default is False else None
        if default is False and field.zero is Zero.DROPPED:
            default = None
        yield (
            *(str(gvk), trail.text, field.type, field.list_type, ",".join(field.keys) or None, cell(default)),
            *(field.required, field.free_form, immutable, field.description or None),
        )


def _fields(
    trail: Trail, node: Node, above: tuple[object, ...], pinned: Evidence | None, fixed: list[Fixed]
) -> Iterator[tuple[Trail, Node, Evidence | None]]:
    if any(node.fields is fields for fields in above):
        return
    for key, child in node.fields.items():
        if not trail.path and key == "status":
            continue
        below = trail.child(key)
        by_schema = Evidence.SCHEMA if child.immutable else pinned
        yield below, child, by_schema or (Evidence.CATALOG if any(e.covers(below) for e in fixed) else None)
        yield from _fields(below, child, (*above, node.fields), by_schema, fixed)
    if node.shape in (Shape.LIST, Shape.MAP) and node.rest:
        pinned = Evidence.SCHEMA if node.rest.immutable else pinned
        yield from _fields(trail.child(Mark.ANY), node.rest, above, pinned, fixed)
