"""The rules of docs/drift.md. For each leaf, the first rule that has an answer decides, and gives its reason."""

from collections.abc import Callable
from typing import NamedTuple

from kdrift_nb.analysis.bookkeeping import is_mark, is_mark_in_effect, is_overwritten
from kdrift_nb.analysis.defaults import (
    is_default_on_create,
    is_in_doubt,
    is_known_default,
    is_replica_count,
    outlived_its_manager,
)
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.next_apply import (
    is_overwritten_by_apply,
    is_removed,
    is_swept_away,
    reason_to_skip,
    sends_nothing,
    was_declared,
)
from kdrift_nb.analysis.origin import is_changed_in_source, origin_of, origin_of_a_change
from kdrift_nb.analysis.privileges import is_pod_security_label, raises_privileges
from kdrift_nb.analysis.roles import Role
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.analysis.zero_values import would_store_live_value
from kdrift_nb.deployers.base import Method
from kdrift_nb.deployers.people import writes_back_at_once
from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.placeholders import ENCRYPTED
from kdrift_nb.model.vocabulary import Change, Ignored, Origin
from kdrift_nb.schema.model import OPAQUE
from kdrift_nb.schema.spelling import equal


class Ruling(NamedTuple):
    """A leaf differs, for this reason."""

    why: str
    ignored: Ignored | None = None
    is_written: bool = False
    origin: Origin | None = None  # Where the rule knows it better than origin.py does.


NO_DIFFERENCE = Ruling("")
Rule = Callable[[Subject, Leaf, Manager | None], Ruling | None]

_DELETION = ("metadata", "deletionTimestamp")
_SAME = Change.SAME  # Looking a member up takes as long as judging most leaves.


# Declared fields.


def known_after_apply(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    if leaf.declared == UNKNOWN:
        return Ruling("known only after apply", Ignored.COMPUTED, is_written=True)
    return None


def encrypted(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """It can be told only whether the field is there, and who holds it."""
    if leaf.declared != ENCRYPTED:
        return None
    if leaf.live is None:
        return declared_field_differs(subject, leaf, manager)
    if subject.is_edit_by_hand(leaf, manager):
        return Ruling("its declared value is encrypted, and it was edited by hand", is_written=True)
    return Ruling("its declared value is encrypted", Ignored.ENCRYPTED)


def copied_by_a_refresh(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    is_copied = subject.is_refreshed and equal(leaf.declared, leaf.live, leaf.node)
    return _REFRESHED_EDIT if is_copied and subject.is_edit_by_hand(leaf, manager) else None


def stored_as_declared(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """Defaults, empty values that the server drops, other spellings and admission's changes are no difference."""
    if subject.has_dry_run and not equal(leaf.dry_run, leaf.live, leaf.node):
        return None
    if subject.has_dry_run and not subject.record.dry_run_is_patch:
        return NO_DIFFERENCE
    if would_store_live_value(subject, leaf, manager):
        return NO_DIFFERENCE
    # A dry-run of a patch shows nothing about a field that the patch leaves out.
    was_tried = subject.has_dry_run and subject.patch is not None and subject.patch.should_write(leaf.trail.path)
    return NO_DIFFERENCE if was_tried else None


def declared_field_differs(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling:
    return Ruling("a declared field differs", is_written=True)


# Undeclared fields.


def only_in_dry_run(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    if leaf.live is not None:
        return None
    if leaf.in_missing:
        return Ruling("a default of something that is missing", is_written=True)
    return Ruling("added by admission", Ignored.CONTROLLER, is_written=not sends_nothing(subject))


def changed_by_dry_run(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    if leaf.dry_run is None or equal(leaf.dry_run, leaf.live, leaf.node):
        return None
    is_of_another_manager = manager is not None and not manager.is_deployer
    if was_declared(subject, leaf, manager) or subject.is_person(manager):
        return _RESET
    if is_of_another_manager and is_overwritten_by_apply(subject, leaf):
        return _RESET
    return Ruling("rewritten by admission", Ignored.CONTROLLER, is_written=not sends_nothing(subject))


def being_deleted(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    return Ruling("the object is being deleted", origin=Origin.CLUSTER) if leaf.trail.path == _DELETION else None


def known_default(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    stays = leaf.dry_run is not None or not subject.has_dry_run
    return NO_DIFFERENCE if stays and is_known_default(subject, leaf, manager) else None


def mark_of_a_tool(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """A mark that the source itself declared, and has dropped, is like any other dropped field."""
    if not is_mark(leaf.trail.path):
        return None
    was_dropped = leaf.previous is not None and is_removed(subject, leaf, manager)
    return None if was_dropped else _BOOKKEEPING


def empty_block_of_a_controller(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """A controller that writes an object back through its own types spells out the blocks that are not set."""
    is_empty = leaf.live in ({}, []) and not leaf.in_extra_element
    if not is_empty or manager is None or subject.role_of(manager) is not Role.CONTROLLER:
        return None
    is_written = is_removed(subject, leaf, manager) or is_swept_away(subject, leaf)
    return Ruling("an empty block of a controller", Ignored.CONTROLLER, is_written) if is_written else NO_DIFFERENCE


def removed_by_next_apply(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    return _REMOVED if is_removed(subject, leaf, manager) else None


def default_in_a_declared_list(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """An apply overwrites the whole list, so what is left after it comes from the server."""
    # With no schema a list only seems atomic, and the server may keep an element that somebody added.
    may_be_merged = leaf.node is OPAQUE and leaf.in_extra_element
    return NO_DIFFERENCE if leaf.in_declared_list and not may_be_merged else None


def key_left_in_a_secret(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """No apply removes a key that came as stringData, and no key there is a default."""
    path = leaf.trail.path
    if (manager is None or manager.is_deployer) and len(path) == 2 and subject.is_secret_data(path):
        return _REMOVED if is_swept_away(subject, leaf) else Ruling("a key left in a Secret")
    return None


def service_account_of_nobody(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    return _LEFT_OVER if manager is None and outlived_its_manager(subject, leaf) else None


def default_on_create(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    return NO_DIFFERENCE if is_in_doubt(subject, leaf, manager) and is_default_on_create(subject, leaf) else None


def owned_by_nobody(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """What the server and admission fill in has no manager. So has a write that the server did not record."""
    if manager is not None:
        return None
    if not is_in_doubt(subject, leaf, manager):
        return NO_DIFFERENCE
    ruling = Ruling("scaled, and no autoscaler names it") if is_replica_count(subject, leaf) else _UNRECORDED
    return ruling._replace(is_written=subject.management.method is not Method.APPLY)


def removed_by_its_deployer(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """A replace removes every addition, and some deployers remove what kubectl added."""
    return _REMOVED if is_swept_away(subject, leaf) else None


def by_role_of_its_manager(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling:
    assert manager is not None
    role = subject.role_of(manager)
    if role is Role.UNKNOWN and leaf.trail.path[0] == "metadata" and not is_pod_security_label(leaf):
        return _BY_ROLE[role]._replace(ignored=Ignored.CONTROLLER)
    return _BY_ROLE[role]


DECLARED_RULES: tuple[Rule, ...] = (
    known_after_apply,
    encrypted,
    copied_by_a_refresh,
    stored_as_declared,
    declared_field_differs,
)
UNDECLARED_RULES: tuple[Rule, ...] = (
    only_in_dry_run,
    changed_by_dry_run,
    being_deleted,
    known_default,
    mark_of_a_tool,
    empty_block_of_a_controller,
    removed_by_next_apply,
    default_in_a_declared_list,
    key_left_in_a_secret,
    service_account_of_nobody,
    default_on_create,
    owned_by_nobody,
    removed_by_its_deployer,
    by_role_of_its_manager,
)
_REFRESHED_EDIT = Ruling("edited by hand, and a refresh copied it into the state")
_UNRECORDED = Ruling("added while the server recorded no writer")
_BOOKKEEPING = Ruling("a tool's own mark", Ignored.BOOKKEEPING)
_REMOVED = Ruling("the next apply removes it", is_written=True)
_RESET = Ruling("the next apply resets it to its default", is_written=True)
_LEFT_OVER = Ruling("left over from an earlier deployment")
_BY_ROLE = {
    Role.DEPLOYER: _LEFT_OVER,
    Role.FORMER_DEPLOYER: Ruling("left by a former deployer"),
    Role.PERSON: Ruling("added by a person"),
    Role.CONTROLLER: Ruling("added by a controller", Ignored.CONTROLLER),
    Role.UNRECORDED: _UNRECORDED,
    Role.UNKNOWN: Ruling("added by an unknown manager"),
}


# Exceptions to "a difference is drift, whoever wrote it", and the one exception to those.


def _with_exceptions(subject: Subject, leaf: Leaf, manager: Manager | None, ruling: Ruling) -> Ruling:
    if leaf.declared is None and raises_privileges(leaf):
        return Ruling("it raises a Pod's privileges", is_written=ruling.is_written)
    if ruling is NO_DIFFERENCE or ruling.ignored:
        return ruling
    if leaf.declared is not None and is_mark_in_effect(leaf, manager):
        if is_overwritten(leaf, manager):
            return _BOOKKEEPING
        if origin_of(subject, leaf, manager) is not Origin.SOURCE and not is_changed_in_source(subject, leaf):
            return _BOOKKEEPING._replace(is_written=True)
    if _is_through_a_subresource(subject, leaf, manager):
        if ruling.is_written and is_changed_in_source(subject, leaf) and not reason_to_skip(subject, leaf):
            return ruling._replace(origin=origin_of_a_change(subject.record))
        return ruling._replace(why="written through a subresource", ignored=Ignored.SUBRESOURCE)
    if manager and writes_back_at_once(manager.name):
        return ruling._replace(why="written by the control plane", ignored=Ignored.CONTROLLER)
    return ruling


def _is_through_a_subresource(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """By a controller or an autoscaler, or by anyone if the rules say so. A scale may leave no manager."""
    role = subject.role_of(manager) if manager else Role.UNRECORDED
    is_scale = leaf.live is not None and is_replica_count(subject, leaf)
    if not (manager and manager.subresource) and not (is_scale and role is Role.UNRECORDED):
        return False
    if role is Role.CONTROLLER or subject.rules.subresources == "all":
        return True
    return is_scale and role is not Role.PERSON and subject.record.autoscaler is not None


def classify(subject: Subject, leaf: Leaf) -> Finding:
    declared, live, claims = leaf.declared, leaf.live, leaf.claims
    manager = claims[0][0] if len(claims) == 1 else _manager_to_report(subject, leaf)
    is_as_declared = type(live) is str and live == declared and (live == leaf.dry_run or not subject.has_dry_run)
    if is_as_declared and not subject.is_refreshed:
        return Finding(leaf, _SAME, manager)  # Most leaves, at less cost than asking the rules.

    ruling = _first_ruling(UNDECLARED_RULES if declared is None else DECLARED_RULES, subject, leaf, manager)
    ruling = _with_exceptions(subject, leaf, manager, ruling)
    if ruling is NO_DIFFERENCE:
        return Finding(leaf, _SAME, manager)
    may_be_skipped = ruling.is_written and ruling.ignored is not Ignored.CONTROLLER
    skipped_because = reason_to_skip(subject, leaf) if may_be_skipped else None
    return Finding(
        leaf=leaf,
        change=_change(leaf),
        manager=manager,
        why=ruling.why,
        ignored=ruling.ignored,
        origin=ruling.origin or origin_of(subject, leaf, manager),
        is_written=ruling.is_written and not skipped_because,
        skipped_because=skipped_because,
        is_refreshed_edit=ruling is _REFRESHED_EDIT,
    )


def _first_ruling(rules: tuple[Rule, ...], subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling:
    for rule in rules:  # pragma: no branch (the last rule always has an answer)
        if ruling := rule(subject, leaf, manager):
            break
    assert ruling is not None
    return ruling


def _manager_to_report(subject: Subject, leaf: Leaf) -> Manager | None:
    """For a declared field with several managers, report the deployer.

    For an undeclared field, report the manager other than the deployer: that is the one that keeps the field alive.
    """
    if not leaf.claims:
        is_explained = leaf.live in (None, leaf.declared, leaf.default)
        return None if is_explained else subject.writer_in_other_version
    managers = [manager for manager, _ in leaf.claims]
    wants_deployer = leaf.declared is not None
    preferred = [manager for manager in managers if manager.is_deployer == wants_deployer]
    return next(iter(preferred or managers), None)


def _change(leaf: Leaf) -> Change:
    if leaf.live is None:
        return Change.MISSING
    is_reset = leaf.dry_run is not None and not equal(leaf.dry_run, leaf.live, leaf.node)
    return Change.CHANGED if leaf.declared is not None or is_reset else Change.EXTRA
