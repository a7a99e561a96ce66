"""What all exports share: which entries a tool can take, where their paths lie, and notes on what is lost."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import yaml

from kdrift_nb.analysis.json_patch import joined
from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.io.yaml_writer import QuotingDumper
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.paths import Element, FieldPath, Mark, Shifted, Step, Trail, parse_path, print_path, step_matches
from kdrift_nb.model.values import Json, to_json
from kdrift_nb.render.safe import comment
from kdrift_nb.results.result import Result
from kdrift_nb.rules.entries import IgnoreEntry, is_any_field, is_glob, literal

ANY = "*"


class GroupKind(NamedTuple):
    """Either part may be `ANY`."""

    group: str
    kind: str


class Placement(NamedTuple):
    """Paths that give list elements by position."""

    by_object: dict[Ref, list[FieldPath]]
    unplaced: list[FieldPath]  # No audited manifest has these.


class Exporter:
    def __init__(self, result: Result, tool: str) -> None:
        """`tool` is the tool's name as the notes print it."""
        self.result = result
        self._tool = tool
        self._notes: list[str] = []
        self._refs: dict[tuple[str | None, str | None], list[Ref]] = defaultdict(list)  # None is any.
        for ref in result.refs.values():
            for key in product((None, ref.namespace), (None, ref.name)):
                self._refs[key].append(ref)
        self._lookup = Lookup()
        self._trees: dict[Ref, tuple[Json | None, Branch]] = {}

    def note(self, text: str) -> None:
        self._notes.append(text)

    def leave_out(self, entry: IgnoreEntry, why: str) -> None:
        self.note(f"Not exported: {to_json(entry.for_messages())}. {why}.")

    def with_notes(self, body: str) -> str:
        """The finished export: each distinct note as a comment, and then the body."""
        return "".join(f"{comment(note)}\n" for note in dict.fromkeys(self._notes)) + body

    def entries(self, *, can_ignore_managers: bool = False) -> Iterator[tuple[IgnoreEntry, list[FieldPath]]]:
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
        entries = list(rules.entries)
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

    def _paths(self, entry: IgnoreEntry) -> list[FieldPath]:
        paths = []
        for path in map(parse_path, entry.paths or ["."]):
            if Mark.ORDER in path:
                self.note(f"Not exported: {print_path(path)}. {self._tool} cannot ignore a list's order alone.")
            elif Mark.DEEP in path:
                self.note(f"Not exported: {print_path(path)}. {self._tool} has no step for any depth.")
            elif any(isinstance(step, Shifted) for step in path):
                why = f"{self._tool} goes by position, and would ignore the source's element there too"
                self.note(f"Not exported: {print_path(path)}. {why}.")
            else:
                paths.append(path)
        return paths

    def matching(self, entry: IgnoreEntry) -> list[Ref]:
        """The audited objects that the entry's kind, namespace and name select."""
        return [
            ref for ref in self._refs.get((literal(entry.namespace), literal(entry.name)), ()) if entry.selects(ref)
        ]

    def kinds(self, entry: IgnoreEntry) -> list[GroupKind]:
        """The kinds that an entry names, as the server spells them."""
        kind = entry.kind or ANY
        if kind == ANY:
            return [GroupKind(ANY, ANY)]
        of_kind = IgnoreEntry(kind=kind)
        audited = sorted(
            {GroupKind(gvk.group, gvk.kind) for gvk in self.result.kinds if of_kind.selects(Ref(gvk, "", ""))}
        )
        if is_glob(kind):
            self.note(f"The kind {kind} stands for the kinds that this audit has.")
            return audited
        if audited:
            return audited
        name, dot, group = kind.partition(".")
        return [GroupKind(group if dot else ANY, name)]

    def by_position(self, entry: IgnoreEntry, paths: list[FieldPath], *, keep_unplaced: bool = False) -> Placement:
        """Each path as it lies in the manifest of each object that the entry selects.

        A path that no manifest has is left out with a note, unless `keep_unplaced` is set and it needs no lookup.
        """
        if not paths:
            return Placement({}, [])
        by_object: dict[Ref, list[FieldPath]] = defaultdict(list)
        placed = set()
        for ref in self.matching(entry):
            for path in paths:
                for position in self._positions_in_manifest(ref, path):
                    by_object[ref].append(position)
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

    def _positions_in_manifest(self, ref: Ref, pattern: FieldPath) -> Iterator[FieldPath]:
        """Each path that the pattern matches, with a position in place of each list element's key.

        There is none for a path through an element that the manifest does not declare.
        """
        if ref not in self._trees:
            [(record, verdict)] = self.result.judged([str(ref)])
            self._trees[ref] = record.declared, Branch.of(finding.leaf.trail for finding in verdict.findings)
        declared, tree = self._trees[ref]
        for branch in tree.at(pattern) if tree.left else ():
            along = self._lookup.along(declared, self.result.schema(ref.gvk), branch.steps, Side.DECLARED)
            steps = zip(branch.steps, along, strict=True)
            if not any(isinstance(step, Element | Shifted) and value is None for step, (value, _) in steps):
                yield tuple(step if at is None else at for step, at in zip(branch.steps, branch.positions, strict=True))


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


def _has_list_position(paths: list[FieldPath]) -> bool:
    return any(isinstance(step, int) for path in paths for step in path)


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


class Branch:
    """The leaves at and below one path."""

    def __init__(
        self, steps: FieldPath = (), positions: tuple[int | None, ...] = (), parent: "Branch | None" = None
    ) -> None:
        self.steps = steps
        self.positions = positions
        self.left = 0  # Of its leaves, those that `remove` has not taken.
        self._parent = parent
        self._children: dict[tuple[Step, int | None], Branch] = {}
        self._by_hint: dict[object, list[Branch]] = defaultdict(list)

    @classmethod
    def of(cls, leaves: Iterable[Trail]) -> "Branch":
        root = cls()
        for leaf in leaves:
            branch = root
            branch.left += 1
            for step, position in zip(leaf.path, leaf.positions, strict=True):
                branch = branch._child(step, position)
                branch.left += 1
        return root

    def _child(self, step: Step, position: int | None) -> "Branch":
        if (step, position) not in self._children:
            child = self._children[step, position] = Branch((*self.steps, step), (*self.positions, position), self)
            for hint in {position, *(step.pairs if isinstance(step, Element) else [step])}:
                self._by_hint[hint].append(child)
        return self._children[step, position]

    def at(self, pattern: FieldPath) -> Iterator["Branch"]:
        """The branches whose path the pattern matches."""
        if not pattern:
            yield self
            return
        wanted = pattern[0]
        hint = wanted.pairs[0] if isinstance(wanted, Element) else wanted
        for child in self._children.values() if wanted is Mark.ANY else self._by_hint.get(hint, ()):
            if step_matches(wanted, child.steps[-1], child.positions[-1]):
                yield from child.at(pattern[1:])

    def remove(self) -> None:
        above = self._parent
        while above:
            above.left -= self.left
            above = above._parent
        self._empty()

    def _empty(self) -> None:
        if self.left:
            self.left = 0
            for child in self._children.values():
                child._empty()
