"""What the auditor accepts: computed fields, ignore entries, and who counts as a person."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal, Self

import yaml

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import Place, parse_documents
from kdrift_nb.io.files import FilePath, read_bytes, written_atomically
from kdrift_nb.io.scalars import resolve
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.paths import parse_path

_RULES_KEYS = ("computed_fields", "ignore", "people", "subresources")
_ENTRY_KEYS = ("kind", "namespace", "name", "paths", "managers", "reason")


def texts(value: Any, what: str) -> tuple[str, ...]:
    """A list of strings, where a single string stands for a list of one."""
    if value is None:
        return ()
    found = (value,) if isinstance(value, str | Mapping) or not isinstance(value, Iterable) else tuple(value)
    for item in found:
        if not isinstance(item, str):
            raise KdriftError(f"{what} takes text, but one value is of type {type(item).__name__}. Put it in quotes.")
    return found


def _check_keys(mapping: Mapping[Any, Any], known: tuple[str, ...], what: str) -> None:
    for key in mapping:
        if key not in known:
            close = difflib.get_close_matches(str(key), known, 1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise KdriftError(f"{what} has the unknown key {key!r}.{hint} The keys are {', '.join(known)}.")


def _checked_entry(entry: Any, number: int) -> dict[str, Any]:
    what = f"Ignore entry {number}"
    if not isinstance(entry, Mapping):
        raise KdriftError(f"{what} must be a map with any of {', '.join(_ENTRY_KEYS)}.")
    _check_keys(entry, _ENTRY_KEYS, what)
    checked: dict[str, Any] = {}
    for key in (key for key in _ENTRY_KEYS if key in entry):
        found = texts(entry[key], f"{what}: {key}")
        if not found and key != "reason":  # Passing over it would widen the entry.
            raise KdriftError(f"{what}: {key} is empty. Give it a value, or leave it out to match any.")
        if key in ("paths", "managers"):
            checked[key] = list(found)
        elif len(found) > 1:
            raise KdriftError(f"{what}: {key} takes one text, not a list. Use a glob, or one entry for each.")
        elif found:
            checked[key] = found[0]
    if checked.keys() <= {"reason"}:
        raise KdriftError(f"{what} would hide everything. Give it a kind, namespace, name, paths or managers.")
    for path in checked.get("paths", ()):
        parse_path(path)
    return checked


def selects(entry: Mapping[str, Any], ref: Ref) -> bool:
    """Whether an entry's kind, namespace and name match. A kind may carry its group: `Service.serving.knative.dev`."""
    kind, name = entry.get("kind", "*").lower(), ref.gvk.kind.lower()
    return (
        fnmatchcase(ref.name, entry.get("name", "*"))
        and fnmatchcase(ref.namespace, entry.get("namespace", "*"))
        and fnmatchcase(f"{name}.{ref.gvk.group}" if "." in kind else name, kind)
    )


class QuotingDumper(yaml.SafeDumper):
    """Quotes all but plain words: PyYAML leaves `y` and `1e3` bare, which are not text to Go's YAML reader."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_plain = re.fullmatch(r"[A-Za-z][\w./-]*", data, re.ASCII) and resolve(data) == data
        style = None if is_plain else "'" if data.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


QuotingDumper.add_representer(str, QuotingDumper.represent_str)


@dataclass(frozen=True, init=False)
class Rules:
    """Says which differences are not drift. They stay in `fields`, with the reason in `ignored_as`.

    Parameters
    ----------
    computed_fields : paths that are never drift, in any resource.
    ignore : entries with any of kind, namespace, name, paths, managers and reason. All that one has must match.
    people : field managers (globs) whose additions are drift, beside kubectl and the known dashboards.
    subresources : "all" also ignores what people write through a subresource, as with `kubectl scale`.
    """

    computed_fields: tuple[str, ...]
    ignore: tuple[dict[str, Any], ...]
    people: tuple[str, ...]
    subresources: Literal["controllers", "all"]

    def __init__(
        self,
        computed_fields: Iterable[str] = (),
        ignore: Iterable[Mapping[str, Any]] = (),
        people: Iterable[str] = (),
        subresources: Literal["controllers", "all"] = "controllers",
    ) -> None:
        if subresources not in ("controllers", "all"):
            raise KdriftError(f"subresources is 'controllers' or 'all', not {subresources!r}.")
        entries = [ignore] if isinstance(ignore, str | Mapping) or not isinstance(ignore, Iterable) else ignore
        object.__setattr__(self, "computed_fields", texts(computed_fields, "computed_fields"))
        object.__setattr__(self, "ignore", tuple(_checked_entry(e, n) for n, e in enumerate(entries, 1)))
        object.__setattr__(self, "people", texts(people, "people"))
        object.__setattr__(self, "subresources", subresources)
        for path in self.computed_fields:
            parse_path(path)

    def __add__(self, other: "Rules") -> "Rules":
        """The rules of both, each once."""
        if not isinstance(other, Rules):
            return NotImplemented
        return Rules(
            dict.fromkeys(self.computed_fields + other.computed_fields).keys(),
            {repr(entry): entry for entry in self.ignore + other.ignore}.values(),
            dict.fromkeys(self.people + other.people).keys(),
            "all" if "all" in (self.subresources, other.subresources) else "controllers",
        )

    @classmethod
    def from_file(cls, path: FilePath) -> "Rules":
        """Reads a YAML or JSON file whose keys are the parameters of `Rules`. Several documents add up."""
        rules, outline = cls(), list[Place]()
        for value, line in parse_documents(read_bytes(path), str(path), outline):
            try:
                rules += cls._from_document(value)
            except KdriftError as error:
                blamed = (place.line for place in outline if place.line >= line and place.value == _at_fault(value))
                raise KdriftError(f"{path}, line {next(blamed, line)}: {error}") from None
        return rules

    @classmethod
    def _from_document(cls, value: Any) -> Self:
        if not isinstance(value, dict):
            raise KdriftError(f"Rules are a map with any of {', '.join(_RULES_KEYS)}.")
        _check_keys(value, _RULES_KEYS, "The map")
        return cls(**{key: item for key, item in value.items() if item is not None})

    def to_file(self, path: FilePath) -> None:
        """Writes what `from_file` reads."""
        document: dict[str, Any] = {key: list(found) for key in _RULES_KEYS[:3] if (found := getattr(self, key))}
        if self.subresources != "controllers":
            document["subresources"] = self.subresources
        text = yaml.dump(document, Dumper=QuotingDumper, sort_keys=False, allow_unicode=True, width=10**6)
        with written_atomically(path) as file:
            file.write(text.encode())


def _at_fault(document: Any) -> Any:
    """The first key or item that is refused on its own."""
    for key, value in document.items() if isinstance(document, dict) else ():
        parts = [(key, None), *((item, [item]) for item in value)] if isinstance(value, list) else [(key, value)]
        for blamed, part in parts:
            try:
                Rules._from_document({key: part})
            except KdriftError:
                return blamed
    return None
