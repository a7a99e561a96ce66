"""Finds lines in a YAML or JSON file: that of a field in a manifest, and that of a setting that is refused."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import yaml

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import yaml_reader
from kdrift_nb.io.yaml_reader import documents_text, parse_documents
from kdrift_nb.io.yaml_values import Document, OutlineEntry

T = TypeVar("T")


class LineFinder:
    def __init__(self, data: bytes, documents: Sequence[Document]) -> None:
        self._data = data
        self._ends: dict[int, int] = dict(pairwise(document.line for document in documents))
        self._roots: dict[int, Any] = {}

    @cached_property
    def _lines(self) -> list[str]:
        return yaml_reader.as_kubectl_splits(documents_text(self._data, "")).split("\n")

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


def parse_settings(data: bytes, name: str, build: Callable[[Any], T]) -> list[T]:
    """Calls `build` with each document. An error gets the file's name and the line."""
    outline: list[OutlineEntry] = []
    built = []
    for document in parse_documents(data, name, outline):
        try:
            built.append(build(document.value))
        except KdriftError as error:
            raise KdriftError(f"{name}, line {_line_of_error(document, outline, build)}: {error}") from None
    return built


def _line_of_error(document: Document, outline: list[OutlineEntry], build: Callable[[Any], object]) -> int:
    refused = _first_refused(document.value, build)
    for place in outline:
        if place.line >= document.line and place.value == refused:
            return place.line
    return document.line


def _first_refused(document: Any, build: Callable[[Any], object]) -> Any:
    """The first key, or item of a list, that is refused when it stands alone."""
    if not isinstance(document, dict):
        return None
    for key, value in document.items():
        if isinstance(value, list):
            if _is_refused({key: None}, build):
                return key
            for item in value:
                if _is_refused({key: [item]}, build):
                    return item
        elif _is_refused({key: value}, build):
            return key
    return None


def _is_refused(document: dict[str, Any], build: Callable[[Any], object]) -> bool:
    try:
        build(document)
    except KdriftError:
        return True
    return False
