"""Tells a condition that narrows a rule from one that only looks as if it did.

A glob is tried on names that start and end with each character that a name may. Only one that takes any name
matches them all, whether it is spelt `*`, `?*` or `[a-z0-9]*`.
"""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from string import ascii_lowercase, digits

from kdrift_nb.model.paths import Mark, parse_path

_WORDS = (*(letter * 3 for letter in ascii_lowercase), "a1" * 30)
_NAMES = (*_WORDS, *(digit * 3 for digit in digits), "a-b")


def is_any_kind(glob: str) -> bool:
    """A glob with a dot is matched against the kind and its group, which is empty for the core group."""
    suffixes = (".", ".apps", ".a.example") if "." in glob else ("",)
    return _match_all([glob.lower()], [word + suffix for word in _WORDS for suffix in suffixes])


def is_any_namespace(glob: str) -> bool:
    return _match_all([glob], ["", *_NAMES])  # A cluster-scoped object has the empty namespace.


def is_any_name(glob: str) -> bool:
    return _match_all([glob], _NAMES)


def is_any_manager(globs: Iterable[str]) -> bool:
    return _match_all(list(globs), _WORDS)


def is_any_field(path: str) -> bool:
    """Whether the path names no field: it is `.`, or has only `[*]` steps."""
    return all(step is Mark.ANY for step in parse_path(path))


def _match_all(globs: list[str], names: Iterable[str]) -> bool:
    return all(any(fnmatchcase(name, glob) for glob in globs) for name in names)
