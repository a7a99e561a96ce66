"""Gathers the secrets of one record, to be looked for in every record."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.placeholders import ENCRYPTED, PLACEHOLDERS
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, dig, members, scalars, text_of
from kdrift_nb.redaction import recognize, secret_objects
from kdrift_nb.redaction.fields import Field, fields_of, slots_named_by
from kdrift_nb.redaction.finder import LONG, Finder
from kdrift_nb.schema.model import Node

_SHORTEST_CREDENTIAL = 8  # Hiding a common word wherever it stands would tell everybody that it is the password.
_LONG_WORD = re.compile(rf"""[^\s"',;:=&<>()\[\]{{}}]{{{LONG},}}""")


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
    if recognize.may_be_in(line):
        distinct = [side for position, side in enumerate(sides) if side not in sides[:position]]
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
