"""Judges every record of a snapshot once, and turns the verdicts into frames."""

import heapq
import logging
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pandas as pd

from kdrift_nb.analysis.inventory import Claimed, claims_of
from kdrift_nb.analysis.verdict import Judge, Verdict
from kdrift_nb.audit_logs.attribution import Attribution
from kdrift_nb.io.garbage_collection import garbage_collection_paused
from kdrift_nb.model.impact import Impact
from kdrift_nb.model.keys import SOURCE, Ref
from kdrift_nb.model.location import SourceKind
from kdrift_nb.model.records import Notice, Record
from kdrift_nb.model.vocabulary import Claim, SchemaSource
from kdrift_nb.results import frames
from kdrift_nb.results.fields_frame import FieldsBuilder
from kdrift_nb.results.result import Result
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.schemas import KindSchema
from kdrift_nb.snapshot.contents import Contents
from kdrift_nb.snapshot.snapshot import Snapshot

_log = logging.getLogger(__name__)
_NOT_FETCHED = KindSchema(SchemaSource.NONE, "No object of this kind was compared, or it is not served.")


def build_result(snapshot: Snapshot, rules: Rules, log: pd.DataFrame | None = None) -> Result:
    contents = snapshot.contents
    attribution = None if log is None else Attribution(log, contents.plurals, snapshot.taken_at)
    judge = Judge(contents.schemas, rules, snapshot.taken_at)
    fields_builder = FieldsBuilder()
    notices = [*contents.notices, *(attribution.notices() if attribution else ())]
    refs: dict[str, Ref] = {}
    positions: dict[str, int] = {}
    impacts: dict[str, Impact] = {}
    applications: list[str | None] = []
    resource_rows = []
    replacement_rows = []
    with garbage_collection_paused():
        claims = contents.inventory and claims_of(contents.inventory, contents.records(), contents.schemas, rules)
        unmanaged = {str(one.item.ref): one.as_record() for one in claims or () if one.claim is Claim.NONE}
        for record in heapq.merge(contents.records(), unmanaged.values(), key=lambda record: str(record.ref)):
            key = str(record.ref)
            verdict = judge.verdict(record)
            if attribution:
                verdict = attribution.added_to(record, verdict)
            refs[key] = record.ref
            if key not in unmanaged:
                positions[key] = len(positions)
            notices.extend(verdict.notices)
            resource_rows.append(_resource_row(key, record, verdict))
            applications.append(record.location.name if record.location.kind is SourceKind.APPLICATION else None)
            fields_builder.add(verdict.findings)
            if verdict.impact:
                impacts[key] = verdict.impact
            for trigger in sorted(verdict.triggers):
                replacement_rows.append((key, trigger.path, trigger.evidence, trigger.message, str(verdict.impact)))
        resources = frames.table(resource_rows, ["resource"], frames.RESOURCES)
        fields, row_paths = fields_builder.build(resources)
    _log.debug("Judged %d resources with %d fields.", len(resources), len(fields))
    return Result(
        context=snapshot.context,
        server_version=snapshot.server_version,
        taken_at=snapshot.taken_at,
        digest_key_id=contents.digest_key_id,
        rules=rules,
        resources=resources,
        fields=fields,
        replacements=frames.table(replacement_rows, ["resource", "path"], frames.REPLACEMENTS),
        warnings=_warnings([*notices, *judge.rule_notices()]),
        schemas=_schemas(contents, refs.values()),
        applications=pd.Series(frames.column(applications, frames.NAME), resources.index, name="application"),
        refs=refs,
        impacts=impacts,
        row_paths=row_paths,
        inventory=None
        if claims is None
        else frames.table(list(map(_inventory_row, claims)), ["resource"], frames.INVENTORY),
        has_log=log is not None,
        _unmanaged=unmanaged,
        _contents=contents,
        _positions=positions,
    )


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
    )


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
