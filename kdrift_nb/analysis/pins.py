"""The text by which an ignore entry's `value` names one live value."""

import hashlib
import re

from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.io.scalars import resolve
from kdrift_nb.model.markers import SECRET, holds_secret, without_token
from kdrift_nb.model.values import cell, to_json

_DIGEST_PIN = re.compile(r"\(secret:[0-9a-f]{32}\)")
_ALWAYS_TEXT = ("string", "quantity", "byte")  # The server stores nothing but a string in a field of these types.


def pin_of(leaf: Leaf) -> str | None:
    """The frame's text of the live value, or a digest where the frame hides it. An absent value has none."""
    if leaf.live is None:
        return None
    if digest := _digest_of(leaf):
        return digest
    text = cell(leaf.live)
    assert text is not None
    looks_hidden = text == SECRET or _DIGEST_PIN.fullmatch(text)
    return to_json(text) if looks_hidden else text


def _digest_of(leaf: Leaf) -> str | None:
    """A field that holds a secret on one side is hidden on all.

    The hash always takes in a keyed digest from some side, so a rules file gives no way to test a guess.
    """
    for side in (leaf.live, leaf.declared, leaf.dry_run):
        if holds_secret(side):
            text = without_token(to_json([side, leaf.live]))
            return f"(secret:{hashlib.sha256(text.encode()).hexdigest()[:32]})"
    return None


def is_pinned_by(leaf: Leaf, value: str) -> bool:
    """The frame's text of the string "5" has quotes. A rule may leave them out where the field cannot be a number."""
    pin = pin_of(leaf)
    if pin == value:
        return True
    may_omit_quotes = leaf.node.type in _ALWAYS_TEXT and not value.startswith('"') and not _DIGEST_PIN.fullmatch(value)
    return may_omit_quotes and pin == to_json(value)


def mismatch(leaf: Leaf, value: str) -> str:
    """What an entry with this `value` accepts instead of the leaf. It quotes neither, since either may be a secret."""
    if leaf.live is not None and _digest_of(leaf):
        if _DIGEST_PIN.fullmatch(value):
            return "accepts another value, or was made under another digest_key"
        return "needs this secret's digest as its value, which suggest_rules gives"
    if leaf.live == value and not value.startswith('"'):
        return "accepts this value but not as a string: give it the frame's double quotes too"
    if isinstance(leaf.live, str) and _read_unquoted(leaf.live) == value:
        return "accepts another value: YAML reads this one as written only in quotes"
    return "accepts another value"


def _read_unquoted(text: str) -> str | None:
    """The `value` that the text becomes in a YAML file without quotes: `off` is false, and `1.0` is 1."""
    try:
        return cell(resolve(text))
    except ValueError:
        return None
