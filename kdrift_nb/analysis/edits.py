"""Turns differences into the edits that would undo them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kdrift_nb.analysis.comparison import FieldFindings
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.lookup import Side
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.model.paths import FieldPath, is_list_key
from kdrift_nb.model.vocabulary import Change
from kdrift_nb.schema.model import Node, Shape


class Edit(NamedTuple):
    """Makes the value at `path` the declared one, or takes it away where none is declared."""

    path: FieldPath
    value: Any
    findings: Sequence[Finding] = ()


def edits_for(comparison: FieldFindings, chosen: Iterable[Finding]) -> list[Edit]:
    """Each edit is the least that can stand alone: a whole missing element, but one key of a missing map."""
    chosen = list(chosen)
    occupied = _parents_of_other_differences(comparison, chosen)
    values: dict[FieldPath, Any] = {}
    findings: dict[FieldPath, list[Finding]] = defaultdict(list)
    for finding in chosen:
        path, value = _extent(comparison.subject, finding.leaf, occupied)
        values.setdefault(path, value)
        findings[path].append(finding)
    outermost = (path for path in values if not any(path[:length] in values for length in range(1, len(path))))
    return [Edit(path, values[path], findings[path]) for path in outermost]


def _parents_of_other_differences(comparison: FieldFindings, chosen: list[Finding]) -> set[FieldPath]:
    """An undeclared subtree is removed whole, unless a live difference that was not chosen is in it."""
    chosen_ids = set(map(id, chosen))
    parents: set[FieldPath] = set()
    for finding in comparison.findings:
        if finding.change is not Change.SAME and finding.leaf.live is not None and id(finding) not in chosen_ids:
            path = finding.leaf.trail.path
            parents.update(path[:length] for length in range(1, len(path)))
    return parents


def _extent(subject: Subject, leaf: Leaf, occupied: set[FieldPath]) -> tuple[FieldPath, Any]:
    """The path and the value of the edit that undoes a leaf's difference."""
    path = leaf.trail.path
    declared = subject.lookup.along(subject.declared, subject.node, path[:-1], Side.DECLARED)
    live = subject.lookup.along(subject.record.live, subject.node, path[:-1], Side.LIVE)
    for length, ((wanted, node), (found, _)) in enumerate(zip(declared, live, strict=True), 1):
        parent = path[:length]
        is_element = not isinstance(parent[-1], str)
        if found is None and (is_element or node.shape is Shape.STRUCT):
            return parent, wanted
        if wanted is None and found is not None:
            if is_list_key(path[: length + 1]):
                return parent, None
            if parent not in occupied and (is_element or _goes_whole(node)):
                return parent, None
    return path, leaf.declared


def _goes_whole(node: Node) -> bool:
    """A struct that is there by default, or a list that the server merges, keeps its other content."""
    return node.atomic or node.shape is Shape.ANY or (node.shape is Shape.STRUCT and node.default is None)
