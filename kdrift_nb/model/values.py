"""JSON values: their text in a frame, and the marks that stand in for secret and unknown ones."""

import re
from collections.abc import Iterator
from typing import Any

import orjson

Json = dict[str, Any]

SECRET = "(secret)"
DIGEST_PREFIX = "(secret:"
UNKNOWN = "(known after apply)"

_DIGEST_START = f'"{DIGEST_PREFIX}'.encode()
_TYPE_NAMES: dict[type, str] = {dict: "object", list: "array", str: "string", bool: "boolean"}
_JSON_START = frozenset('-0123456789"[{tfn \t\r\n')
_NUMBER = re.compile(r"\s*-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?\s*")
# A YAML parser refuses these, or folds them as line breaks, unless they are escaped.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def to_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def yaml_safe_json(value: Any) -> bytes:
    """JSON that means the same to a reader that takes it for YAML, as server-side apply and Helm do."""
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", orjson.dumps(value).decode()).encode()


def clone(value: Any) -> Any:
    return orjson.loads(orjson.dumps(value))


def dig(value: Any, *keys: str) -> Any:
    """The value below these map keys, or None where the way ends early."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from scalars(child)
    elif value is not None:
        yield value


def is_digest(value: Any) -> bool:
    return type(value) is str and value.startswith(DIGEST_PREFIX)


def holds_secret(value: Any) -> bool:
    return _DIGEST_START in orjson.dumps(value) and any(map(is_digest, scalars(value)))


def json_type(value: Any) -> str:
    if is_digest(value):
        return str(value.split(":")[1])
    return _TYPE_NAMES.get(type(value), "number")


def cell(value: Any) -> str | None:
    """A string stands as itself unless it would parse as JSON. That string, and every other value, is JSON."""
    if type(value) is not str:
        return None if value is None else to_json(value)
    if value[:1] not in _JSON_START:
        return value
    try:
        orjson.loads(value)
    except ValueError:
        if not _NUMBER.fullmatch(value):  # 1e400 is JSON, though no float holds it.
            return value
    return to_json(value)
