"""What the auditor accepts: computed fields, ignore entries and who counts as a person. It reads their file too."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import yaml

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import check_keys, one_or_many, texts
from kdrift_nb.io.files import FilePath, read_bytes, written_atomically
from kdrift_nb.io.yaml_lines import parse_settings
from kdrift_nb.io.yaml_writer import QuotingDumper
from kdrift_nb.rules.entries import IgnoreEntry, is_any_field, parse_entry

T = TypeVar("T")

_KEYS = ("computed_fields", "ignore", "people", "controllers", "subresources")
_NO_WRAPPING = 10**6


@dataclass(frozen=True, init=False, repr=False)
class Rules:
    """Says which differences are not drift. They stay in `fields`, with the reason in `ignored_as`.

    Rules are immutable and hashable. Combine them with `+`.

    Parameters
    ----------
    computed_fields : paths that are never drift, in any resource.
    ignore : entries with any of kind, namespace, name, paths, managers, value, change, expires and reason. All keys
        of an entry must match.
    people : field managers (globs) whose additions are drift, as those of kubectl are. ["*"] is the strict mode.
    controllers : field managers (globs) whose additions are ignored with no warning. They outrank `people`.
    subresources : "all" also ignores what people write through a subresource, as with `kubectl scale`.

    Examples
    --------
    >>> import kdrift_nb as kd
    >>> rules = kd.Rules(ignore=[{"kind": "Deployment", "name": "mailer", "reason": "Tuned by the mail team."}])
    >>> kd.demo().audit().resources.loc["deployment.apps/mail/mailer", "status"]
    'drifted'
    >>> kd.demo().audit(rules).resources.loc["deployment.apps/mail/mailer", "status"]
    'in-sync'
    """

    computed_fields: tuple[str, ...]
    entries: tuple[IgnoreEntry, ...]  # Not public: `ignore` gives them as the file has them.
    people: tuple[str, ...]
    subresources: Literal["controllers", "all"]
    controllers: tuple[str, ...]

    def __init__(
        self,
        computed_fields: Iterable[str] = (),
        ignore: Iterable[Mapping[str, Any]] = (),
        people: Iterable[str] = (),
        subresources: Literal["controllers", "all"] = "controllers",
        *,
        controllers: Iterable[str] = (),
    ) -> None:
        if subresources not in ("controllers", "all"):
            raise KdriftError(f"subresources is 'controllers' or 'all', not {subresources!r}.")
        object.__setattr__(self, "computed_fields", texts(computed_fields, "computed_fields"))
        entries = tuple(parse_entry(entry, number) for number, entry in enumerate(one_or_many(ignore), start=1))
        object.__setattr__(self, "entries", entries)
        object.__setattr__(self, "people", texts(people, "people"))
        object.__setattr__(self, "subresources", subresources)
        object.__setattr__(self, "controllers", texts(controllers, "controllers"))
        for path in self.computed_fields:
            if is_any_field(path):
                raise KdriftError(f"computed_fields: {path} would hide everything. Name a field.")

    @property
    def ignore(self) -> tuple[dict[str, Any], ...]:
        """The ignore entries. Every read builds new dicts, so editing them cannot change the rules.

        >>> import kdrift_nb as kd
        >>> kd.Rules(ignore=[{"kind": "Job", "paths": "spec"}]).ignore
        ({'kind': 'Job', 'paths': ['spec']},)
        """
        return tuple(entry.as_dict() for entry in self.entries)

    def __repr__(self) -> str:
        names = ("computed_fields", "ignore", "people", "subresources", "controllers")
        return f"Rules({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def __add__(self, other: "Rules") -> "Rules":
        """The rules of both, without duplicates.

        Examples
        --------
        >>> import kdrift_nb as kd
        >>> total = kd.Rules(["spec.replicas"]) + kd.Rules(["spec.replicas", "spec.paused"])
        >>> total.computed_fields
        ('spec.replicas', 'spec.paused')
        """
        if not isinstance(other, Rules):
            return NotImplemented
        both = Rules(
            computed_fields=_unique(self.computed_fields + other.computed_fields),
            people=_unique(self.people + other.people),
            subresources="all" if "all" in (self.subresources, other.subresources) else "controllers",
            controllers=_unique(self.controllers + other.controllers),
        )
        # The entries are checked already.
        object.__setattr__(both, "entries", tuple(_unique(self.entries + other.entries)))
        return both

    @classmethod
    def from_file(cls, path: FilePath) -> "Rules":
        """Reads the YAML or JSON file `path`, whose keys are the parameters of `Rules`. Its documents are added up.

        Examples
        --------
        >>> import kdrift_nb as kd
        >>> kd.demo().audit().suggest_rules().to_file("accepted.yaml")
        >>> rules = kd.Rules.from_file("accepted.yaml")
        >>> kd.demo().audit(rules).drift.empty
        True
        """
        return sum(parse_rules_file(read_bytes(path), str(path), cls), start=cls())

    def to_file(self, path: FilePath) -> None:
        """Writes the rules to `path` as YAML, which `from_file` reads.

        Examples
        --------
        >>> import kdrift_nb as kd
        >>> from pathlib import Path
        >>> kd.Rules(computed_fields=["spec.replicas"]).to_file("rules.yaml")
        >>> print(Path("rules.yaml").read_text(), end="")
        computed_fields:
        - spec.replicas
        """
        document: dict[str, Any] = {}
        if self.computed_fields:
            document["computed_fields"] = list(self.computed_fields)
        if self.entries:
            document["ignore"] = list(self.ignore)
        if self.people:
            document["people"] = list(self.people)
        if self.controllers:
            document["controllers"] = list(self.controllers)
        if self.subresources != "controllers":
            document["subresources"] = self.subresources
        _write_rules_file(path, document)


def _unique(items: Iterable[T]) -> list[T]:
    """The items in their order, without duplicates."""
    return list(dict.fromkeys(items))


def parse_rules_file(data: bytes, name: str, build: Callable[..., T]) -> list[T]:
    """Calls `build` for each document, with its keys as arguments."""
    return parse_settings(data, name, lambda document: build(**_arguments(document)))


def _write_rules_file(path: FilePath, document: dict[str, Any]) -> None:
    with written_atomically(path) as file:
        file.write(as_yaml(document).encode())


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=QuotingDumper, sort_keys=False, allow_unicode=True, width=_NO_WRAPPING)


def _arguments(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise KdriftError(f"Rules are a map with any of {', '.join(_KEYS)}.")
    check_keys(value, _KEYS, "The map")
    return {key: item for key, item in value.items() if item is not None}
