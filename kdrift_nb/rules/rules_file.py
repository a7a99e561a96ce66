"""Reads and writes a rules file."""

from collections.abc import Callable
from typing import Any, TypeVar

import yaml

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import check_keys
from kdrift_nb.io.files import FilePath, written_atomically
from kdrift_nb.io.settings_file import parse_settings
from kdrift_nb.io.yaml_writer import QuotingDumper

T = TypeVar("T")

_KEYS = ("computed_fields", "ignore", "people", "controllers", "subresources")
_NO_WRAPPING = 10**6


def parse_rules_file(data: bytes, name: str, build: Callable[..., T]) -> list[T]:
    """Calls `build` for each document, with its keys as arguments."""
    return parse_settings(data, name, lambda document: build(**_arguments(document)))


def write_rules_file(path: FilePath, document: dict[str, Any]) -> None:
    with written_atomically(path) as file:
        file.write(as_yaml(document).encode())


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=QuotingDumper, sort_keys=False, allow_unicode=True, width=_NO_WRAPPING)


def _arguments(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise KdriftError(f"Rules are a map with any of {', '.join(_KEYS)}.")
    check_keys(value, _KEYS, "The map")
    return {key: item for key, item in value.items() if item is not None}
