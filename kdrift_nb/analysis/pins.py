"""The text by which an ignore entry's `value` names one live value, or one write.

A secret's digest compares only under the same digest key, and of an unmanaged object only the metadata is read. So
their pins name the write that was accepted, which the server's own records tell on any machine.
"""

import hashlib
import re
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from kdrift_nb.analysis.findings import Finding, Leaf
from kdrift_nb.analysis.ownership import Role, role_of
from kdrift_nb.io.yaml_values import resolve
from kdrift_nb.model.markers import SECRET, holds_secret, without_token
from kdrift_nb.model.records import Intent, Manager, Record
from kdrift_nb.model.values import cell, dig, to_json
from kdrift_nb.rules.ruleset import Rules

_DIGEST_PIN = re.compile(r"\(secret:([0-9a-f]{32})(?::([0-9a-f]{16}))?\)")  # The digest, and the write.
_WRITE_PIN = re.compile(r"\(write:([0-9a-f]{16})\)")
_ALWAYS_TEXT = ("string", "quantity", "byte")  # The server stores nothing but a string in a field of these types.
_NO_RULES = Rules()


class _WriteNames(NamedTuple):
    """Two names for the last write to a field or an object."""

    by_time: str | None  # It outlasts the writes of other managers.
    by_version: str | None  # It does not, and tells two writes within one second apart.
    newest_time: str

    def name_at(self, taken_at: datetime) -> str | None:
        """A time has whole seconds, so it names one write only if that second was over when the snapshot was taken."""
        is_over = self.newest_time <= f"{taken_at - timedelta(seconds=1):%Y-%m-%dT%H:%M:%SZ}"
        return (self.by_time if is_over else None) or self.by_version or self.by_time


def _write_of(record: Record, finding: Finding) -> _WriteNames:
    metadata, writers = record.metadata, [finding.manager] if finding.manager else []
    identity = metadata.uid
    if record.intent is Intent.UNMANAGED:
        writers = [manager for manager in metadata.managers if not _is_controller(manager, record)]
        identity = dig(record.live, "metadata", "creationTimestamp")
    times = sorted((writer.time or "", writer.name) for writer in writers)
    return _WriteNames(
        by_time=_hash([identity, times])[:16] if times and times[0][0] else None,
        by_version=_hash([metadata.uid, metadata.version, times])[:16] if metadata.version else None,
        newest_time=times[-1][0] if times else "",
    )


def _is_controller(manager: Manager, record: Record) -> bool:
    """Under no rules, so that a change of the rules leaves each pin as it is."""
    return role_of(manager, record.ref, None, _NO_RULES, wrote_status=manager.wrote_status) is Role.CONTROLLER


def _hash(value: Any) -> str:
    return hashlib.sha256(without_token(to_json(value)).encode()).hexdigest()


def pin_of(record: Record, finding: Finding, taken_at: datetime) -> str | None:
    """The frame's text of the live value, or a stand-in where the frame has none. An absent value has no pin."""
    if record.intent is Intent.UNMANAGED:
        write = _write_of(record, finding).name_at(taken_at)
        return write and f"(write:{write})"
    if finding.leaf.live is None:
        return None
    if digest := _digest_of(finding.leaf):
        write = _write_of(record, finding).name_at(taken_at)
        return f"(secret:{digest}:{write})" if write else f"(secret:{digest})"
    return _text_of(finding.leaf)


def _text_of(leaf: Leaf) -> str:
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
            return _hash([side, leaf.live])[:32]
    return None


def is_pinned_by(record: Record, finding: Finding, value: str) -> bool:
    leaf = finding.leaf
    if record.intent is Intent.UNMANAGED:
        pinned = _WRITE_PIN.fullmatch(value)
        return pinned is not None and _is_named(_write_of(record, finding), pinned[1])
    if leaf.live is None:
        return False
    if digest := _digest_of(leaf):
        pinned = _DIGEST_PIN.fullmatch(value)
        return pinned is not None and (pinned[1] == digest or _is_named(_write_of(record, finding), pinned[2]))
    # The frame's text of the string "5" has quotes. A rule may leave them out where the field cannot be a number.
    may_omit_quotes = leaf.node.type in _ALWAYS_TEXT and not value.startswith('"') and not _DIGEST_PIN.fullmatch(value)
    return _text_of(leaf) in ((value, to_json(value)) if may_omit_quotes else (value,))


def _is_named(write: _WriteNames, name: str | None) -> bool:
    return name is not None and name in (write.by_time, write.by_version)


def mismatch(leaf: Leaf, value: str) -> str:
    """What an entry with this `value` accepts instead of the leaf. It quotes neither, since either may be a secret."""
    if _WRITE_PIN.fullmatch(value):
        return "accepts an earlier write"
    if leaf.live is not None and _digest_of(leaf):
        if pinned := _DIGEST_PIN.fullmatch(value):
            return (
                "accepts an earlier write"
                if pinned[2]
                else "accepts another value, or was made under another digest_key"
            )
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
