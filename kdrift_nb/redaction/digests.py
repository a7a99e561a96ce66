"""Keyed digests, which tell whether two secrets are equal and nothing more."""

import hashlib
import hmac
import secrets
from collections.abc import Sequence
from typing import Any

from kdrift_nb.model.markers import UNKNOWN, digest_marker, is_digest, part_marker, sealed
from kdrift_nb.model.values import json_type
from kdrift_nb.schema.model import OPAQUE, Node
from kdrift_nb.schema.spelling import canonical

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
