"""Globs, JSON pointers and YAML lists, as more than one export needs them."""

from typing import NamedTuple

import yaml

from kdrift_nb.analysis.json_patch import joined
from kdrift_nb.io.yaml_writer import QuotingDumper
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.values import Json
from kdrift_nb.render.safe import comment


class ExportedItem(NamedTuple):
    """An element of the exported YAML list. The user's reason becomes a comment above it."""

    body: Json
    reason: str | None


def is_positional(path: FieldPath) -> bool:
    """Whether the path has only field names and list positions, as a JSON pointer does."""
    return all(isinstance(step, str | int) for step in path)


def json_pointer(path: FieldPath) -> str:
    return "".join(joined("", str(step)) for step in path)


def yaml_list(key: str, items: list[ExportedItem], indent: str = "") -> str:
    lines = [f"{key}:" if items else f"{key}: []"]
    for item in items:
        if item.reason:
            lines.append(comment(item.reason))
        lines.extend(yaml.dump([item.body], Dumper=QuotingDumper, sort_keys=False, width=10**6).splitlines())
    return "".join(f"{indent}{line}\n" for line in lines)
