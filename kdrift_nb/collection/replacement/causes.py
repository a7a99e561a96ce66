"""The causes that the server gives for a refusal."""

from typing import NamedTuple

from kdrift_nb.cluster.transport import Answer
from kdrift_nb.model.values import dig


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
