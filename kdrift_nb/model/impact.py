"""What deleting an object destroys."""

from typing import NamedTuple

from kdrift_nb.model.vocabulary import ImpactLevel


class Impact(NamedTuple):
    """Its text is the `impact` column."""

    level: ImpactLevel
    sentence: str

    def __str__(self) -> str:
        return f"{self.level}: {self.sentence}"


class ImpactFacts(NamedTuple):
    """What collection read from other objects to tell an impact. None is for what it could not read."""

    reclaim_policy: str | None = None  # Of a claim's volume.
    object_count: int | None = None  # Of a CRD's kind.
    contents: tuple[tuple[str, int], ...] | None = None  # Of a Namespace: the number of objects of each kind.
    unlisted: tuple[str, ...] = ()  # The kinds in it that could not be counted.
