"""The figures and orderings that every view shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from os.path import commonprefix
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kdrift_nb.model.vocabulary import Change, Impact, Status
from kdrift_nb.render.safe import cut

if TYPE_CHECKING:
    from kdrift_nb.audit import Audit

Row = dict[str, Any]
MARKS = {"error": "!", "missing": "\u2212", "orphaned": "+", "drifted": "\u2260", "untracked": "?", "in-sync": "\u2713"}
CLUSTER_WIDE = "(cluster)"
NOBODY = "(no manager)"
_DRIFTING = (Status.MISSING, Status.ORPHANED, Status.DRIFTED)


def records(frame: pd.DataFrame) -> list[Row]:
    """Plain rows with their keys, and None for NA."""
    columns: dict[Any, Any] = {
        name: frame.index.get_level_values(n) for n, name in enumerate(frame.index.names) if name
    }
    columns |= dict(frame.items())
    values = ([None if pd.isna(value) else value for value in column.tolist()] for column in columns.values())
    return [dict(zip(map(str, columns), row, strict=True)) for row in zip(*values, strict=True)]


def resource_numbers(rows: pd.DataFrame) -> Any:
    """For each of some rows of `fields`, its resource's place in `resources`."""
    index: Any = rows.index
    return index.codes[0]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def contrasted(row: Row, length: int) -> tuple[str | None, str | None]:
    """The wanted and the live value, cut around the place where they part."""
    wanted, live = row["dry_run"] if row["declared"] is None else row["declared"], row["live"]
    if row["change"] == Change.EXTRA:
        wanted = None
    start = 0
    if wanted and live and max(len(wanted), len(live)) > length:
        start = max(0, len(commonprefix([wanted, live])) - length // 2)
    one, other = (v if v is None else "..." * bool(start) + cut(v[start:], length) for v in (wanted, live))
    return one, other


@dataclass
class Overview:
    audit: "Audit"

    def __post_init__(self) -> None:
        frames = self.audit._frames
        fields, resources = frames.fields, frames.resources
        self.differences = fields[fields["change"] != Change.SAME]
        self.drift = self.differences[self.differences["is_drift"]]
        self.counts = {str(s): int(n) for s, n in resources["status"].value_counts(sort=False).items() if n}
        self.ignored = {str(s): int(n) for s, n in self.differences["ignored_as"].value_counts(sort=False).items() if n}
        self.local = int(((resources["basis"] == "local") & resources["status"].isin(["drifted", "in-sync"])).sum())
        sizes = np.bincount(resource_numbers(self.drift), minlength=len(resources))
        # Errors, then drift by what applying would do, then the rest.
        group = resources["status"].cat.codes.where(~resources["status"].isin(_DRIFTING), 1)
        ranked = resources.assign(rows=sizes, number=np.arange(len(resources)), group=group)
        order = ranked.sort_values(["group", "action", "rows"], ascending=[True, True, False], kind="stable")
        self.worst_first = order.drop(columns="group")
        self.errors = resources[resources["status"] == Status.ERROR]
        self.drifting = self.worst_first[self.worst_first["status"].isin(_DRIFTING)]

    @property
    def verdict(self) -> Status:
        if len(self.errors) or not self.counts.keys() - {Status.UNTRACKED}:
            return Status.ERROR
        return Status.DRIFTED if len(self.drifting) else Status.IN_SYNC

    @property
    def headline(self) -> str:
        total = counted(sum(self.counts.values()), "resource")
        if len(self.drifting):
            rest = f", and {len(self.errors):,} could not be checked" if len(self.errors) else ""
            return f"Drift in {len(self.drifting):,} of {total}{rest}"
        if len(self.errors):
            return f"{len(self.errors):,} of {total} could not be checked"
        if self.verdict is Status.ERROR:
            return "Nothing was compared"
        untracked = self.counts.get(Status.UNTRACKED)
        compared = counted(self.counts[Status.IN_SYNC], "resource")
        return f"No drift in {compared}" + (f"; {untracked:,} untracked and not compared" if untracked else "")

    @property
    def footnotes(self) -> list[str]:
        ignored = ", ".join(f"{count:,} {reason}" for reason, count in self.ignored.items())
        notes = [f"Ignored differences: {ignored}."] if ignored else []
        return notes + [f"Compared locally, with no dry-run: {counted(self.local, 'resource')}."] * bool(self.local)

    def drift_by_resource(self, limit: int | None = None) -> Iterator[tuple[Row, list[Row]]]:
        """Worst first, up to a number of rows in all."""
        left = len(self.drift) if limit is None else limit
        resources = self.drifting.head(left)
        resources = resources[resources["rows"].cumsum() - resources["rows"] < max(left, 1)]
        wanted = self.drift[np.isin(resource_numbers(self.drift), resources["number"])]
        rows: dict[str, list[Row]] = {}
        for row in records(wanted.groupby(level="resource").head(left)):
            rows.setdefault(row["resource"], []).append(row)
        for resource in records(resources):
            shown = rows.get(resource["resource"], [])[:left]
            left -= len(shown)
            yield resource, shown

    def replacements(self) -> list[Row]:
        """One for each resource, data loss first."""
        found: dict[str, Row] = {}
        for row in records(self.audit._frames.replacements):
            word, _, sentence = row["impact"].partition(": ")
            entry = found.setdefault(row["resource"], {"resource": row["resource"], "word": word, "sentence": sentence})
            entry.setdefault("triggers", []).append(row)
        return sorted(found.values(), key=lambda entry: list(Impact).index(entry["word"]))

    def warnings(self) -> dict[str, list[Row]]:
        found: dict[str, list[Row]] = {}
        for row in records(self.audit._frames.warnings.sort_values("code", kind="stable")):
            found.setdefault(row["code"], []).append(row)
        return found
