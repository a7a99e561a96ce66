"""Reads and writes a rules file. The caller checks the values, and this module finds the line of a refused one."""

from collections.abc import Callable
from typing import Any, TypeVar

import yaml

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import check_keys
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.io.files import FilePath, read_bytes, written_atomically
from kdrift_nb.io.yaml_builder import Document, Place
from kdrift_nb.io.yaml_writer import QuotingDumper

T = TypeVar("T")

_KEYS = ("computed_fields", "ignore", "people", "controllers", "subresources")
_NO_WRAPPING = 10**6


def read_rules_file(path: FilePath, build: Callable[..., T]) -> list[T]:
    """Calls `build` for each document, with its keys as arguments. An error gets the file's name and the line."""
    outline: list[Place] = []
    built = []
    for document in parse_documents(read_bytes(path), str(path), outline):
        try:
            built.append(build(**_arguments(document.value)))
        except KdriftError as error:
            raise KdriftError(f"{path}, line {_line_of_error(document, outline, build)}: {error}") from None
    return built


def write_rules_file(path: FilePath, document: dict[str, Any]) -> None:
    text = yaml.dump(document, Dumper=QuotingDumper, sort_keys=False, allow_unicode=True, width=_NO_WRAPPING)
    with written_atomically(path) as file:
        file.write(text.encode())


def _arguments(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise KdriftError(f"Rules are a map with any of {', '.join(_KEYS)}.")
    check_keys(value, _KEYS, "The map")
    return {key: item for key, item in value.items() if item is not None}


def _line_of_error(document: Document, outline: list[Place], build: Callable[..., object]) -> int:
    refused = _first_refused(document.value, build)
    for place in outline:
        if place.line >= document.line and place.value == refused:
            return place.line
    return document.line


def _first_refused(document: Any, build: Callable[..., object]) -> Any:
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


def _is_refused(document: dict[str, Any], build: Callable[..., object]) -> bool:
    try:
        build(**_arguments(document))
    except KdriftError:
        return True
    return False
