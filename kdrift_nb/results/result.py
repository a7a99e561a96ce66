"""The result of an audit, which every renderer and action takes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import pandas as pd

from kdrift_nb.analysis.schema_fields import describe
from kdrift_nb.analysis.verdict import Judge, Verdict
from kdrift_nb.model.impact import Impact
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import Record
from kdrift_nb.model.vocabulary import Status
from kdrift_nb.results import frames
from kdrift_nb.results.fields_frame import RowPaths
from kdrift_nb.results.status import overall_status
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.model import Node
from kdrift_nb.snapshot.codec import decode
from kdrift_nb.snapshot.contents import ClusterIdentity, Contents


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """A snapshot judged under rules. Its frames are shared: never edit one, and give users only copies."""

    context: str
    server_version: str
    taken_at: datetime
    digest_key_id: str  # The digests of two results compare only where this is the same.
    rules: Rules
    resources: pd.DataFrame
    fields: pd.DataFrame
    replacements: pd.DataFrame
    warnings: pd.DataFrame
    schemas: pd.DataFrame
    refs: Mapping[str, Ref]  # By resource key, in the order of `resources`.
    impacts: Mapping[str, Impact]  # By resource key, for the resources that have one.
    row_paths: RowPaths
    _contents: Contents
    _positions: Mapping[str, int]  # Each resource key's position in `_contents`.

    @cached_property
    def status(self) -> Status:
        """`in-sync`, `drifted` or `error`."""
        return overall_status(self.resources["status"].unique())

    @property
    def drift(self) -> pd.DataFrame:
        return self.fields[self.fields["is_drift"]]

    @property
    def cluster(self) -> ClusterIdentity:
        return self._contents.cluster

    @cached_property
    def kinds(self) -> frozenset[Gvk]:
        return frozenset(ref.gvk for ref in self.refs.values())

    @cached_property
    def schema_fields(self) -> pd.DataFrame:
        rows = [row for gvk in self.kinds for row in describe(gvk, self.schema(gvk))]
        rows.sort(key=lambda row: (row.gvk, row.path))
        return frames.table(rows, ["gvk", "path"], frames.SCHEMA_FIELDS)

    def schema(self, gvk: Gvk) -> Node:
        return self._contents.schemas.root(gvk)

    def record(self, resource: str) -> Record:
        return decode(self._contents.lines[self._positions[resource]])

    def verdict(self, resource: str) -> Verdict:
        """Judges one resource again. To save memory, a result keeps the frames and not the findings behind them."""
        return Judge(self._contents.schemas, self.rules, self.taken_at).verdict(self.record(resource))

    def judged(self, resources: Iterable[str]) -> Iterator[tuple[Record, Verdict]]:
        """The record and the verdict of each of these resources."""
        judge = Judge(self._contents.schemas, self.rules, self.taken_at)
        for resource in resources:
            record = self.record(resource)
            yield record, judge.verdict(record)
