"""The verdict on one resource, with its warnings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from kdrift_nb.analysis.classify import FieldFindings, compare
from kdrift_nb.analysis.findings import Finding, Leaf
from kdrift_nb.analysis.ignores import Matcher, whole_object_excused, with_excuses
from kdrift_nb.analysis.impact import impact_of
from kdrift_nb.analysis.next_apply import applies_without_force, conflicting_managers, is_sent_differently
from kdrift_nb.analysis.origin import origin_of_object
from kdrift_nb.analysis.ownership import Role, management_of, role_of
from kdrift_nb.analysis.prospect import Doubt, Foreseen, Prospect, doubts_on, prospect_of
from kdrift_nb.analysis.replacements import Trigger, planned_triggers, recreation_triggers, triggers
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.analysis.topics import restarts
from kdrift_nb.deployers.registry import HOOK_ANNOTATIONS, deployer_named
from kdrift_nb.model.markers import PLACEHOLDERS
from kdrift_nb.model.paths import FieldPath, Trail, print_path, sort_key
from kdrift_nb.model.records import DeploySettings, Impact, Intent, Notice, Outcome, Planned, Record
from kdrift_nb.model.values import Json, dig, json_type, listed
from kdrift_nb.model.vocabulary import Action, Basis, Change, Code, Evidence, Ignored, Origin, Status
from kdrift_nb.rules.fail_on import FailOn
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.node import Node
from kdrift_nb.schema.openapi import Schemas
from kdrift_nb.schema.unknown_fields import without_unknown

_NAME_IT = (
    "Nothing says that a controller did that, so it is drift. If one did, name it under controllers in the rules."
)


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
    restarts: bool | None = None


class Judge:
    """One pass over records under one set of rules."""

    def __init__(self, schemas: Schemas, rules: Rules, taken_at: datetime) -> None:
        self._schemas = schemas
        self.matcher = Matcher(rules, taken_at)
        self._root = Trail()

    def verdict(self, record: Record, *, is_brief: bool = False) -> Verdict:
        """`is_brief` may leave out findings that are no difference. The rest of the verdict is the same."""
        node, matcher = self._schemas.root(record.ref.gvk), self.matcher
        if verdict := _not_compared(record):
            matcher.apply(record, [])
        elif record.live is not None and record.intent is Intent.DECLARED:
            subject = Subject(record, node, matcher.rules, self._root)
            verdict = _compared(subject, matcher, is_brief=is_brief and not matcher.looks_for_fields_in(record))
            if is_brief and verdict.action is Action.REPLACE:  # Any field may show that it has Pods to restart.
                verdict = _compared(subject, matcher, is_brief=False)
        else:
            verdict = _whole_object(record, node, matcher, self._root)
        is_foreseen = any(trigger.evidence in (Evidence.SCHEMA, Evidence.CATALOG) for trigger in verdict.triggers)
        verdict = verdict._replace(
            deployer=verdict.deployer or record.deploy.manager,
            impact=impact_of(record, node, verdict.action),
            notices=[*verdict.notices, *_notices_of_record(record, is_foreseen=is_foreseen)],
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
    doubts = list(doubts_on(record, prospect, changes))
    rolls = None if record.error else not prospect.fails and restarts(record, node, verdict.action, verdict.findings)
    if rolls is None and verdict.status is Status.DRIFTED and not record.deploy.doubt:
        doubts.append(Doubt(FailOn.RESTART, "It is not known whether applying changes the template of its Pods."))
    return verdict._replace(prospect=prospect, doubts=doubts, restarts=rolls)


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
        if record.deploy.doubt:
            finding = finding._replace(why="known only after apply", origin=Origin.SOURCE)
    elif record.intent is not Intent.DROPPED and record.deploy.planned is not Planned.ABANDON:
        status, action = Status.MISSING, Action.UNKNOWN if record.deploy.part_managers else Action.CREATE
        action = action if record.deploy.is_created_if_absent else Action.NONE
        finding = Finding(leaf, Change.MISSING, None, "the object is absent", origin=origin_of_object(record))
    elif record.live is not None:
        status, action = Status.ORPHANED, Action.NONE if _is_kept(record.deploy, record.live) else Action.DELETE
        why = f"it is deleted with {record.taken_by}" if record.taken_by else "the source drops the object"
        finding = Finding(leaf, Change.EXTRA, None, why, origin=origin_of_object(record))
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
            *_notices_of_unknown_fields(record, unknown_fields),
            *_notices_of_object_that_stays(record, finding, action, matcher.rules),
        ],
    )


def _altered(whole_object: Leaf, why: str) -> Finding:
    return Finding(whole_object, Change.CHANGED, None, why, origin=Origin.CLUSTER)


def _is_kept(deploy: DeploySettings, live: Json) -> bool:
    if deploy.planned:
        return deploy.planned is Planned.ABANDON
    return deployer_named(deploy.tool).keeps_when_dropped(live)


def _compared(subject: Subject, matcher: Matcher, *, is_brief: bool) -> Verdict:
    record = subject.record
    findings = compare(subject, is_brief=is_brief).findings
    whole, rival = Leaf.whole_object(subject.root, subject.node), record.deploy.rival
    if record.failure:
        findings.append(_altered(whole, record.failure))
    elif rival:
        findings.append(Finding(whole, Change.CHANGED, None, f"{rival} declares it differently", origin=Origin.SOURCE))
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

    outcome = record.refusal.outcome if record.refusal else None
    if outcome is Outcome.DELETES and not subject.management.deployer.restores(record):
        action, forcing, has_drift = Action.DELETE, [], True
    elif forcing:
        action = Action.REPLACE
    elif outcome in (Outcome.REJECTED, Outcome.UNPROVEN) and not record.deploy.left_alone:
        action = Action.UNKNOWN
    elif is_written or rival:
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
            *_notices_of_unknown_fields(record, subject.unknown_fields),
            *_notices_of_conflicts(subject, comparison.findings),
            *_notices_of_differences(subject, differences),
            *_notices_of_what_stays(subject, differences, is_replaced=bool(forcing)),
        ],
        comparison=comparison,
    )


def _notices_of_record(record: Record, *, is_foreseen: bool) -> Iterator[Notice]:
    """What the server said about the object. `is_foreseen`: the schema or the catalog explains a refusal."""
    key, refusal = str(record.ref), record.refusal
    is_sent = not record.deploy.left_alone or (record.deploy.is_created_if_absent and record.live is None)
    is_told = is_sent and not is_foreseen
    for message in record.deprecations:
        yield Notice(key, None, Code.DEPRECATED_API, message)
    if refusal and refusal.outcome is Outcome.FORBIDDEN:
        yield Notice(key, None, Code.DRY_RUN_FORBIDDEN, refusal.message)
    elif refusal and refusal.outcome in (Outcome.REJECTED, Outcome.UNPROVEN, Outcome.DELETES) and is_told:
        yield Notice(key, None, Code.DRY_RUN_REJECTED, refusal.message)
    if record.deploy.planned is Planned.CREATE and record.live is not None:
        message = "The plan creates this object, which is there already, so the apply will fail. Import it first."
        yield Notice(key, None, Code.APPLY_CONFLICT, message)


def _notices_of_unknown_fields(record: Record, paths: list[FieldPath]) -> Iterator[Notice]:
    for path in paths:
        message = (
            f"{record.ref.gvk} has no such field. A strict apply fails, and any other drops it. Check the spelling."
        )
        yield Notice(str(record.ref), print_path(path), Code.UNKNOWN_FIELD, message)


def _notices_of_conflicts(subject: Subject, findings: list[Finding]) -> Iterator[Notice]:
    """One warning for each set of managers that the next apply would conflict with."""
    if not applies_without_force(subject) or subject.reason_to_pass_over:
        return
    if subject.management.deployer.skips_unchanged and not any(finding.is_written for finding in findings):
        return
    conflicts: dict[str, list[str]] = defaultdict(list)
    for finding in findings:
        is_sent = finding.is_written or (finding.change is Change.SAME and is_sent_differently(finding.leaf))
        if is_sent and (others := conflicting_managers(finding.leaf)):
            conflicts[" and ".join(others)].append(finding.leaf.trail.text)
    written = {finding.leaf.trail.text for finding in findings if finding.is_written}
    for names, paths in conflicts.items():
        paths.sort(key=lambda path: (path not in written, sort_key(path)))
        message = f"{names} holds this field and {subject.management.name} does not force its apply, which will fail."
        yield Notice(str(subject.record.ref), paths[0], Code.APPLY_CONFLICT, message + _also(paths))


def _notices_of_differences(subject: Subject, differences: list[Finding]) -> Iterator[Notice]:
    """What the next apply may break, what was not compared, and whom the audit does not know."""
    key, differences = str(subject.record.ref), _in_order(differences)
    unknown: dict[str, list[str]] = defaultdict(list)
    for finding in differences:
        leaf, manager = finding.leaf, finding.manager
        is_addition = finding.is_drift and finding.change is Change.EXTRA and not finding.is_written
        if is_addition and manager and subject.role_of(manager) is Role.UNKNOWN:
            unknown[manager.name].append(leaf.trail.text)
        if (finding.is_written or finding.skipped_because) and (message := _type_change(leaf)):
            yield Notice(key, leaf.trail.text, Code.TYPE_CHANGED, message)
    if unknown:
        added = "; ".join(f"{name} added {listed(paths)}" for name, paths in sorted(unknown.items()))
        yield Notice(key, None, Code.UNKNOWN_MANAGER, f"{added}. {_NAME_IT}")
    if encrypted := [finding.leaf.trail.text for finding in differences if finding.ignored is Ignored.ENCRYPTED]:
        message = f"Its keys and clear values are compared, and not what is encrypted: {listed(encrypted)}."
        yield Notice(key, None, Code.NOT_COMPARED, message)
    if refreshed := [finding.leaf.trail.text for finding in differences if finding.is_refreshed_edit]:
        message = (
            "This field was edited by hand, and a refresh copied the edit into the state. "
            "Audit a plan to compare it with the configuration."
        )
        yield Notice(key, refreshed[0], Code.NOT_COMPARED, message + _also(refreshed))


def _notices_of_what_stays(subject: Subject, differences: list[Finding], *, is_replaced: bool) -> Iterator[Notice]:
    """One warning for each reason why the next apply leaves a difference. A replacement leaves no addition."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for finding in _in_order(differences):
        is_addition = finding.is_drift and finding.change is Change.EXTRA and not finding.is_written
        if finding.skipped_because:
            by_reason[finding.skipped_because].append(finding.leaf.trail.text)
        elif is_addition and not is_replaced:
            by_reason["The source does not declare this field"].append(finding.leaf.trail.text)
    for reason, paths in by_reason.items():
        message = f"{reason}, so the next apply leaves this as it is.{_also(paths)}"
        if (left_alone := subject.record.deploy.left_alone) and reason == left_alone.why:
            message += f" {left_alone.remedy}"
        yield Notice(str(subject.record.ref), paths[0], Code.NOT_REVERTED, message)


def _notices_of_object_that_stays(record: Record, finding: Finding, action: Action, rules: Rules) -> Iterator[Notice]:
    """For the one row of a missing, orphaned or unmanaged object."""
    if not finding.is_drift or action is not Action.NONE:
        return
    key, maker = str(record.ref), finding.manager
    if (left_alone := record.deploy.left_alone) and finding.change is Change.MISSING:
        message = f"{left_alone.why}, so the next apply does not create this. {left_alone.remedy}"
        yield Notice(key, ".", Code.NOT_REVERTED, message)
        return
    reason = "No source declares" if record.intent is Intent.UNMANAGED else "Its deployer does not prune"
    yield Notice(key, ".", Code.NOT_REVERTED, f"{reason} this object, so the next apply leaves it as it is.")
    if maker and role_of(maker, record.ref, None, rules, wrote_status=False) is Role.UNKNOWN:
        yield Notice(key, None, Code.UNKNOWN_MANAGER, f"{maker.name} made this object. {_NAME_IT}")


def _in_order(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: sort_key(finding.leaf.trail.text))


def _also(paths: list[str]) -> str:
    return f" The same goes for {listed(paths[1:])}." if len(paths) > 1 else ""


def _type_change(leaf: Leaf) -> str | None:
    if not leaf.node.free_form or leaf.declared in (None, *PLACEHOLDERS) or leaf.live is None:
        return None
    before, after = json_type(leaf.live), json_type(leaf.declared)
    if before == after:
        return None
    return f"This free-form field goes from {before} to {after}, which its reader may not expect."
