"""What the command exits with."""

from enum import IntEnum


class ExitCode(IntEnum):
    PASSED = 0
    FAILED = 1
    ERROR = 2
    INTERRUPTED = 130
