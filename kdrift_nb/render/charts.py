"""The numbers behind the heat maps and bars, which the templates draw as HTML."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple, TypedDict

import pandas as pd

from kdrift_nb.model.vocabulary import Status
from kdrift_nb.render.inventory import CLUSTER_WIDE
from kdrift_nb.render.overview import NO_MANAGER
from kdrift_nb.results.result import DRIFT_STATUSES

_MOST_LABELS = 8  # On one axis of a chart.

StatusCounts = Mapping[tuple[str, str], int]  # Resources by kind and status.


class Heat(NamedTuple):
    rows: list[str]
    columns: list[str]
    cells: Mapping[tuple[str, str], int]
    left_out: int = 0  # The sum of the cells that are not shown.

    def shade(self, count: int) -> str:
        opacity = 0.15 + 0.45 * count / max(self.cells.values())
        return f"rgba(230,120,20,{opacity:.2f})"


class Bar(NamedTuple):
    label: str
    size: int


class FleetHeat(NamedTuple):
    """Counts of resources by context and kind."""

    drift: Heat
    errors: Counter[tuple[str, str]]
    compared: Counter[tuple[str, str]]


class TimelinePoint(TypedDict):
    """One audit in a timeline."""

    time: datetime
    drift: int  # Drifted fields.
    new: int  # Those of them that no earlier audit has.
    errors: int  # Resources that could not be checked.


def heat_map(rows: pd.DataFrame) -> Heat:
    """Counts rows of `fields` by namespace and kind, for the namespaces and kinds that have the most."""
    sizes: Any = rows.groupby(["namespace", "kind"], observed=True, dropna=False).size()
    cells = {}
    by_namespace: Counter[str] = Counter()
    by_kind: Counter[str] = Counter()
    for (namespace, kind), size in sizes.items():
        label = CLUSTER_WIDE if pd.isna(namespace) else namespace
        cells[label, kind] = int(size)
        by_namespace[label] += int(size)
        by_kind[kind] += int(size)
    namespaces = sorted(bar.label for bar in _largest(by_namespace))
    kinds = sorted(bar.label for bar in _largest(by_kind))
    shown = {(label, kind): size for (label, kind), size in cells.items() if label in namespaces and kind in kinds}
    return Heat(namespaces, kinds, shown, left_out=len(rows) - sum(shown.values()))


def by_manager(rows: pd.DataFrame, column: str = "manager") -> list[Bar]:
    """Counts rows by field manager, for the managers that have the most."""
    sizes: Any = rows[column].value_counts(dropna=False)
    counts: Counter[str] = Counter()
    for manager, size in sizes.items():
        counts[NO_MANAGER if pd.isna(manager) else manager] += int(size)
    return _largest(counts)


def _largest(counts: Mapping[str, int]) -> list[Bar]:
    bars = [Bar(label, size) for label, size in counts.items() if size]
    return sorted(bars, key=lambda bar: (-bar.size, bar.label))[:_MOST_LABELS]


def fleet_heat_map(counts_by_context: Mapping[str, StatusCounts]) -> FleetHeat:
    drift: Counter[tuple[str, str]] = Counter()
    errors: Counter[tuple[str, str]] = Counter()
    compared: Counter[tuple[str, str]] = Counter()
    for context, counts in counts_by_context.items():
        for (kind, status), count in counts.items():
            if status != Status.UNTRACKED:
                compared[context, kind] += count
            if status == Status.ERROR:
                errors[context, kind] += count
            if status in DRIFT_STATUSES:
                drift[context, kind] += count
    kinds = sorted({kind for _, kind in compared})
    return FleetHeat(Heat(list(counts_by_context), kinds, drift), errors, compared)
