"""The figures of an inventory: how much of what people deploy has a source, and who made the rest."""

from typing import NamedTuple

import pandas as pd

from kdrift_nb.model.vocabulary import Claim
from kdrift_nb.results.frames import word_counts

CLUSTER_WIDE = "(cluster)"


class Coverage(NamedTuple):
    label: str
    covered: int  # Declared or deployed.
    unclaimed: int

    @property
    def total(self) -> int:
        return self.covered + self.unclaimed

    @property
    def percent(self) -> int:
        """Rounded down, so that only all is 100."""
        return 100 * self.covered // self.total if self.total else 100


def coverage_of(rows: pd.DataFrame, label: str = "") -> Coverage:
    claims = rows["claim"]
    return Coverage(label, int(claims.isin([Claim.DECLARED, Claim.DEPLOYED]).sum()), int((claims == Claim.NONE).sum()))


def by_namespace(rows: pd.DataFrame) -> list[Coverage]:
    """The one with most unclaimed objects is first. One that has only derived and system objects is left out."""
    groups = rows.groupby(rows["namespace"].astype("string").fillna(CLUSTER_WIDE))
    found = (coverage_of(group, str(label)) for label, group in groups)
    return sorted((one for one in found if one.total), key=lambda one: (-one.unclaimed, one.label))


def sentence(rows: pd.DataFrame) -> str:
    whole = coverage_of(rows)
    words = {Claim.NONE.value: "with no claim"}
    counts = ", ".join(f"{count:,} {words.get(claim, claim)}" for claim, count in word_counts(rows["claim"]).items())
    covered = f" Coverage: {whole.covered:,} of {whole.total:,} ({whole.percent}%)." if whole.total else ""
    return f"Inventory: {len(rows):,} live objects{f' ({counts})' if counts else ''}.{covered}"
