"""Replaces every secret in a record with a keyed digest."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from kdrift_nb.deployers.registry import COPY_ANNOTATIONS
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.markers import SECRET
from kdrift_nb.model.paths import Element, FieldPath, is_list_key, parse_path, print_path
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, clone, dig, members, scalars, text_of, to_json
from kdrift_nb.redaction import recognize, secret_objects
from kdrift_nb.redaction.digests import Digester, partly_hidden
from kdrift_nb.redaction.gather import Field, encrypted_in, fields_of, recognized_in, sides_of, slots_named_by
from kdrift_nb.redaction.messages import scrub_message
from kdrift_nb.redaction.search import SHORT, Finder
from kdrift_nb.schema.node import Node
from kdrift_nb.schema.openapi import Schemas

_MESSAGE_LENGTH = 600


class Redactor:
    """Its finders must hold the secrets of every record, since a secret of one may be inside another."""

    def __init__(self, digester: Digester, marked: Finder, found: Finder) -> None:
        """`marked` has the values that the user marked, and `found` those of Secrets and the recognized ones."""
        self.digester = digester
        self.marked = marked
        self.found = found

    def redact(
        self, record: Record, node: Node, patterns: Sequence[FieldPath], as_written: Iterable[Any] = ()
    ) -> Record:
        """`as_written` are secrets of this object as its source spells them, which a message may repeat."""
        record = _with_copied_objects(record)
        sides = sides_of(record)
        places = recognize.secrets_in_objects(sides)
        fields = [
            (field, list(recognized_in(field, places)), encrypted_in(field))
            for field in fields_of(sides, node, slots_named_by(patterns, sides))
        ]
        own = [*as_written, *(part for found in places.values() for part in found.parts)]
        own += (value for _, _, encrypted in fields for value in encrypted)
        if record.ref.gvk.is_secret:
            own += (value for side in sides for value in secret_objects.values_of(side))
        own_texts = [text for text in set(map(text_of, own)) if len(text) >= SHORT and text != record.ref.name]

        hidden: dict[Any, str] = {}  # Each scalar that was hidden, with what stands in its place.
        for field, recognized, encrypted in fields:
            is_whole = bool(encrypted) or self._is_secret_by_place(field, record.ref, own_texts, recognized)
            if not (is_whole or recognized or self._holds_known_secret_in(field, record.ref)):
                continue
            in_parts = None if is_whole else partly_hidden(field, recognized, (self.marked, self.found), self.digester)
            for container, key in field.slots:
                value = container[key]
                container[key] = in_parts[value] if in_parts else self.digester.digested(value, field.node)
                pairs = zip(scalars(value), scalars(container[key]), strict=True)
                hidden |= {plain: marker for plain, marker in pairs if plain != marker}
        if hidden or record.ref.gvk.is_secret:
            self._hide_copies(sides)
            record = self._with_hidden_claims(record, hidden)
        return self._with_scrubbed_messages(record, [*own, *hidden])

    def scrub(self, message: str) -> str:
        return recognize.scrub(self.found.scrub(self.marked.scrub(message)), SECRET)

    def _is_secret_by_place(
        self, field: Field, ref: Ref, own_texts: list[str], recognized: list[recognize.Recognized]
    ) -> bool:
        """Whether the field is marked, is a Secret's value, or is an annotation that repeats a secret of its object."""
        path, values = field.path, set(scalars(field.values))
        if field.is_marked:
            return True
        if ref.gvk.is_secret and any(secret_objects.is_value(path, value) for value in values):
            return True
        if path[:2] != ("metadata", "annotations"):
            return False
        parts = {part for found in recognized for part in found.parts}
        return any(text in text_of(value) for text in own_texts if text not in parts for value in values)

    def _holds_known_secret_in(self, field: Field, ref: Ref) -> bool:
        """A field that holds a secret on one side is hidden on all."""
        is_key = is_list_key(field.path)
        return any(self._holds_known_secret(value, ref, is_key=is_key) for value in set(scalars(field.values)))

    def _holds_known_secret(self, value: Any, ref: Ref, *, is_key: bool) -> bool:
        """A list key is part of a path, which rules name. So it is hidden only if the user marked it."""
        if is_key:
            return len(text_of(value)) >= SHORT and value != ref.name and self.marked.is_in(value)
        return self._is_known(value)

    def _is_known(self, value: Any) -> bool:
        return self.marked.is_in(value) or self.found.is_in(value)

    def _is_hidden_in_paths(self, value: Any, ref: Ref, *, is_key: bool) -> bool:
        return self._holds_known_secret(value, ref, is_key=is_key) or any(recognize.secrets_in_text(text_of(value)))

    def _hide_copies(self, sides: list[Json]) -> None:
        """Deployers keep a copy of the object in an annotation, and some compress it."""
        for side in sides:
            annotations = dig(side, "metadata", "annotations")
            for key, text in list(members(annotations)):
                if key in COPY_ANNOTATIONS or secret_objects.is_copy(text):
                    annotations[key] = self.digester.digested(text)

    def _with_hidden_claims(self, record: Record, hidden: dict[Any, str]) -> Record:
        """managedFields spells out list keys and set elements."""
        managers = (
            manager.replaced(fields=self._hidden_in_tree(manager.fields, record.ref, hidden))
            for manager in record.metadata.managers
        )
        return record.replaced(metadata=record.metadata.replaced(managers=tuple(managers)))

    def _hidden_in_tree(self, tree: Json, ref: Ref, hidden: dict[Any, str]) -> Json:
        found = {}
        for name, subtree in tree.items():
            if name.startswith(("k:", "v:")):
                step = self._hidden_in_step(orjson.loads(name[2:]), ref, hidden, is_key=name.startswith("k:"))
                name = name[:2] + to_json(step)
            found[name] = self._hidden_in_tree(subtree, ref, hidden)
        return found

    def _hidden_in_step(self, value: Any, ref: Ref, hidden: dict[Any, str], *, is_key: bool) -> Any:
        if isinstance(value, dict):
            return {key: self._hidden_in_step(item, ref, hidden, is_key=is_key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._hidden_in_step(item, ref, hidden, is_key=is_key) for item in value]
        if self._is_hidden_in_paths(value, ref, is_key=is_key):
            return hidden.get(value) or self.digester.digested(value)
        return value

    def _with_scrubbed_messages(self, record: Record, values: list[Any]) -> Record:
        def scrub(message: str) -> str:
            return _shortened(self.scrub(scrub_message(message, values)))

        refusal, facts = record.refusal, record.impact_facts
        if refusal:
            triggers = {self._visible_part(path, record.ref): scrub(message) for path, message in refusal.triggers}
            refusal = refusal.replaced(message=scrub(refusal.message), triggers=tuple(triggers.items()))
        if self._is_known(facts.reclaim_policy):
            facts = facts.replaced(reclaim_policy=None)
        confirmed, deploy = record.confirmed_defaults, record.deploy
        names = {key: self.scrub(name) for key in ("release", "chart", "chart_live") if (name := getattr(deploy, key))}
        return record.replaced(
            deploy=deploy.replaced(**names),
            confirmed_defaults=confirmed and tuple(self._visible_part(path, record.ref) for path in confirmed),
            error=record.error and scrub(record.error),
            refusal=refusal,
            deprecations=tuple(map(self.scrub, record.deprecations)),
            impact_facts=facts,
        )

    def _visible_part(self, path: str, ref: Ref) -> str:
        """The path up to the first list element whose key is a secret."""
        steps = parse_path(path)
        for length, step in enumerate(steps):
            if not isinstance(step, Element):
                continue
            for key, text in step.pairs:
                if any(self._is_hidden_in_paths(v, ref, is_key=bool(key)) for v in scalars(orjson.loads(text))):
                    return print_path(steps[:length])
        return path

    def redact_schemas(self, schemas: Schemas) -> Schemas:
        """A chart may template a secret into the defaults of its CRD."""

        def redacted(value: Any, is_value: bool) -> Any:
            if isinstance(value, dict):
                return {key: member(value, key, is_value or key in ("default", "enum", "example")) for key in value}
            if isinstance(value, list):
                return [member(value, position, is_value) for position in range(len(value))]
            is_secret = is_value and (self._is_known(value) or any(recognize.secrets_in_text(text_of(value))))
            return self.digester.digested(value) if is_secret else value

        def member(container: Any, key: Any, is_value: bool) -> Any:
            if (id(container), key) in places:
                return self.digester.digested(container[key])
            return redacted(container[key], is_value)

        custom = {name: raw for name, raw in schemas.definitions.items() if not name.startswith("io.k8s.api")}
        places = recognize.secrets_in_objects([{"openAPIV3Schema": custom}])
        return Schemas(schemas.kinds, schemas.definitions | redacted(custom, is_value=False))


def _with_copied_objects(record: Record) -> Record:
    """Secrets are overwritten in place, in these copies."""
    live = clone(record.live)
    return record.replaced(
        declared=clone(record.declared),
        previous=clone(record.previous),
        live=live,
        dry_run=live if record.dry_run is record.live else clone(record.dry_run),
        metadata=record.metadata.replaced(last_applied=clone(record.metadata.last_applied)),
    )


def _shortened(message: str) -> str:
    half = _MESSAGE_LENGTH // 2
    message = message.split("\n@@ ")[0].strip()  # A diff of the server's internal types says nothing new.
    return message if len(message) <= _MESSAGE_LENGTH else f"{message[:half]} [...] {message[-half:]}"
