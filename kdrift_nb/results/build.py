"""Judges every record of a snapshot once, and turns the verdicts into frames."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

import pandas as pd

from kdrift_nb.analysis.permissions import binding_text
from kdrift_nb.analysis.topics import Topics, topic_at
from kdrift_nb.analysis.unmanaged import Claimed, claims_of
from kdrift_nb.analysis.verdict import Judge, Verdict
from kdrift_nb.io.runtime import garbage_collection_paused
from kdrift_nb.model.keys import SOURCE, Ref
from kdrift_nb.model.markers import shown
from kdrift_nb.model.paths import Trail
from kdrift_nb.model.records import Notice, Record, SourceKind
from kdrift_nb.model.rows import NAME, InventoryRow, ReplacementRow, ResourceRow, SchemaRow
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.model.vocabulary import Basis, Change, Claim, SchemaSource
from kdrift_nb.results import frames
from kdrift_nb.results.attribution import Attribution
from kdrift_nb.results.fields_frame import Fields, FieldsBuilder
from kdrift_nb.results.result import Carried, Judged, Judgements, Result
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.openapi import KindSchema
from kdrift_nb.snapshot.codec import decode
from kdrift_nb.snapshot.contents import Collected, Contents

_log = logging.getLogger(__name__)
_OF_HELM = (SourceKind.RELEASE, SourceKind.UPGRADE, SourceKind.INSTALL)
_CHART_LABEL = "helm.sh/chart"  # It tells the chart where no release does.
_NOT_FETCHED = KindSchema(SchemaSource.NONE, "No object of this kind was compared, or it is not served.")


def build_result(
    snapshot: Collected,
    rules: Rules,
    log: pd.DataFrame | None = None,
    *,
    notices: Sequence[Notice] = (),
    earlier: Result | None = None,
) -> Result:
    """`notices` join the warnings. Building on an `earlier` result only saves time: the new one is the same."""
    if log is not None or (earlier and not earlier.judges_alike(snapshot.contents, rules)):
        earlier = None
    with garbage_collection_paused():
        return _Build(snapshot, rules, log, notices).result(earlier)


class _Build:
    def __init__(self, snapshot: Collected, rules: Rules, log: pd.DataFrame | None, notices: Sequence[Notice]) -> None:
        self._snapshot = snapshot
        self._contents = contents = snapshot.contents
        self._rules = rules
        self._log = log
        self._notices = [*contents.notices, *notices]
        self._attribution = None if log is None else Attribution(log, contents.plurals, snapshot.taken_at)
        self._judge = Judge(contents.schemas, rules, snapshot.taken_at)
        self._fields = FieldsBuilder()
        self._topics = Topics()

    def result(self, earlier: Result | None) -> Result:
        contents, matcher = self._contents, self._judge.matcher
        carried = Carried(earlier.judgements, matcher) if earlier and earlier.judgements else None
        if carried and earlier:
            self._fields = FieldsBuilder(Fields(earlier.differences, earlier.difference_paths))
        stored = [(carried and carried.of(line)) or self._judged(decode(line)) for line in contents.lines]
        claims = contents.inventory and claims_of(contents.inventory, contents.records(), contents.schemas, self._rules)
        unmanaged = {str(one.item.ref): one.as_record() for one in claims or () if one.claim is Claim.NONE}
        every = sorted([*stored, *map(self._judged, unmanaged.values())], key=lambda judged: judged.key)
        if carried and not carried.tells_what_is_unused():
            return _Build(self._snapshot, self._rules, None, self._notices).result(None)

        resources = frames.table(ResourceRow, [judged.row for judged in every])
        reused = [stored[position].key for position, receipt in contents.receipts.items() if receipt.is_reused]
        resources["basis"] = resources["basis"].mask(resources.index.isin(reused), Basis.REUSED.value)
        managers = {name for judged in every for name in judged.managers}
        differences = self._fields.build(resources, [judged.field_rows for judged in every], managers)
        _log.debug("Judged %d resources with %d differences.", len(resources), len(differences.frame))
        notices = [
            *self._notices,
            *(notice for judged in every for notice in judged.notices),
            *matcher.notices(contents.inventory),
        ]
        replacement_rows = [row for judged in every for row in judged.replacement_rows]
        titles = frames.column([judged.application for judged in every], NAME)
        return Result(
            snapshot=self._snapshot,
            rules=self._rules,
            resources=resources,
            differences=differences.frame,
            replacements=frames.table(ReplacementRow, replacement_rows),
            warnings=_warnings([*notices, *(self._attribution.notices() if self._attribution else ())]),
            schemas=_schemas(contents, (judged.ref for judged in every)),
            titles=pd.Series(titles, resources.index, name="application"),
            live_charts={judged.key: judged.chart_live for judged in every if judged.chart_live},
            refs={judged.key: judged.ref for judged in every},
            impacts={judged.key: judged.impact for judged in every if judged.impact},
            taken_by={judged.key: judged.taken_by for judged in every if judged.taken_by},
            failures={judged.key: judged.why_it_fails for judged in every if judged.why_it_fails},
            doubts={judged.key: judged.doubts for judged in every if judged.doubts},
            difference_paths=differences.paths,
            inventory=None if claims is None else frames.table(InventoryRow, list(map(_inventory_row, claims))),
            log=self._log,
            users_by_cell=self._fields.users_by_cell(),
            latest_by_cell=self._fields.latest_by_cell(),
            judgements=None if self._attribution else self._to_keep(stored, every),
            _attribution=self._attribution,
            _unmanaged=unmanaged,
            _positions={judged.key: position for position, judged in enumerate(stored)},
        )

    def _judged(self, record: Record) -> Judged:
        key, node = str(record.ref), self._contents.schemas.root(record.ref.gvk)
        verdict = self._judge.verdict(record, is_brief=True)
        if self._attribution:
            verdict = self._attribution.added_to(record, verdict)
        differences = [finding for finding in verdict.findings if finding.change is not Change.SAME]
        title, live_labels = _title_of_application(record), _labels(record.live)
        managers = [one for one in record.metadata.managers if verdict.comparison and one.fields]
        impact = str(verdict.impact)
        return Judged(
            key=key,
            ref=record.ref,
            row=_resource_row(key, record, verdict, title, live_labels | _labels(record.declared)),
            application=title,
            chart_live=record.deploy.chart_live or live_labels.get(_CHART_LABEL),
            impact=verdict.impact,
            taken_by=record.taken_by,
            why_it_fails=verdict.prospect.why if verdict.prospect.fails else None,
            doubts=verdict.doubts,
            replacement_rows=[
                ReplacementRow(key, one.path, evidence=one.evidence, message=one.message, impact=impact)
                for one in sorted(verdict.triggers)
            ],
            notices=verdict.notices,
            used=self._judge.matcher.take_newly_used(),
            field_rows=self._fields.add(differences, partial(self._topics.of, record, node)),
            managers=[one.name for one in (*managers, *(finding.manager for finding in differences)) if one],
        )

    def _to_keep(self, stored: list[Judged], every: list[Judged]) -> Judgements:
        """With the positions that their rows have in the finished frame."""
        rows, start = {}, 0
        for judged in every:
            rows[judged.key] = range(start, start + len(judged.field_rows))
            start += len(judged.field_rows)
        placed = (judged._replace(field_rows=rows[judged.key]) for judged in stored)
        matcher = self._judge.matcher
        return Judgements(dict(zip(self._contents.lines, placed, strict=True)), matcher.in_force, matcher.unused)


def _title_of_application(record: Record) -> str | None:
    location = record.location
    if location.kind is SourceKind.APPLICATION:
        return location.name
    name = location.name if location.kind in _OF_HELM else record.deploy.release
    return name and f"release {name}"


def _labels(body: Json | None) -> dict[str, str]:
    return {shown(str(key)): shown(str(value)) for key, value in members(dig(body, "metadata", "labels"))}


def _resource_row(key: str, record: Record, verdict: Verdict, title: str | None, labels: dict[str, str]) -> ResourceRow:
    return ResourceRow(
        resource=key,
        kind=record.ref.gvk.kind,
        namespace=record.ref.namespace or None,
        name=record.ref.name,
        declared_in=str(record.location) or None,
        deployer=verdict.deployer,
        status=verdict.status,
        action=verdict.action,
        basis=verdict.basis,
        error=record.error,
        impact=str(verdict.impact) if verdict.impact else None,
        fails=verdict.prospect.fails,
        restarts=verdict.restarts,
        application=title and title.partition(" ")[2],
        chart=record.deploy.chart or labels.get(_CHART_LABEL),
        labels=labels,
    )


def _inventory_row(claimed: Claimed) -> InventoryRow:
    ref = claimed.item.ref
    return InventoryRow(
        resource=str(ref),
        kind=ref.gvk.kind,
        namespace=ref.namespace or None,
        name=ref.name,
        claim=claimed.claim,
        claimed_by=claimed.claimed_by,
        created_by=claimed.created_by,
        created_at=claimed.item.created_at,
        topic=topic_at(ref.gvk.group_kind, Trail()),
        applied_in=claimed.applied_in,
        binds=binding_text(ref, claimed.item.binding),
    )


def _warnings(notices: list[Notice]) -> pd.DataFrame:
    distinct = sorted(set(notices), key=lambda notice: [part or "" for part in notice])
    return frames.table(Notice, distinct)


def _schemas(contents: Contents, refs: Iterable[Ref]) -> pd.DataFrame:
    counts = Counter(ref.gvk for ref in refs if ref.gvk != SOURCE)
    rows = []
    for gvk in sorted(counts, key=str):
        kind = contents.schemas.kinds.get(str(gvk), _NOT_FETCHED)
        rows.append(SchemaRow(str(gvk), source=kind.source, reason=kind.reason, resources=counts[gvk]))
    return frames.table(SchemaRow, rows)
