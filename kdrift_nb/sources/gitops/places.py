"""Finds the file and line of a repository that a rendered object goes back to.

A pull request is annotated only at the lines that it changes. So an object that a commit changes points at such a
line: in the object's own file, or else in another that its render read, or else in the settings of its application.
"""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache, partial
from typing import NamedTuple

from kdrift_nb.analysis.source_lines import FilePlace
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.yaml_lines import LineFinder
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.io.yaml_values import Document
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.records import Intent
from kdrift_nb.model.values import dig
from kdrift_nb.sources.base import Desired, Loaded
from kdrift_nb.sources.gitops.applications import LoadedApplication

_MAIN_FILES = ("values.yaml", "kustomization.yaml", "Chart.yaml")


class _Read(NamedTuple):
    """What one application was rendered from."""

    before: Mapping[str, bytes]
    after: Mapping[str, bytes]
    inputs: Sequence[Ref]  # The first is the application itself.

    def changed(self, *, has_other_settings: bool) -> list[str]:
        """With other settings, a file that only one side has read need not be in the commit's diff."""
        names = self.before.keys() & self.after.keys() if has_other_settings else {*self.before, *self.after}
        return sorted(name for name in names if self.before.get(name) != self.after.get(name))


class FileFinder:
    """It keeps the files, and none of the objects."""

    def __init__(self, outcomes: Iterable[tuple[LoadedApplication, Sequence[Ref]]]) -> None:
        self._read: dict[str, _Read] = {}
        self._declared_by: dict[str, tuple[str, bool]] = {}  # The application, and whether the commit changes it.
        self._documents = lru_cache(maxsize=64)(_documents)
        for outcome, inputs in outcomes:
            key, after = str(outcome.application.ref), outcome.before if outcome.after is None else outcome.after
            self._read[key] = _Read(outcome.before.files, after.files, [outcome.application.ref, *inputs])
            self._declared_by |= {str(one.ref): (key, _is_changed(one)) for one in outcome.loaded.objects}

    def added_to(self, loaded: Loaded, application: Ref, *, is_deleted: bool = False) -> Loaded:
        """What has no fields to compare gets its place at once."""

        def placed(desired: Desired) -> Desired:
            find = partial(self._place, desired.ref, str(application), is_deleted or _is_changed(desired), ())
            if desired.intent is Intent.LISTED or (desired.intent is Intent.DECLARED and not is_deleted):
                return desired._replace(find_place=find)
            return desired._replace(location=place.noted_in(desired.location)) if (place := find()) else desired

        place = self._place(application, str(application), True, ()) if loaded.unchecked else None
        unchecked = [one._replace(location=place.noted_in(one.location)) if place else one for one in loaded.unchecked]
        return loaded._replace(objects=list(map(placed, loaded.objects)), unchecked=unchecked)

    def _place(self, ref: Ref, application: str, is_changed: bool, above: tuple[str, ...]) -> FilePlace | None:
        """`above` are the applications for whose objects this is a setting."""
        if application in above or not (read := self._read.get(application)):
            return None
        declared = [(one, *self._declared_by[str(one)]) for one in read.inputs if str(one) in self._declared_by]
        settings = (self._place(*one, (*above, application)) for one in declared)
        causes = [one for one in declared if is_changed and one[2] and one[1] not in (*above, application)]
        changed = read.changed(has_other_settings=bool(causes)) if is_changed else []
        own = self._declaration(ref, {**read.before, **read.after})
        if own and own.file in changed:
            return FilePlace(own.file, _first_change(read, own.file, own.line)) if above else own
        if causes:
            return self._place(*causes[0], (*above, application))
        if not own and (earlier := self._declaration(ref, read.before)) and earlier.file in changed:
            return FilePlace(earlier.file, _first_change(read, earlier.file, earlier.line))
        if changed:
            name = next((one for one in changed if ref.name.encode() in read.after.get(one, b"")), changed[0])
            return FilePlace(name, _first_change(read, name, 1))
        names = sorted(read.after, key=lambda name: (not name.endswith(_MAIN_FILES), name.count("/"), name))
        return own or (FilePlace(names[0]) if names else next(filter(None, settings), None))

    def _declaration(self, ref: Ref, files: Mapping[str, bytes]) -> FilePlace | None:
        """Of a base and its patches, the base has most of the object."""
        found = list(self._declarations(ref, files))
        return max(found, key=lambda pair: pair[0])[1] if found else None

    def _declarations(self, ref: Ref, files: Mapping[str, bytes]) -> Iterator[tuple[int, FilePlace]]:
        for name, content in files.items():
            if ref.name.encode() in content and ref.gvk.kind.encode() in content:
                documents = self._documents(content)
                for body, line in documents:
                    is_there = dig(body, "metadata", "namespace") in (None, ref.namespace)
                    if (dig(body, "kind"), dig(body, "metadata", "name")) == (ref.gvk.kind, ref.name):
                        find_line = partial(LineFinder(content, documents).line, line)
                        yield len(str(body)) if is_there else 0, FilePlace(name, line, find_line)


def _is_changed(desired: Desired) -> bool:
    return desired.body is None or desired.body != desired.previous


def _documents(content: bytes) -> list[Document]:
    with contextlib.suppress(KdriftError):  # A template is no YAML.
        return parse_documents(content, "")
    return []


def _first_change(read: _Read, name: str, start: int) -> int:
    """The first line from `start` on that the commit has written. Where it only takes lines out, the one after."""
    before, after = (side.get(name, b"").splitlines() for side in (read.before, read.after))
    matcher = SequenceMatcher(None, before, after)
    edits = [(tag, first + 1) for tag, _, _, first, _ in matcher.get_opcodes() if tag != "equal"]
    ranked = sorted(edits, key=lambda edit: (edit[1] < start, edit[0] == "delete"))
    return max(1, min(ranked[0][1], len(after))) if ranked else 1
