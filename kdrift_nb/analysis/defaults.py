"""Tells the server's defaults from fields that were left over: would a new object from the source have this value?"""

from kdrift_nb.analysis.implied_defaults import implied_default, is_allocated, is_default_toleration, is_ruled_out
from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.roles import Role
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.deployers.kubectl import CLIENT_SIDE_MANAGER
from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.schema.model import OPAQUE
from kdrift_nb.schema.spelling import equal

_ACCOUNT_FIELDS = ("serviceAccountName", "serviceAccount")


def is_known_default(subject: Subject, leaf: Leaf, manager: Manager | None) -> bool:
    """By the schema and the recorded tables."""
    if leaf.default is not None and equal(leaf.default, leaf.live, leaf.node):
        return not is_ruled_out(subject.declared, subject.node, leaf.trail.path, subject.lookup)
    if is_allocated(subject.record.ref.gvk, leaf):
        return manager is None or may_own_defaults(subject, manager)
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
    is_creator = (
        subject.role_of(manager) in (Role.DEPLOYER, Role.FORMER_DEPLOYER) or manager.name == CLIENT_SIDE_MANAGER
    )
    return is_creator and not manager.subresource


def is_default_on_create(subject: Subject, leaf: Leaf) -> bool:
    """For a value that no table explains. The server's answer counts, where collection could ask for it."""
    confirmed = subject.record.confirmed_defaults
    if confirmed is not None:
        return leaf.trail.text in confirmed
    if leaf.live in ({}, []) or leaf.node is OPAQUE:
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
