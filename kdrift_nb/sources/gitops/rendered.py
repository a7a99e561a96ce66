"""What rendering an application gives."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.location import Location
from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.values import Json, listed
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded
from kdrift_nb.sources.objects import objects_in, ref_of


class Rendered(NamedTuple):
    """Its maps go by resource key, with the namespace that the object itself names."""

    objects: Sequence[Json]
    unstable: Mapping[str, set[FieldPath]] = {}
    sensitive: Mapping[str, tuple[FieldPath, ...]] = {}
    ciphers: Mapping[str, str] = {}  # For an encrypted Secret: a digest of the files that may hold its cipher text.
    variables: frozenset[str] | None = None  # The names that its files use. None where that is not known.

    @classmethod
    def joined(cls, parts: Iterable["Rendered"]) -> Self:
        parts = list(parts)
        return cls(
            [body for part in parts for body in part.objects],
            {key: paths for part in parts for key, paths in part.unstable.items()},
            {key: paths for part in parts for key, paths in part.sensitive.items()},
        )

    def unstable_fields(self, body: Json) -> tuple[str, ...] | None:
        """An object whose name is drawn anew is a new object, which is no matter of its values."""
        return tuple(sorted(print_path(path) for path in self.unstable.get(str(ref_of(body)), ()) if path)) or None

    def sensitive_fields(self, body: Json) -> tuple[FieldPath, ...]:
        return self.sensitive.get(str(ref_of(body)), ())

    def warnings(self, location: Location) -> Loaded:
        if not self.unstable:
            return Loaded()
        return Loaded.warning(
            Code.UNSTABLE_RENDER,
            f"{location}: the chart gives other values at each render, in {listed(sorted(self.unstable))}. "
            "They are ignored as unstable, and each sync changes them.",
        )


def objects_of(output: bytes, name: str) -> list[Json]:
    return [body for body, _ in objects_in(parse_documents(output, name), name)]
