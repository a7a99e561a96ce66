"""What the deployer's next apply does to a field: remove it, skip it, or fail on it."""

from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.schema.model import Zero
from kdrift_nb.schema.spelling import equal


def was_declared(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """Whether the last deployment declared a field that the source does not."""
    if subject.management.server_side:
        return manager is not None and manager.is_deployer and manager.is_apply
    return leaf.previous is not None


def is_removed(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """Whether the next apply takes away a live field that the source does not declare."""
    management = subject.management
    if not management.server_side and management.previous is not None:
        by_patch = _is_removed_by_patch(subject, leaf, manager)
        if by_patch is not None:
            return by_patch
    if subject.has_dry_run:
        return leaf.dry_run is None
    if leaf.in_declared_list or leaf.in_declared_map:
        return _is_lost_when_overwritten(subject, leaf, manager)
    return management.server_side and was_declared(subject, leaf, manager)


def _is_removed_by_patch(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool | None:
    """None where a patch does the same as a server-side apply."""
    if manager is None and subject.is_secret_data(leaf.trail.path):
        return False
    if leaf.in_declared_list and leaf.dry_run is not None:
        return False
    previous_meant_unset = not leaf.previous and leaf.node.zero is Zero.FILLED
    if leaf.in_dropped or (leaf.previous is not None and not previous_meant_unset):
        return True
    if leaf.in_declared_map and not leaf.in_declared_list:
        return False  # A patch merges into the map that a server-side apply would overwrite.
    return None


def _is_lost_when_overwritten(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """For a field in an atomic list or map that the source declares: False if the server fills it in again."""
    last_applied = subject.record.metadata.last_applied
    if manager and manager.is_deployer and last_applied and subject.management.previous is last_applied:
        return False  # The annotation is written with the list, so the rest of the list comes from the server.
    if leaf.in_extra_element or (leaf.in_map and leaf.node.type != "quantity"):
        return True  # Only struct fields, and a LimitRange's amounts, have defaults.
    if subject.doubt_defaults or leaf.trail.text in subject.refused_paths:
        return True
    return leaf.previous is not None or (manager is not None and not manager.is_deployer)


def reason_to_skip(subject: Subject, leaf: Leaf) -> str | None:
    """Why the next apply leaves a difference as it is. No deployer skips what the source has changed."""
    if leaf.in_edited_list or not equal(leaf.previous, leaf.declared, leaf.node):
        return None
    return subject.management.deployer.reason_to_skip(subject.record, subject.node, leaf.trail)


def conflicting_managers(subject: Subject, leaf: Leaf) -> list[str]:
    """The managers that make the next apply fail, since they own a field that it would write without force."""
    management = subject.management
    if not management.server_side or management.deployer.forces(subject.record.deploy) is not False:
        return []
    if leaf.declared is None and not leaf.in_declared_list and not leaf.in_declared_map:
        return []
    return sorted({manager.name for manager, _ in leaf.claims if not manager.is_deployer})
