"""Turns differences into the edits that would undo them, and edits into JSON patch operations (RFC 6902)."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kdrift_nb.analysis.classify import FieldFindings
from kdrift_nb.analysis.findings import Finding, Leaf
from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.model.markers import holds_secret
from kdrift_nb.model.paths import Element, FieldPath, Mark, Shifted, Step, is_list_key
from kdrift_nb.model.values import Json, clone, members
from kdrift_nb.model.vocabulary import Change
from kdrift_nb.schema.lists import element_of
from kdrift_nb.schema.node import Node, Shape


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


def json_patch(subject: Subject, edits: Sequence[Edit], *, guarded: bool = False) -> list[Json]:
    """`guarded` operations first test what they change, so that they fail once the live object has changed."""
    patcher = _Patcher(subject, subject.record.live, guarded)
    patcher.make_all(edits)
    return patcher.operations


def patched(subject: Subject, document: Json, edits: Sequence[Edit]) -> Json:
    """A copy of one side's object with the edits made."""
    patcher = _Patcher(subject, document, guarded=False)
    patcher.make_all(edits)
    return dict(patcher.document)


def joined(pointer: str, slot: str | int) -> str:
    return f"{pointer}/{str(slot).replace('~', '~0').replace('/', '~1')}"


class _Container(NamedTuple):
    """A container in the document, with what the source declares there."""

    container: Any
    declared: Any
    node: Node
    pointer: str


class _Patcher:
    def __init__(self, subject: Subject, document: Json | None, guarded: bool) -> None:
        self.subject = subject
        self.guarded = guarded
        self.document: Any = clone(document)  # Kept in step with the operations, which shift positions.
        self.operations: list[Json] = []
        self.lookup = Lookup()
        self.tested: set[int] = set()
        # For each list that the patch has reached, by its id: where each of its elements was at first.
        self.first_positions: dict[int, list[int | None]] = {}
        self.keys: dict[int, list[int]] = {}  # The same, with a number for the key that each element has now.
        self.numbers: dict[Element | None, int] = {}  # Numbers compare many times faster than keys.
        self.last_added: dict[int, tuple[int, int]] = {}  # The same, with one element's declared and live position.
        self.reached: list[Any] = []  # Keeps those lists alive, so that no new list takes one's id.

    def make_all(self, edits: Sequence[Edit]) -> None:
        """Removals go from the end of a list, additions from its start, and the order is fixed last."""
        removals = [edit for edit in edits if edit.value is None]
        others = sorted((edit for edit in edits if edit.value is not None), key=lambda e: e.path[-1] is Mark.ORDER)
        for edit in (*reversed(removals), *others):
            self.make(edit)

    def make(self, edit: Edit) -> None:
        place = _Container(self.document, self.subject.declared, self.subject.node, "")
        for depth, step in enumerate(edit.path, 1):
            if step is Mark.ORDER:
                self.reorder(place)
                return
            slot = self.slot(place, step)
            if slot is None:
                if edit.value is not None:
                    self.add(place, step, _wrapped(edit.path[depth:], edit.value))
                return
            if depth == len(edit.path):
                self.overwrite(place, slot, edit.value)
                return
            declared = self.lookup.child(place.declared, step, place.node, Side.DECLARED)
            place = _Container(place.container[slot], declared, place.node.at(step), joined(place.pointer, slot))
            if not isinstance(step, str):
                self.test_element(place, step)

    def slot(self, place: _Container, step: Step) -> str | int | None:
        """Where a step of the live object is by now."""
        if isinstance(step, Element) and isinstance(place.container, list):
            return self.position_of(step, place)
        if not isinstance(step, int | Shifted) or not isinstance(place.container, list):
            return self.lookup.slot(place.container, step, place.node, Side.LIVE)
        first = step.live if isinstance(step, Shifted) else step
        positions = self.positions_in(place.container)
        return positions.index(first) if first is not None and first in positions else None

    def positions_in(self, items: list[Any]) -> list[int | None]:
        if id(items) not in self.first_positions:
            self.first_positions[id(items)] = list(range(len(items)))
            self.reached.append(items)
        return self.first_positions[id(items)]

    def number_of(self, key: Element | None) -> int:
        return self.numbers.setdefault(key, len(self.numbers))

    def position_of(self, key: Element | None, place: _Container) -> int | None:
        try:
            return self.keys_in(place).index(self.number_of(key))
        except ValueError:
            return None

    def keys_in(self, place: _Container) -> list[int]:
        if id(place.container) not in self.keys:
            self.keys[id(place.container)] = [self.number_of(element_of(item, place.node)) for item in place.container]
            self.reached.append(place.container)
        return self.keys[id(place.container)]

    def overwrite(self, place: _Container, slot: str | int, value: Any) -> None:
        pointer = joined(place.pointer, slot)
        self.test(pointer, place.container[slot])
        if value is None:
            self.operations.append({"op": "remove", "path": pointer})
            if isinstance(slot, int):
                del self.positions_in(place.container)[slot], self.keys_in(place)[slot]
            del place.container[slot]
        else:
            self.operations.append({"op": "replace", "path": pointer, "value": clone(value)})
            place.container[slot] = clone(value)

    def add(self, place: _Container, step: Step, value: Any) -> None:
        if isinstance(place.container, dict):
            pointer = joined(place.pointer, str(step))
            self.test(pointer, None)  # This passes where the key is absent.
            place.container[step] = clone(value)
        else:
            position = self.position_for(place, step)
            pointer = joined(place.pointer, position)
            if self.is_first_visit(place.container):
                self.test(place.pointer, place.container)
            self.positions_in(place.container).insert(position, None)
            self.keys_in(place).insert(position, self.number_of(element_of(value, place.node)))
            place.container.insert(position, clone(value))
        self.operations.append({"op": "add", "path": pointer, "value": clone(value)})

    def position_for(self, place: _Container, step: Step) -> int:
        """A keyed element goes after the nearest element that the source declares before it."""
        if isinstance(step, Shifted):
            positions = enumerate(self.positions_in(place.container))
            later = (now for now, first in positions if first is not None and first >= step.insert_before)
            return next(later, len(place.container))
        if not isinstance(step, Element):
            return len(place.container)
        declared_at = self.lookup.slot(place.declared, step, place.node, Side.DECLARED)
        end = declared_at if isinstance(declared_at, int) else len(place.declared)
        start, after = self.last_added.get(id(place.container), (0, -1))  # That one is after all before it.
        if start > end:
            start, after = 0, -1
        earlier = (element_of(item, place.node) for item in place.declared[start:end])
        position = max([after, *(at for key in earlier if (at := self.position_of(key, place)) is not None)]) + 1
        self.last_added[id(place.container)] = end, position
        return position

    def reorder(self, place: _Container) -> None:
        """Puts the declared elements in the source's order. The others keep their positions."""
        items, _, node, pointer = place
        rank = {element_of(item, node): position for position, item in enumerate(place.declared)}
        positions = [position for position, item in enumerate(items) if element_of(item, node) in rank]
        in_order = sorted((items[position] for position in positions), key=lambda item: rank[element_of(item, node)])
        wanted = list(items)
        for position, item in zip(positions, in_order, strict=True):
            wanted[position] = item
        self.test(pointer, items)
        for target, item in enumerate(wanted):
            current = next(position for position, other in enumerate(items) if other is item)
            if current != target:
                self.operations.append(
                    {"op": "move", "from": joined(pointer, current), "path": joined(pointer, target)}
                )
                items.insert(target, items.pop(current))
        self.keys.pop(id(items), None)

    def test_element(self, element: _Container, step: Step) -> None:
        """A patch goes by position, so it first tests that the element there is still the same one."""
        if not self.is_first_visit(element.container):
            return
        if not isinstance(step, Element):
            self.test(element.pointer, element.container)
            return
        for key, _ in step.pairs:
            if key in element.container:
                self.test(joined(element.pointer, key), element.container[key])

    def test(self, pointer: str, value: Any) -> None:
        if not self.guarded:
            return
        if holds_secret(value):  # A digest would fail the test, so only the rest is tested.
            for slot, part in members(value):
                self.test(joined(pointer, slot), part)
        else:
            self.operations.append({"op": "test", "path": pointer, "value": clone(value)})

    def is_first_visit(self, container: Any) -> bool:
        """A container is tested once. After that, only this patch changes it."""
        is_first = id(container) not in self.tested
        self.tested.add(id(container))
        return is_first


def _wrapped(path: FieldPath, value: Any) -> Any:
    for step in reversed(path):
        value = {step: value} if isinstance(step, str) else [value]
    return value
