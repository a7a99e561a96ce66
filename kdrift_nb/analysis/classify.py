"""The rules of docs/drift.md. For each leaf, the first rule that has an answer decides, and gives its reason."""

from collections.abc import Callable
from typing import NamedTuple

from kdrift_nb.analysis.bookkeeping import is_bookkeeping, is_mark
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.next_apply import is_removed, reason_to_skip, was_declared
from kdrift_nb.analysis.origin import origin_of
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.analysis.zero_values import would_store_live_value
from kdrift_nb.deployers.kubectl import CLIENT_SIDE_MANAGER
from kdrift_nb.deployers.people import CONTROL_PLANE
from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.model.markers import UNKNOWN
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
_NO_VALUE = (None, UNKNOWN)
_SAME = Change.SAME  # Looking a member up takes as long as judging most leaves.


# Declared fields.


def known_after_apply(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    if leaf.declared == UNKNOWN:
        return Ruling("known only after apply", Ignored.COMPUTED, is_written=True)
    return None


def stored_as_declared(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """Defaults, empty values that the server drops, and other spellings are no difference."""
    if subject.has_dry_run:
        return NO_DIFFERENCE if equal(leaf.dry_run, leaf.live, leaf.node) else None
    return NO_DIFFERENCE if would_store_live_value(subject, leaf, manager) else None


def declared_field_differs(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling:
    return Ruling("a declared field differs", is_written=True)


# Undeclared fields.


def only_in_dry_run(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    if leaf.live is not None:
        return None
    if leaf.in_missing:
        return Ruling("a default of something that is missing", is_written=True)
    return Ruling("added by admission", Ignored.CONTROLLER, is_written=True)


def changed_by_dry_run(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    if leaf.dry_run is None or equal(leaf.dry_run, leaf.live, leaf.node):
        return None
    if subject.is_person(manager) or was_declared(subject, leaf, manager):
        return Ruling("the next apply resets it to its default", is_written=True)
    return Ruling("rewritten by admission", Ignored.CONTROLLER, is_written=True)


def mark_of_a_tool(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    return _BOOKKEEPING if is_mark(leaf.trail.path) else None


def being_deleted(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    return Ruling("the object is being deleted") if leaf.trail.path == _DELETION else None


def default_of_the_schema(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    stays = leaf.dry_run is not None or not subject.has_dry_run
    return NO_DIFFERENCE if leaf.default is not None and stays and equal(leaf.default, leaf.live, leaf.node) else None


def removed_by_next_apply(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    return Ruling("the next apply removes it", is_written=True) if is_removed(subject, leaf, manager) else None


def default_in_a_declared_list(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """An apply overwrites the whole list, so what is left after it comes from the server."""
    # With no schema a list only seems atomic, and the server may keep an element that somebody added.
    may_be_merged = leaf.node is OPAQUE and leaf.in_extra_element
    return NO_DIFFERENCE if leaf.in_declared_list and not may_be_merged else None


def key_left_in_a_secret(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """No apply removes a key that came as stringData, and no key there is a default."""
    path = leaf.trail.path
    if (manager is None or manager.is_deployer) and len(path) == 2 and subject.is_secret_data(path):
        return Ruling("a key left in a Secret")
    return None


def default_of_the_server(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    return NO_DIFFERENCE if manager is None or manager.is_deployer else None


def added_by_a_person(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    if manager is None or not subject.is_person(manager):
        return None
    # An object that kubectl once applied, and another tool now deploys, has its defaults under kubectl's name.
    could_be_default = manager.name == CLIENT_SIDE_MANAGER and subject.record.metadata.last_applied and not leaf.in_map
    if could_be_default and leaf.trail.path not in subject.last_applied_paths:
        return None
    return Ruling("added by a person")


def added_by_a_controller(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling:
    return Ruling("added by a controller", Ignored.CONTROLLER)


DECLARED_RULES: tuple[Rule, ...] = (known_after_apply, stored_as_declared, declared_field_differs)
UNDECLARED_RULES: tuple[Rule, ...] = (
    only_in_dry_run,
    changed_by_dry_run,
    mark_of_a_tool,
    being_deleted,
    default_of_the_schema,
    removed_by_next_apply,
    default_in_a_declared_list,
    key_left_in_a_secret,
    default_of_the_server,
    added_by_a_person,
    added_by_a_controller,
)
_BOOKKEEPING = Ruling("a tool's own mark", Ignored.BOOKKEEPING)


def _with_exceptions(subject: Subject, leaf: Leaf, manager: Manager | None, ruling: Ruling) -> Ruling:
    """The exceptions to "a difference is drift, whoever wrote it"."""
    if leaf.declared != UNKNOWN and is_bookkeeping(leaf, manager):
        return _BOOKKEEPING
    if ruling.ignored or manager is None:
        return ruling
    if manager.subresource and (subject.rules.subresources == "all" or not subject.is_person(manager)):
        return ruling._replace(why="written through a subresource", ignored=Ignored.SUBRESOURCE)
    if manager.name in CONTROL_PLANE:
        return ruling._replace(why="written by the control plane", ignored=Ignored.CONTROLLER)
    return ruling


def classify(subject: Subject, leaf: Leaf) -> Finding:
    declared, live, claims = leaf.declared, leaf.live, leaf.claims
    manager = claims[0][0] if len(claims) == 1 else _manager_to_report(leaf)
    if type(live) is str and live == (leaf.dry_run if subject.has_dry_run else declared) and declared not in _NO_VALUE:
        return Finding(leaf, _SAME, manager)  # Most leaves, at less cost than asking the rules.

    ruling = _first_ruling(UNDECLARED_RULES if declared is None else DECLARED_RULES, subject, leaf, manager)
    if ruling is NO_DIFFERENCE:
        return Finding(leaf, _SAME, manager)

    why, ignored, is_written = _with_exceptions(subject, leaf, manager, ruling)
    skipped_because = reason_to_skip(subject, leaf) if is_written else None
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


def _manager_to_report(leaf: Leaf) -> Manager | None:
    """For a declared field with several managers, report the deployer.

    For an undeclared field, report the manager other than the deployer: that is the one that keeps the field alive.
    """
    managers = [manager for manager, _ in leaf.claims]
    wants_deployer = leaf.declared is not None
    preferred = [manager for manager in managers if manager.is_deployer == wants_deployer]
    return next(iter(preferred or managers), None)


def _change(leaf: Leaf) -> Change:
    if leaf.live is None:
        return Change.MISSING
    is_reset = leaf.dry_run is not None and not equal(leaf.dry_run, leaf.live, leaf.node)
    return Change.CHANGED if leaf.declared is not None or is_reset else Change.EXTRA
