"""What a render gives, and the store by which equal inputs are rendered once."""

import hashlib
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from kdrift_nb.io import programs
from kdrift_nb.io.runtime import Once
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.records import Location
from kdrift_nb.model.values import Json, listed
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded, objects_in, ref_of

# A renderer keeps a core busy, so more at once would only take more memory.
_RENDERERS = threading.BoundedSemaphore(max(8, os.cpu_count() or 1))


class Rendered(NamedTuple):
    """Its maps go by resource key, with the namespace that the object itself names."""

    objects: Sequence[Json]
    unstable: Mapping[str, set[FieldPath]] = {}
    sensitive: Mapping[str, tuple[FieldPath, ...]] = {}
    ciphers: Mapping[str, str] = {}  # For an encrypted Secret: a digest of the files that may hold its cipher text.
    variables: frozenset[str] | None = None  # The names that its files use. None where that is not known.
    files: Mapping[str, bytes] = {}  # What it read from the user's clones, by path.
    crds: Sequence[Json] = ()  # Those of a chart's crds/, which are not among `objects`.
    hooks: Sequence[Json] = ()  # Where they are kept apart from `objects`.
    doubts: Sequence[str] = ()  # Each follows the application's name, and says how the real render may differ.

    @classmethod
    def joined(cls, parts: Iterable["Rendered"]) -> Self:
        parts = list(parts)
        return cls(
            [body for part in parts for body in part.objects],
            {key: paths for part in parts for key, paths in part.unstable.items()},
            {key: paths for part in parts for key, paths in part.sensitive.items()},
            files={name: content for part in parts for name, content in part.files.items()},
            doubts=[doubt for part in parts for doubt in part.doubts],
        )

    def unstable_fields(self, body: Json) -> tuple[str, ...] | None:
        """An object whose name is drawn anew is a new object, which is no matter of its values."""
        return tuple(sorted(print_path(path) for path in self.unstable.get(str(ref_of(body)), ()) if path)) or None

    def sensitive_fields(self, body: Json) -> tuple[FieldPath, ...]:
        return self.sensitive.get(str(ref_of(body)), ())

    def warnings(self, location: Location) -> Loaded:
        parts = [Loaded.warning(Code.NOT_COMPARED, f"{location} {doubt}") for doubt in self.doubts]
        if self.unstable:
            message = (
                f"{location}: the chart gives other values at each render, in {listed(sorted(self.unstable))}. "
                "They are ignored as unstable, and each sync changes them."
            )
            parts.append(Loaded.warning(Code.UNSTABLE_RENDER, message))
        return Loaded.joined(parts)


def run_renderer(command: Sequence[str], **options: Any) -> bytes:
    """As `programs.run`, for helm, kustomize or flux on files that are at hand."""
    with _RENDERERS:
        return programs.run(command, **options)


def objects_of(output: bytes, name: str) -> list[Json]:
    return [body for body, _ in objects_in(parse_documents(output, name), name)]


def digest_of(contents: Mapping[str, bytes]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(contents):
        digest.update(repr((name, len(contents[name]))).encode() + contents[name])
    return digest.digest()


class Renders:
    """A commit leaves most applications alone. Their two renders then have one key, and only the first is run."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, Callable[[], Rendered]] = {}
        self._once = Once(lambda key: self._waiting[key]())

    def of(self, key: Hashable, render: Callable[[], Rendered]) -> Rendered:
        """The key holds all that the render depends on."""
        self._waiting.setdefault(key, render)
        try:
            return self._once(key)
        finally:
            self._waiting.pop(key, None)
