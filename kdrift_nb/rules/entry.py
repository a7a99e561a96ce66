"""One entry of a rule set's `ignore` list."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import check_keys, texts
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.paths import parse_path

_KEYS = ("kind", "namespace", "name", "paths", "managers", "reason")
_LIST_KEYS = ("paths", "managers")


@dataclass(frozen=True)
class IgnoreEntry:
    """Accepts the differences that match all of its fields. A field that is left out (None, or empty) matches any."""

    kind: str | None = None
    namespace: str | None = None
    name: str | None = None
    paths: tuple[str, ...] = ()
    managers: tuple[str, ...] = ()
    reason: str | None = None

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
                given[key] = value
        return given


def _matches(text: str, glob: str | None) -> bool:
    return glob is None or fnmatchcase(text, glob)


def parse_entry(given: Any, number: int) -> IgnoreEntry:
    """Checks an entry as the user wrote it. Errors name it by its `number`, which counts from 1."""
    what = f"Ignore entry {number}"
    if not isinstance(given, Mapping):
        raise KdriftError(f"{what} must be a map with any of {', '.join(_KEYS)}.")
    check_keys(given, _KEYS, what)
    entry = IgnoreEntry(**{key: _parse_field(key, given[key], what) for key in _KEYS if key in given})
    if entry == IgnoreEntry(reason=entry.reason):
        raise KdriftError(f"{what} would hide everything. Give it a kind, namespace, name, paths or managers.")
    for path in entry.paths:
        parse_path(path)
    return entry


def _parse_field(key: str, value: Any, what: str) -> Any:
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
