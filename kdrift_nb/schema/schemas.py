"""The schemas of a snapshot."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.model.vocabulary import SchemaSource
from kdrift_nb.schema.convert import convert
from kdrift_nb.schema.model import Node


class KindSchema(NamedTuple):
    source: SchemaSource
    reason: str  # Why that source was used.
    root: str | None = None  # The name of its definition.


@dataclass(frozen=True)
class Schemas:
    """Kept as the server gave them, and converted on first use."""

    kinds: dict[str, KindSchema] = field(default_factory=dict)  # By the text of the GVK.
    definitions: dict[str, Json] = field(default_factory=dict)
    _roots: dict[Gvk, Node] = field(default_factory=dict, init=False, repr=False, compare=False)

    def root(self, gvk: Gvk) -> Node:
        if gvk not in self._roots:
            kind = self.kinds.get(str(gvk)) or KindSchema(SchemaSource.NONE, "")
            states_defaults = kind.source is not SchemaSource.OPENAPI_V2
            self._roots[gvk] = convert(kind.root, self.definitions, states_defaults=states_defaults)
        return self._roots[gvk]

    def joined(self, other: "Schemas") -> "Schemas":
        return Schemas(other.kinds | self.kinds, other.definitions | self.definitions)


def reachable(root: str | None, definitions: dict[str, Json]) -> dict[str, Json]:
    """The definitions that a kind uses."""
    found: dict[str, Json] = {}
    wanted = [root] if root else []
    while wanted:
        name = wanted.pop()
        if name in definitions and name not in found:
            found[name] = definitions[name]
            wanted.extend(_references(definitions[name]))
    return found


def _references(schema: Any) -> Iterator[str]:
    if isinstance(reference := dig(schema, "$ref"), str):
        yield reference.rpartition("/")[2]
    for _, child in members(schema):
        yield from _references(child)
