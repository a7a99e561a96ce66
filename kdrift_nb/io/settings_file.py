"""Files of settings, whose values the caller checks. This module finds the line of one that is refused."""

from collections.abc import Callable
from typing import Any, TypeVar

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.io.yaml_builder import Document, OutlineEntry

T = TypeVar("T")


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
