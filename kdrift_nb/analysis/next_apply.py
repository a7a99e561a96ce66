"""What the deployer's next apply does to a field: remove it, skip it, or fail on it."""

from kdrift_nb.analysis.findings import Leaf
from kdrift_nb.analysis.lookup import Side
from kdrift_nb.analysis.next_request import PatchModel
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.deployers.base import Method
from kdrift_nb.deployers.merge_patches import PatchType
from kdrift_nb.deployers.people import writes_back_at_once
from kdrift_nb.model.markers import ENCRYPTED, PLACEHOLDERS
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.records import Manager, Planned
from kdrift_nb.schema.equality import equal
from kdrift_nb.schema.node import Zero


def was_declared(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """Whether the last deployment declared a field that the source does not."""
    if subject.management.server_side:
        return manager is not None and manager.is_deployer and manager.is_apply
    return leaf.previous is not None


def is_never_sent(subject: Subject, leaf: Leaf) -> bool:
    """For what only the dry-run writes, which is of the complete patch. The deployer's own patch may lack the field.

    With an empty patch it makes no request, so admission does not run either.
    """
    patch, path = subject.patch, leaf.trail.path
    return patch is not None and (not patch.sent.body or (patch.should_write(path) and not patch.writes(path)))


def is_overwritten_by_apply(subject: Subject, leaf: Leaf) -> bool:
    """Whether the next apply writes over the place of an undeclared field, whoever owns it."""
    if subject.patch:
        return subject.patch.should_write(leaf.trail.path)
    return leaf.in_declared_list or leaf.in_declared_map


def is_removed(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """Whether the next apply takes away a live field that the source does not declare."""
    management, record = subject.management, subject.record
    if subject.has_dry_run and leaf.dry_run is not None and (record.dry_run_is_patch or not management.patches):
        return False
    if subject.patch:
        return _is_removed_by_patch(subject, subject.patch, leaf, manager)
    if management.patches and (leaf.in_dropped or leaf.previous is not None):
        return True
    if subject.has_dry_run:
        return leaf.dry_run is None
    if leaf.in_declared_list or leaf.in_declared_map:
        return _is_lost_when_overwritten(subject, leaf, manager)
    return management.server_side and was_declared(subject, leaf, manager)


def is_swept_away(subject: Subject, leaf: Leaf) -> bool:
    """Whether the deployer removes an undeclared field that a plain apply, and so the dry-run, keeps."""
    management, managers = subject.management, [manager for manager, _ in leaf.claims]
    if not managers or any(writes_back_at_once(manager.name) for manager in managers):
        return False
    if management.method is not Method.APPLY:
        return True
    return management.server_side and all(management.deployer.takes_over(one, subject.record) for one in managers)


def _is_removed_by_patch(subject: Subject, patch: PatchModel, leaf: Leaf, manager: Manager | None) -> bool:
    path = leaf.trail.path
    if leaf.in_declared_list:  # What is left of it must be as the source has it, whether the patch sees to that or not.
        if subject.has_dry_run:
            return leaf.dry_run is None
        return patch.should_write(path) and _is_lost_when_overwritten(subject, leaf, manager)
    if subject.record.dry_run_is_patch and patch.sent.type is PatchType.STRATEGIC:
        return True  # The dry-run lacks it. The server also drops fields that the patch makes pointless.
    if not patch.writes(path):
        return False
    may_be_unknown_default = manager is not None and manager.is_deployer and not subject.node.knows_defaults
    return subject.record.dry_run_is_patch or not may_be_unknown_default or leaf.previous is not None or leaf.in_dropped


def _is_lost_when_overwritten(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """For a field in an atomic list or map that the source declares: False if the server fills it in again."""
    last_applied = subject.record.metadata.last_applied
    if manager and manager.is_deployer and last_applied and subject.management.previous is last_applied:
        # The annotation is written with the list, so what the list has beyond it comes from the server.
        return _was_stored(leaf)
    if leaf.in_extra_element or (leaf.in_map and leaf.node.type != "quantity"):
        return True  # Only struct fields, and a LimitRange's amounts, have defaults.
    if subject.doubt_defaults or leaf.trail.text in subject.refused_paths:
        return True
    return leaf.previous is not None or (manager is not None and not manager.is_deployer)


def _was_stored(leaf: Leaf) -> bool:
    """Whether the last deployment had a value here that was more than a way to say "not set"."""
    meant_unset = not leaf.previous and leaf.node.zero is Zero.FILLED
    return leaf.in_dropped or (leaf.previous is not None and not meant_unset)


def reason_to_skip(subject: Subject, leaf: Leaf) -> str | None:
    """Why the next apply leaves a difference as it is."""
    deployer, patch = subject.management.deployer, subject.patch
    if subject.reason_to_pass_over:
        return subject.reason_to_pass_over
    if leaf.declared in PLACEHOLDERS:  # The patch that is known here lacks it, and the real one does not.
        return None
    if subject.record.deploy.planned is Planned.REPLACE or subject.management.method is not Method.APPLY:
        return None
    if patch:
        # The server makes some changes that follow from the patch, and are not in it.
        is_proven = (
            subject.record.dry_run_is_patch and patch.sent.type is PatchType.STRATEGIC and leaf.dry_run != leaf.live
        )
        path = leaf.trail.path
        if leaf.live is None and leaf.declared is None:  # A default comes with what the source declares above it.
            path = _declared_part(subject, path)
        return None if is_proven or patch.writes(path) else deployer.reason_for_patch(patch.sent)
    if leaf.in_edited_list or not equal(leaf.previous, leaf.declared, leaf.node):
        return None
    return deployer.reason_to_skip(subject.record, leaf.trail)


def _declared_part(subject: Subject, path: FieldPath) -> FieldPath:
    values = (value for value, _ in subject.lookup.along(subject.declared, subject.node, path, Side.DECLARED))
    return path[: sum(value is not None for value in values)]


def applies_without_force(subject: Subject) -> bool:
    management, deploy = subject.management, subject.record.deploy
    is_applied = (management.server_side or bool(deploy.part_managers)) and deploy.planned is not Planned.REPLACE
    return is_applied and management.deployer.forces(deploy, management.name) is False


def conflicting_managers(leaf: Leaf) -> list[str]:
    """The managers that make an apply without force fail, if it writes this field."""
    if leaf.declared is None and not leaf.in_declared_list and not leaf.in_declared_map:
        return []
    return sorted({manager.name for manager, _ in leaf.claims if not manager.is_deployer})


def is_sent_differently(leaf: Leaf) -> bool:
    """The server looks for conflicts before it fills in defaults or respells a value. So 0.5 conflicts with 500m."""
    return leaf.declared not in (leaf.live, ENCRYPTED) and (leaf.live is not None or leaf.is_owned_whole)
