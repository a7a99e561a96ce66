"""The patterns of `exclude`."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from kdrift_nb.errors import KdriftError


class Excludes:
    """A pattern matches the end of a file's or a folder's path. `*` stays within one name, and `**` does not."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._parts = {pattern: PurePath(pattern).parts for pattern in patterns}
        if not all(self._parts.values()):
            raise KdriftError("A pattern in exclude is empty. Give a name, a path or a glob.")
        self.unused = list(self._parts)

    def __bool__(self) -> bool:
        return bool(self._parts)

    def cover(self, path: Path, top: Path) -> bool:
        """Whether the path is excluded, or a folder between it and `top`, which is the folder that the user named."""
        if not self._parts:
            return False
        names, lowest = path.absolute().parts, len(top.absolute().parts) + 1
        lengths = range(min(lowest, len(names)), len(names) + 1)
        matching = [
            pattern
            for pattern, parts in self._parts.items()
            if any(_ends_with(names[:length], parts, lowest - 1) for length in lengths)
        ]
        self.unused = [pattern for pattern in self.unused if pattern not in matching]
        return bool(matching)


def _ends_with(names: Sequence[str], pattern: Sequence[str], fixed: int) -> bool:
    """A `**` takes none of the first `fixed` names, so that `tests/**` does not match a checkout under /tests."""
    if not pattern:
        return True
    if pattern[-1] == "**":
        lengths = range(min(fixed, len(names)), len(names) + 1)
        return any(_ends_with(names[:length], pattern[:-1], fixed) for length in lengths)
    return bool(names) and fnmatchcase(names[-1], pattern[-1]) and _ends_with(names[:-1], pattern[:-1], fixed)
