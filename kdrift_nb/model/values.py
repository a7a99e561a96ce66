"""JSON values, and their text in a frame."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import orjson

from kdrift_nb.model.markers import (
    SECRET,
    can_be_shown,
    digested_type,
    gives_away,
    holds_secret,
    is_digest,
    shown,
    with_changes_noted,
)

Json = dict[str, Any]

_TYPE_NAMES: dict[type, str] = {dict: "object", list: "array", str: "string", bool: "boolean"}
_GO_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}
_JSON_START = frozenset('-0123456789"[{tfn \t\r\n')
_NUMBER = re.compile(r"\s*-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?\s*")
# A YAML parser refuses these, or folds them as line breaks, unless they are escaped.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def to_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def yaml_safe_json(value: Any) -> bytes:
    """JSON that means the same to a reader that takes it for YAML, as server-side apply and Helm do."""
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", orjson.dumps(value).decode()).encode()


def compact_json(value: Any) -> bytes:
    """For JSON that is kept: a copy, without the spare room of the encoder's buffer."""
    return bytes(memoryview(orjson.dumps(value)))


def clone(value: Any) -> Any:
    return orjson.loads(orjson.dumps(value))


def dig(value: Any, *keys: str) -> Any:
    """The value below these map keys, or None where the way ends early."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def at_steps(value: Any, steps: Iterable[Any]) -> Any:
    """As `dig`, and through the positions of lists too."""
    for step in steps:
        value = dict(members(value)).get(step)
    return value


def scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from scalars(child)
    elif value is not None:
        yield value


def is_same(one: Any, other: Any) -> bool:
    """Equal as JSON, in which true is not 1."""
    return bool(one == other) and (type(one) is str or to_json(one) == to_json(other))


def go_escaped(json_text: str) -> str:
    """With the characters that Go's JSON encoder escapes."""
    return json_text.translate(_GO_ESCAPES)


def members(value: Any) -> Iterable[tuple[Any, Any]]:
    """A map's keys or a list's positions, each with its value. A scalar has none."""
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)


def listed(names: Sequence[str], most: int = 10) -> str:
    """For a message."""
    named = ", ".join(names[:most])
    return f"{named} and {len(names) - most:,} more" if len(names) > most else named


def of_type(kind: Any, value: Any) -> Any:
    """For decoders: the value, or a TypeError if it is of another type."""
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind}")
    return value


def json_type(value: Any) -> str:
    if is_digest(value):
        return digested_type(value)
    return _TYPE_NAMES.get(type(value), "number")


def cell(value: Any) -> str | None:
    """A string stands as itself unless it would parse as JSON. That string, and every other value, is JSON."""
    if type(value) is not str:
        return None if value is None else shown(to_json(value))
    text = shown(value)
    return to_json(text) if parses_as_json(text) else text


def cells_of_two_snapshots(first: Any, second: Any, *, digests_compare: bool) -> tuple[str | None, str | None]:
    """One snapshot may hide a secret that the other did not know for one. Both cells are then hidden as a whole."""
    if not holds_secret([first, second]):
        return cell(first), cell(second)
    present = [value for value in (first, second) if value is not None]
    is_readable = can_be_shown(*present) and all(type(value) is str for value in present)
    if not is_readable or (len(present) == 2 and (gives_away(first, second) or gives_away(second, first))):
        return None if first is None else SECRET, None if second is None else SECRET
    return cell(first), cell(with_changes_noted(second, first) if digests_compare else second)


def parses_as_json(text: str) -> bool:
    if text[:1] not in _JSON_START:
        return False
    try:
        orjson.loads(text)
    except ValueError:
        return _NUMBER.fullmatch(text) is not None  # 1e400 is JSON, though no float holds it.
    return True
