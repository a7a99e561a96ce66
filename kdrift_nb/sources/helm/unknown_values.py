"""Renders with stand-ins for the values that are known only after apply, and finds the fields that depend on them."""

from collections.abc import Callable
from typing import Any

from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.values import Json, members, scalars
from kdrift_nb.sources.helm.values import SetInteger

# A value's type is not known either. Digits pass for a text and for a number, unless a chart's schema is strict.
STAND_IN_TYPES: tuple[Callable[[int], Any], ...] = (str, SetInteger, lambda number: number % 2 == 1)


def has_unknown(values: Json) -> bool:
    return UNKNOWN in scalars(values)


def with_stand_ins(values: Any, deployed: Any, stand_in: Callable[[int], Any], number: int) -> Any:
    """`number` tells one render's stand-ins from another's. A switch that is deployed stays a switch."""
    earlier = dict(members(deployed))
    if isinstance(values, dict):
        return {key: with_stand_ins(item, earlier.get(key), stand_in, number) for key, item in values.items()}
    if isinstance(values, list):
        return [with_stand_ins(item, earlier.get(at), stand_in, number) for at, item in enumerate(values)]
    if not (isinstance(values, str) and UNKNOWN in values):
        return values
    return number % 2 == 1 if isinstance(deployed, bool) else stand_in(number)


def with_unknown_at(value: Any, paths: set[FieldPath]) -> Any:
    if () in paths:
        return UNKNOWN
    if not paths or not isinstance(value, dict | list):
        return value
    found = {}
    for step, item in members(value):
        own = "data" if step == "stringData" else step  # As the differences of two renders name it.
        found[step] = with_unknown_at(item, {path[1:] for path in paths if path[0] == own})
    return found if isinstance(value, dict) else list(found.values())
