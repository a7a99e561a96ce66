"""What a project file, the environment and a call's arguments each say, and how one overrides another."""

import difflib
import inspect
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from kdrift_nb.api.source_entries import CALLS, at_revision, path_from, source_of
from kdrift_nb.collection.collect import collect
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import check_keys, one_or_many, texts
from kdrift_nb.io.files import read_bytes
from kdrift_nb.io.yaml_lines import parse_settings
from kdrift_nb.rules.fail_on import FailOn, parse_fail_on
from kdrift_nb.snapshot.snapshot import Snapshot
from kdrift_nb.sources.base import Source, optional_text
from kdrift_nb.sources.gitops.repositories import Revision

_SUBJECTS = ("sources", "snapshot", "demo")
_OPTIONS = tuple(name for name in inspect.signature(collect).parameters if name not in ("sources", "client"))
_KEYS = (*_SUBJECTS, "revision", "rules", "fail_on", "baseline", "audit_log", *_OPTIONS)
REVISION_VARIABLE = "KDRIFT_REVISION"
VARIABLES = {
    "KDRIFT_CONTEXT": "context",
    "KDRIFT_SNAPSHOT": "snapshot",
    REVISION_VARIABLE: "revision",
    "KDRIFT_RULES": "rules",
    "KDRIFT_FAIL_ON": "fail_on",
    "KDRIFT_BASELINE": "baseline",
    "KDRIFT_AUDIT_LOG": "audit_log",
    "KDRIFT_DIGEST_KEY": "digest_key",
}
PROJECT_VARIABLE = "KDRIFT_PROJECT"
COLLECTED_ALREADY = (
    "A revision is given, and a snapshot or the demo is collected already, so it cannot preview one. "
    f"Take out revision, --revision or {REVISION_VARIABLE}."
)
_HIDDEN = "sensitive_fields"
_LIKENESS = 0.7  # Of a misspelt name to the right one, after KDRIFT_.


@dataclass(frozen=True, repr=False)
class Settings:
    """At most one of `sources`, `snapshot` and `demo` is set. Every path is absolute."""

    sources: tuple[Source, ...] = ()
    snapshot: Path | None = None
    demo: str | None = None
    revision: Revision | None = None  # Until `with_revision_used` gives it to the sources.
    rules: tuple[Path, ...] = ()
    fail_on: tuple[FailOn, ...] = ()
    baseline: Path | None = None
    audit_log: tuple[Path, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)  # Those of `collect`.

    @property
    def names_a_subject(self) -> bool:
        return bool(self.sources or self.snapshot or self.demo)

    @classmethod
    def of(cls, given: Any, folder: Path) -> Self:
        """`given` has the keys of a project file, and its paths start at `folder`."""
        if not isinstance(given, Mapping):
            raise KdriftError(f"A project is a map with any of {', '.join(_KEYS)}.")
        check_keys(given, _KEYS, "The project")
        given = {key: value for key, value in given.items() if value is not None}
        if len(subjects := [key for key in _SUBJECTS if given.get(key)]) > 1:
            raise KdriftError(f"Give only one of {' and '.join(subjects)}.")
        options = {key: given[key] for key in _OPTIONS if key in given}
        optional_text(options.get("context"), "context")
        for key in options.keys() & {"kubeconfig", "previous"}:
            if not isinstance(options[key], Snapshot):
                options[key] = path_from(folder, options[key])
        if "snapshot" in given or "demo" in given:  # These have their own context.
            options.pop("context", None)
        return cls(
            sources=tuple(source_of(entry, folder) for entry in one_or_many(given.get("sources", ()))),
            snapshot=path_from(folder, given["snapshot"]) if "snapshot" in given else None,
            demo=optional_text(given.get("demo"), "demo"),
            revision=given.get("revision"),
            rules=tuple(path_from(folder, path) for path in one_or_many(given.get("rules", ()))),
            fail_on=parse_fail_on(given["fail_on"]) if "fail_on" in given else (),
            baseline=path_from(folder, given["baseline"]) if "baseline" in given else None,
            audit_log=tuple(path_from(folder, path) for path in one_or_many(given.get("audit_log", ()))),
            options=options,
        )

    def overridden_by(self, other: "Settings") -> "Settings":
        subject = other if other.names_a_subject else self
        options = self.options_with(other.options)
        if other.snapshot or other.demo:
            options.pop("context", None)
        return replace(
            subject,
            revision=self.revision if other.revision is None else other.revision,
            rules=other.rules or self.rules,
            fail_on=other.fail_on or self.fail_on,
            baseline=other.baseline or self.baseline,
            audit_log=other.audit_log or self.audit_log,
            options=options,
        )

    def with_revision_used(self, *, keep_own: bool) -> "Settings":
        """With `keep_own`, a source that has a revision keeps it."""
        if self.revision is None:
            return self
        if self.snapshot or self.demo:
            raise KdriftError(COLLECTED_ALREADY)
        return replace(self, sources=at_revision(self.sources, self.revision, keep_own=keep_own), revision=None)

    def options_with(self, others: Mapping[str, Any]) -> dict[str, Any]:
        """The others win, but a field that either hides stays hidden."""
        replaced = ("context", "kubeconfig") if others.get("client") else ()
        options = {key: value for key, value in self.options.items() if key not in replaced} | dict(others)
        if hidden := [path for given in (self.options, others) for path in texts(given.get(_HIDDEN), _HIDDEN)]:
            options[_HIDDEN] = hidden
        return options


def from_file(file: Path) -> Settings:
    def build(document: Any) -> Settings:
        if isinstance(document, dict) and document.get("context", "absent") in (None, ""):
            raise KdriftError("context is empty. Name one, or take the key out to audit the current context.")
        # Its revision is that of its own sources, and goes with them where something else takes their place.
        return Settings.of(document, file.parent).with_revision_used(keep_own=True)

    found = parse_settings(read_bytes(file), str(file), build)
    if len(found) > 1:
        raise KdriftError(f"{file} has {len(found)} documents, and a project is one. Take out the --- between them.")
    return found[0] if found else Settings()


def from_environment(folder: Path) -> Settings:
    """A variable that is empty counts as not set."""
    _refuse_misspelt_variables()
    return Settings.of({key: os.environ.get(name) or None for name, key in VARIABLES.items()}, folder)


def from_arguments(arguments: Mapping[str, Any], folder: Path) -> Settings:
    """Beside the file's keys, it takes a source's name with a list of first arguments, and `namespace` for those."""
    check_keys(arguments, (*_KEYS, *CALLS, "namespace"), "project()")
    given = {key: value for key, value in arguments.items() if value not in (None, "", [], ())}
    namespace, entries = given.pop("namespace", None), list(one_or_many(given.get("sources", ())))
    named = [(name, one) for name in CALLS for one in one_or_many(given.pop(name, ()))]
    if namespace and not named:
        raise KdriftError("namespace is for the sources that are named with it, and there is none.")
    for name, argument in named:
        first, *others = inspect.signature(CALLS[name]).parameters
        entries.append({name: {first: argument} | ({"namespace": namespace} if "namespace" in others else {})})
    return Settings.of(given | {"sources": entries}, folder)


def _refuse_misspelt_variables() -> None:
    """Passing over one would audit something other than what was meant."""
    known = [name.removeprefix("KDRIFT_") for name in (*VARIABLES, PROJECT_VARIABLE)]
    for name in os.environ:
        prefix, _, rest = name.upper().partition("_")
        close = difflib.get_close_matches(rest, known, n=1, cutoff=_LIKENESS) if prefix == "KDRIFT" else []
        if close and name != (meant := f"KDRIFT_{close[0]}"):
            raise KdriftError(f"The variable {name} is set, and kdrift-nb does not read it. Did you mean {meant}?")
