"""The figures and the ordering that every view of an inventory shares."""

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


def _coverage_of(rows: pd.DataFrame, label: str = "") -> Coverage:
    claims = rows["claim"]
    sides = ([Claim.DECLARED, Claim.DEPLOYED], [Claim.NONE, Claim.APPLIED])
    return Coverage(label, *(int(claims.isin(side).sum()) for side in sides))


def coverage_by_namespace(rows: pd.DataFrame) -> list[Coverage]:
    """The one with most unclaimed objects is first. One that has only derived and system objects is left out."""
    groups = rows.groupby(rows["namespace"].astype("string").fillna(CLUSTER_WIDE))
    found = (_coverage_of(group, str(label)) for label, group in groups)
    return sorted((one for one in found if one.total), key=lambda one: (-one.unclaimed, one.label))


def claim_word(claim: str) -> str:
    return "unclaimed" if claim == Claim.NONE else claim


def by_danger(rows: pd.DataFrame) -> pd.DataFrame:
    """What nothing declares is first: bindings of cluster-admin, then what was made by hand, each by its topic."""
    is_open = rows["claim"].isin([Claim.NONE, Claim.APPLIED])
    is_admin = rows["binds"].str.startswith("ClusterRole cluster-admin ", na=False)
    keys = rows[["claim", "topic"]].assign(later=~(is_open & is_admin), is_applied=rows["applied_in"].notna())
    return rows.loc[keys.sort_values(["later", "claim", "is_applied", "topic"], kind="stable").index]


def coverage_sentence(rows: pd.DataFrame) -> str:
    whole = _coverage_of(rows)
    words = {Claim.NONE.value: "with no claim"}
    counts = ", ".join(f"{count:,} {words.get(claim, claim)}" for claim, count in word_counts(rows["claim"]).items())
    covered = f" Coverage: {whole.covered:,} of {whole.total:,} ({whole.percent}%)." if whole.total else ""
    return f"Inventory: {len(rows):,} live objects{f' ({counts})' if counts else ''}.{covered}"
