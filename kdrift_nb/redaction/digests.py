"""Keyed digests, which tell whether two secrets are equal and nothing more, for a whole field or a part of a text."""

import hashlib
import hmac
import secrets
from collections.abc import Sequence
from itertools import permutations
from typing import Any

from kdrift_nb.model.markers import UNKNOWN, digest_marker, gives_away, is_digest, part_marker, sealed
from kdrift_nb.model.paths import Element, is_list_key
from kdrift_nb.model.values import json_type
from kdrift_nb.redaction.gather import Field
from kdrift_nb.redaction.recognize import MOST_PARTS, Recognized, joined
from kdrift_nb.redaction.search import SHORT, Finder, Span, occurrences
from kdrift_nb.schema.equality import canonical
from kdrift_nb.schema.node import OPAQUE, Node

_PROCESS_KEY = secrets.token_bytes(32)  # So that two looks from one notebook compare.


class Digester:
    def __init__(self, digest_key: str | bytes | None) -> None:
        if digest_key is None:
            self._key = _PROCESS_KEY
        else:  # The key is stretched, since whoever guesses it can test guesses at the secrets.
            given = digest_key.encode() if isinstance(digest_key, str) else digest_key
            self._key = hashlib.pbkdf2_hmac("sha256", given, b"kdrift-nb digest key", 200_000)
        self.key_id = hmac.digest(self._key, b"key id", "sha256")[:8].hex()

    def keyed(self, fingerprint: str) -> str:
        """For a hash of something that holds a secret, against which guesses could otherwise be tested."""
        return hmac.digest(self._key, f"fingerprint {fingerprint}".encode(), "sha256")[:16].hex()

    def digested(self, value: Any, node: Node = OPAQUE) -> Any:
        """The value with a marker in place of each scalar. Two spellings of one value get the same marker."""
        if isinstance(value, dict):
            return {key: self.digested(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.digested(item) for item in value]
        if value in (None, "", UNKNOWN) or is_digest(value):
            return value
        form = canonical(value, node)
        return digest_marker("string" if isinstance(form, tuple) else json_type(form), self._digest(form))

    def with_parts_digested(self, text: str, spans: Sequence[tuple[int, int]]) -> str:
        """The text with a marker in place of each of these parts, which are in order and apart."""
        if not spans:
            return text
        pieces: list[str] = []
        position = 0
        for start, end in spans:
            pieces += (text[position:start], part_marker(self._digest(text[start:end])))
            position = end
        return sealed("".join(pieces) + text[position:], self._digest(text))

    def _digest(self, form: Any) -> str:
        return hmac.digest(self._key, repr(form).encode(), "sha256")[:16].hex()


def partly_hidden(
    field: Field, recognized: Sequence[Recognized], finders: Sequence[Finder], digester: Digester
) -> dict[str, str] | None:
    """What stands for each side's text. None if the field must be hidden as a whole.

    Every side of a field is treated alike, and each part gets the digest of its exact text. So two sides are equal
    after this if they were equal before, and not otherwise.
    """
    if not _can_be_partly_hidden(field):
        return None
    own_spans = {found.text: found.spans for found in recognized}
    parts = {part for found in recognized for part in found.parts}
    if sum(map(len, own_spans.values())) > MOST_PARTS or any(found.parts == [found.text] for found in recognized):
        return None
    hidden, has_known_part = {}, False
    for text in set(field.values):
        spans = joined([*own_spans.get(text, ()), *_repeats(parts, text)])
        known = [finder.spans_in(text, parts) for finder in finders]
        all_spans = joined([*spans, *(span for found in known for span in found or ())])
        if None in known or len(all_spans) > MOST_PARTS:
            return None
        has_known_part |= all_spans != spans
        hidden[text] = digester.with_parts_digested(text, all_spans)
    # Where one side has a Secret's value, another side may have the value that it replaced, which nothing knows.
    if has_known_part and any(gives_away(*pair) for pair in permutations(hidden.values(), 2)):
        return None
    return hidden


def _can_be_partly_hidden(field: Field) -> bool:
    """Base64 has many spellings, and a list's key or a set's element is a part of a path."""
    if field.node.type == "byte" or is_list_key(field.path) or isinstance(field.path[-1], Element):
        return False
    values = [value for value in field.values if value not in ("", UNKNOWN)]
    return all(type(value) is str and "\n" in value.strip() for value in values)


def _repeats(parts: set[str], text: str) -> list[Span]:
    """A secret may stand again where nothing gives it away. Hiding a plain word there would tell what the secret is."""
    telling = (part for part in parts if len(part) >= SHORT and not part.isalpha())
    return [span for part in telling for span in occurrences(part, text)]
