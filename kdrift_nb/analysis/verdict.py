"""The verdict on one resource."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from kdrift_nb.analysis import notices
from kdrift_nb.analysis.comparison import FieldFindings, compare
from kdrift_nb.analysis.computed import whole_object_excused, with_excuses
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.impact import impact_of
from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.managers import management_of
from kdrift_nb.analysis.matching import Matcher
from kdrift_nb.analysis.origin import origin_of_object
from kdrift_nb.analysis.prospect import Doubt, Foreseen, Prospect, doubts_on, prospect_of
from kdrift_nb.analysis.replacements import Trigger, planned_triggers, recreation_triggers, triggers
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.deployers.registry import HOOK_ANNOTATIONS, deployer_named
from kdrift_nb.model.impact import Impact
from kdrift_nb.model.paths import Trail
from kdrift_nb.model.records import DeploySettings, Intent, Notice, Outcome, Planned, Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import Action, Basis, Change, Evidence, Origin, Status
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.model import Node
from kdrift_nb.schema.schemas import Schemas
from kdrift_nb.schema.unknown import without_unknown


class Verdict(NamedTuple):
    status: Status
    action: Action
    basis: Basis | None = None
    deployer: str | None = None
    findings: Sequence[Finding] = ()
    triggers: Sequence[Trigger] = ()
    impact: Impact | None = None
    notices: Sequence[Notice] = ()
    comparison: FieldFindings | None = None  # Only a declared object that is live has one.
    prospect: Prospect = Prospect(None)
    doubts: Sequence[Doubt] = ()


class Judge:
    """One pass over records under one set of rules."""

    def __init__(self, schemas: Schemas, rules: Rules, taken_at: datetime) -> None:
        self._schemas = schemas
        self.matcher = Matcher(rules, taken_at)
        self._root = Trail()

    def verdict(self, record: Record) -> Verdict:
        node, matcher = self._schemas.root(record.ref.gvk), self.matcher
        if verdict := _not_compared(record):
            matcher.apply(record, [])
        elif record.live is not None and record.intent is Intent.DECLARED:
            verdict = _compared(Subject(record, node, matcher.rules, self._root), matcher)
        else:
            verdict = _whole_object(record, node, matcher, self._root)
        is_foreseen = any(trigger.evidence in (Evidence.SCHEMA, Evidence.CATALOG) for trigger in verdict.triggers)
        verdict = verdict._replace(
            deployer=verdict.deployer or record.deploy.manager,
            impact=impact_of(record, node, verdict.action),
            notices=[*verdict.notices, *notices.of_record(record, is_foreseen=is_foreseen)],
        )
        return _with_prospect(verdict, record, node)


def _with_prospect(verdict: Verdict, record: Record, node: Node) -> Verdict:
    if verdict.comparison:
        management, unknown_fields = verdict.comparison.subject.management, verdict.comparison.subject.unknown_fields
    else:
        management, unknown_fields = management_of(record, node), without_unknown(record.declared, None, node)[1]
    foreseen = Foreseen(verdict.action, management, verdict.triggers, verdict.notices, unknown_fields)
    prospect = prospect_of(record, node, foreseen)
    changes = verdict.findings if verdict.action is not Action.NONE else ()
    return verdict._replace(prospect=prospect, doubts=list(doubts_on(record, prospect, changes)))


def _not_compared(record: Record) -> Verdict | None:
    if record.error:
        return Verdict(Status.ERROR, Action.UNKNOWN)
    if record.intent is Intent.PLANNED:
        return Verdict(Status.UNTRACKED, Action.CREATE)
    if record.intent is Intent.LISTED or (record.intent is Intent.EXISTS and record.live is not None):
        return Verdict(Status.UNTRACKED, Action.UNKNOWN)
    if record.live is None and _is_meant_to_be_absent(record):
        return Verdict(Status.UNTRACKED, Action.CREATE)
    return None


def _is_meant_to_be_absent(record: Record) -> bool:
    """A hook, a test, and a Job that is cleaned up once it has finished."""
    if any(dig(record.declared, "metadata", "annotations", key) for key in HOOK_ANNOTATIONS):
        return True
    cleans_up = dig(record.declared, "spec", "ttlSecondsAfterFinished") is not None
    return record.ref.gvk.group_kind == "job.batch" and cleans_up


def _whole_object(record: Record, node: Node, matcher: Matcher, root: Trail) -> Verdict:
    """A resource that is absent, or that the next deploy drops, has one row."""
    leaf = Leaf.whole_object(root, node)
    if record.intent is Intent.UNMANAGED:
        status, action, maker = Status.UNMANAGED, Action.NONE, next(iter(record.metadata.managers), None)
        finding = Finding(leaf, Change.EXTRA, maker, "nothing declares it", origin=Origin.CLUSTER)
    elif record.intent is Intent.ALTERED:
        status, action = Status.DRIFTED, Action.UNKNOWN
        finding = _altered(leaf, record.failure or "somebody else deployed it")
    elif record.intent is not Intent.DROPPED and record.deploy.planned is not Planned.ABANDON:
        status, action = Status.MISSING, Action.UNKNOWN if record.deploy.part_managers else Action.CREATE
        finding = Finding(leaf, Change.MISSING, None, "the object is absent", origin=origin_of_object(record))
    elif record.live is not None:
        status, action = Status.ORPHANED, Action.NONE if _is_kept(record.deploy, record.live) else Action.DELETE
        finding = Finding(leaf, Change.EXTRA, None, "the source drops the object", origin=origin_of_object(record))
    else:
        status, action = Status.IN_SYNC, Action.NONE
        finding = Finding(leaf, Change.SAME, None)
    [finding] = matcher.apply(record, [finding])
    finding = whole_object_excused(record.deploy, finding)
    _, unknown_fields = without_unknown(record.declared, None, node)
    basis = Basis.LOCAL if record.dry_run is None else Basis.SERVER
    return Verdict(
        status=status if finding.is_drift else Status.IN_SYNC,
        action=action,
        basis=None if record.intent is Intent.UNMANAGED else basis,
        findings=[finding],
        notices=[
            *notices.of_unknown_fields(record, unknown_fields),
            *notices.of_object_that_stays(record, finding, action, matcher.rules),
        ],
    )


def _altered(whole_object: Leaf, why: str) -> Finding:
    return Finding(whole_object, Change.CHANGED, None, why, origin=Origin.CLUSTER)


def _is_kept(deploy: DeploySettings, live: Json) -> bool:
    if deploy.planned:
        return deploy.planned is Planned.ABANDON
    return deployer_named(deploy.tool).keeps_when_dropped(live)


def _compared(subject: Subject, matcher: Matcher) -> Verdict:
    record = subject.record
    findings = compare(subject).findings
    if record.failure:
        findings.append(_altered(Leaf.whole_object(subject.root, subject.node), record.failure))
    findings = matcher.apply(record, findings)
    comparison = FieldFindings(subject, with_excuses(subject, findings))
    same = Change.SAME
    differences = [finding for finding in comparison.findings if finding.change is not same]
    forcing = triggers(comparison) if differences or record.refusal else []
    is_written = any(finding.is_written for finding in differences)
    # The server may refuse a change where the local comparison, which cannot see every one, found none.
    has_drift = any(finding.is_drift for finding in differences) or (forcing and not is_written)

    if planned := planned_triggers(record):
        forcing, has_drift = planned + [trigger for trigger in forcing if trigger.path != "."], True

    forcing = recreation_triggers(comparison) or forcing

    if forcing:
        action = Action.REPLACE
    elif record.refusal and record.refusal.outcome in (Outcome.REJECTED, Outcome.UNPROVEN):
        action = Action.UNKNOWN
    elif is_written:
        action = Action.UPDATE
    else:
        is_unknown = any(finding.is_refreshed_edit and finding.is_drift for finding in differences)
        action = Action.UNKNOWN if is_unknown else Action.NONE
    return Verdict(
        status=Status.DRIFTED if has_drift else Status.IN_SYNC,
        action=action,
        basis=Basis.SERVER if subject.has_dry_run else Basis.LOCAL,
        deployer=subject.management.name,
        findings=comparison.findings,
        triggers=forcing,
        notices=[
            *notices.of_unknown_fields(record, subject.unknown_fields),
            *notices.of_conflicts(subject, comparison.findings),
            *notices.of_differences(subject, differences),
            *notices.of_what_stays(subject, differences, is_replaced=bool(forcing)),
        ],
        comparison=comparison,
    )
