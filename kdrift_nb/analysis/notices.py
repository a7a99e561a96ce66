"""The warnings on one resource."""

from collections import defaultdict
from collections.abc import Iterator

from kdrift_nb.analysis.classify import UNKNOWN_MANAGER
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.next_apply import applies_without_force, conflicting_managers, is_sent_differently
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.model.paths import Path, print_path, sort_key
from kdrift_nb.model.placeholders import PLACEHOLDERS
from kdrift_nb.model.records import Notice, Outcome, Planned, Record, Refreshed
from kdrift_nb.model.values import json_type, listed
from kdrift_nb.model.vocabulary import Change, Code, Ignored


def of_record(record: Record, *, is_foreseen: bool) -> Iterator[Notice]:
    """What the server said about the object. `is_foreseen`: the schema or the catalog explains a refusal."""
    key, refusal = str(record.ref), record.refusal
    for message in record.deprecations:
        yield Notice(key, None, Code.DEPRECATED_API, message)
    if refusal and refusal.outcome is Outcome.FORBIDDEN:
        yield Notice(key, None, Code.DRY_RUN_FORBIDDEN, refusal.message)
    elif refusal and refusal.outcome is not Outcome.REPLACE and not is_foreseen:
        yield Notice(key, None, Code.DRY_RUN_REJECTED, refusal.message)
    if record.deploy.planned is Planned.CREATE and record.live is not None:
        message = "The plan creates this object, which is there already, so the apply will fail. Import it first."
        yield Notice(key, None, Code.APPLY_CONFLICT, message)


def of_unknown_fields(record: Record, paths: list[Path]) -> Iterator[Notice]:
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
    """What the next apply leaves or may break, and whom the audit does not know. Each cause gets one warning."""
    skipped: dict[str, list[str]] = defaultdict(list)
    unknown: dict[str, list[str]] = defaultdict(list)
    key = str(subject.record.ref)
    for finding in sorted(differences, key=lambda finding: sort_key(finding.leaf.trail.text)):
        leaf, path = finding.leaf, finding.leaf.trail.text
        if finding.skipped_because:
            skipped[finding.skipped_because].append(path)
        elif finding.why == UNKNOWN_MANAGER.why and finding.manager and leaf.trail.path[0] != "metadata":
            unknown[finding.manager.name].append(path)
        if (finding.is_written or finding.skipped_because) and (message := _type_change(leaf)):
            yield Notice(key, path, Code.TYPE_CHANGED, message)

    for reason, paths in skipped.items():
        yield Notice(
            key, paths[0], Code.NOT_REVERTED, f"{reason}, so the next apply leaves this as it is.{_also(paths)}"
        )
    if encrypted := [finding.leaf.trail.text for finding in differences if finding.ignored is Ignored.ENCRYPTED]:
        message = f"Its keys and clear values are compared, and not what is encrypted: {listed(encrypted)}."
        yield Notice(key, None, Code.NOT_COMPARED, message)
    if unknown:
        added = "; ".join(f"{name} added {listed(paths)}" for name, paths in sorted(unknown.items()))
        advice = "That is ignored as a controller's work. Name each manager under people or controllers in the rules."
        yield Notice(key, None, Code.UNKNOWN_MANAGER, f"{added}. {advice}")


def of_refreshed_edits(subject: Subject, findings: list[Finding]) -> Iterator[Notice]:
    """Where the declared values were read back from the cluster, an edit from before that looks declared."""
    if subject.record.deploy.refreshed is not Refreshed.DECLARED:
        return
    same = (one for one in findings if one.change is Change.SAME and one.leaf.declared is not None)
    if paths := sorted((one.leaf.trail.text for one in same if subject.is_person(one.manager)), key=sort_key):
        message = (
            "A person's tool holds this field, and a refresh copies hand edits into the state. "
            "Audit a plan to compare it with the configuration."
        )
        yield Notice(str(subject.record.ref), paths[0], Code.NOT_COMPARED, message + _also(paths))


def _also(paths: list[str]) -> str:
    return f" The same goes for {listed(paths[1:])}." if len(paths) > 1 else ""


def _type_change(leaf: Leaf) -> str | None:
    if not leaf.node.free_form or leaf.declared in (None, *PLACEHOLDERS) or leaf.live is None:
        return None
    before, after = json_type(leaf.live), json_type(leaf.declared)
    if before == after:
        return None
    return f"This free-form field goes from {before} to {after}, which its reader may not expect."
