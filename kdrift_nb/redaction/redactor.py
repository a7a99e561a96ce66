"""Replaces every secret in a record with a keyed digest."""

import hashlib
import hmac
import secrets
from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.paths import Element, Path, is_list_key, parse_path, print_path
from kdrift_nb.model.records import Record, Refusal
from kdrift_nb.model.values import DIGEST_PREFIX, UNKNOWN, Json, dig, is_digest, json_type, scalars, to_json
from kdrift_nb.redaction import fields as slots
from kdrift_nb.redaction import secret_objects as secret_kind
from kdrift_nb.redaction.finder import SHORT, Finder, scrub_message, text_of
from kdrift_nb.schema.model import OPAQUE, Node
from kdrift_nb.schema.spelling import canonical

# A Secret also holds user names and ports. From this length on, its values are looked for in other objects too.
_DISTINCTIVE = 16
_MESSAGE_LENGTH = 600


def _sides(record: Record) -> list[Json]:
    sides = (record.declared, record.live, record.dry_run, record.previous, record.applied)
    return list({id(side): side for side in sides if side}.values())


def _shortened(message: str) -> str:
    half = _MESSAGE_LENGTH // 2
    message = message.split("\n@@ ")[0].strip()  # A diff of the server's internal types says nothing new.
    return message if len(message) <= _MESSAGE_LENGTH else f"{message[:half]} [...] {message[-half:]}"


class Redactor:
    """Gather `secrets_in` every record first, and `redact` only then: a secret of one may be inside another."""

    def __init__(self, digest_key: str | bytes | None) -> None:
        if digest_key is None:
            self._key = secrets.token_bytes(32)
        else:  # Stretched, since whoever guesses the key can test guesses at the secrets.
            given = digest_key.encode() if isinstance(digest_key, str) else digest_key
            self._key = hashlib.pbkdf2_hmac("sha256", given, b"kdrift-nb digest key", 200_000)
        self.key_id = hmac.digest(self._key, b"key id", "sha256")[:8].hex()
        self.finder = Finder()
        self.matched: set[Path] = set()

    def secrets_in(self, record: Record, node: Node, patterns: Sequence[Path]) -> list[Any]:
        """The values of this record to look for in all the others: give them to `finder.add`."""
        found: list[Any] = []
        if record.ref.gvk.is_secret:
            values = (value for side in _sides(record) for value in secret_kind.values_of(side))
            # The base64 of a short value is long, and stands for a short value all the same.
            stored = {text for side in _sides(record) for text in scalars(side.get("data"))}
            found += {v for v in values if v not in stored and len(text_of(v)) >= _DISTINCTIVE}
        named = self._named(sides := _sides(record), patterns)
        for field in slots.fields(sides, node, named) if named else ():
            found += field.values if field.is_named else ()
        return found

    def _named(self, sides: list[Json], patterns: Sequence[Path]) -> list[slots.Slot]:
        named = {pattern: slots.named_by(pattern, sides) for pattern in patterns}
        self.matched.update(pattern for pattern, places in named.items() if places)
        return [place for places in named.values() for place in places]

    def redact(self, record: Record, node: Node, patterns: Sequence[Path], as_written: Iterable[Any] = ()) -> None:
        """`as_written` are a Secret's values in the source, which a message may repeat."""
        is_secret = record.ref.gvk.is_secret
        own = [*as_written, *(v for side in _sides(record) if is_secret for v in secret_kind.values_of(side))]
        own_texts = [text for text in map(text_of, own) if len(text) >= SHORT and text != record.ref.name]
        hidden: dict[Any, str] = {}
        for field in slots.fields(sides := _sides(record), node, self._named(sides, patterns)):
            path, values = field.path, list(scalars(field.values))
            if (
                field.is_named
                or (is_secret and any(secret_kind.is_value(path, value) for value in values))
                or any(self._is_found(value, is_list_key(path), record) for value in set(values))
                or (path[:2] == ("metadata", "annotations") and any(t in text_of(v) for t in own_texts for v in values))
            ):
                for container, key in field.slots:
                    container[key] = self._digested(container[key], field.node, hidden)
        for side in sides if hidden or is_secret else ():
            if dig(side, "metadata", "annotations", LAST_APPLIED):
                annotations = side["metadata"]["annotations"]
                annotations[LAST_APPLIED] = self._digested(annotations[LAST_APPLIED], OPAQUE, {})
        for entry in record.managed if hidden else ():
            entry["fieldsV1"] = self._claims(entry.get("fieldsV1") or {}, hidden, record)
        self._redact_messages(record, [*own, *hidden])

    def _is_found(self, value: Any, is_key: bool, record: Record) -> bool:
        if is_key and (len(text_of(value)) < SHORT or value == record.ref.name):
            return False
        return self.finder.is_in(value)

    def _digested(self, value: Any, node: Node, hidden: dict[Any, str]) -> Any:
        if isinstance(value, dict):
            return {key: self._digested(item, OPAQUE, hidden) for key, item in value.items()}
        if isinstance(value, list):
            return [self._digested(item, OPAQUE, hidden) for item in value]
        if value in (None, "", UNKNOWN) or is_digest(value):
            return value
        form = canonical(value, node)  # Two spellings of one value must stay equal.
        digest = hmac.digest(self._key, repr(form).encode(), "sha256")[:16].hex()
        hidden[value] = f"{DIGEST_PREFIX}{json_type(form) if not isinstance(form, tuple) else 'string'}:{digest})"
        return hidden[value]

    def _claims(self, tree: Json, hidden: dict[Any, str], record: Record) -> Json:
        """managedFields spell out list keys and set elements."""

        def member(value: Any, is_key: bool) -> Any:
            if isinstance(value, dict):
                return {key: member(item, is_key) for key, item in value.items()}
            if isinstance(value, list):
                return [member(item, is_key) for item in value]
            if not self._is_found(value, is_key, record):
                return value
            return hidden.get(value) or self._digested(value, OPAQUE, {})

        found = {}
        for name, subtree in tree.items():
            if name.startswith(("k:", "v:")):
                name = name[:2] + to_json(member(orjson.loads(name[2:]), name[0] == "k"))
            found[name] = self._claims(subtree, hidden, record)
        return found

    def _redact_messages(self, record: Record, values: list[Any]) -> None:
        def scrub(message: str) -> str:
            return _shortened(self.finder.scrub(scrub_message(message, values)))

        def visible(path: str) -> str:
            steps = parse_path(path)
            for length, step in enumerate(steps):
                members = [(key, orjson.loads(text)) for key, text in step.pairs] if isinstance(step, Element) else []
                if any(self._is_found(v, bool(key), record) for key, value in members for v in scalars(value)):
                    return print_path(steps[:length])
            return path

        record.error = record.error and scrub(record.error)
        record.deprecations = tuple(map(self.finder.scrub, record.deprecations))
        record.at_stake = {key: value for key, value in record.at_stake.items() if not self.finder.is_in(value)}
        if refusal := record.refusal:
            triggers = {visible(path): scrub(message) for path, message in refusal.triggers}
            record.refusal = Refusal(refusal.outcome, scrub(refusal.message), tuple(triggers.items()))

    def redact_schema(self, definitions: dict[str, Json]) -> dict[str, Json]:
        """A chart may template a secret into the defaults of its CRD."""

        def scrubbed(value: Any, inside: bool) -> Any:
            if isinstance(value, dict):
                return {k: scrubbed(v, inside or k in ("default", "enum", "example")) for k, v in value.items()}
            if isinstance(value, list):
                return [scrubbed(item, inside) for item in value]
            return self._digested(value, OPAQUE, {}) if inside and self.finder.is_in(value) else value

        return {
            name: raw if name.startswith("io.k8s.api") else scrubbed(raw, False) for name, raw in definitions.items()
        }
