"""The schemas of a snapshot, and how OpenAPI v3, OpenAPI v2 and a CRD's schema each become a `Node`."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import resources
from typing import Any

from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.records import Stored
from kdrift_nb.model.values import Json, dig, members, of_type
from kdrift_nb.model.vocabulary import SchemaSource
from kdrift_nb.schema.node import AMOUNT_KEYS, AMOUNTS, FREE_FORM, OPAQUE, Node, Shape, Zero

_BUILT_IN = ("io.k8s.api.", "io.k8s.apiextensions-apiserver.", "io.k8s.kube-aggregator.", "io.k8s.apimachinery.")
_UNCHANGED = re.compile(r"\s*(self\s*==\s*oldSelf|oldSelf\s*==\s*self)\s*")
_FIELD_UNCHANGED = re.compile(r"\s*(self|oldSelf)\.(\w+)\s*==\s*(?!\1)(?:self|oldSelf)\.\2\s*")
_STRING = {"type": "string"}
_STRINGS = {"type": "object", "additionalProperties": _STRING}
# A CRD's own schema leaves these out.
_OBJECT_META = {
    "type": "object",
    "properties": {
        **dict.fromkeys(["name", "generateName", "namespace", "creationTimestamp", "deletionTimestamp"], _STRING),
        "labels": _STRINGS,
        "annotations": _STRINGS,
        "finalizers": {"type": "array", "items": _STRING, "x-kubernetes-list-type": "set"},
        "ownerReferences": {
            "type": "array",
            "items": {"x-kubernetes-map-type": "atomic"},
            "x-kubernetes-patch-merge-key": "uid",
        },
    },
}


class KindSchema(Stored, frozen=True):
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
            self._roots[gvk] = _convert(kind.root, self.definitions, states_defaults=states_defaults)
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


def _convert(root: str | None, definitions: dict[str, Json], *, states_defaults: bool) -> Node:
    """The node of a whole object. Of a kind with no definition, only the metadata is known.

    OpenAPI v2 does not state the defaults of a custom kind. Those of a built-in kind come from builtin.json.
    """
    if root is None or root not in definitions:
        return Node(Shape.STRUCT, "object", rest=OPAQUE, fields={"metadata": _object_meta()})
    custom = not root.startswith(_BUILT_IN)
    node = _SchemaConverter(definitions).node({"$ref": root, "x-kubernetes-embedded-resource": custom}, custom)
    group_version = root.rpartition(".")[0]
    node.knows_defaults = (
        states_defaults if custom else any(name.startswith(f"{group_version}.") for name in _recorded())
    )
    return node


def _rule_message(rule: Json) -> str:
    return str(rule.get("message") or f"failed rule: {rule['rule']}")


@cache
def _recorded() -> dict[str, Json]:
    """What OpenAPI leaves unsaid of built-in types: see scripts/record_builtin.py."""
    table = json.loads(resources.files(__package__).joinpath("builtin.json").read_bytes())
    return {f"io.k8s.api.{name}": facts for name, facts in table.items()}


@cache
def _object_meta() -> Node:
    return _SchemaConverter({}).node(_OBJECT_META, custom=False)


class _SchemaConverter:
    def __init__(self, definitions: dict[str, Json]) -> None:
        self.definitions = definitions
        self.fields_of: dict[str, dict[str, Node]] = {}  # Shared between the uses of a type, which ends recursion.

    def node(self, raw: Json, custom: bool) -> Node:
        name = str((raw.get("allOf") or [raw])[0].get("$ref", "")).rpartition("/")[2]
        if name:
            raw = self.definitions.get(name, {}) | raw
            custom = not name.startswith(_BUILT_IN)
        node = Node(
            Shape.SCALAR,
            of_type(str, raw.get("type") or "any"),
            custom=custom,
            free_form=bool(raw.get("x-kubernetes-preserve-unknown-fields")),
            default=raw.get("default"),
            description=of_type(str, raw.get("description", "")),
            patch_strategy=tuple(raw.get("x-kubernetes-patch-strategy", "").split(",")),
            merge_key=of_type(str | None, raw.get("x-kubernetes-patch-merge-key")),
        )
        for rule in raw.get("x-kubernetes-validations") or ():
            if _UNCHANGED.fullmatch(rule["rule"]):
                node.immutable = _rule_message(rule)
        if name.endswith(".resource.Quantity"):
            node.type = "quantity"
        elif raw.get("x-kubernetes-int-or-string") or raw.get("format") == "int-or-string":
            node.type, node.free_form = "int-or-string", False
        elif node.type == "string" and raw.get("format") in ("byte", "date-time"):
            node.type = raw["format"]
        elif node.type == "array":
            self.fill_list(node, raw)
        elif node.type == "object" or "properties" in raw:
            self.fill_object(node, raw, name)
        elif node.type == "any":
            node.shape = Shape.ANY
            node.atomic = raw.get("x-kubernetes-map-type") == "atomic"
        return node

    def fill_list(self, node: Node, raw: Json) -> None:
        node.shape = Shape.LIST
        node.rest = self.node(raw["items"], node.custom) if raw.get("items") else node.unknown()
        # Older servers give only the patch strategy.
        keys = raw.get("x-kubernetes-list-map-keys") or ([node.merge_key] if node.merge_key else [])
        if stated := raw.get("x-kubernetes-list-type"):
            node.list_type = of_type(str, stated)
        elif keys:
            node.list_type = "map"
        else:
            node.list_type = "set" if "merge" in node.patch_strategy else "atomic"
        if node.list_type == "map":
            node.keys = tuple(sorted(of_type(str, key) for key in keys))
        node.atomic = node.list_type == "atomic"

    def fill_object(self, node: Node, raw: Json, name: str) -> None:
        node.type = "object"
        node.atomic = raw.get("x-kubernetes-map-type") == "atomic"
        properties, values = raw.get("properties") or {}, raw.get("additionalProperties")
        if values:
            node.shape = Shape.MAP
            node.rest = self.node(values, node.custom) if isinstance(values, dict) else FREE_FORM
            if isinstance(values, dict):
                node.rest.default = None  # OpenAPI states Go's zero here, but no key of a map is there by default.
        elif node.free_form or (not properties and not node.custom):
            node.shape, node.rest = Shape.STRUCT if properties else Shape.ANY, node.unknown()
        else:
            node.shape = Shape.STRUCT
        if name in self.fields_of:
            node.fields = self.fields_of[name]
            return
        if name:
            self.fields_of[name] = node.fields
        for key, schema in properties.items():
            child = node.fields[key] = self.node(schema, node.custom)
            child.required = key in (raw.get("required") or ())
            if not node.custom:
                _add_recorded(child, key, _recorded().get(name, {}))
            elif key in AMOUNT_KEYS:
                _take_for_amounts(child)
        for rule in raw.get("x-kubernetes-validations") or ():
            if (found := _FIELD_UNCHANGED.fullmatch(rule["rule"])) and found[2] in node.fields:
                node.fields[found[2]].immutable = _rule_message(rule)
        if raw.get("x-kubernetes-embedded-resource"):
            for key in ("apiVersion", "kind"):
                node.fields.setdefault(key, Node(Shape.SCALAR, "string"))
            if "finalizers" not in node.fields.get("metadata", OPAQUE).fields:
                node.fields["metadata"] = replace(_object_meta())


def _take_for_amounts(node: Node) -> None:
    if node.shape is Shape.ANY:
        node.shape, node.rest = Shape.MAP, AMOUNTS.rest
        return
    if node.rest is FREE_FORM:
        node.rest = AMOUNTS.rest
    for amount in (*node.fields.values(), node.rest):
        if amount and amount.type in ("string", "int-or-string"):
            amount.is_amount = True


def _add_recorded(node: Node, key: str, facts: Json) -> None:
    node.default = facts.get("defaults", {}).get(key, node.default)
    if key in facts.get("fills_zero", ()):
        node.zero = Zero.FILLED
    # Go leaves out an empty map or list, and the zero of a scalar that is not behind a pointer.
    elif node.shape is not Shape.STRUCT and node.type not in ("quantity", "int-or-string"):
        node.zero = Zero.KEPT if key in facts.get("keeps_zero", ()) else Zero.DROPPED
