"""The markers that stand in an object for a secret, and for a value that is known only after apply.

A marker is a string, so that objects stay plain JSON. It starts with a random token that never leaves this process, so
no text in a source or a cluster can imitate it. A saved snapshot has another token, which none of its text holds.
"""

import re
import secrets
from typing import Any

import orjson

_TOKEN = secrets.token_hex(12)
PREFIX = f"({_TOKEN}:"
UNKNOWN = f"{PREFIX}unknown)"
DIGEST_PREFIX = f"{PREFIX}secret:"

# What frames and messages show in their place.
SECRET = "(secret)"
UNKNOWN_TEXT = "(known after apply)"

_DIGEST = re.compile(rf"{re.escape(DIGEST_PREFIX)}[^)]*\)")
_DIGEST_BYTES = DIGEST_PREFIX.encode()


def digest_marker(json_type: str, digest: str) -> str:
    """The marker keeps the value's JSON type, so that a change of type is still seen."""
    return f"{DIGEST_PREFIX}{json_type}:{digest})"


def is_digest(value: Any) -> bool:
    return type(value) is str and value.startswith(DIGEST_PREFIX)


def digested_type(marker: str) -> str:
    return marker.removeprefix(DIGEST_PREFIX).partition(":")[0]


def holds_secret(value: Any) -> bool:
    return _DIGEST_BYTES in orjson.dumps(value)


def shown(text: str) -> str:
    """The text with each marker replaced by the words that users see."""
    if PREFIX not in text:
        return text
    return _DIGEST.sub(SECRET, text).replace(UNKNOWN, UNKNOWN_TEXT)


def without_token(text: str) -> str:
    """The text with its markers spelt alike in every process. They are then plain text, and no longer markers."""
    return text.replace(PREFIX, "(")
