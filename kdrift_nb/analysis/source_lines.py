"""Which line of its source file a field is at.

A snapshot keeps the lines of only those fields that differ. Their paths give list elements by position, so that they
hold no value and stay the same when secrets are hidden.
"""

from collections.abc import Callable
from itertools import repeat
from typing import Any, NamedTuple

from kdrift_nb.analysis.classify import preview_apply
from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.model.paths import FieldPath, Trail, print_path
from kdrift_nb.model.records import Location, Record
from kdrift_nb.model.vocabulary import Change, Ignored
from kdrift_nb.schema.equality import equal
from kdrift_nb.schema.node import Node, Zero


class FilePlace(NamedTuple):
    """Where in a repository an object is declared, or what changes it."""

    file: str
    line: int = 1
    find_line: Callable[[FieldPath], int | None] | None = None  # Where the file has the object's own text.

    def noted_in(self, location: Location) -> Location:
        return location.replaced(file=self.file, line=self.line)


def with_place(record: Record, node: Node, find_place: Callable[[], FilePlace | None]) -> Record:
    """Finding a place takes time, so it is done only for an object that a report may show."""
    if not ((record.error or _may_differ(record, node)) and (place := find_place())):
        return record
    record = record.replaced(location=place.noted_in(record.location))
    return with_field_lines(record, node, place.find_line) if place.find_line else record


def with_field_lines(record: Record, node: Node, find_line: Callable[[FieldPath], int | None]) -> Record:
    if record.error or record.declared is None or not _may_differ(record, node):
        return record
    paths: set[FieldPath] = {()}
    if record.live is not None:
        findings = preview_apply(record, node).findings
        differing = (
            one for one in findings if one.change is not Change.SAME and one.ignored is not Ignored.BOOKKEEPING
        )
        lookup = Lookup()
        paths = {lookup.slots(record.declared, node, one.leaf.trail.path, Side.DECLARED) for one in differing}
    lines = sorted((print_path(path), line) for path in paths if (line := find_line(path)))
    return record.replaced(location=record.location.replaced(field_lines=tuple(lines)))


def line_of(record: Record, node: Node, trail: Trail) -> int | None:
    """For a field that the source does not declare, it is the line of the nearest one above it that it does."""
    path = print_path(Lookup().slots(record.declared, node, trail.path, Side.DECLARED))
    return next((line for text, line in record.location.field_lines if text == path), record.location.line)


def _may_differ(record: Record, node: Node) -> bool:
    """This saves a walk of each object that only its deployer has written, and that an apply would leave as it is."""
    writers = {manager.name for manager in record.metadata.managers if manager.subresource != "status"}
    if record.live is None or len(writers) > 1:
        return True
    if record.dry_run is None:
        return not _is_within(record.declared, record.live, node)
    return record.dry_run != record.live


def _is_within(declared: Any, live: Any, node: Node) -> bool:
    """Whether live has all that is declared, in the same order."""
    if isinstance(declared, dict) and isinstance(live, dict):
        return all(_is_within(value, live.get(key), node.at(key)) for key, value in declared.items())
    if isinstance(declared, list) and isinstance(live, list):
        return len(declared) == len(live) and all(map(_is_within, declared, live, repeat(node.item())))
    if live is None:
        return not declared and node.zero is Zero.DROPPED
    return equal(declared, live, node)
