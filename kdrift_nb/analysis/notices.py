"""The warnings on one resource."""

from collections.abc import Iterator

from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.next_apply import conflicting_managers
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.paths import Path, print_path
from kdrift_nb.model.records import Notice, Outcome, Record
from kdrift_nb.model.values import json_type
from kdrift_nb.model.vocabulary import Code


def of_record(record: Record, *, is_replaced: bool) -> Iterator[Notice]:
    """What the server said about the object."""
    key, refusal = str(record.ref), record.refusal
    for message in record.deprecations:
        yield Notice(key, None, Code.DEPRECATED_API, message)
    if refusal and refusal.outcome is Outcome.FORBIDDEN:
        yield Notice(key, None, Code.DRY_RUN_FORBIDDEN, refusal.message)
    elif refusal and not is_replaced:
        yield Notice(key, None, Code.DRY_RUN_REJECTED, refusal.message)


def of_unknown_fields(record: Record, paths: list[Path]) -> Iterator[Notice]:
    for path in paths:
        message = (
            f"{record.ref.gvk} has no such field. A strict apply fails, and any other drops it. Check the spelling."
        )
        yield Notice(str(record.ref), print_path(path), Code.UNKNOWN_FIELD, message)


def of_differences(subject: Subject, differences: list[Finding]) -> Iterator[Notice]:
    """What may go wrong in the next apply."""
    key = str(subject.record.ref)
    for finding in differences:
        leaf = finding.leaf
        if finding.skipped_because:
            message = f"{finding.skipped_because}, so the next apply leaves this as it is."
            yield Notice(key, leaf.trail.text, Code.NOT_REVERTED, message)
        elif not finding.is_written:
            continue
        elif others := conflicting_managers(subject, leaf):
            deployer = subject.management.name
            message = (
                f"{' and '.join(others)} holds this field and {deployer} does not force its apply, which will fail."
            )
            yield Notice(key, leaf.trail.text, Code.APPLY_CONFLICT, message)
        if message_on_type := _type_change(leaf):
            yield Notice(key, leaf.trail.text, Code.TYPE_CHANGED, message_on_type)


def _type_change(leaf: Leaf) -> str | None:
    if not leaf.node.free_form or leaf.declared in (None, UNKNOWN) or leaf.live is None:
        return None
    before, after = json_type(leaf.live), json_type(leaf.declared)
    if before == after:
        return None
    return f"This free-form field goes from {before} to {after}, which its reader may not expect."
