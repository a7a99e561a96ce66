"""`kd.compare`."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import pandas as pd

from kdrift_nb.api.audit import Audit, result_of
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.markers import as_whole, differ_visibly, holds_secret
from kdrift_nb.model.paths import Trail
from kdrift_nb.model.values import cells_of_two_snapshots
from kdrift_nb.model.vocabulary import Sides
from kdrift_nb.render import live_diff_report
from kdrift_nb.results import frames
from kdrift_nb.results.live_diff import Difference, LiveSide, LiveValue, Presence, differences
from kdrift_nb.results.result import Result
from kdrift_nb.snapshot.snapshot import Snapshot

_Row = tuple[str, str | None, str | None, Sides]  # A path, and the cells of `_COLUMNS`.
_COLUMNS = {"left": frames.TEXT, "right": frames.TEXT, "change": frames.closed(Sides)}
_IDENTITY = (("metadata", "name"), ("metadata", "namespace"))
_WORDS = {Presence.READ: "(present)", Presence.THERE: "(present)", Presence.ABSENT: None}
_NOT_READ = "(not read)"
# What only one side's sources declare counts as being there alone. What only one side's inventory has does not.
_ON_ONE_SIDE = ({Presence.READ, Presence.ABSENT}, {Presence.THERE, Presence.ABSENT}, {Presence.READ, Presence.UNNAMED})


class LiveDiff(pd.DataFrame):
    """A frame that displays side by side."""

    _metadata: ClassVar[list[str]] = ["heading"]
    heading: live_diff_report.Heading

    def _repr_html_(self) -> str:
        return live_diff_report.as_html(self, self.heading)


def compare(
    left: Snapshot | Audit, right: Snapshot | Audit, *, namespaces: Mapping[str, str] | None = None
) -> LiveDiff:
    """The live objects of two clusters, two namespaces or two days: a row for each field in which they differ.

    `namespaces` gives the right's name for some of the left's. Rows are keyed by the left's resource and path.

    >>> import kdrift_nb as kd
    >>> found = kd.compare(kd.demo("deployed"), kd.demo("hotfixed"))
    >>> found.loc[("configmap/shop/settings", "data.banner")].tolist()
    ['Welcome', 'Back soon', 'changed']
    """
    to_right = _checked(namespaces)
    to_left = {theirs: ours for ours, theirs in to_right.items()}
    # One snapshot may have both namespaces. Each then counts only on its own side.
    ours = LiveSide(_result(left), {}, left_out=set(to_left) - set(to_right))
    theirs = LiveSide(_result(right), to_left, left_out=set(to_right) - set(to_left))
    for name, side, names in (("left", ours, to_right), ("right", theirs, to_left)):
        if absent := [one for one in names if not _has_namespace(side.result, one)]:
            raise KdriftError(f"The {name} snapshot has nothing in the namespace {absent[0]!r}.")
    pair, refs = _Pair(ours, theirs, to_right), theirs.refs | ours.refs
    if not refs:
        raise KdriftError("Neither snapshot has a resource, so there is nothing to compare.")
    rows = [(key, *row) for key in sorted(refs) for row in sorted(pair.rows(refs[key]), key=lambda row: row[0])]
    frame = LiveDiff(frames.table(rows, ["resource", "path"], _COLUMNS))
    frame.heading = live_diff_report.Heading.of(ours.result, theirs.result, to_right, len(refs))
    return frame


def _result(given: Any) -> Result:
    if not isinstance(given, Snapshot | Audit):
        raise KdriftError(f"compare() takes two snapshots or audits, not a {type(given).__name__}.")
    return result_of(given.audit() if isinstance(given, Snapshot) else given)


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


def _is_one_text(difference: Difference) -> bool:
    """Whether the sides differ only in which parts of a text they hide."""
    left, right = difference.left.value, difference.right.value
    return type(left) is str and bool(as_whole(left) == as_whole(right))


class _Pair:
    def __init__(self, left: LiveSide, right: LiveSide, namespaces: Mapping[str, str]) -> None:
        self._left = left
        self._right = right
        self._namespaces = namespaces
        self._secrets_compare = left.result.digest_key_id == right.result.digest_key_id
        self._root = Trail()

    def rows(self, ref: Ref) -> Iterator[_Row]:
        left, right = self._left.presence(ref), self._right.presence(ref)
        both = {left, right}
        if both == {Presence.READ}:
            yield from self._of_fields(ref)
        elif both in _ON_ONE_SIDE:
            yield ".", _WORDS.get(left), _WORDS.get(right), Sides.ONLY_LEFT if _WORDS.get(left) else Sides.ONLY_RIGHT
        elif not both <= {Presence.ABSENT, Presence.UNNAMED}:
            yield ".", _WORDS.get(left, _NOT_READ), _WORDS.get(right, _NOT_READ), Sides.UNKNOWN

    def _of_fields(self, ref: Ref) -> Iterator[_Row]:
        left, right = (side.result.record(side.own_key(ref)) for side in (self._left, self._right))
        if left.ref.gvk != right.ref.gvk:  # Only a server can convert between versions.
            yield "apiVersion", left.ref.gvk.api_version, right.ref.gvk.api_version, Sides.UNKNOWN
            return
        found = list(
            differences(
                LiveValue(left.live),
                LiveValue(right.live),
                self._left.result.schema(left.ref.gvk),
                self._root,
                lambda key: self._secrets_compare or not key.is_secret,
            )
        )
        if not (found := [one for one in found if not (self._only_names_its_place(one) or _is_one_text(one))]):
            return
        incidental = self._left.incidental_places(left), self._right.incidental_places(right)
        for one in found:
            sides = zip((one.left, one.right), incidental, strict=True)
            if any(side.value is not None and side.place not in places for side, places in sides):
                yield self._row(one)

    def _only_names_its_place(self, difference: Difference) -> bool:
        path, left = difference.trail.path, difference.left.value
        if path in _IDENTITY:
            return True
        return (
            path[-1] == "namespace"
            and isinstance(left, str)
            and self._namespaces.get(left, ()) == difference.right.value
        )

    def _row(self, difference: Difference) -> _Row:
        left, right = difference.left.value, difference.right.value
        hidden = [holds_secret(value) for value in (left, right)]
        if left is None or right is None:
            change = Sides.ONLY_RIGHT if left is None else Sides.ONLY_LEFT
        elif any(hidden) and not (all(hidden) and self._secrets_compare) and not differ_visibly(left, right):
            change = Sides.UNKNOWN
        else:
            change = Sides.CHANGED
        cells = cells_of_two_snapshots(left, right, digests_compare=self._secrets_compare)
        return difference.trail.text, *cells, change
