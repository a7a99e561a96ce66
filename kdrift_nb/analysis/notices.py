"""The warnings on one resource."""

from collections import defaultdict
from collections.abc import Iterator

from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.next_apply import applies_without_force, conflicting_managers, is_sent_differently
from kdrift_nb.analysis.roles import Role, role_of
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.model.paths import FieldPath, print_path, sort_key
from kdrift_nb.model.placeholders import PLACEHOLDERS
from kdrift_nb.model.records import Intent, Notice, Outcome, Planned, Record
from kdrift_nb.model.values import json_type, listed
from kdrift_nb.model.vocabulary import Action, Change, Code, Ignored
from kdrift_nb.rules.ruleset import Rules

_NAME_IT = (
    "Nothing says that a controller did that, so it is drift. If one did, name it under controllers in the rules."
)


def of_record(record: Record, *, is_foreseen: bool) -> Iterator[Notice]:
    """What the server said about the object. `is_foreseen`: the schema or the catalog explains a refusal."""
    key, refusal = str(record.ref), record.refusal
    for message in record.deprecations:
        yield Notice(key, None, Code.DEPRECATED_API, message)
    if refusal and refusal.outcome is Outcome.FORBIDDEN:
        yield Notice(key, None, Code.DRY_RUN_FORBIDDEN, refusal.message)
    elif refusal and refusal.outcome in (Outcome.REJECTED, Outcome.UNPROVEN) and not is_foreseen:
        yield Notice(key, None, Code.DRY_RUN_REJECTED, refusal.message)
    if record.deploy.planned is Planned.CREATE and record.live is not None:
        message = "The plan creates this object, which is there already, so the apply will fail. Import it first."
        yield Notice(key, None, Code.APPLY_CONFLICT, message)


def of_unknown_fields(record: Record, paths: list[FieldPath]) -> Iterator[Notice]:
    for path in paths:
        message = (
            f"{record.ref.gvk} has no such field. A strict apply fails, and any other drops it. Check the spelling."
        )
        yield Notice(str(record.ref), print_path(path), Code.UNKNOWN_FIELD, message)


def of_conflicts(subject: Subject, findings: list[Finding]) -> Iterator[Notice]:
    """One warning for each set of managers that the next apply would conflict with."""
    if not applies_without_force(subject):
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


def of_differences(subject: Subject, differences: list[Finding]) -> Iterator[Notice]:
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


def of_what_stays(subject: Subject, differences: list[Finding], *, is_replaced: bool) -> Iterator[Notice]:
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
        yield Notice(str(subject.record.ref), paths[0], Code.NOT_REVERTED, message)


def of_object_that_stays(record: Record, finding: Finding, action: Action, rules: Rules) -> Iterator[Notice]:
    """For the one row of an orphaned or unmanaged object."""
    if not finding.is_drift or action is not Action.NONE:
        return
    key, maker = str(record.ref), finding.manager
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
