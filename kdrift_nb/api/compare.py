"""`kd.compare`."""

from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from kdrift_nb.api.audit import as_audit
from kdrift_nb.api.snapshot import SnapshotLike
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.rows import LiveDiffRow
from kdrift_nb.render import live_diff_report
from kdrift_nb.results import frames
from kdrift_nb.results.live_diff import LivePair, LiveSide
from kdrift_nb.results.result import Result


class LiveDiff(pd.DataFrame):
    """A frame that displays side by side."""

    _metadata: ClassVar[list[str]] = ["heading"]
    heading: live_diff_report.Heading

    def _repr_html_(self) -> str:
        return live_diff_report.as_html(self, self.heading)


def compare(left: "SnapshotLike", right: "SnapshotLike", *, namespaces: Mapping[str, str] | None = None) -> LiveDiff:
    """The live objects of two clusters, two namespaces or two days: a row for each field in which they differ.

    Parameters
    ----------
    left, right : snapshots, audits or files. Rows are keyed by the left's resource and path.
    namespaces : the right's name for some of the left's, such as {"staging": "prod"}.

    >>> import kdrift_nb as kd
    >>> found = kd.compare(kd.demo("deployed"), kd.demo("hotfixed"))
    >>> found.loc[("configmap/shop/settings", "data.banner")].tolist()
    ['Welcome', 'Back soon', 'changed']
    """
    to_right = _checked(namespaces)
    to_left = {theirs: ours for ours, theirs in to_right.items()}
    # One snapshot may have both namespaces. Each then counts only on its own side.
    ours = LiveSide(as_audit(left, "Each side").result, {}, left_out=set(to_left) - set(to_right))
    theirs = LiveSide(as_audit(right, "Each side").result, to_left, left_out=set(to_right) - set(to_left))
    for name, side, names in (("left", ours, to_right), ("right", theirs, to_left)):
        if absent := [one for one in names if not _has_namespace(side.result, one)]:
            raise KdriftError(f"The {name} snapshot has nothing in the namespace {absent[0]!r}.")
    pair, refs = LivePair(ours, theirs, to_right), theirs.refs | ours.refs
    if not refs:
        raise KdriftError("Neither snapshot has a resource, so there is nothing to compare.")
    rows = [row for key in sorted(refs) for row in sorted(pair.rows(refs[key]), key=lambda row: row.path)]
    frame = LiveDiff(frames.table(LiveDiffRow, rows))
    frame.heading = live_diff_report.Heading.of(ours.result, theirs.result, to_right, len(refs))
    return frame


def _checked(namespaces: Any) -> dict[str, str]:
    if namespaces is None:
        return {}
    is_map = isinstance(namespaces, Mapping) and all(
        isinstance(one, str) and one for pair in namespaces.items() for one in pair
    )
    if not is_map or len(set(namespaces.values())) < len(namespaces):
        raise KdriftError('namespaces gives one name on the right for each on the left, such as {"staging": "prod"}.')
    return dict(namespaces)


def _has_namespace(result: Result, namespace: str) -> bool:
    listed = result.inventory is not None and namespace in result.inventory["namespace"].cat.categories
    return listed or any(ref.namespace in (namespace, "*") for ref in result.refs.values())
