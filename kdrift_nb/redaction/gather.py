"""Walks the fields of one record on all its sides, and gathers its secrets, to be looked for in every record."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import orjson

from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.markers import ENCRYPTED, PLACEHOLDERS
from kdrift_nb.model.paths import Element, FieldPath, Mark, Shifted, Step, is_list_key
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, dig, members, scalars, text_of, to_json
from kdrift_nb.redaction import recognize, secret_objects
from kdrift_nb.redaction.search import LONG, Finder
from kdrift_nb.schema.lists import counterparts, element_of
from kdrift_nb.schema.node import Node

_SHORTEST_CREDENTIAL = 8  # Hiding a common word wherever it stands would tell everybody that it is the password.
_LONG_WORD = re.compile(rf"""[^\s"',;:=&<>()\[\]{{}}]{{{LONG},}}""")

Slot = tuple[Any, Any]  # A container, and a key or an index in it.
_IDENTITY = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))


def sides_of(record: Record) -> list[Json]:
    """Each distinct object in the record."""
    sides = (record.declared, record.live, record.dry_run, record.previous, record.metadata.last_applied)
    return list({id(side): side for side in sides if side}.values())


def long_texts(values: Iterable[Any]) -> set[str]:
    return {text for text in map(text_of, values) if len(text) >= LONG and text not in PLACEHOLDERS}


def of_declared(body: Json) -> set[str]:
    """What to look for, of an object that may be of any kind."""
    is_secret = Gvk.of(str(body.get("apiVersion")), str(body.get("kind"))).is_secret
    return of_secret([body]) if is_secret else set()


def of_secret(sides: list[Json]) -> set[str]:
    """A Secret's long values, the passwords inside them, and the parts of them that its annotations repeat."""
    values = long_texts(value for side in sides for value in secret_objects.values_of(secret_objects.folded(side)))
    passwords = long_texts(part for value in values for part in recognize.secrets_in_text(value))
    annotations = {
        text
        for side in sides
        for key, text in members(dig(side, "metadata", "annotations"))
        if isinstance(text, str) and not secret_objects.is_copy(text)
    }
    return values | passwords | set(_repeated_parts(annotations, values))


def _repeated_parts(annotations: set[str], values: set[str]) -> Iterator[str]:
    parts = {word for text in annotations for word in _LONG_WORD.findall(text)} | long_texts(annotations)
    if not parts or not any(map(Finder(parts).is_in, values)):
        parts = set()  # Most annotations repeat nothing, which one search shows.
    yield from (part for part in parts if any(map(Finder([part]).is_in, values)))
    for text in long_texts(annotations):
        yield from (word for value in values for word in _LONG_WORD.findall(value) if word in text)


class Field(NamedTuple):
    path: FieldPath
    node: Node
    slots: list[Slot]
    is_marked: bool  # A sensitive path covers it on some side.
    in_encrypted_list: bool  # In a list with encrypted values and no keys to tell which live elements those are.

    @property
    def values(self) -> list[Any]:
        return [container[key] for container, key in self.slots]


def encrypted_in(field: Field) -> list[Any]:
    """A field that is encrypted in the source is secret on every side."""
    values = list(scalars(field.values))
    return values if ENCRYPTED in values or field.in_encrypted_list else []


def recognized_in(field: Field, places: recognize.Places) -> Iterator[recognize.Recognized]:
    """What `places` has at this field, or below it where the sides differ in type."""
    slots = list(field.slots)
    while places and slots:
        container, key = slots.pop()
        if found := places.get((id(container), key)):
            yield found
        slots += ((container[key], below) for below, _ in members(container[key]))


def recognized_values(record: Record, node: Node, line: bytes) -> set[Any]:
    """The secrets that nobody marked. `line` is the record as JSON."""
    sides = sides_of(record)
    values: set[Any] = set()
    if ENCRYPTED.encode() in line:
        values.update(value for field in fields_of(sides, node, ()) for value in encrypted_in(field))
    distinct = [side for position, side in enumerate(sides) if side not in sides[:position]]
    if recognize.may_be_in(orjson.dumps(distinct)):
        for found in recognize.secrets_in_objects(distinct).values():
            values.update(found.parts[: recognize.MOST_PARTS])
    return values


def of_credentials(credentials: Iterable[str | bytes | None]) -> set[str]:
    """What to look for, of the audit's own tokens, passwords and keys. Of PEM, only the private key is secret."""
    texts = set()
    for given in filter(None, credentials):
        try:
            text = given if isinstance(given, str) else given.decode()
        except UnicodeDecodeError:
            assert isinstance(given, bytes)
            texts |= {given.hex(), base64.b64encode(given).decode()}
        else:
            texts |= set(recognize.secrets_in_text(text)) if "-----BEGIN " in text else {text.strip()}
    return {text for text in texts if len(text) >= _SHORTEST_CREDENTIAL}


def marked_values(record: Record, node: Node, patterns: Sequence[FieldPath]) -> list[Any]:
    """The values that sensitive paths cover."""
    sides = sides_of(record)
    marked = slots_named_by(patterns, sides)
    if not marked:
        return []
    return [value for found in fields_of(sides, node, marked) if found.is_marked for value in found.values]


def matching_patterns(record: Record, patterns: Sequence[FieldPath]) -> set[FieldPath]:
    return {pattern for pattern in patterns if slots_named_by([pattern], sides_of(record))}


def _matches(step: Step, key: Any, item: Any) -> bool:
    if not isinstance(step, Element):
        return step is Mark.ANY or step == key
    first_key, first_text = step.pairs[0]
    if not first_key:  # An element of a set.
        return to_json(item) == first_text
    # A key that is left out may have the wanted value by default.
    found = [to_json(item[name]) == text for name, text in step.pairs if isinstance(item, dict) and name in item]
    return any(found) and all(found)


def _roots(sides: list[Json]) -> list[Slot]:
    return [(sides, position) for position in range(len(sides))]


def slots_named_by(patterns: Iterable[FieldPath], sides: list[Json]) -> list[Slot]:
    """Elements match by their content, so that a list with a repeated key, or with no keys, hides no less."""
    named = []
    for pattern in patterns:
        slots = _roots(sides)
        for step in pattern:
            slots = _at_any_depth(slots) if step is Mark.DEEP else _below(slots, step)
        named += slots
    return named


def _below(slots: list[Slot], step: Step) -> list[Slot]:
    values = [container[key] for container, key in slots]
    return [(value, key) for value in values for key, item in members(value) if _matches(step, key, item)]


def _at_any_depth(slots: list[Slot]) -> list[Slot]:
    found: dict[tuple[int, Any], Slot] = {}
    while slots := [slot for slot in slots if (id(slot[0]), slot[1]) not in found]:
        found |= {(id(container), key): (container, key) for container, key in slots}
        slots = _below(slots, Mark.ANY)
    return list(found.values())


def _element_steps(items: list[Any], first_side: list[Any], node: Node) -> list[Step]:
    """Elements with no key pair as in the comparison, so that hiding a field on all sides makes no new difference."""
    keys = [element_of(item, node) for item in items]
    aligned = {} if all(keys) else counterparts(items, first_side, node.item())
    return [key or aligned.get(position, Shifted(None, position)) for position, key in enumerate(keys)]


def _is_encrypted_list(value: Any, node: Node) -> bool:
    return isinstance(value, list) and not all(element_of(item, node) for item in value) and ENCRYPTED in scalars(value)


def fields_of(sides: list[Json], node: Node, marked: Sequence[Slot]) -> list[Field]:
    """Every leaf, but for those that name the object."""
    walk = _FieldWalk({(id(container), key) for container, key in marked}, [])
    walk.visit((), node, _roots(sides), is_below_marked=False, in_encrypted_list=False)
    return walk.found


class _FieldWalk(NamedTuple):
    marked_ids: set[tuple[int, Any]]
    found: list[Field]

    def visit(
        self, path: FieldPath, node: Node, slots: list[Slot], is_below_marked: bool, in_encrypted_list: bool
    ) -> None:
        values = [container[key] for container, key in slots]
        is_marked = bool(self.marked_ids) and any((id(container), key) in self.marked_ids for container, key in slots)
        kinds = set(map(type, values))
        if kinds != {dict} and kinds != {list}:
            # A list's keys are addresses, like a map's: a path above them leaves them readable.
            if path not in _IDENTITY:
                is_covered = is_marked or (is_below_marked and not is_list_key(path))
                self.found.append(Field(path, node, slots, is_covered, in_encrypted_list))
            return
        in_encrypted_list = in_encrypted_list or _is_encrypted_list(values[0], node)
        below: dict[Step, list[Slot]] = {}
        for value in values:
            steps = _element_steps(value, values[0], node) if isinstance(value, list) else value
            for step, (key, item) in zip(steps, members(value), strict=True):
                if item is not None:
                    below.setdefault(step, []).append((value, key))
        for step, places in below.items():
            self.visit((*path, step), node.at(step), places, is_marked or is_below_marked, in_encrypted_list)
