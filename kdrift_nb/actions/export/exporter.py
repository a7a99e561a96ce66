"""What all exports share: which entries a tool can take, where their paths lie, and notes on what is lost."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from kdrift_nb.actions.export.syntax import is_glob, is_positional
from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.paths import Element, Mark, Path, Shifted, Trail, parse_path, print_path
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import to_json
from kdrift_nb.render.safe import comment
from kdrift_nb.results.result import Result
from kdrift_nb.rules.breadth import is_any_field
from kdrift_nb.rules.entry import IgnoreEntry
from kdrift_nb.rules.ruleset import entries_of
from kdrift_nb.schema.model import Node

ANY = "*"


class GroupKind(NamedTuple):
    """Either part may be `ANY`."""

    group: str
    kind: str


class Placement(NamedTuple):
    """Paths that give list elements by position."""

    by_object: dict[Ref, list[Path]]
    unplaced: list[Path]  # No audited manifest has these.


class Exporter:
    def __init__(self, result: Result, tool: str) -> None:
        """`tool` is the tool's name as the notes print it."""
        self.result = result
        self._tool = tool
        self._notes: list[str] = []

    def note(self, text: str) -> None:
        self._notes.append(text)

    def leave_out(self, entry: IgnoreEntry, why: str) -> None:
        self.note(f"Not exported: {to_json(entry.for_messages())}. {why}.")

    def with_notes(self, body: str) -> str:
        """The finished export: each distinct note as a comment, and then the body."""
        return "".join(f"{comment(note)}\n" for note in dict.fromkeys(self._notes)) + body

    def entries(self, *, can_ignore_managers: bool = False) -> Iterator[tuple[IgnoreEntry, list[Path]]]:
        """The ignore entries that the tool can take, each with its paths. `computed_fields` counts as one entry."""
        rules = self.result.rules
        if rules.people:
            people = to_json(rules.people)
            self.note(f"Not exported: people {people}. {self._tool} does not tell people from controllers.")
        if rules.controllers:
            controllers = to_json(rules.controllers)
            self.note(f"Not exported: controllers {controllers}. {self._tool} does not tell people from controllers.")
        if rules.subresources == "all":
            self.note(f'Not exported: subresources "all". {self._tool} cannot ignore writes by their subresource.')
        entries = list(entries_of(rules))
        if rules.computed_fields:
            entries.insert(0, IgnoreEntry(paths=rules.computed_fields))
        for entry in entries:
            if entry.has_expired(self.result.taken_at):
                self.leave_out(entry, "It has expired")
                continue
            limits = self._limits(entry, can_ignore_managers)
            if limits and not _may_be_widened(entry):
                self.leave_out(entry, f"{self._tool} cannot limit a path to {' or to '.join(limits)}")
            elif paths := self._paths(entry):
                self._note_widening(entry, limits)
                yield entry, paths

    def _limits(self, entry: IgnoreEntry, can_ignore_managers: bool) -> list[str]:
        """The entry's conditions that the tool has no words for. Only some tools can ignore all that a manager owns."""
        limits = []
        if entry.managers and (entry.paths or not can_ignore_managers):
            limits.append(f"the managers {to_json(entry.managers)}")
        if entry.value is not None:
            limits.append("one value")
        if entry.change is not None:
            limits.append(f'the change "{entry.change}"')
        return limits

    def _note_widening(self, entry: IgnoreEntry, limits: list[str]) -> None:
        if limits:
            self.note(
                f"Wider than the rule for {entry.kind} {entry.name}: {self._tool} cannot limit a path to "
                f"{' or to '.join(limits)}, so any difference at {', '.join(entry.paths)} is ignored."
            )
        if entry.value is not None:
            self.note(f"{self._tool} cannot pin a value: it ignores whatever a field holds.")
        if entry.expires is not None:
            self.note(
                f"Wider than {to_json(entry.for_messages())}: nothing expires in {self._tool}. "
                f"Remove it there after {entry.expires}."
            )

    def _paths(self, entry: IgnoreEntry) -> list[Path]:
        paths = []
        for path in map(parse_path, entry.paths or ["."]):
            if Mark.ORDER in path:
                self.note(f"Not exported: {print_path(path)}. {self._tool} cannot ignore a list's order alone.")
            elif any(isinstance(step, Shifted) for step in path):
                why = f"{self._tool} goes by position, and would ignore the source's element there too"
                self.note(f"Not exported: {print_path(path)}. {why}.")
            else:
                paths.append(path)
        return paths

    def matching(self, entry: IgnoreEntry) -> list[Ref]:
        """The audited objects that the entry's kind, namespace and name select."""
        return [ref for ref in self.result.refs.values() if entry.selects(ref)]

    def kinds(self, entry: IgnoreEntry) -> list[GroupKind]:
        """The kinds that an entry names, as the server spells them."""
        kind = entry.kind or ANY
        if kind == ANY:
            return [GroupKind(ANY, ANY)]
        audited = sorted({GroupKind(ref.gvk.group, ref.gvk.kind) for ref in self.matching(IgnoreEntry(kind=kind))})
        if is_glob(kind):
            self.note(f"The kind {kind} stands for the kinds that this audit has.")
            return audited
        if audited:
            return audited
        name, dot, group = kind.partition(".")
        return [GroupKind(group if dot else ANY, name)]

    def by_position(self, entry: IgnoreEntry, paths: list[Path], *, keep_unplaced: bool = False) -> Placement:
        """Each path as it lies in the manifest of each object that the entry selects.

        A path that no manifest has is left out with a note, unless `keep_unplaced` is set and it needs no lookup.
        """
        if not paths:
            return Placement({}, [])
        by_object: dict[Ref, list[Path]] = defaultdict(list)
        placed = set()
        for record, verdict in self.result.judged(map(str, self.matching(entry))):
            schema = self.result.schema(record.ref.gvk)
            for path in paths:
                for finding in verdict.findings:
                    position = _position_in_manifest(record, schema, finding.leaf.trail, path)
                    if position is not None:
                        by_object[record.ref].append(position)
                        placed.add(path)
        unplaced = []
        for path in dict.fromkeys(paths):
            if path in placed:
                continue
            if keep_unplaced and is_positional(path):
                unplaced.append(path)
            else:
                text = print_path(path)
                self.note(f"Not exported: {text}. {self._tool} needs a position, and no audited manifest has it.")
        if any(_has_list_position(found) for found in (*by_object.values(), unplaced)):
            self.note(f"{self._tool} addresses list elements by position. Check these again when a list changes.")
        return Placement({ref: list(dict.fromkeys(found)) for ref, found in by_object.items()}, unplaced)


def _may_be_widened(entry: IgnoreEntry) -> bool:
    """An entry that names one object and its paths, as an accepted finding does, is of use without its conditions.

    One that accepts only an object's absence is not: it would come to ignore all that is in the object.
    """
    if not entry.paths or is_glob(entry.kind or ANY) or is_glob(entry.name or ANY):
        return False
    return not (entry.is_pinned and any(map(is_any_field, entry.paths)))


def names_of(entry: IgnoreEntry) -> dict[str, str]:
    """The namespace and the name, where the entry has them."""
    names = {"namespace": entry.namespace, "name": entry.name}
    return {key: name for key, name in names.items() if name is not None}


def _position_in_manifest(record: Record, schema: Node, trail: Trail, pattern: Path) -> Path | None:
    """The part of the trail that the pattern matches, with a position in place of each list element's key.

    None if the pattern does not cover the trail, or if the manifest does not declare one of the elements.
    """
    if not trail.under(pattern):
        return None
    steps = trail.path[: len(pattern)]
    for step, (value, _) in zip(steps, Lookup().along(record.declared, schema, steps, Side.DECLARED), strict=True):
        if isinstance(step, Element | Shifted) and value is None:
            return None
    return tuple(step if position is None else position for step, position in zip(steps, trail.positions, strict=False))


def _has_list_position(paths: list[Path]) -> bool:
    return any(isinstance(step, int) for path in paths for step in path)
