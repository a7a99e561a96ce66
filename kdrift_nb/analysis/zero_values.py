"""What the server makes of a declared "", 0, false, [] or {}, for the comparison without a dry-run."""

from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.schema.model import Shape, Zero
from kdrift_nb.schema.spelling import equal


def would_store_live_value(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """Whether the server, given the declared value, would store the live one."""
    if equal(leaf.declared, leaf.live, leaf.node):
        return True
    if leaf.declared:
        return False
    if leaf.live is None:
        return _would_drop_zero(leaf, manager)
    if leaf.node.zero is not Zero.FILLED:
        return False
    if leaf.default:
        return equal(leaf.default, leaf.live, leaf.node)
    return not leaf.previous and not subject.is_person(manager)


def _would_drop_zero(leaf: Leaf, manager: Manager | None) -> bool:
    if leaf.node.zero is Zero.FILLED and leaf.default and leaf.in_missing:
        return False
    # Removing a field takes it from all its managers, so a zero that is still owned was never stored.
    if manager and manager.is_apply and not leaf.is_owned_whole:
        return True
    is_map_value = leaf.in_map and leaf.node.shape is not Shape.ANY
    return leaf.node.zero is not Zero.KEPT and not is_map_value
