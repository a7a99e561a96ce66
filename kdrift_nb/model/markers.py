"""The markers that stand in an object for a secret, and for a value that is known only after apply.

A marker is a string, so that objects stay plain JSON. It starts with a random token that never leaves this process, so
no text in a source or a cluster can imitate it. A saved snapshot has another token, which none of its text holds.

A text of several lines may be partly hidden. It then has a marker in place of each secret part, and ends in a seal: the
digest of the whole text. Two snapshots may hide different parts of one text, and the seals still tell that it is one.
"""

import re
import secrets
from collections import defaultdict
from typing import Any

import orjson

_TOKEN = secrets.token_hex(12)
PREFIX = f"({_TOKEN}:"
UNKNOWN = f"{PREFIX}unknown)"
DIGEST_PREFIX = f"{PREFIX}secret:"

# What frames and messages show in their place.
SECRET = "(secret)"
CHANGED_SECRET = "(secret, changed)"
UNKNOWN_TEXT = "(known after apply)"

_DIGEST = re.compile(rf"{re.escape(DIGEST_PREFIX)}[^)]*\)")
_DIGEST_BYTES = DIGEST_PREFIX.encode()
_PART_PREFIX, _SEAL_PREFIX = f"{DIGEST_PREFIX}part:", f"{DIGEST_PREFIX}seal:"
_PART = re.compile(rf"{re.escape(_PART_PREFIX)}[^)]*\)")
_SEAL = re.compile(rf"{re.escape(_SEAL_PREFIX)}([^)]*)\)")
_ANY_PART = f"{_PART_PREFIX})"


def digest_marker(json_type: str, digest: str) -> str:
    """The marker keeps the value's JSON type, so that a change of type is still seen."""
    return f"{DIGEST_PREFIX}{json_type}:{digest})"


def is_digest(value: Any) -> bool:
    """Whether the value is hidden as a whole."""
    return type(value) is str and value.startswith(DIGEST_PREFIX) and not value.startswith(_PART_PREFIX)


def digested_type(marker: str) -> str:
    return marker.removeprefix(DIGEST_PREFIX).partition(":")[0]


def holds_secret(value: Any) -> bool:
    return _DIGEST_BYTES in orjson.dumps(value)


def shown(text: str) -> str:
    """The text with each marker replaced by the words that users see."""
    if PREFIX not in text:
        return text
    return _DIGEST.sub(SECRET, _SEAL.sub("", text)).replace(UNKNOWN, UNKNOWN_TEXT)


def without_token(text: str) -> str:
    """The text with its markers spelt alike in every process. They are then plain text, and no longer markers."""
    return text.replace(PREFIX, "(")


def part_marker(digest: str) -> str:
    return f"{_PART_PREFIX}{digest})"


def sealed(text: str, digest: str) -> str:
    return f"{text}{_SEAL_PREFIX}{digest})"


def is_partly_hidden(value: Any) -> bool:
    return type(value) is str and _SEAL_PREFIX in value


def as_whole(value: Any) -> Any:
    """For a partly hidden text, the marker that it would have if it were wholly hidden. Any other value stays."""
    seal = _SEAL.search(value) if type(value) is str else None
    return digest_marker("string", seal[1]) if seal else value


def can_be_shown(*values: Any) -> bool:
    """Whether the sides of a field hold no secret but in partly hidden texts."""
    return all(is_partly_hidden(value) or not holds_secret(value) for value in values)


def differ_visibly(one: Any, other: Any) -> bool:
    """Whether two partly hidden texts differ in what is not hidden. That needs no common digest key."""
    if not (is_partly_hidden(one) and is_partly_hidden(other)):
        return False
    return one.count(_PART_PREFIX) == other.count(_PART_PREFIX) and shown(one) != shown(other)


def _lines(text: str) -> list[str]:
    return _SEAL.sub("", text).split("\n")


def gives_away(text: str, hidden: str) -> bool:
    """Whether a line of `text` has something readable where a line of `hidden` that starts alike has a secret."""
    own, theirs = ({_PART.sub(_ANY_PART, line).strip() for line in _lines(one)} for one in (text, hidden))
    starts = {line[: part.start()] for line in theirs - own for part in _PART.finditer(line)}
    return any(
        line.startswith(start) and not line.startswith(_ANY_PART, len(start))
        for line in own - theirs
        for start in starts
    )


def with_changes_noted(value: Any, other: Any) -> Any:
    """A partly hidden text with "(secret, changed)" for each part that `other` has another secret in place of.

    Without that, two texts that differ only in a secret would read alike.
    """
    if not is_partly_hidden(value) or type(other) is not str or as_whole(value) == as_whole(other):
        return value
    own, theirs = _parts_by_line(value), _parts_by_line(other)
    own_parts, their_parts = set(_PART.findall(value)), set(_PART.findall(other))
    replacing = own_parts - their_parts if their_parts - own_parts else set()
    seen: dict[str, int] = defaultdict(int)

    def noted(line: str) -> str:
        form, parts = _PART.sub(_ANY_PART, line), _PART.findall(line)
        changed = replacing
        if parts and len(own[form]) == len(theirs[form]):  # The lines pair up, so two secrets that swap are seen too.
            changed = {part for part, their in zip(parts, theirs[form][seen[form]], strict=True) if part != their}
            seen[form] += 1
        return _PART.sub(lambda part: CHANGED_SECRET if part[0] in changed else SECRET, line)

    text = "\n".join(map(noted, _lines(value)))
    return text if text != shown(other) else _PART.sub(CHANGED_SECRET, _SEAL.sub("", value))


def _parts_by_line(text: str) -> dict[str, list[list[str]]]:
    """For each form of a line with secrets, the markers in each line of that form."""
    found = defaultdict(list)
    for line in _lines(text):
        if parts := _PART.findall(line):
            found[_PART.sub(_ANY_PART, line)].append(parts)
    return found


ENCRYPTED = digest_marker("string", "encrypted")  # As a digest, it makes its field secret on every side.
PLACEHOLDERS = (UNKNOWN, ENCRYPTED)
