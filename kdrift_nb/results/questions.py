"""The frames that sum an audit up by application and by container, and quantities as numbers."""

import math
import statistics
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from kdrift_nb.errors import KdriftError
from kdrift_nb.model.keys import CRD
from kdrift_nb.model.markers import shown
from kdrift_nb.model.records import Impact, Intent, Record
from kdrift_nb.model.rows import ApplicationRow, ContainerRow
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.model.vocabulary import Action, ImpactLevel
from kdrift_nb.results import frames


def amounts(series: "pd.Series[Any]") -> "pd.Series[float]":
    """The quantities of a `series` as floats: cores for CPU, and bytes for memory. Any other value gives NaN.

    >>> import kdrift_nb as kd
    >>> kd.amounts(kd.demo().audit().drift.loc["deployment.apps/mail/mailer", "live"]).tolist()
    [2147483648.0]
    """
    if not isinstance(series, pd.Series):
        raise KdriftError(f"amounts() takes one column of a frame, not a {type(series).__name__}.")
    return series.astype(object).map(_amount).astype("float64")


def _amount(value: Any) -> float:
    from kubernetes.utils import parse_quantity  # The package takes a second to import.

    try:
        amount = float(parse_quantity(str(value).strip('"')))  # The frames quote a text that looks like a number.
    except (ValueError, ArithmeticError):
        return math.nan
    return amount if math.isfinite(amount) else math.nan


def applications_frame(
    resources: pd.DataFrame, names: "pd.Series[Any]", live_charts: Mapping[str, str], impacts: Mapping[str, Impact]
) -> pd.DataFrame:
    """`names` has each resource's application. Where labels tell the charts, the most common is no subchart's."""
    charts: Any = resources["chart"]
    columns = (resources.index, charts.astype(object), resources["action"])
    flags = (resources[name].fillna(False) for name in ("restarts", "fails"))
    groups: dict[str, list[tuple[Any, ...]]] = {}
    for name, *row in zip(names, *columns, *flags, strict=True):
        if isinstance(name, str):
            groups.setdefault(name, []).append(tuple(row))
    rows = []
    for name in sorted(groups):
        keys, declared, actions, restarts, fails = zip(*groups[name], strict=True)
        levels = {impacts[key].level for key in keys if key in impacts}
        rows.append(
            ApplicationRow(
                name,
                chart_live=_most_common(map(live_charts.get, keys)),
                chart=_most_common(declared),
                restarts=sum(restarts),
                fails=sum(fails),
                impact=next((level for level in ImpactLevel if level in levels), None),
                **{action.value: actions.count(action) for action in Action},
            )
        )
    return frames.table(ApplicationRow, rows)


def _most_common(values: Iterable[Any]) -> str | None:
    texts = [value for value in values if isinstance(value, str)]
    return statistics.mode(texts) if texts else None


def containers_frame(records: Iterable[Record]) -> pd.DataFrame:
    rows = [
        _container_row(record, side, *found)
        for record in records
        if record.ref.gvk.kind != CRD.kind
        for side, body in _sides(record).items()
        for found in _containers_in(dig(body, "spec"), None)
    ]
    return frames.table(ContainerRow, sorted(rows, key=lambda row: row[:3]))


def _sides(record: Record) -> dict[str, Json | None]:
    """Of an object that the source drops, a snapshot has only what was deployed."""
    if record.intent is Intent.DROPPED:
        return {"live": record.declared}
    return {"declared": record.declared, "live": record.live}


def _containers_in(value: Any, replicas: Any) -> Iterator[tuple[Json, bool, Any]]:
    """Each with whether it is an init container, and the nearest `replicas` above it."""
    own = dig(value, "replicas")
    replicas = own if isinstance(own, int) else replicas
    for key, item in members(value):
        if key in ("containers", "initContainers") and isinstance(item, list):
            yield from ((one, key != "containers", replicas) for one in item if dig(one, "name"))
        else:
            yield from _containers_in(item, replicas)


def _container_row(record: Record, side: str, container: Json, is_init: bool, replicas: int | None) -> ContainerRow:
    image = container.get("image")
    sizes = (dig(container, "resources", bound, name) for name in ("cpu", "memory") for bound in ("requests", "limits"))
    name = shown(str(container["name"]))
    return ContainerRow(
        str(record.ref), name, side, image and shown(str(image)), is_init, replicas, *map(_amount, sizes)
    )
