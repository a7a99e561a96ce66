"""When two spellings are one value."""

import base64
import math
import re
from datetime import UTC, datetime
from fractions import Fraction
from functools import lru_cache
from typing import Any

from kdrift_nb.schema.node import Node

_NUMBER = r"(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})"
_QUANTITY = re.compile(rf"([-+]?{_NUMBER})(?:[eE]([-+]?[0-9]{{1,2}})|([numkMGTPE]|[KMGTPE]i))?")
_SCALES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate("num kMGTPE", -3)},
    **{f"{suffix}i": Fraction(1024) ** power for power, suffix in enumerate("KMGTPE", 1)},
}
_DURATION_PART = re.compile(rf"({_NUMBER})(ns|us|\u00b5s|\u03bcs|ms|s|m|h)")
_DURATION = re.compile(rf"[-+]?(?:{_DURATION_PART.pattern}){{1,7}}")
_NANOSECONDS = {"ns": 1, "us": 10**3, "\u00b5s": 10**3, "\u03bcs": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS |= {"m": 60 * 10**9, "h": 3600 * 10**9}


@lru_cache(maxsize=1024)
def quantity(text: str) -> Fraction | None:
    if not (found := _QUANTITY.fullmatch(text.strip())):
        return None
    return Fraction(found[1]) * Fraction(10) ** int(found[2] or 0) * _SCALES[found[3] or " "]


def _duration(text: str) -> Fraction | None:
    if not _DURATION.fullmatch(text):
        return Fraction(0) if text == "0" else None
    total = sum((Fraction(number) * _NANOSECONDS[unit] for number, unit in _DURATION_PART.findall(text)), Fraction(0))
    return -total if text.startswith("-") else total


def canonical(value: Any, node: Node) -> Any:
    """One form for all the spellings of a scalar in this field. Equal forms mean equal values."""
    if isinstance(value, bool | dict | list):
        return value
    may_be_amount = node.custom and node.type == "int-or-string" and isinstance(value, str)
    if (node.type == "quantity" or node.is_amount or may_be_amount) and (amount := quantity(str(value))) is not None:
        return ("quantity", amount)
    if not isinstance(value, str):
        return value
    if node.custom:
        return value if (length := _duration(value)) is None else ("duration", length)
    try:
        if node.type == "byte":
            return base64.b64encode(base64.b64decode(re.sub("[\r\n]", "", value), validate=True)).decode()
        if node.type == "date-time":
            return datetime.fromisoformat(value).astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        pass
    return value


def equal(wanted: Any, found: Any, node: Node) -> bool:
    """Whether `found` is `wanted`, as the server or an operator may have spelled it."""
    if wanted == found:
        return isinstance(wanted, bool) == isinstance(found, bool)
    if wanted is None or found is None:
        return False
    one, other = canonical(wanted, node), canonical(found, node)
    if one == other:
        return True
    if node.type == "quantity" and isinstance(one, tuple) and isinstance(other, tuple):
        return bool(Fraction(math.ceil(one[1] * 1000), 1000) == other[1])  # The server rounds resources up to a milli.
    if node.custom and node.type == "int-or-string" and str(wanted) != str(found):  # 4 is 4000m, but 80 is not "80".
        return (amount := quantity(str(wanted))) is not None and amount == quantity(str(found))
    return False
