"""The causes that the server gives for a refusal."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kdrift_nb.cluster.transport import Answer
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.values import dig, members


class Cause(NamedTuple):
    field: str  # Empty for an admission policy, which names no field.
    reason: str  # For a policy, its whole message.


Causes = dict[Cause, str]  # Each with the server's message.


def causes_of(answer: Answer) -> Causes:
    if answer.ok:
        return {}
    found = {}
    for cause in dig(answer.body, "details", "causes") or [{}]:
        if name := cause.get("field"):
            found[Cause(name, cause.get("reason", ""))] = f"{name}: {cause.get('message')}".removeprefix("<nil>: ")
        else:
            found[Cause("", answer.message)] = answer.message
    return found


def requires_an_unknown_value(answer: Answer, declared: Any) -> bool:
    """Whether the server misses a field that the dry-run left out, since its value is known only after apply."""
    required = (cause.field for cause in causes_of(answer) if cause.reason == "FieldValueRequired")
    return not set(_unknown_keys(declared)).isdisjoint(field.rpartition(".")[2] for field in required)


def _unknown_keys(value: Any) -> Iterator[str]:
    for key, item in members(value):
        if item == UNKNOWN:
            yield key
        yield from _unknown_keys(item)
