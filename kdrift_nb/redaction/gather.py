"""Gathers the secrets of one record, to be looked for in every record."""

from collections.abc import Sequence
from typing import Any

from kdrift_nb.model.paths import Path
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, scalars, text_of
from kdrift_nb.redaction.fields import fields_of, slots_named_by
from kdrift_nb.redaction.secret_objects import values_of
from kdrift_nb.schema.model import Node

# A Secret also holds user names and ports. From this length on, its values are looked for in other objects too.
_DISTINCTIVE = 16


def sides_of(record: Record) -> list[Json]:
    """Each distinct object in the record."""
    sides = (record.declared, record.live, record.dry_run, record.previous, record.metadata.last_applied)
    return list({id(side): side for side in sides if side}.values())


def distinctive_values(record: Record) -> set[Any]:
    """The long values of a Secret."""
    if not record.ref.gvk.is_secret:
        return set()
    sides = sides_of(record)
    values = {value for side in sides for value in values_of(side)}
    # The base64 of a short value is long, and stands for a short value all the same.
    encoded = {text for side in sides for text in scalars(side.get("data"))}
    return {value for value in values - encoded if len(text_of(value)) >= _DISTINCTIVE}


def marked_values(record: Record, node: Node, patterns: Sequence[Path]) -> list[Any]:
    """The values that sensitive paths cover."""
    sides = sides_of(record)
    marked = slots_named_by(patterns, sides)
    if not marked:
        return []
    return [value for found in fields_of(sides, node, marked) if found.is_marked for value in found.values]


def matching_patterns(record: Record, patterns: Sequence[Path]) -> set[Path]:
    return {pattern for pattern in patterns if slots_named_by([pattern], sides_of(record))}
