"""Judges every record of a snapshot once, and turns the verdicts into frames."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import pandas as pd

from kdrift_nb.analysis.unmanaged import Claimed, claims_of
from kdrift_nb.analysis.verdict import Judge, Verdict
from kdrift_nb.io.runtime import garbage_collection_paused
from kdrift_nb.model.keys import SOURCE, Ref
from kdrift_nb.model.records import Notice, Record, SourceKind
from kdrift_nb.model.vocabulary import Basis, Claim, SchemaSource
from kdrift_nb.results import frames
from kdrift_nb.results.attribution import Attribution
from kdrift_nb.results.fields_frame import Fields, FieldsBuilder
from kdrift_nb.results.result import Carried, Judged, Judgements, Result
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.openapi import KindSchema
from kdrift_nb.snapshot.codec import decode
from kdrift_nb.snapshot.contents import Contents
from kdrift_nb.snapshot.snapshot import Snapshot

_log = logging.getLogger(__name__)
_NOT_FETCHED = KindSchema(SchemaSource.NONE, "No object of this kind was compared, or it is not served.")
# Each context's newest result, while somebody holds it. It only saves time: a new result is the same without it.
_newest: WeakValueDictionary[str, Result] = WeakValueDictionary()


def build_result(snapshot: Snapshot, rules: Rules, log: pd.DataFrame | None = None) -> Result:
    earlier = _newest.get(snapshot.context)
    if log is not None or (earlier and not earlier.judges_alike(snapshot.contents, rules)):
        earlier = None
    with garbage_collection_paused():
        result = _Build(snapshot, rules, log).result(earlier)
    _newest[snapshot.context] = result
    return result


class _Build:
    def __init__(self, snapshot: Snapshot, rules: Rules, log: pd.DataFrame | None) -> None:
        self._snapshot = snapshot
        self._contents = contents = snapshot.contents
        self._rules = rules
        self._attribution = None if log is None else Attribution(log, contents.plurals, snapshot.taken_at)
        self._judge = Judge(contents.schemas, rules, snapshot.taken_at)
        self._fields = FieldsBuilder()

    def result(self, earlier: Result | None) -> Result:
        contents, matcher = self._contents, self._judge.matcher
        carried = Carried(earlier.judgements, matcher) if earlier and earlier.judgements else None
        if carried and earlier:
            self._fields = FieldsBuilder(Fields(earlier.fields, earlier.row_paths))
        stored = [(carried and carried.of(line)) or self._judged(decode(line)) for line in contents.lines]
        claims = contents.inventory and claims_of(contents.inventory, contents.records(), contents.schemas, self._rules)
        unmanaged = {str(one.item.ref): one.as_record() for one in claims or () if one.claim is Claim.NONE}
        every = sorted([*stored, *map(self._judged, unmanaged.values())], key=lambda judged: judged.key)
        if carried and not carried.tells_what_is_unused():
            return _Build(self._snapshot, self._rules, None).result(None)

        resources = frames.table([judged.row for judged in every], ["resource"], frames.RESOURCES)
        reused = [stored[position].key for position, receipt in contents.receipts.items() if receipt.is_reused]
        resources["basis"] = resources["basis"].mask(resources.index.isin(reused), Basis.REUSED.value)
        fields, row_paths = self._fields.build(resources, [judged.field_rows for judged in every])
        _log.debug("Judged %d resources with %d fields.", len(resources), len(fields))
        notices = [*contents.notices, *(notice for judged in every for notice in judged.notices), *matcher.notices()]
        replacement_rows = [row for judged in every for row in judged.replacement_rows]
        applications = frames.column([judged.application for judged in every], frames.NAME)
        return Result(
            context=self._snapshot.context,
            server_version=self._snapshot.server_version,
            taken_at=self._snapshot.taken_at,
            digest_key_id=contents.digest_key_id,
            rules=self._rules,
            resources=resources,
            fields=fields,
            replacements=frames.table(replacement_rows, ["resource", "path"], frames.REPLACEMENTS),
            warnings=_warnings([*notices, *(self._attribution.notices() if self._attribution else ())]),
            schemas=_schemas(contents, (judged.ref for judged in every)),
            applications=pd.Series(applications, resources.index, name="application"),
            refs={judged.key: judged.ref for judged in every},
            impacts={judged.key: judged.impact for judged in every if judged.impact},
            failures={judged.key: judged.why_it_fails for judged in every if judged.why_it_fails},
            doubts={judged.key: judged.doubts for judged in every if judged.doubts},
            row_paths=row_paths,
            inventory=None if claims is None else _inventory(claims),
            has_log=self._attribution is not None,
            judgements=None if self._attribution else self._to_keep(stored, every),
            _unmanaged=unmanaged,
            _contents=contents,
            _positions={judged.key: position for position, judged in enumerate(stored)},
        )

    def _judged(self, record: Record) -> Judged:
        key, verdict, location = str(record.ref), self._judge.verdict(record), record.location
        if self._attribution:
            verdict = self._attribution.added_to(record, verdict)
        impact = str(verdict.impact)
        return Judged(
            key=key,
            ref=record.ref,
            row=_resource_row(key, record, verdict),
            application=location.name if location.kind is SourceKind.APPLICATION else None,
            impact=verdict.impact,
            why_it_fails=verdict.prospect.why if verdict.prospect.fails else None,
            doubts=verdict.doubts,
            replacement_rows=[(key, one.path, one.evidence, one.message, impact) for one in sorted(verdict.triggers)],
            notices=verdict.notices,
            used=self._judge.matcher.take_newly_used(),
            field_rows=self._fields.add(verdict.findings),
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


def _resource_row(key: str, record: Record, verdict: Verdict) -> tuple[Any, ...]:
    """The key, and the cells of `frames.RESOURCES`."""
    return (
        key,
        record.ref.gvk.kind,
        record.ref.namespace or None,
        record.ref.name,
        str(record.location) or None,
        verdict.deployer,
        verdict.status,
        verdict.action,
        verdict.basis,
        record.error,
        verdict.impact and str(verdict.impact),
        verdict.prospect.fails,
    )


def _inventory(claims: Sequence[Claimed]) -> pd.DataFrame:
    return frames.table(list(map(_inventory_row, claims)), ["resource"], frames.INVENTORY)


def _inventory_row(claimed: Claimed) -> tuple[Any, ...]:
    """The key, and the cells of `frames.INVENTORY`."""
    ref = claimed.item.ref
    identity = (str(ref), ref.gvk.kind, ref.namespace or None, ref.name)
    return *identity, claimed.claim, claimed.claimed_by, claimed.created_by, claimed.item.created_at


def _warnings(notices: list[Notice]) -> pd.DataFrame:
    distinct = sorted(set(notices), key=lambda notice: [part or "" for part in notice])
    return frames.table(distinct, [], frames.WARNINGS)


def _schemas(contents: Contents, refs: Iterable[Ref]) -> pd.DataFrame:
    counts = Counter(ref.gvk for ref in refs if ref.gvk != SOURCE)
    rows = []
    for gvk in sorted(counts, key=str):
        kind = contents.schemas.kinds.get(str(gvk), _NOT_FETCHED)
        rows.append((str(gvk), kind.source, kind.reason, counts[gvk]))
    return frames.table(rows, ["gvk"], frames.SCHEMAS)
