"""Turns differences into the edits that would undo them, and those into JSON patches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from kdrift_nb.analysis.classify import Comparison, Finding
from kdrift_nb.model.paths import Element, Mark, Path, Step, is_list_key
from kdrift_nb.model.values import Json, clone, holds_secret
from kdrift_nb.model.vocabulary import Change
from kdrift_nb.schema.elements import element_of
from kdrift_nb.schema.model import Node, Shape


@dataclass(slots=True)
class Edit:
    """Makes the value at `path` the declared one, or takes it away where none is declared."""

    path: Path
    value: Any
    findings: list[Finding] = field(default_factory=list)


# Where each list's elements were last seen, by the list's id. Only a hint: a list may have changed since.
Places = dict[int, dict[Element | None, int]]


def _slot(container: Any, step: Step, node: Node, places: Places) -> str | int | None:
    """The key or index at which a container holds a step, if it does."""
    if isinstance(container, dict) and isinstance(step, str):
        return step if container.get(step) is not None else None
    if isinstance(container, list) and isinstance(step, Element):
        hint = places.get(id(container), {}).get(step)
        if hint is None or hint >= len(container) or element_of(container[hint], node) != step:
            places[id(container)] = {element_of(item, node): n for n, item in enumerate(container)}
        return places[id(container)].get(step)
    return step if isinstance(container, list) and isinstance(step, int) and step < len(container) else None


def along(value: Any, node: Node, path: Path, places: Places | None = None) -> Iterator[tuple[Any, Node]]:
    """The value (or None) and the schema after each step."""
    for step in path:
        slot = _slot(value, step, node, {} if places is None else places)
        value, node = None if slot is None else value[slot], node.at(step)
        yield value, node


def edits_for(comparison: Comparison, chosen: Iterable[Finding]) -> list[Edit]:
    """Each edit is the least that can stand alone: a whole missing element, but one key of a missing map."""
    chosen = list(chosen)
    picked = set(map(id, chosen))
    # An undeclared subtree goes whole unless somebody's other additions are in it.
    occupied = {
        finding.leaf.trail.path[:length]
        for finding in comparison.findings
        if id(finding) not in picked and finding.change is not Change.SAME and finding.leaf.live is not None
        for length in range(1, len(finding.leaf.trail.path))
    }
    edits: dict[Path, Edit] = {}
    places: Places = {}
    for finding in chosen:
        path, value = _extent(comparison, finding, occupied, places)
        edits.setdefault(path, Edit(path, value)).findings.append(finding)
    return [e for e in edits.values() if not any(e.path[:n] in edits for n in range(1, len(e.path)))]


def _extent(comparison: Comparison, finding: Finding, occupied: set[Path], places: Places) -> tuple[Path, Any]:
    path = finding.leaf.trail.path
    declared = along(comparison.declared, comparison.node, path, places)
    live = along(comparison.record.live, comparison.node, path, places)
    for length, ((wanted, node), (found, _)) in enumerate(zip(declared, live, strict=True), 1):
        step, prefix = path[length - 1], path[:length]
        if length == len(path):
            break
        if found is None and (node.shape is Shape.STRUCT or not isinstance(step, str)):
            return prefix, wanted
        if wanted is None and found is not None:
            # A struct that is there by default, or a list that the server merges, keeps its other content.
            whole = not isinstance(step, str) or node.atomic or (node.shape is Shape.STRUCT and node.default is None)
            if is_list_key(path[: length + 1]) or (prefix not in occupied and (whole or node.shape is Shape.ANY)):
                return prefix, None
    return path, finding.leaf.declared


def patch(comparison: Comparison, edits: Sequence[Edit], *, guarded: bool = False) -> list[Json]:
    """JSON patch operations. `guarded` ones first test what they change, so that they fail once live has moved on."""
    return _run(_Patcher(comparison, comparison.record.live, guarded), edits).operations


def patched(comparison: Comparison, document: Json, edits: Sequence[Edit]) -> Json:
    """A copy of one side's object with the edits made."""
    return dict(_run(_Patcher(comparison, document, False), edits).document)


def _run(patcher: "_Patcher", edits: Sequence[Edit]) -> "_Patcher":
    # Removals go from the end of a list, additions from its start, and the order is mended last.
    for edit in reversed([edit for edit in edits if edit.value is None]):
        patcher.put(edit)
    for edit in sorted((edit for edit in edits if edit.value is not None), key=lambda e: e.path[-1] is Mark.ORDER):
        patcher.put(edit)
    return patcher


class _Patcher:
    def __init__(self, comparison: Comparison, document: Json | None, guarded: bool) -> None:
        self.comparison = comparison
        self.guarded = guarded
        self.document: Any = clone(document)  # Kept in step with the operations, which shift positions.
        self.operations: list[Json] = []
        self.places: Places = {}
        self.tested: set[int] = set()

    def emit(self, op: str, pointer: str, value: Any = None) -> None:
        if op == "remove":
            self.operations.append({"op": op, "path": pointer})
        elif op == "test" and self.guarded and holds_secret(value):  # A digest would fail the test: check the rest.
            parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
            for slot, part in parts:
                self.emit(op, joined(pointer, slot), part)
        elif op != "test" or self.guarded:
            self.operations.append({"op": op, "path": pointer, "value": clone(value)})

    def is_untested(self, container: Any) -> bool:
        """True once: after its first test, only this patch changes a container."""
        was_tested = id(container) in self.tested
        self.tested.add(id(container))
        return not was_tested

    def put(self, edit: Edit) -> None:
        container, wanted, node, pointer = self.document, self.comparison.declared, self.comparison.node, ""
        for depth, step in enumerate(edit.path):
            if step is Mark.ORDER:
                self.reorder(container, wanted, node, pointer)
                return
            last = depth == len(edit.path) - 1
            slot = _slot(container, step, node, self.places)
            if slot is None:
                if edit.value is not None:
                    self.add(container, wanted, node, pointer, step, _wrapped(edit.path[depth + 1 :], edit.value))
                return
            pointer = joined(pointer, slot)
            if last:
                self.emit("test", pointer, container[slot])
                self.emit("remove" if edit.value is None else "replace", pointer, edit.value)
                if edit.value is None:
                    del container[slot]
                else:
                    container[slot] = clone(edit.value)
                return
            if isinstance(step, Element) and self.is_untested(container[slot]):  # A patch goes by position.
                for key in (key for key, _ in step.pairs if key in container[slot]):
                    self.emit("test", joined(pointer, key), container[slot][key])
            elif isinstance(step, int) and self.is_untested(container[slot]):
                self.emit("test", pointer, container[slot])
            container, wanted, node = (
                container[slot],
                next(along(wanted, node, (step,), self.places))[0],
                node.at(step),
            )

    def add(self, container: Any, wanted: Any, node: Node, pointer: str, step: Step, value: Any) -> None:
        if isinstance(container, dict):
            self.emit("test", joined(pointer, str(step)), None)  # Passes where the key is absent.
            self.emit("add", joined(pointer, str(step)), value)
            container[step] = clone(value)
            return
        position = len(container)
        if isinstance(step, Element):  # It goes after the nearest declared element before it.
            earlier = {element_of(item, node) for item in wanted[: _slot(wanted, step, node, self.places)]}
            position = max((n + 1 for n, item in enumerate(container) if element_of(item, node) in earlier), default=0)
        if self.is_untested(container):
            self.emit("test", pointer, container)
        self.emit("add", joined(pointer, position), value)
        container.insert(position, clone(value))

    def reorder(self, container: list[Any], wanted: list[Any], node: Node, pointer: str) -> None:
        rank = {element_of(item, node): n for n, item in enumerate(wanted)}
        places = [n for n, item in enumerate(container) if element_of(item, node) in rank]
        self.emit("test", pointer, container)
        ordered = sorted((container[n] for n in places), key=lambda item: rank[element_of(item, node)])
        moved = dict(zip(places, ordered, strict=True))
        for place, item in enumerate([moved.get(n, item) for n, item in enumerate(container)]):
            now = next(n for n, other in enumerate(container) if other is item)
            if now != place:
                self.operations.append({"op": "move", "from": joined(pointer, now), "path": joined(pointer, place)})
                container.insert(place, container.pop(now))


def joined(pointer: str, slot: str | int) -> str:
    return f"{pointer}/{str(slot).replace('~', '~0').replace('/', '~1')}"


def _wrapped(path: Path, value: Any) -> Any:
    for step in reversed(path):
        value = {step: value} if isinstance(step, str) else [value]
    return value
