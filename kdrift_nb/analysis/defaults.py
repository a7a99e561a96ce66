"""Tells the server's defaults from fields that were left over: would a new object from the source have this value?"""

from kdrift_nb.analysis.implied_defaults import (
    implied_default,
    is_allocated,
    is_default_toleration,
    is_of_the_control_plane,
    is_ruled_out,
)
from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.roles import Role
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.deployers.kubectl import CLIENT_SIDE_MANAGER
from kdrift_nb.model.managed_fields import UNRECORDED, Manager
from kdrift_nb.schema.model import OPAQUE
from kdrift_nb.schema.spelling import equal

_ACCOUNT_FIELDS = ("serviceAccountName", "serviceAccount")
_FREE_METADATA = (("metadata", "labels"), ("metadata", "annotations"))
REPLICAS = ("spec", "replicas")


def is_known_default(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """By the schema and the recorded tables."""
    if leaf.default is not None and equal(leaf.default, leaf.live, leaf.node):
        return not is_ruled_out(subject.declared, subject.node, leaf.trail.path, subject.lookup)
    if is_allocated(subject.record.ref.gvk, leaf):
        return manager is None or may_own_defaults(subject, manager)
    if is_of_the_control_plane(subject.record.ref, leaf) and (manager is None or manager.name == UNRECORDED):
        return True
    if is_default_toleration(subject.record.ref.gvk, subject.record.live, leaf, subject.lookup):
        return True
    if leaf.in_dropped or _is_in_undeclared_element(leaf):
        return False
    implied = implied_default(subject.declared, subject.node, leaf.trail.path, subject.lookup)
    return implied is not None and equal(implied, leaf.live, leaf.node)


def _is_in_undeclared_element(leaf: Leaf) -> bool:
    """A keyed element that the source does not declare has no defaults. An unkeyed list may be one as a whole."""
    return leaf.in_extra_element and not leaf.is_owned_whole


def may_own_defaults(subject: Subject, manager: Manager) -> bool:
    """Whoever creates an object without a server-side apply also owns the defaults that the server gives it."""
    role = subject.role_of(manager)
    is_creator = role in (Role.DEPLOYER, Role.FORMER_DEPLOYER, Role.UNRECORDED) or manager.name == CLIENT_SIDE_MANAGER
    may_be_creator = role is Role.UNKNOWN and subject.management.name is None
    return (is_creator or may_be_creator) and not manager.subresource


def is_replica_count(subject: Subject, leaf: Leaf) -> bool:
    """Whether a scale may have written it. No schema says where a custom kind keeps its count."""
    path = leaf.trail.path
    if path == REPLICAS or not subject.record.is_scalable:
        return path == REPLICAS
    is_in_spec = path[0] == "spec" and all(isinstance(step, str) for step in path)
    return is_in_spec and leaf.declared is None and type(leaf.live) is int


def is_in_doubt(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """Whether managedFields leaves it open that an undeclared value is a default.

    The server records no writer on an object with no managedFields, nor for a scale of replicas that nobody owned.
    Anywhere else, a field with no manager comes from the server or from admission.
    """
    if manager is not None:
        return may_own_defaults(subject, manager)
    return not subject.management.managers or is_replica_count(subject, leaf)


def is_default_on_create(subject: Subject, leaf: Leaf) -> bool:
    """For a value that no table explains. The server's answer counts, where collection could ask for it."""
    confirmed = subject.record.confirmed_defaults
    if confirmed is not None:
        return leaf.trail.text in confirmed
    if is_replica_count(subject, leaf) and not leaf.claims:
        return leaf.trail.path != REPLICAS or leaf.live == 1
    if leaf.live in ({}, []) or (leaf.node is OPAQUE and leaf.trail.path[:2] not in _FREE_METADATA):
        return True
    if leaf.in_map or leaf.in_extra_element or leaf.trail.path in subject.last_applied_paths:
        return False
    return not subject.node.knows_defaults


def outlived_its_manager(subject: Subject, leaf: Leaf) -> bool:
    """The server copies a template's service account back from its old alias, so no apply removes it.

    See DeprecatedServiceAccount in https://github.com/kubernetes/kubernetes/blob/master/pkg/apis/core/v1/conversion.go
    """
    path = leaf.trail.path
    return not subject.node.custom and path[-1] in _ACCOUNT_FIELDS and path[-3:-1] == ("template", "spec")
