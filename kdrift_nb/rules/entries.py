"""The entries of a rule set's `ignore` list, and an index that finds those which select a resource."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase
from itertools import product
from string import ascii_lowercase, digits
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import check_keys, texts
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.markers import SECRET
from kdrift_nb.model.paths import Mark, parse_path
from kdrift_nb.model.values import to_json
from kdrift_nb.model.vocabulary import Change

_KEYS = ("kind", "namespace", "name", "paths", "managers", "value", "change", "expires", "reason")
_LIST_KEYS = ("paths", "managers")
_CHANGES = (Change.CHANGED, Change.MISSING, Change.EXTRA)
_NOT_PLAIN = re.compile(r"[*?]|\[.*\]", re.DOTALL)

_WORDS = (*(letter * 3 for letter in ascii_lowercase), "a1" * 30)
_NAMES = (*_WORDS, *(digit * 3 for digit in digits), "a-b")


@dataclass(frozen=True)
class IgnoreEntry:
    """Accepts the differences that match all of its fields. A field that is left out (None, or empty) matches any."""

    kind: str | None = None
    namespace: str | None = None
    name: str | None = None
    paths: tuple[str, ...] = ()
    managers: tuple[str, ...] = ()
    reason: str | None = None
    value: str | None = None  # As analysis/pins.py spells it. The empty text is a value.
    change: Change | None = None
    expires: date | None = None  # The last day on which the entry holds.

    def has_expired(self, taken_at: datetime) -> bool:
        return self.expires is not None and taken_at.astimezone(UTC).date() > self.expires

    @property
    def is_pinned(self) -> bool:
        """Whether it accepts only one value, or one kind of change."""
        return self.value is not None or self.change is not None

    @property
    def hides_everything(self) -> bool:
        return (
            not self.is_pinned
            and (self.kind is None or _is_any_kind(self.kind))
            and (self.namespace is None or _is_any_namespace(self.namespace))
            and (self.name is None or _is_any_name(self.name))
            and (not self.paths or any(map(is_any_field, self.paths)))
            and (not self.managers or _is_any_manager(self.managers))
        )

    def selects(self, ref: Ref) -> bool:
        """Whether the entry's kind, namespace and name match the resource."""
        return _matches(ref.name, self.name) and _matches(ref.namespace, self.namespace) and self._selects_kind(ref)

    def _selects_kind(self, ref: Ref) -> bool:
        """A kind matches in any capitalisation, and may carry its group: `Service.serving.knative.dev`."""
        if self.kind is None:
            return True
        kind = ref.gvk.kind.lower()
        if "." in self.kind:
            kind = f"{kind}.{ref.gvk.group}"
        return fnmatchcase(kind, self.kind.lower())

    def as_dict(self) -> dict[str, Any]:
        """A new dict as a rules file has it: only the keys that were given, with lists for paths and managers."""
        given: dict[str, Any] = {}
        for key in _KEYS:
            value = getattr(self, key)
            if key in _LIST_KEYS:
                if value:
                    given[key] = list(value)
            elif value is not None:
                given[key] = str(value)
        return given

    def for_messages(self) -> dict[str, Any]:
        """`as_dict` without the text of `value`, where a user may have typed a secret."""
        return {key: "..." if key == "value" else given for key, given in self.as_dict().items()}


def _matches(text: str, glob: str | None) -> bool:
    return glob is None or fnmatchcase(text, glob)


def parse_entry(given: Any, number: int) -> IgnoreEntry:
    """Checks an entry as the user wrote it. Errors name it by its `number`, which counts from 1."""
    what = f"Ignore entry {number}"
    if not isinstance(given, Mapping):
        raise KdriftError(f"{what} must be a map with any of {', '.join(_KEYS)}.")
    check_keys(given, _KEYS, what)
    entry = IgnoreEntry(**{key: _parse_field(key, given[key], what) for key in _KEYS if key in given})
    for path in entry.paths:
        parse_path(path)
    if entry.hides_everything:
        raise KdriftError(
            f"{what} would hide everything. Give it a kind, namespace, name, paths or managers that leave some out."
        )
    if entry.value is not None and entry.change is Change.MISSING:
        raise KdriftError(f"{what} can match nothing: what is missing has no live value. Leave out value or change.")
    return entry


def parse_expiry(given: Any, what: str) -> date:
    """A day. `what` names it in errors."""
    if isinstance(given, date) and not isinstance(given, datetime):
        return given
    if isinstance(given, str):
        with suppress(ValueError):
            return date.fromisoformat(given)
    found = "is empty" if given is None else f"is {str(given)!r}"
    raise KdriftError(f"{what} {found}. Give a day as YYYY-MM-DD, with no time.")


def _parse_value(given: Any, what: str) -> str:
    """No error quotes the value, which may be a secret."""
    if given is None:
        raise KdriftError(f"{what} is empty. Write '' for the empty string, or change: missing for an absent field.")
    if isinstance(given, str):
        if given.strip() == SECRET:
            raise KdriftError(f"{what} {SECRET} stands for any secret. audit.suggest_rules() gives the digest of one.")
        return given
    if isinstance(given, int):
        return str(given).lower()  # A bool is an int.
    if isinstance(given, list | dict):
        if given:
            raise KdriftError(
                f"{what} takes the text of one field, not a list or a map. Write one entry for each, or quote it."
            )
        return to_json(given)
    # YAML reads the version 1.10 as the number 1.1, which would accept another value than the one meant.
    raise KdriftError(f"{what} is of type {type(given).__name__}. Put it in quotes, as the frame's live column has it.")


def _parse_change(given: Any, what: str) -> Change:
    if not isinstance(given, str) or given not in _CHANGES:
        raise KdriftError(f"{what} takes one of {', '.join(_CHANGES)}, not {given!r}.")
    return Change(given)


def _parse_field(key: str, value: Any, what: str) -> Any:
    if key == "value":
        return _parse_value(value, f"{what}: value")
    if key == "change":
        return _parse_change(value, f"{what}: change")
    if key == "expires":
        return parse_expiry(value, f"{what}: expires")
    values = texts(value, f"{what}: {key}")
    if not values:
        if key == "reason":
            return None
        # Skipping an empty key would make the entry match more than the user meant.
        raise KdriftError(f"{what}: {key} is empty. Give it a value, or leave it out to match any.")
    if key in _LIST_KEYS:
        return values
    if len(values) > 1:
        raise KdriftError(f"{what}: {key} takes one text, not a list. Use a glob, or one entry for each.")
    return values[0]


def _is_any_kind(glob: str) -> bool:
    """A glob with a dot is matched against the kind and its group, which is empty for the core group."""
    suffixes = (".", ".apps", ".a.example") if "." in glob else ("",)
    return _match_all([glob.lower()], [word + suffix for word in _WORDS for suffix in suffixes])


def _is_any_namespace(glob: str) -> bool:
    return _match_all([glob], ["", *_NAMES])  # A cluster-scoped object has the empty namespace.


def _is_any_name(glob: str) -> bool:
    """A glob is tried on names that start and end with each character that a name may. Only one that takes any name
    matches them all, whether it is spelt `*`, `?*` or `[a-z0-9]*`.
    """
    return _match_all([glob], _NAMES)


def _is_any_manager(globs: Iterable[str]) -> bool:
    return _match_all(list(globs), _WORDS)


def is_any_field(path: str) -> bool:
    """Whether the path names no field: it is `.`, or has only `[*]` and `**` steps."""
    return all(step in (Mark.ANY, Mark.DEEP) for step in parse_path(path))


def _match_all(globs: list[str], names: Iterable[str]) -> bool:
    return all(any(fnmatchcase(name, glob) for glob in globs) for name in names)


class EntryIndex:
    """Rules add up to many entries for a few objects each, which no other object needs to try."""

    def __init__(self, entries: Mapping[int, IgnoreEntry]) -> None:
        self._entries = entries
        self._namespaces, self._names = _Clues(), _Clues()
        self._by_clues: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._unnamed: list[int] = []
        self._by_kind: dict[Gvk, tuple[int, ...]] = {}
        for number, entry in entries.items():
            if entry.namespace or entry.name:
                self._by_clues[self._namespaces.add(entry.namespace), self._names.add(entry.name)].append(number)
            else:
                self._unnamed.append(number)

    def rank(self, number: int) -> tuple[bool, int]:
        """The entries that name an object come last."""
        return literal(self._entries[number].name) is not None, number

    def by_kind(self, gvk: Gvk) -> tuple[int, ...]:
        """The entries that select every object of this kind."""
        if gvk not in self._by_kind:
            self._by_kind[gvk] = tuple(one for one in self._unnamed if self._entries[one].selects(Ref(gvk, "", "")))
        return self._by_kind[gvk]

    def by_names(self, ref: Ref) -> tuple[int, ...]:
        """The entries with a namespace or a name that select this object."""
        if not self._by_clues:
            return ()
        clues = product(self._namespaces.inside(ref.namespace), self._names.inside(ref.name))
        near = (number for pair in clues for number in self._by_clues.get(pair, ()))
        return tuple(sorted(number for number in near if self._entries[number].selects(ref)))


class _Clues:
    """A glob's clue is its longest plain part, which every text that it matches holds."""

    def __init__(self) -> None:
        self._lengths: set[int] = set()

    def add(self, glob: str | None) -> str:
        if not glob or not is_glob(glob):
            return glob or ""
        clue: str = max(_NOT_PLAIN.split(glob), key=len)
        self._lengths.add(len(clue))
        return clue

    def inside(self, text: str) -> set[str]:
        """With some parts that are the clue of no glob."""
        return {"", text, *(text[at : at + length] for length in self._lengths for at in range(len(text) - length + 1))}


def is_glob(text: str) -> bool:
    return any(character in text for character in "*?[")


def literal(glob: str | None) -> str | None:
    """None unless it matches only itself."""
    return glob if glob and not is_glob(glob) else None
