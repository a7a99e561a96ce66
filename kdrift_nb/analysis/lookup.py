"""Finds the value at a path in one side's object."""

from collections.abc import Iterator
from typing import Any

from kdrift_nb.model.paths import Element, Path, Step
from kdrift_nb.schema.elements import element_of
from kdrift_nb.schema.model import Node


class Lookup:
    """Remembers where each list's elements were last seen, so that many paths into one list take one pass over it."""

    def __init__(self) -> None:
        self._positions: dict[int, dict[Element | None, int]] = {}  # By the list's id. The list may have changed since.

    def slot(self, container: Any, step: Step, node: Node) -> str | int | None:
        """The key or index at which a container holds a step, if it does."""
        if isinstance(container, dict) and isinstance(step, str):
            return step if container.get(step) is not None else None
        if not isinstance(container, list):
            return None
        if isinstance(step, Element):
            return self._position(container, step, node)
        return step if isinstance(step, int) and step < len(container) else None

    def _position(self, items: list[Any], key: Element, node: Node) -> int | None:
        hint = self._positions.get(id(items), {}).get(key)
        if hint is None or hint >= len(items) or element_of(items[hint], node) != key:
            self._positions[id(items)] = {element_of(item, node): position for position, item in enumerate(items)}
        return self._positions[id(items)].get(key)

    def child(self, container: Any, step: Step, node: Node) -> Any:
        slot = self.slot(container, step, node)
        return None if slot is None else container[slot]


def along(value: Any, node: Node, path: Path, lookup: Lookup | None = None) -> Iterator[tuple[Any, Node]]:
    """The value (or None) and the schema after each step."""
    lookup = lookup or Lookup()
    for step in path:
        value, node = lookup.child(value, step, node), node.at(step)
        yield value, node
