"""Finds the value at a path in one side's object."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from kdrift_nb.model.paths import Element, FieldPath, Shifted, Step
from kdrift_nb.schema.lists import element_of
from kdrift_nb.schema.node import Node


class Side(Enum):
    """Which of an aligned element's two positions applies."""

    DECLARED = auto()
    LIVE = auto()


class Lookup:
    """Remembers where each list's elements are, so that many paths into one list take one pass over it.

    The lists must not change meanwhile.
    """

    def __init__(self) -> None:
        # By the list's id. The list is kept, so that no other takes its id.
        self._positions: dict[int, tuple[list[Any], dict[Element | None, int]]] = {}

    def slot(self, container: Any, step: Step, node: Node, side: Side) -> str | int | None:
        """The key or index at which a container holds a step, if it does."""
        if isinstance(container, dict) and isinstance(step, str):
            return step if container.get(step) is not None else None
        if not isinstance(container, list):
            return None
        if isinstance(step, Element):
            return self._position(container, step, node)
        position: Step | None = step
        if isinstance(step, Shifted):
            position = step.declared if side is Side.DECLARED else step.live
        return position if isinstance(position, int) and position < len(container) else None

    def _position(self, items: list[Any], key: Element, node: Node) -> int | None:
        if id(items) not in self._positions:
            self._positions[id(items)] = items, {element_of(item, node): n for n, item in enumerate(items)}
        return self._positions[id(items)][1].get(key)

    def child(self, container: Any, step: Step, node: Node, side: Side) -> Any:
        slot = self.slot(container, step, node, side)
        return None if slot is None else container[slot]

    def along(self, value: Any, node: Node, path: FieldPath, side: Side) -> Iterator[tuple[Any, Node]]:
        """The value (or None) and the schema after each step."""
        for step in path:
            value, node = self.child(value, step, node, side), node.at(step)
            yield value, node

    def slots(self, value: Any, node: Node, path: FieldPath, side: Side) -> FieldPath:
        """The path as keys and positions, as far as the value has it."""
        found = []
        for step in path:
            if (slot := self.slot(value, step, node, side)) is None:
                break
            found.append(slot)
            value, node = value[slot], node.at(step)
        return tuple(found)

    def value_at(self, value: Any, node: Node, path: FieldPath, side: Side) -> Any:
        for step in path:
            value, node = self.child(value, step, node, side), node.at(step)
        return value


def nodes_along(node: Node, path: FieldPath) -> Iterator[Node]:
    """The schema after each step."""
    for step in path:
        node = node.at(step)
        yield node
