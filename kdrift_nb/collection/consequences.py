"""Follows a change to its end. The observer sees each object alone in today's cluster, and this stage sees them all.

It notes what it finds in each record, so that the verdict on a record still needs no other.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice

from kdrift_nb.analysis.impact import CLAIM
from kdrift_nb.analysis.ownership import management_of
from kdrift_nb.analysis.verdict import Judge
from kdrift_nb.cluster import access
from kdrift_nb.cluster.access import ClusterAccess
from kdrift_nb.collection.dependants import Dependants, LiveObject, Taken
from kdrift_nb.collection.live import uncompared
from kdrift_nb.collection.new_schemas import Redefinition
from kdrift_nb.collection.redact import Unredacted
from kdrift_nb.deployers.kubectl import ANNOTATION_BYTES, fits_in_last_applied
from kdrift_nb.deployers.registry import deployer_named
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import CRD, NAMESPACE, Gvk
from kdrift_nb.model.records import DeploySettings, ImpactFacts, Intent, LiveMetadata, Outcome, Planned, Record, Refusal
from kdrift_nb.model.values import dig
from kdrift_nb.model.vocabulary import Action
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.openapi import Schemas
from kdrift_nb.snapshot.codec import decode

_VOLUME = Gvk("", "v1", "PersistentVolume")
_NEIGHBOURS = 50  # How many objects are asked how their files are applied.
_TOO_LONG = (
    "kubectl applies these files on the client side, and this object is too long for its last-applied copy: "
    f"annotations may have at most {ANNOTATION_BYTES:,} bytes. Apply it with --server-side."
)


def follow_consequences(
    observed: dict[str, Unredacted], schemas: Schemas, cluster: ClusterAccess, pool: Executor
) -> Schemas:
    """Changes the records in `observed`, and returns the schemas as the change leaves them."""
    change = _WholeChange(observed, schemas)
    change.use_declared_schemas()
    change.refuse_long_objects()
    _Deletions(change, cluster, pool).follow()
    return change.schemas


class _WholeChange:
    def __init__(self, observed: dict[str, Unredacted], schemas: Schemas) -> None:
        self.observed = observed
        self.schemas = schemas

    def record(self, key: str) -> Record:
        return decode(self.observed[key].line)

    def keep(self, record: Record) -> None:
        key = str(record.ref)
        self.observed[key] = self.observed[key].with_record(record, self.schemas.root(record.ref.gvk))

    def use_declared_schemas(self) -> None:
        by_group: dict[str, dict[Gvk, list[str]]] = defaultdict(lambda: defaultdict(list))
        for key, item in self.observed.items():
            by_group[item.ref.gvk.group][item.ref.gvk].append(key)
        for definition in [key for key, item in self.observed.items() if item.ref.gvk == CRD]:
            if kinds := by_group.get(self.observed[definition].ref.name.partition(".")[2]):
                record = self.record(definition)
                for redefinition in filter(None, (Redefinition.of(gvk, record) for gvk in kinds)):
                    self._rejudge(redefinition, kinds[redefinition.gvk])

    def _rejudge(self, redefinition: Redefinition, keys: list[str]) -> None:
        old_node = self.schemas.root(redefinition.gvk)
        self.schemas = redefinition.as_schemas().joined(self.schemas)
        for record in map(self.record, keys):
            if record.declared:
                self.keep(redefinition.rejudged(record, old_node))

    def refuse_long_objects(self) -> None:
        """Files do not say how a new object is applied, but the objects that they have deployed do."""
        for key in [key for key, item in self.observed.items() if len(item.line) > ANNOTATION_BYTES // 8]:
            record = self.record(key)
            is_new = record.declared and not (record.live or record.refusal or record.deploy.tool)
            if not is_new or fits_in_last_applied(record.declared or {}):
                continue
            if self._ways_of_applying == {True}:
                self.keep(record.replaced(dry_run=None, refusal=Refusal(Outcome.REJECTED, _TOO_LONG)))
            elif self._ways_of_applying != {False}:
                self.keep(record.replaced(dry_run=None))  # Its dry-run may not be of the real request.

    @cached_property
    def _ways_of_applying(self) -> set[bool]:
        """For live objects from files: whether their deployer writes last-applied."""
        from_files = (one for one in map(self.record, self.observed) if one.declared and not one.deploy.tool)
        managed = (management_of(one, self.schemas.root(one.ref.gvk)) for one in from_files if one.live)
        return {one.writes_last_applied for one in islice(managed, _NEIGHBOURS) if one.name}


class _Deletions:
    """Notes on each object that may be deleted what goes with it, and turns those that do go into orphans."""

    def __init__(self, change: _WholeChange, cluster: ClusterAccess, pool: Executor) -> None:
        self._change = change
        self._cluster = cluster
        self._pool = pool
        self._at_stake: dict[str, LiveObject] = {}  # By key, those whose action is delete or replace.
        self._deleted: dict[str, LiveObject] = {}  # Those of them whose deployer does not fail before it deletes.
        self._orphaning: set[str] = set()
        judge = Judge(change.schemas, Rules(), datetime.now(UTC))  # No rule of the user's has a say in an action.
        for key in [key for key, item in change.observed.items() if item.may_be_destroyed]:
            self._note(key, change.record(key), judge)
        self._dependants = Dependants(cluster, pool, {one.ref.namespace for one in self._at_stake.values()})

    def _note(self, key: str, record: Record, judge: Judge) -> None:
        verdict = judge.verdict(record, is_brief=True)
        if verdict.action not in (Action.DELETE, Action.REPLACE):
            return
        one = self._at_stake[key] = LiveObject(record.ref, record.metadata.uid or key)
        is_lost_first = record.refusal is not None and record.refusal.outcome is Outcome.DELETES
        if verdict.prospect.fails is False or is_lost_first:
            self._deleted[key] = one
        if record.intent is Intent.DROPPED and deployer_named(record.deploy.tool).orphans_dependants(record.deploy):
            self._orphaning.add(one.uid)

    def follow(self) -> None:
        together = self._dependants.of(self._deleted.values(), (), self._orphaning)
        gone = together.objects.keys() | {one.uid for one in self._deleted.values()}
        gone -= self._orphaning
        audited = {str(one.ref): one for one in together.objects.values() if self._is_compared(str(one.ref))}
        taken = {
            key: self._dependants.of([one], gone, self._orphaning) for key, one in (audited | self._at_stake).items()
        }
        taken_by = self._first_causes(taken)

        def noted(key: str) -> Record:
            record = self._change.record(key)
            if key in taken_by:
                record = _as_orphan(record, taken_by[key])
            return record.replaced(impact_facts=self._facts(record, taken[key]))

        records = list(self._pool.map(noted, taken))
        for record in [*records, *self._left_without_a_place(records)]:
            self._change.keep(record)

    def _is_compared(self, key: str) -> bool:
        """An error stays an error, and an object that is only listed was not read."""
        return key in self._change.observed and self._change.record(key).live is not None

    def _first_causes(self, taken: dict[str, Taken]) -> dict[str, str]:
        """For each object that is taken along, the deletion at the top of its cascade, which takes most along."""
        found: dict[str, str] = {}
        causes = set()
        for cause in sorted(self._deleted, key=lambda key: (-len(taken[key].objects), key)):
            if cause not in found:
                causes.add(cause)
                keys = (str(one.ref) for one in taken[cause].objects.values())
                found |= {key: cause for key in keys if key not in found and key not in causes}
        return found

    def _facts(self, record: Record, taken: Taken) -> ImpactFacts:
        objects = self._dependants.objects_of(record.ref) if record.ref.gvk == CRD else None
        return ImpactFacts(
            reclaim_policy=self._reclaim_policy(record),
            object_count=None if objects is None else len(objects),
            dependants=tuple(sorted(one.ref for uid, one in taken.objects.items() if uid not in taken.usual_parts)),
            unlisted=tuple(sorted(taken.unlisted)),
            reaches_elsewhere=taken.reaches_elsewhere,
        )

    def _reclaim_policy(self, record: Record) -> str | None:
        """Of a claim's volume. Where it cannot be read, the impact says so."""
        name = dig(record.live, "spec", "volumeName") if record.ref.gvk.group_kind == CLAIM else None
        with contextlib.suppress(Unreadable):
            if served := name and self._cluster.discovery.find(_VOLUME):
                volume, _ = access.get(self._cluster.transport, served, "", name)
                policy: str | None = dig(volume, "spec", "persistentVolumeReclaimPolicy")
                return policy
        return None

    def _left_without_a_place(self, records: list[Record]) -> Iterator[Record]:
        """The new objects in a namespace that the change deletes."""
        dropped = (one.ref for one in records if one.intent is Intent.DROPPED)
        namespaces = {ref.name for ref in dropped if ref.gvk == NAMESPACE}
        keys = [key for key, item in self._change.observed.items() if item.ref.namespace in namespaces]
        for record in map(self._change.record, keys):
            if record.declared and not record.live:
                message = f"The change deletes its namespace {record.ref.namespace}."
                yield record.replaced(refusal=Refusal(Outcome.NO_PLACE, message))


def _as_orphan(record: Record, cause: str) -> Record:
    """Whatever its own source asks, and whatever its own deployer would keep."""
    return Record(
        record.ref,
        record.location,
        Intent.DROPPED,
        DeploySettings(record.deploy.tool, record.deploy.manager, planned=Planned.DELETE),
        live=record.live and uncompared(record.live, record.ref.gvk),  # Only the source told what else is secret.
        metadata=LiveMetadata(uid=record.metadata.uid, owners=record.metadata.owners),
        taken_by=cause,
    )
