"""The verdict on one resource."""

from dataclasses import dataclass, field

from kdrift_nb.analysis.classify import Comparison, Finding
from kdrift_nb.analysis.matching import Matcher
from kdrift_nb.analysis.next_apply import foresee
from kdrift_nb.analysis.replacements import Trigger, impact, triggers
from kdrift_nb.analysis.walk import Leaf
from kdrift_nb.model.paths import Path, Trail, print_path
from kdrift_nb.model.records import Intent, Notice, Outcome, Record, Tool
from kdrift_nb.model.values import dig
from kdrift_nb.model.vocabulary import Action, Basis, Change, Code, Origin, Status
from kdrift_nb.schema.model import Node
from kdrift_nb.schema.unknown import without_unknown


@dataclass(slots=True)
class Verdict:
    status: Status
    action: Action
    basis: Basis | None = None
    deployer: str | None = None
    findings: list[Finding] = field(default_factory=list)
    triggers: list[Trigger] = field(default_factory=list)
    impact: str = ""
    notices: list[Notice] = field(default_factory=list)
    comparison: Comparison | None = None


def judge(record: Record, node: Node, matcher: Matcher, root: Trail) -> Verdict:
    verdict = _unjudged(record) or (
        _compared(record, node, matcher, root)
        if record.live is not None and record.intent is Intent.DECLARED
        else _whole(record, node, matcher, root)
    )
    if not verdict.findings:
        matcher.apply(record, [])
    key = str(record.ref)
    verdict.deployer = verdict.deployer or record.deploy.manager
    verdict.notices += [Notice(key, None, Code.DEPRECATED_API, message) for message in record.deprecations]
    if (refusal := record.refusal) and not record.error:
        if refusal.outcome is Outcome.FORBIDDEN:
            verdict.notices.append(Notice(key, None, Code.DRY_RUN_FORBIDDEN, refusal.message))
        elif not verdict.triggers:
            verdict.notices.append(Notice(key, None, Code.DRY_RUN_REJECTED, refusal.message))
    return verdict


def _unjudged(record: Record) -> Verdict | None:
    if record.error:
        return Verdict(Status.ERROR, Action.UNKNOWN)
    if record.intent is Intent.PLANNED:
        return Verdict(Status.UNTRACKED, Action.CREATE)
    if record.intent is Intent.LISTED or (record.intent is Intent.EXISTS and record.live is not None):
        return Verdict(Status.UNTRACKED, Action.UNKNOWN)
    cleans_up = dig(record.declared, "spec", "ttlSecondsAfterFinished") is not None
    if record.live is None and record.ref.gvk.group_kind == "job.batch" and cleans_up:
        return Verdict(Status.UNTRACKED, Action.CREATE)
    return None


def _whole(record: Record, node: Node, matcher: Matcher, root: Trail) -> Verdict:
    """A resource that is absent, or that the next deploy drops, has one row."""
    basis = Basis.LOCAL if record.dry_run is None else Basis.SERVER
    finding = Finding(Leaf(root, node, None, None, None, None, None, [], 0), Change.SAME, None)
    verdict = Verdict(Status.IN_SYNC, Action.NONE, basis, findings=[finding])
    if record.intent is not Intent.DROPPED:
        verdict.status, verdict.action, finding.change = Status.MISSING, Action.CREATE, Change.MISSING
        finding.origin = Origin.CLUSTER if record.previous is not None else Origin.SOURCE
        if record.deploy.tool is Tool.UNKNOWN:
            finding.origin = Origin.UNKNOWN
        verdict.notices += _unknown_fields(record, without_unknown(record.declared, None, node)[1])
    elif record.live is not None:
        policy = dig(record.live, "metadata", "annotations", "helm.sh/resource-policy")
        kept = record.deploy.tool is Tool.HELM and policy == "keep"
        verdict.status, verdict.action = Status.ORPHANED, Action.NONE if kept else Action.DELETE
        finding.change, finding.origin = Change.EXTRA, Origin.SOURCE
    matcher.apply(record, verdict.findings)
    if not finding.is_drift:
        verdict.status = Status.IN_SYNC
    return verdict


def _compared(record: Record, node: Node, matcher: Matcher, root: Trail) -> Verdict:
    comparison = Comparison(record, node, matcher.rules, root)
    findings = comparison.findings
    basis = Basis.SERVER if comparison.on_server else Basis.LOCAL
    verdict = Verdict(Status.IN_SYNC, Action.NONE, basis, comparison.deployer.name, findings, comparison=comparison)
    verdict.notices += _unknown_fields(record, comparison.unknown_fields)
    matcher.apply(record, findings)
    same = Change.SAME
    differing = [finding for finding in findings if finding.change is not same]
    if differing:
        verdict.notices += foresee(comparison)
        if any(finding.is_drift for finding in differing):
            verdict.status = Status.DRIFTED
        if any(finding.applies for finding in differing):
            verdict.action = Action.UPDATE
    if record.refusal and record.refusal.outcome is not Outcome.FORBIDDEN:
        verdict.action = Action.UNKNOWN
    if differing or record.refusal:
        verdict.triggers = triggers(comparison)
    if verdict.triggers:
        verdict.action, verdict.impact = Action.REPLACE, impact(record, node)
        # The server found a change where the local comparison, which cannot see every one, may have found none.
        if not any(finding.applies for finding in differing):
            verdict.status = Status.DRIFTED
    return verdict


def _unknown_fields(record: Record, paths: list[Path]) -> list[Notice]:
    message = f"{record.ref.gvk} has no such field. A strict apply fails, and any other drops it. Check the spelling."
    return [Notice(str(record.ref), print_path(path), Code.UNKNOWN_FIELD, message) for path in paths]
