"""The rules of docs/drift.md. For each leaf, the first rule that has an answer decides, and gives its reason."""

from collections.abc import Callable
from typing import Any, NamedTuple

from kdrift_nb.analysis.bookkeeping import is_mark, is_mark_in_effect, is_overwritten
from kdrift_nb.analysis.defaults import (
    is_default_on_create,
    is_in_doubt,
    is_known_default,
    is_of_the_control_plane,
    is_replica_count,
    outlived_its_manager,
    would_store_live_value,
)
from kdrift_nb.analysis.findings import Finding, Leaf
from kdrift_nb.analysis.lookup import nodes_along
from kdrift_nb.analysis.next_apply import (
    is_never_sent,
    is_overwritten_by_apply,
    is_removed,
    is_swept_away,
    reason_to_skip,
    was_declared,
)
from kdrift_nb.analysis.origin import is_changed_in_source, origin_of, origin_of_a_change
from kdrift_nb.analysis.ownership import Role
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.analysis.untouched import untouched_sections
from kdrift_nb.analysis.walk import leaves
from kdrift_nb.deployers.base import Method
from kdrift_nb.deployers.kubectl import RESTARTED_AT
from kdrift_nb.deployers.people import writes_back_at_once
from kdrift_nb.model.markers import ENCRYPTED, UNKNOWN
from kdrift_nb.model.paths import FieldPath, Trail
from kdrift_nb.model.records import Manager, Record
from kdrift_nb.model.vocabulary import Change, Ignored, Origin
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.equality import equal
from kdrift_nb.schema.node import OPAQUE, Node

_HOST_NAMESPACES = ("hostNetwork", "hostPID", "hostIPC")

_NO_RULES = Rules()


class Ruling(NamedTuple):
    """A leaf differs, for this reason."""

    why: str
    ignored: Ignored | None = None
    is_written: bool = False
    origin: Origin | None = None  # Where the rule knows it better than origin.py does.


_NO_DIFFERENCE = Ruling("")
Rule = Callable[[Subject, Leaf, Manager | None], Ruling | None]

_DELETION = ("metadata", "deletionTimestamp")
_SAME = Change.SAME  # Looking a member up takes as long as judging most leaves.


# Declared fields.


def _known_after_apply(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    if leaf.declared == UNKNOWN:
        return Ruling("known only after apply", Ignored.COMPUTED, is_written=True)
    return None


def encrypted(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """It can be told only whether the field is there, and who holds it."""
    if leaf.declared != ENCRYPTED:
        return None
    if leaf.live is None:
        return _declared_field_differs(subject, leaf, manager)
    if subject.is_edit_by_hand(leaf, manager):
        return Ruling("its declared value is encrypted, and it was edited by hand", is_written=True)
    return Ruling("its declared value is encrypted", Ignored.ENCRYPTED)


def _copied_by_a_refresh(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    is_copied = subject.is_refreshed and equal(leaf.declared, leaf.live, leaf.node)
    return _REFRESHED_EDIT if is_copied and subject.is_edit_by_hand(leaf, manager) else None


def _stored_as_declared(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """Defaults, empty values that the server drops, other spellings and admission's changes are no difference."""
    if subject.has_dry_run and not equal(leaf.dry_run, leaf.live, leaf.node):
        return None
    if subject.has_dry_run and not subject.record.dry_run_is_patch:
        return _NO_DIFFERENCE
    if would_store_live_value(subject, leaf, manager):
        return _NO_DIFFERENCE
    # A dry-run of a patch shows nothing about a field that the patch leaves out.
    was_tried = subject.has_dry_run and subject.patch is not None and subject.patch.should_write(leaf.trail.path)
    return _NO_DIFFERENCE if was_tried else None


def _declared_field_differs(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling:
    return Ruling("a declared field differs", is_written=True)


# Undeclared fields.


def _only_in_dry_run(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    if leaf.live is not None:
        return None
    if leaf.in_missing:
        return Ruling("a default of something that is missing", is_written=True)
    return Ruling("added by admission", Ignored.CONTROLLER, is_written=not is_never_sent(subject, leaf))


def _changed_by_dry_run(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    if leaf.dry_run is None or equal(leaf.dry_run, leaf.live, leaf.node):
        return None
    is_of_another_manager = manager is not None and not manager.is_deployer
    if was_declared(subject, leaf, manager) or subject.is_person(manager):
        return _RESET
    if is_of_another_manager and is_overwritten_by_apply(subject, leaf):
        return _RESET
    return Ruling("rewritten by admission", Ignored.CONTROLLER, is_written=not is_never_sent(subject, leaf))


def _being_deleted(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    return Ruling("the object is being deleted", origin=Origin.CLUSTER) if leaf.trail.path == _DELETION else None


def _known_default(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    stays = leaf.dry_run is not None or not subject.has_dry_run
    return _NO_DIFFERENCE if stays and is_known_default(subject, leaf, manager) else None


def _mark_of_a_tool(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """A mark that the source itself declared, and has dropped, is like any other dropped field."""
    if not is_mark(leaf.trail.path):
        return None
    was_dropped = leaf.previous is not None and is_removed(subject, leaf, manager)
    is_restart_undone = leaf.trail.path[-1] == RESTARTED_AT and is_swept_away(subject, leaf)  # The Pods roll again.
    return None if was_dropped else _BOOKKEEPING._replace(is_written=is_restart_undone)


def _empty_block_of_a_controller(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """A controller that writes an object back through its own types spells out the blocks that are not set."""
    is_empty = leaf.live in ({}, []) and not leaf.in_extra_element
    if not is_empty or manager is None or subject.role_of(manager) is not Role.CONTROLLER:
        return None
    is_written = is_removed(subject, leaf, manager) or is_swept_away(subject, leaf)
    return Ruling("an empty block of a controller", Ignored.CONTROLLER, is_written) if is_written else _NO_DIFFERENCE


def _put_back_after_a_replace(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    if subject.management.method is not Method.REPLACE or leaf.dry_run is not None:
        return None
    is_own = is_of_the_control_plane(subject.record.ref, leaf) or writes_back_at_once(manager.name if manager else "")
    return _OF_THE_CONTROL_PLANE if is_own and not subject.is_person(manager) else None


def _removed_by_next_apply(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    return _REMOVED if is_removed(subject, leaf, manager) else None


def _default_in_a_declared_list(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """An apply overwrites the whole list, so what is left after it comes from the server."""
    # With no schema a list only seems atomic, and the server may keep an element that somebody added.
    may_be_merged = leaf.node is OPAQUE and leaf.in_extra_element
    return _NO_DIFFERENCE if leaf.in_declared_list and not may_be_merged else None


def _key_left_in_a_secret(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """No apply removes a key that came as stringData, and no key there is a default."""
    path = leaf.trail.path
    if (manager is None or manager.is_deployer) and len(path) == 2 and subject.is_secret_data(path):
        return _REMOVED if is_swept_away(subject, leaf) else Ruling("a key left in a Secret")
    return None


def _service_account_of_nobody(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    return _LEFT_OVER if manager is None and outlived_its_manager(subject, leaf) else None


def _default_on_create(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    return _NO_DIFFERENCE if is_in_doubt(subject, leaf, manager) and is_default_on_create(subject, leaf) else None


def _owned_by_nobody(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """What the server and admission fill in has no manager. So has a write that the server did not record."""
    if manager is not None:
        return None
    if not is_in_doubt(subject, leaf, manager):
        return _NO_DIFFERENCE
    ruling = Ruling("scaled, and no autoscaler names it") if is_replica_count(subject, leaf) else _UNRECORDED
    return ruling._replace(is_written=subject.management.method is not Method.APPLY)


def _removed_by_its_deployer(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling | None:
    """A replace removes every addition, and some deployers remove what kubectl added."""
    return _REMOVED if is_swept_away(subject, leaf) else None


def _by_role_of_its_manager(subject: Subject, leaf: Leaf, manager: Manager | None) -> Ruling:
    assert manager is not None
    role = subject.role_of(manager)
    if role is Role.UNKNOWN and leaf.trail.path[0] == "metadata" and not _is_pod_security_label(leaf):
        return _BY_ROLE[role]._replace(ignored=Ignored.CONTROLLER)
    return _BY_ROLE[role]


_DECLARED_RULES: tuple[Rule, ...] = (
    _known_after_apply,
    encrypted,
    _copied_by_a_refresh,
    _stored_as_declared,
    _declared_field_differs,
)
_UNDECLARED_RULES: tuple[Rule, ...] = (
    _only_in_dry_run,
    _changed_by_dry_run,
    _being_deleted,
    _known_default,
    _mark_of_a_tool,
    _empty_block_of_a_controller,
    _put_back_after_a_replace,
    _removed_by_next_apply,
    _default_in_a_declared_list,
    _key_left_in_a_secret,
    _service_account_of_nobody,
    _default_on_create,
    _owned_by_nobody,
    _removed_by_its_deployer,
    _by_role_of_its_manager,
)
_REFRESHED_EDIT = Ruling("edited by hand, and a refresh copied it into the state")
_UNRECORDED = Ruling("added while the server recorded no writer")
_BOOKKEEPING = Ruling("a tool's own mark", Ignored.BOOKKEEPING)
_OF_THE_CONTROL_PLANE = Ruling("written by the control plane", Ignored.CONTROLLER)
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
    if leaf.declared is None and _raises_privileges(leaf):
        return Ruling("it raises a Pod's privileges", is_written=ruling.is_written)
    if ruling is _NO_DIFFERENCE or ruling.ignored:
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
        return ruling._replace(why=_OF_THE_CONTROL_PLANE.why, ignored=Ignored.CONTROLLER)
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

    ruling = _first_ruling(_UNDECLARED_RULES if declared is None else _DECLARED_RULES, subject, leaf, manager)
    ruling = _with_exceptions(subject, leaf, manager, ruling)
    if ruling is _NO_DIFFERENCE:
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


def _is_pod_security_label(leaf: Leaf) -> bool:
    """On a Namespace, such a label says which privileges its Pods may have."""
    path = leaf.trail.path
    return path[1:2] == ("labels",) and str(path[-1]).startswith("pod-security.kubernetes.io/enforce")


def _raises_privileges(leaf: Leaf) -> bool:
    """The fields that raise a Pod's privileges, in any kind that holds a Pod's spec."""
    names = tuple(step for step in leaf.trail.path if isinstance(step, str))
    if not leaf.live or names[0] == "metadata":
        return False
    if leaf.live is True:
        return names[-1] in _HOST_NAMESPACES or names[-2:] == ("securityContext", "privileged")
    return names[-3:] in (("securityContext", "capabilities", "add"), ("volumes", "hostPath", "path"))


class FieldFindings(NamedTuple):
    subject: Subject
    findings: list[Finding]

    @property
    def writes(self) -> list[Finding]:
        """The differences that the next apply would write, less the values that are not known before then."""
        return [finding for finding in self.findings if finding.is_known_write]

    @property
    def doubtful_defaults(self) -> list[Finding]:
        """The undeclared fields that a creator or nobody owns, and no table explains. A dry-run create tells more."""
        subject = self.subject
        return [
            finding
            for finding in self.findings
            if finding.leaf.declared is None
            and finding.leaf.live is not None
            and not (finding.is_written or finding.ignored or finding.leaf.in_declared_list)
            and is_in_doubt(subject, finding.leaf, finding.manager)
            and not is_known_default(subject, finding.leaf, finding.manager)
        ]


def compare(subject: Subject, *, is_brief: bool = False) -> FieldFindings:
    """`is_brief` may leave out leaves that are no difference."""
    record, management = subject.record, subject.management
    sides: Any = (subject.declared, record.dry_run, record.live, management.previous)
    if is_brief and (untouched := untouched_sections(subject)):
        sides = [side and {key: value for key, value in side.items() if key not in untouched} for side in sides]
        if not any(sides[:3]):
            return FieldFindings(subject, [])
    found = leaves(sides, subject.node, management.managers, subject.root)
    if record.deploy.part_managers:  # The rest of the object is somebody else's.
        found = [leaf for leaf in found if leaf.declared is not None or leaf.previous is not None]
    findings = [classify(subject, leaf) for leaf in found]
    return FieldFindings(subject, _without_bystanders(subject, findings) if subject.is_refreshed else findings)


def _without_bystanders(subject: Subject, findings: list[Finding]) -> list[Finding]:
    """Whoever edits one field of an atomic list or map holds all of it. Its other fields show no edit of their own."""
    in_wholes = [finding for finding in findings if finding.is_drift and finding.leaf.is_owned_whole]
    edited = {_whole_above(subject, one.leaf.trail.path) for one in in_wholes if not one.is_refreshed_edit}
    return [
        Finding(finding.leaf, Change.SAME, finding.manager)
        if finding.is_refreshed_edit and _whole_above(subject, finding.leaf.trail.path) in edited
        else finding
        for finding in findings
    ]


def _whole_above(subject: Subject, path: FieldPath) -> FieldPath:
    depths = (depth for depth, node in enumerate(nodes_along(subject.node, path), 1) if node.atomic)
    return path[: next(depths, len(path))]


def preview_apply(record: Record, node: Node, *, doubt_defaults: bool = False, is_brief: bool = True) -> FieldFindings:
    """What an apply would write. Collection asks this, and the user's rules have no say in it."""
    return compare(Subject(record, node, _NO_RULES, Trail(), doubt_defaults=doubt_defaults), is_brief=is_brief)
