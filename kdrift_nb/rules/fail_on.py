"""What a gate can be asked to fail on, and what the command then exits with."""

from enum import IntEnum, StrEnum
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import texts


class FailOn(StrEnum):
    DRIFT = "drift"
    NEW = "new"
    CLUSTER = "cluster"
    REPLACE = "replace"
    DELETE = "delete"
    DATA_LOSS = "data-loss"
    REJECTED = "rejected"
    RESTART = "restart"
    SECURITY = "security"


class ExitCode(IntEnum):
    PASSED = 0
    FAILED = 1
    ERROR = 2
    INTERRUPTED = 130


def parse_fail_on(given: Any) -> tuple[FailOn, ...]:
    """One word or a list of them. Commas separate words too."""
    words = {word.strip() for text in texts(given, "fail_on") for word in text.split(",")} - {""}
    if unknown := sorted(words - set(FailOn)):
        raise KdriftError(f"fail_on takes {', '.join(FailOn)}, and not {unknown[0]!r}.")
    if not words:
        raise KdriftError(f"fail_on is empty. Give one or several of {', '.join(FailOn)}.")
    return tuple(condition for condition in FailOn if condition in words)
