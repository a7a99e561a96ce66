"""What kubectl makes of an unquoted YAML scalar. It is neither YAML 1.1, as PyYAML reads it, nor YAML 1.2."""

import math
import re
from functools import lru_cache
from typing import Any

_WORDS: dict[str, Any] = {
    **dict.fromkeys(["y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"], True),
    **dict.fromkeys(["n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"], False),
    **dict.fromkeys(["", "~", "null", "Null", "NULL"], None),
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_SIGNED_BINARY = re.compile(r"0b([-+][01]{1,63})")
_UNDERSCORE_BETWEEN_DIGITS = re.compile(r"(?<=[0-9])_(?=[0-9])")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def as_sent(number: int | float) -> int | float:
    """A number as Go's JSON carries it: an int64 if it is whole and fits in one, and otherwise a float."""
    if isinstance(number, int):
        is_int64 = -(2**63) <= number < 2**63
    else:
        is_int64 = number.is_integer() and -(2**63) < number < 2**63
    return int(number) if is_int64 else float(number)


@lru_cache(maxsize=4096)
def resolve(text: str) -> Any:
    """The value of an unquoted scalar. If JSON cannot carry it, this raises a ValueError that does not quote it."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError("JSON has no infinity or NaN. Put the value in quotes")
    digits = _UNDERSCORE_BETWEEN_DIGITS.sub("", text) if text[0] == "." else text.replace("_", "")
    if found := _SIGNED_BINARY.fullmatch(digits):
        return int(found[1], 2)
    if found := _INTEGER.fullmatch(digits):
        base = 8 if found["octal"] else 0  # With base 0, Python reads the base from a prefix such as 0x.
        whole = int(digits, base)
        if -(2**63) <= whole < 2**64:
            return as_sent(whole)
    if _FLOAT.fullmatch(digits):
        number = float(digits)
        if math.isfinite(number):
            return as_sent(number)
    return text


def as_key(value: Any) -> str:
    """The text that a map key becomes. Raises ValueError for one that cannot be a key."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float) and abs(value) < 2**63:
        import numpy  # Slow to import, and only this rare key needs it: kubectl prints it with 32-bit precision.

        return str(numpy.float32(value))
    if isinstance(value, dict | list):
        raise ValueError("a map or a list stands where a key should. If this is a {{ template }}, render it first")
    raise ValueError("this key is null or too large a number. Put it in quotes")
