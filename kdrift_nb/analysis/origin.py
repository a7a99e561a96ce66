"""Tells whether a difference comes from a change in the source or from an edit in the cluster."""

from kdrift_nb.analysis.findings import Leaf
from kdrift_nb.analysis.lookup import Side
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.records import UNRECORDED, Intent, Manager, Record, Refreshed
from kdrift_nb.model.vocabulary import Origin
from kdrift_nb.schema.equality import equal
from kdrift_nb.schema.node import Zero


def origin_of(subject: Subject, leaf: Leaf, manager: Manager | None) -> Origin:
    return _unless_redeployed(subject.record, _of_field(subject, leaf, manager))


def is_changed_in_source(subject: Subject, leaf: Leaf) -> bool:
    """Whether the source has changed or dropped a value since it was deployed. A refresh loses what that was."""
    is_on_record = subject.management.previous is not None and not subject.record.deploy.refreshed
    return is_on_record and not equal(leaf.previous, leaf.declared, leaf.node)


def origin_of_a_change(record: Record) -> Origin:
    """For a value that the source has changed, whatever the cluster has done to it since."""
    return _unless_redeployed(record, Origin.SOURCE)


def origin_of_object(record: Record) -> Origin:
    """For an object that is absent, or that the source drops."""
    if record.intent is not Intent.DROPPED:
        if record.deploy.tool is None:  # Files do not say whether they were ever deployed.
            return Origin.UNKNOWN
        if record.previous is not None:
            return Origin.CLUSTER
    return origin_of_a_change(record)


def _unless_redeployed(record: Record, origin: Origin) -> Origin:
    if origin is Origin.SOURCE and record.deploy.redeployed_origin:
        return record.deploy.redeployed_origin
    return origin


def _of_field(subject: Subject, leaf: Leaf, manager: Manager | None) -> Origin:
    if leaf.declared == UNKNOWN:
        return Origin.SOURCE
    if subject.is_refreshed:
        return Origin.CLUSTER
    refreshed = subject.record.deploy.refreshed
    if subject.management.previous is not None and leaf.live is None and refreshed is not Refreshed.PREVIOUS:
        return _of_missing_field(subject, leaf)
    if subject.management.previous is None or refreshed:
        return _by_manager(subject, manager)
    if equal(leaf.previous, leaf.live, leaf.node):
        return Origin.SOURCE
    # Live is a default, or admission's version of what was deployed, unless somebody else wrote it.
    is_untouched = manager.is_deployer if manager else not leaf.previous
    source_changed = leaf.in_dropped or not equal(leaf.previous, leaf.declared, leaf.node)
    # A commit that is rendered again has today's variables and settings, and so may not be what was deployed.
    was_applied = manager is not None and manager.is_apply and subject.management.deployer.is_gitops
    return Origin.SOURCE if is_untouched and (source_changed or was_applied) else Origin.CLUSTER


def _by_manager(subject: Subject, manager: Manager | None) -> Origin:
    """For an object whose last deployment is not on record."""
    if manager is None or manager.name == UNRECORDED:
        return Origin.UNKNOWN
    if manager.is_deployer:
        return Origin.SOURCE
    # With no known deployer, a manager that is no person may be the deployer.
    return Origin.CLUSTER if subject.management.name or subject.is_person(manager) else Origin.UNKNOWN


def _of_missing_field(subject: Subject, leaf: Leaf) -> Origin:
    if leaf.declared is None:
        return _of_missing_default(subject, leaf.trail.path) if leaf.in_missing else Origin.UNKNOWN
    was_never_stored = leaf.previous is None or (not leaf.previous and leaf.node.zero is not Zero.KEPT)
    return Origin.SOURCE if was_never_stored and leaf.previous != leaf.declared else Origin.CLUSTER


def _of_missing_default(subject: Subject, path: FieldPath) -> Origin:
    """It comes with the element or struct that is missing, which either is new or was removed by hand."""
    lookup, node = subject.lookup, subject.node
    missing = path[: len(lookup.slots(subject.record.live, node, path, Side.LIVE)) + 1]
    was_deployed = lookup.value_at(subject.management.previous, node, missing, Side.DECLARED) is not None
    return Origin.CLUSTER if was_deployed else Origin.SOURCE
