"""The schema type. Nothing outside this package sees OpenAPI."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any


class Shape(Enum):
    STRUCT = auto()  # Named fields.
    MAP = auto()  # Any keys, and one type of value.
    LIST = auto()
    SCALAR = auto()
    ANY = auto()


class Zero(Enum):
    """What the server does with "", 0, false, [] or {} in a field."""

    KEPT = auto()
    DROPPED = auto()
    FILLED = auto()  # It takes the value for "not set", and puts in one of its own.


@dataclass(slots=True, eq=False)
class Node:
    shape: Shape
    type: str = "any"
    custom: bool = False  # Part of a custom resource, which the server stores as it is spelled.
    free_form: bool = False
    fields: dict[str, "Node"] = field(default_factory=dict)
    rest: "Node | None" = None  # The type of a list's elements, or of the keys that `fields` does not name.
    list_type: str | None = None
    keys: tuple[str, ...] = ()
    atomic: bool = False
    patch_strategy: tuple[str, ...] = ()  # How a strategic merge patch treats it: merge, replace, retainKeys.
    merge_key: str | None = None  # The one key by which such a patch pairs a list's elements.
    knows_defaults: bool = False  # Set on a whole object's node, where every default of its fields is known.
    is_amount: bool = False  # Text that compares as a quantity, though its type does not say so.
    zero: Zero = Zero.KEPT
    default: Any = None
    required: bool = False
    immutable: str | None = None  # The message of a `self == oldSelf` rule.
    description: str = ""

    def child(self, key: str) -> "Node | None":
        """None for a field that the schema does not know."""
        if field := self.fields.get(key):
            return field
        rest = self.rest if self.shape in (Shape.STRUCT, Shape.MAP) else self.unknown()
        return AMOUNTS if rest is FREE_FORM and key in AMOUNT_KEYS else rest

    @property
    def is_described(self) -> bool:
        """For a whole object's node: whether the server gave a schema for its kind."""
        return self.rest is not OPAQUE

    def at(self, step: object) -> "Node":
        """The node below a key or an element, whether the schema knows it or not."""
        return (self.child(step) or self.unknown()) if isinstance(step, str) else self.item()

    def item(self) -> "Node":
        return self.rest if self.shape is Shape.LIST and self.rest else self.unknown()

    def unknown(self) -> "Node":
        """The node for what lies here that the schema does not describe."""
        if not self.custom:
            return OPAQUE
        return FREE_FORM if self.free_form else CUSTOM


OPAQUE = Node(Shape.ANY, zero=Zero.DROPPED)
CUSTOM = Node(Shape.ANY, custom=True)
FREE_FORM = Node(Shape.ANY, custom=True, free_form=True)
# An operator that reads these through Go's types writes them back in another spelling, whatever its schema says.
AMOUNT_KEYS = ("limits", "requests")
AMOUNTS = Node(
    Shape.MAP, "object", custom=True, free_form=True, rest=Node(Shape.ANY, "quantity", custom=True, free_form=True)
)
