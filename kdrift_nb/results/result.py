"""The result of an audit, which every renderer and action takes."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import Any, NamedTuple

import pandas as pd

from kdrift_nb.analysis.ignores import Matcher, RulePath
from kdrift_nb.analysis.permissions import permission_rows
from kdrift_nb.analysis.prospect import Doubt
from kdrift_nb.analysis.schema_fields import describe
from kdrift_nb.analysis.topics import Topics
from kdrift_nb.analysis.verdict import Judge, Verdict
from kdrift_nb.io.runtime import garbage_collection_paused
from kdrift_nb.model.keys import RBAC, Gvk, Ref
from kdrift_nb.model.paths import Trail
from kdrift_nb.model.records import Impact, Notice, Record
from kdrift_nb.model.rows import PermissionRow, ReplacementRow, ResourceRow, SchemaFieldRow
from kdrift_nb.model.vocabulary import Action, Change, Claim, Status
from kdrift_nb.results import frames
from kdrift_nb.results.attribution import Attribution
from kdrift_nb.results.fields_frame import Fields, FieldsBuilder, RowPaths, live_cell
from kdrift_nb.results.questions import applications_frame, containers_frame
from kdrift_nb.rules.entries import EntryIndex, IgnoreEntry
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.node import Node
from kdrift_nb.snapshot.codec import decode
from kdrift_nb.snapshot.contents import Collected, Contents

DRIFT_STATUSES = (Status.MISSING, Status.ORPHANED, Status.UNMANAGED, Status.DRIFTED)


class Focus(NamedTuple):
    """The rows of `differences` to which a report is limited. The verdict is still that of all."""

    is_shown: Any  # For each row.
    words: str  # Such as "since 2h".


class Judged(NamedTuple):
    """What a result keeps of one record's verdict, so that the next audit need not judge that record again.

    The next audit is of the same snapshot under a few more rules, or of a second look in which few records differ.
    """

    key: str
    ref: Ref
    row: ResourceRow
    application: str | None
    chart_live: str | None
    impact: Impact | None
    taken_by: str | None
    why_it_fails: str | None
    doubts: Sequence[Doubt]
    replacement_rows: Sequence[ReplacementRow]
    notices: Sequence[Notice]
    used: Sequence[RulePath]  # The paths of rules that no record before it had used.
    field_rows: range  # Its positions in `differences`.
    managers: Sequence[str]  # All that its rows in `fields` may name.


class Judgements(NamedTuple):
    """Those of one audit, with the state of its ignore entries."""

    by_line: dict[bytes, Judged]
    in_force: dict[int, IgnoreEntry]
    unused: set[RulePath]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """A snapshot judged under rules. Its frames are shared: never edit one, and give users only copies."""

    snapshot: Collected
    rules: Rules
    resources: pd.DataFrame
    differences: pd.DataFrame  # The rows of `fields` whose `change` is not `same`.
    replacements: pd.DataFrame
    warnings: pd.DataFrame
    schemas: pd.DataFrame
    titles: "pd.Series[Any]"  # For each row of `resources`, the KIND NAMESPACE/NAME of its application, or NA.
    live_charts: Mapping[str, str]  # By resource key, for the resources that a chart has deployed.
    refs: Mapping[str, Ref]  # By resource key, in the order of `resources`.
    impacts: Mapping[str, Impact]  # By resource key, for the resources that have one.
    taken_by: Mapping[str, str]  # The same, for those that another's deletion takes along: the key of that one.
    failures: Mapping[str, str]  # The same, with the reason, for those whose next apply fails.
    doubts: Mapping[str, Sequence[Doubt]]  # The same, for those on which a condition of the gate has no evidence.
    difference_paths: RowPaths
    inventory: pd.DataFrame | None  # None where the snapshot has none.
    log: pd.DataFrame | None  # The audit log that named the users.
    users_by_cell: Mapping[str, Collection[str]]  # For each value of the `user` column.
    latest_by_cell: Mapping[str, datetime]  # For each value of the `candidates` column.
    judgements: Judgements | None  # None with an audit log, on which they would depend too.
    focus: Focus | None = None
    _attribution: Attribution | None
    _unmanaged: Mapping[str, Record]  # These are made from the inventory, and are not in the snapshot.
    _positions: Mapping[str, int]  # Each resource key's position in the snapshot.

    @property
    def context(self) -> str:
        return self.snapshot.context

    @property
    def taken_at(self) -> datetime:
        return self.snapshot.taken_at

    def has_digests_like(self, other: "Result") -> bool:
        """Whether equal secrets have equal digests in both."""
        return self.snapshot.contents.digest_key_id == other.snapshot.contents.digest_key_id

    @cached_property
    def status(self) -> Status:
        """`in-sync`, `drifted` or `error`."""
        return overall_status(self.resources["status"].unique(), has_inventory=self.inventory is not None)

    @property
    def drift(self) -> pd.DataFrame:
        return self.differences[self.differences["is_drift"]]

    @cached_property
    def all_fields(self) -> Fields:
        """No gate and no report reads these rows, which take longer to build than all else of an audit."""
        return self.fields_of(self.refs)

    def fields_of(self, resources: Container[str]) -> Fields:
        """The rows of `fields` for these resources."""
        builder, topics = FieldsBuilder(), Topics()

        def added(resource: str) -> range:
            record = self.record(resource)
            verdict = self._judge.verdict(record)
            verdict = self._attribution.added_to(record, verdict) if self._attribution else verdict
            return builder.add(verdict.findings, partial(topics.of, record, self.schema(record.ref.gvk)))

        with garbage_collection_paused():
            rows = [added(resource) if resource in resources else range(0) for resource in self.refs]
            return builder.build(self.resources, rows, self.differences["manager"].cat.categories)

    def unchanged_cells(self, resource: str) -> list[tuple[Trail, str | None]]:
        """The `live` column of a resource's rows that are no difference. It takes less time than their frame."""
        findings = self.verdict(resource).findings
        return [(one.leaf.trail, live_cell(one.leaf)) for one in findings if one.change is Change.SAME]

    def has_listed(self, ref: Ref) -> bool:
        """Whether an inventory would have this object, if it were there."""
        inventory = self.snapshot.contents.inventory
        return inventory is not None and inventory.covers(ref.namespace) and not self.could_not_list(ref)

    def could_not_list(self, ref: Ref) -> bool:
        """Whether an error row stands for all objects of this kind or group, here or everywhere."""
        kinds = (ref.gvk, ref.gvk._replace(kind="*"))
        return any(str(Ref(gvk, scope, "*")) in self.refs for gvk in kinds for scope in (ref.namespace, "*"))

    @cached_property
    def kinds(self) -> frozenset[Gvk]:
        return frozenset(ref.gvk for ref in self.refs.values())

    @cached_property
    def schema_fields(self) -> pd.DataFrame:
        rows = [row for gvk in self.kinds for row in describe(gvk, self.schema(gvk))]
        rows.sort(key=lambda row: (row.gvk, row.path))
        return frames.table(SchemaFieldRow, rows)

    @cached_property
    def applications(self) -> pd.DataFrame:
        return applications_frame(self.resources, self.resources["application"], self.live_charts, self.impacts)

    @cached_property
    def containers(self) -> pd.DataFrame:
        lines = self.snapshot.contents.lines
        return containers_frame(decode(line) for line in lines if b'"containers"' in line)

    @cached_property
    def permissions(self) -> pd.DataFrame:
        actions = self.resources["action"]
        own = [key for key, ref in self.refs.items() if ref.gvk.group == RBAC]
        return frames.table(PermissionRow, permission_rows([(self.record(key), Action(actions[key])) for key in own]))

    def schema(self, gvk: Gvk) -> Node:
        return self.snapshot.contents.schemas.root(gvk)

    def judges_alike(self, contents: Contents, rules: Rules) -> bool:
        """Whether a record of these contents gets this result's verdict under these rules, but for ignore entries."""
        settings = ("computed_fields", "people", "controllers", "subresources")
        is_alike = all(getattr(rules, name) == getattr(self.rules, name) for name in settings)
        return is_alike and contents.schemas == self.snapshot.contents.schemas

    def record(self, resource: str) -> Record:
        return self._unmanaged.get(resource) or decode(self.snapshot.contents.lines[self._positions[resource]])

    def verdict(self, resource: str) -> Verdict:
        """Judges one resource again. To save memory, a result keeps the frames and not the findings behind them."""
        return self._judge.verdict(self.record(resource))

    @cached_property
    def _judge(self) -> Judge:
        """Making one reads all rules."""
        return Judge(self.snapshot.contents.schemas, self.rules, self.taken_at)

    def verdict_without_rules(self, record: Record) -> Verdict:
        """With no ignore entry, but with the managers that the rules name."""
        rules = Rules(
            people=self.rules.people, controllers=self.rules.controllers, subresources=self.rules.subresources
        )
        return Judge(self.snapshot.contents.schemas, rules, self.taken_at).verdict(record)

    def listed_refs(self, claim: Claim) -> list[Ref]:
        if self.inventory is None or self.snapshot.contents.inventory is None:
            return []
        items = zip(self.snapshot.contents.inventory.items, self.inventory["claim"], strict=True)
        return [item.ref for item, its_claim in items if its_claim == claim]

    def judged(self, resources: Iterable[str]) -> Iterator[tuple[Record, Verdict]]:
        """The record and the verdict of each of these resources."""
        for resource in resources:
            record = self.record(resource)
            yield record, self._judge.verdict(record)


def overall_status(statuses: Iterable[str], *, has_inventory: bool = False) -> Status:
    """The one answer to "is it clean?": `in-sync`, `drifted` or `error`. The gate, the headline and fleets use it.

    An error outranks drift. It is also an error if nothing was compared: there is no resource, or all are untracked.
    An inventory is a check of its own.
    """
    compared = set(statuses) - {Status.UNTRACKED}
    if has_inventory:
        compared.add(Status.IN_SYNC)
    if not compared or Status.ERROR in compared:
        return Status.ERROR
    if compared == {Status.IN_SYNC}:
        return Status.IN_SYNC
    return Status.DRIFTED


class Carried:
    """Those of an earlier audit's judgements that hold under a matcher whose rules differ only in ignore entries."""

    def __init__(self, earlier: Judgements, matcher: Matcher) -> None:
        self._earlier = earlier
        self._matcher = matcher
        changed = earlier.in_force.items() ^ matcher.in_force.items()
        self._changed_numbers = {number for number, _ in changed}
        self._changed = EntryIndex({position: entry for position, (_, entry) in enumerate(changed)})

    def of(self, line: bytes) -> Judged | None:
        judged = self._earlier.by_line.get(line)
        if judged is None or self._changed.by_kind(judged.ref.gvk) or self._changed.by_names(judged.ref):
            return None
        self._matcher.unused.difference_update(judged.used)
        return judged

    def tells_what_is_unused(self) -> bool:
        """After all records: False if a rule has lost its first user, since a carried record may use it too."""
        return all(number in self._changed_numbers for number, _ in self._matcher.unused - self._earlier.unused)
