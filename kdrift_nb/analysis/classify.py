"""The rules of docs/drift.md. For each leaf, the first rule that has an answer decides, and gives its reason."""

from collections.abc import Callable
from typing import NamedTuple

from kdrift_nb.analysis.bookkeeping import is_mark, is_mark_in_effect, is_overwritten
from kdrift_nb.analysis.defaults import is_default_on_create, is_known_default, may_own_defaults, outlived_its_manager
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
from kdrift_nb.analysis.origin import origin_of
from kdrift_nb.analysis.privileges import raises_privileges
from kdrift_nb.analysis.roles import Role
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.analysis.zero_values import would_store_live_value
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
    """It can be told only whether the field is there."""
    if leaf.declared != ENCRYPTED:
        return None
    if leaf.live is None:
        return declared_field_differs(subject, leaf, manager)
    return Ruling("its declared value is encrypted", Ignored.ENCRYPTED)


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
    return Ruling("the object is being deleted") if leaf.trail.path == _DELETION else None


def known_default(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    stays = leaf.dry_run is not None or not subject.has_dry_run
    return NO_DIFFERENCE if stays and is_known_default(subject, leaf, manager) else None


def mark_of_a_tool(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """A mark that the source itself declared, and has dropped, is like any other dropped field."""
    if not is_mark(leaf.trail.path):
        return None
    was_dropped = leaf.previous is not None and is_removed(subject, leaf, manager)
    return None if was_dropped else _BOOKKEEPING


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


def owned_by_nobody(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """What the server and admission fill in has no manager."""
    if manager is not None:
        return None
    return _LEFT_OVER if outlived_its_manager(subject, leaf) else NO_DIFFERENCE


def default_on_create(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    is_default = manager is not None and may_own_defaults(subject, manager) and is_default_on_create(subject, leaf)
    return NO_DIFFERENCE if is_default else None


def removed_by_its_deployer(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """A replace removes every addition, and some deployers remove what kubectl added."""
    return _REMOVED if is_swept_away(subject, leaf) else None


def by_role_of_its_manager(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling:
    assert manager is not None
    return _BY_ROLE[subject.role_of(manager)]


DECLARED_RULES: tuple[Rule, ...] = (known_after_apply, encrypted, stored_as_declared, declared_field_differs)
UNDECLARED_RULES: tuple[Rule, ...] = (
    only_in_dry_run,
    changed_by_dry_run,
    being_deleted,
    known_default,
    mark_of_a_tool,
    removed_by_next_apply,
    default_in_a_declared_list,
    key_left_in_a_secret,
    owned_by_nobody,
    default_on_create,
    removed_by_its_deployer,
    by_role_of_its_manager,
)
UNKNOWN_MANAGER = Ruling("added by an unknown manager", Ignored.CONTROLLER)
_BOOKKEEPING = Ruling("a tool's own mark", Ignored.BOOKKEEPING)
_REMOVED = Ruling("the next apply removes it", is_written=True)
_RESET = Ruling("the next apply resets it to its default", is_written=True)
_LEFT_OVER = Ruling("left over from an earlier deployment")
_BY_ROLE = {
    Role.DEPLOYER: _LEFT_OVER,
    Role.FORMER_DEPLOYER: Ruling("left by a former deployer"),
    Role.PERSON: Ruling("added by a person"),
    Role.CONTROLLER: Ruling("added by a controller", Ignored.CONTROLLER),
    Role.UNKNOWN: UNKNOWN_MANAGER,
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
        if origin_of(subject, leaf, manager) is not Origin.SOURCE and not _source_changed(subject, leaf):
            return _BOOKKEEPING._replace(is_written=True)
    if manager is None:
        return ruling
    if manager.subresource and (subject.rules.subresources == "all" or not subject.is_person(manager)):
        return ruling._replace(why="written through a subresource", ignored=Ignored.SUBRESOURCE)
    if writes_back_at_once(manager.name):
        return ruling._replace(why="written by the control plane", ignored=Ignored.CONTROLLER)
    return ruling


def _source_changed(subject: Subject, leaf: Leaf) -> bool:
    return subject.management.previous is not None and not equal(leaf.previous, leaf.declared, leaf.node)


def classify(subject: Subject, leaf: Leaf) -> Finding:
    declared, live, claims = leaf.declared, leaf.live, leaf.claims
    manager = claims[0][0] if len(claims) == 1 else _manager_to_report(subject, leaf)
    if type(live) is str and live == declared and (live == leaf.dry_run or not subject.has_dry_run):
        return Finding(leaf, _SAME, manager)  # Most leaves, at less cost than asking the rules.

    ruling = _first_ruling(UNDECLARED_RULES if declared is None else DECLARED_RULES, subject, leaf, manager)
    ruling = _with_exceptions(subject, leaf, manager, ruling)
    if ruling is NO_DIFFERENCE:
        return Finding(leaf, _SAME, manager)

    why, ignored, is_written = ruling
    skipped_because = reason_to_skip(subject, leaf) if is_written and ignored is not Ignored.CONTROLLER else None
    origin = Origin.CLUSTER if leaf.trail.path == _DELETION else origin_of(subject, leaf, manager)
    return Finding(
        leaf, _change(leaf), manager, why, ignored, origin, is_written and not skipped_because, skipped_because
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
