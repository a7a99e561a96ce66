"""The one road into an audit. The project file, the variables, and the flags or arguments each become a `Settings`.

`combined` is the only place where one outranks another. A setting is used, outranked or refused, and never dropped.
"""

import difflib
import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from kdrift_nb.api.collect import collect
from kdrift_nb.api.snapshot import Snapshot, as_snapshot
from kdrift_nb.api.source_entries import CALLS, at_revision, path_from, source_of
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import check_keys, one_or_many, texts
from kdrift_nb.io.files import read_bytes
from kdrift_nb.io.yaml_lines import parse_settings
from kdrift_nb.rules.fail_on import FailOn, parse_fail_on
from kdrift_nb.sources.base import Source, optional_text
from kdrift_nb.sources.gitops.repositories import Revision

PROJECT_VARIABLE = "KDRIFT_PROJECT"
VARIABLES = {
    "KDRIFT_CONTEXT": "context",
    "KDRIFT_SNAPSHOT": "snapshot",
    "KDRIFT_REVISION": "revision",
    "KDRIFT_RULES": "rules",
    "KDRIFT_FAIL_ON": "fail_on",
    "KDRIFT_BASELINE": "baseline",
    "KDRIFT_AUDIT_LOG": "audit_log",
    "KDRIFT_DIGEST_KEY": "digest_key",
}
HIDDEN = "sensitive_fields"

_SUBJECTS = ("sources", "snapshot", "demo")
_OPTIONS = tuple(name for name in inspect.signature(collect).parameters if name not in ("sources", "client"))
_KEYS = (*_SUBJECTS, "revision", "rules", "fail_on", "baseline", "audit_log", *_OPTIONS)
# A saved snapshot is held against the first two, and the last two ask nothing of it.
_FIT_A_SNAPSHOT = ("context", HIDDEN, "digest_key", "progress")
_LIKENESS = 0.7  # Of a misspelt name to the right one, after KDRIFT_.


@dataclass(frozen=True, repr=False)
class Settings:
    """What one origin says, or all of them combined. At most one of `sources`, `snapshot` and `demo` is set."""

    sources: tuple[Source, ...] = ()
    snapshot: Path | Snapshot | None = None
    demo: str | None = None
    folder: Path = Path()  # Where the names of the sources' files start.
    revision: Revision | None = None  # Until it is given to the sources.
    rules: tuple[Path, ...] = ()
    fail_on: tuple[FailOn, ...] = ()
    baseline: Path | Snapshot | None = None
    audit_log: tuple[Path, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)  # Those of `collect`.
    is_file: bool = False

    @property
    def is_collected(self) -> bool:
        return bool(self.snapshot or self.demo)

    @property
    def names_a_subject(self) -> bool:
        return bool(self.sources) or self.is_collected

    @property
    def context(self) -> str | None:
        return self.options.get("context")

    @classmethod
    def of(cls, given: Any, folder: Path) -> Self:
        """`given` has the keys of a project file, and its paths start at `folder`. None counts as not given."""
        if not isinstance(given, Mapping):
            raise KdriftError(f"A project is a map with any of {', '.join(_KEYS)}.")
        check_keys(given, _KEYS, "The project")
        given = {key: value for key, value in given.items() if value is not None}
        if len(subjects := [key for key in _SUBJECTS if given.get(key)]) > 1:
            raise KdriftError(f"Give only one of {' and '.join(subjects)}. A snapshot and the demo take no source.")
        optional_text(given.get("context"), "context")
        for key in given.keys() & {"snapshot", "baseline", "previous"}:
            is_path = isinstance(given[key], str | os.PathLike)
            given[key] = path_from(folder, given[key]) if is_path else as_snapshot(given[key], key)
        if "kubeconfig" in given:
            given["kubeconfig"] = path_from(folder, given["kubeconfig"])
        return cls(
            sources=tuple(source_of(entry, folder) for entry in one_or_many(given.get("sources", ()))),
            snapshot=given.get("snapshot"),
            demo=optional_text(given.get("demo"), "demo"),
            folder=folder,
            revision=given.get("revision"),
            rules=tuple(path_from(folder, path) for path in one_or_many(given.get("rules", ()))),
            fail_on=parse_fail_on(given["fail_on"]) if "fail_on" in given else (),
            baseline=given.get("baseline"),
            audit_log=tuple(path_from(folder, path) for path in one_or_many(given.get("audit_log", ()))),
            options={key: given[key] for key in _OPTIONS if key in given},
        )

    def with_revision_used(self, *, keep_own: bool) -> Self:
        """With `keep_own`, a source that has a revision keeps it."""
        if self.revision is None:
            return self
        if self.is_collected:
            raise KdriftError(
                "A revision is given, and a snapshot or the demo is collected already, so it cannot preview one. "
                "Take out revision, --revision or KDRIFT_REVISION."
            )
        return replace(self, sources=at_revision(self.sources, self.revision, keep_own=keep_own), revision=None)


def combined(origins: Sequence[Settings]) -> Settings:
    """Each origin outranks those before it. Sources, a snapshot and the demo take each other's place."""

    def last(name: str) -> int:
        """The position of the last origin that has this setting, or else of the first."""
        return max((position for position, origin in enumerate(origins) if getattr(origin, name)), default=0)

    subject_at, revision_at = last("names_a_subject"), last("revision")
    chosen = replace(
        origins[subject_at],
        revision=origins[revision_at].revision,
        rules=origins[last("rules")].rules,
        fail_on=origins[last("fail_on")].fail_on,
        baseline=origins[last("baseline")].baseline,
        audit_log=origins[last("audit_log")].audit_log,
        options=_combined_options(origins, subject_at),
        is_file=False,
    )
    return chosen.with_revision_used(keep_own=subject_at >= revision_at) if chosen.names_a_subject else chosen


def _combined_options(origins: Sequence[Settings], subject_at: int) -> dict[str, Any]:
    """A snapshot outranks the options of the origins before it. What any hides stays hidden, except in the demo."""
    subject = origins[subject_at]
    counting = origins[subject_at:] if subject.is_collected else origins
    options: dict[str, Any] = {}
    for origin in counting:
        if origin.options.get("client"):
            options = {key: value for key, value in options.items() if key not in ("context", "kubeconfig")}
        options |= origin.options
        # A file's options are also for the sources that flags may put in the place of its snapshot.
        if subject.is_collected and not origin.is_file and (unfit := origin.options.keys() - _FIT_A_SNAPSHOT):
            raise KdriftError(
                f"A snapshot or the demo is collected already, so {min(unfit)} cannot apply. Take it out."
            )
    hiding = counting if subject.demo else origins
    if hidden := [path for origin in hiding for path in texts(origin.options.get(HIDDEN), HIDDEN)]:
        options[HIDDEN] = hidden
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
    return replace(found[0], is_file=True) if found else Settings()


def from_options(options: Mapping[str, Any]) -> Settings:
    """Those of `collect`, as a project's methods take them."""
    check_keys(options, (*_OPTIONS, "client"), "The call")
    return Settings(options={key: value for key, value in options.items() if value is not None})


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
