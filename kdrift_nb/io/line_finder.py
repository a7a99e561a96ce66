"""Finds the line of a value in a file of YAML or JSON documents. It parses only a document that is asked for."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import yaml

from kdrift_nb.io import go_yaml
from kdrift_nb.io.documents import decode
from kdrift_nb.io.yaml_builder import Document


class LineFinder:
    def __init__(self, data: bytes, documents: Sequence[Document]) -> None:
        self._data = data
        self._ends: dict[int, int] = dict(pairwise(document.line for document in documents))
        self._roots: dict[int, Any] = {}

    @cached_property
    def _lines(self) -> list[str]:
        return go_yaml.as_kubectl_splits(decode(self._data, "")).split("\n")

    def line(self, document_line: int, path: Iterable[object]) -> int:
        """Of the last key or position of the path that is in the document which starts at that line."""
        node, offset = self._root(document_line), 0
        for step in path:
            if not (found := _child(node, step)):
                break
            start, node = found
            offset = start.start_mark.line
        return document_line + offset

    def _root(self, start: int) -> Any:
        """None for the few texts that kubectl reads and libyaml does not."""
        if start not in self._roots:
            end = self._ends.get(start, len(self._lines) + 1)
            try:
                self._roots[start] = next(
                    yaml.compose_all("\n".join(self._lines[start - 1 : end - 1]), yaml.CSafeLoader)
                )
            except (yaml.YAMLError, UnicodeError, StopIteration):
                self._roots[start] = None
        return self._roots[start]


def _child(node: Any, step: object) -> tuple[Any, Any] | None:
    """The node at which the step is written, and the node of its value."""
    if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
        return node.value[step], node.value[step]
    if isinstance(node, yaml.MappingNode):
        for key, value in reversed(node.value):
            if key.value == step:
                return key, value
            if key.value == "<<":
                merged = value.value if isinstance(value, yaml.SequenceNode) else [value]
                if found := next(filter(None, (_child(one, step) for one in merged)), None):
                    return found
    return None
