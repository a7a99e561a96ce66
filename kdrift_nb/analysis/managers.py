"""Tells which of a live object's field managers is its deployer."""

from typing import NamedTuple

from kdrift_nb.analysis.claims import count_owned
from kdrift_nb.deployers.base import Deployer
from kdrift_nb.deployers.kubectl import CREATE_MANAGER
from kdrift_nb.deployers.people import CONTROL_PLANE
from kdrift_nb.deployers.registry import deployer_named, deployer_writing_as
from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json
from kdrift_nb.schema.model import Node


class Management(NamedTuple):
    """How one object is deployed."""

    deployer: Deployer
    name: str | None  # The field manager that the deployer writes as.
    managers: list[Manager]  # All of the object's, newest first, with `is_deployer` set.
    server_side: bool
    previous: Json | None  # What the deployer last deployed, where that is known.


def management_of(record: Record, node: Node) -> Management:
    settings = record.deploy
    deployer = deployer_named(settings.tool)
    managers = sorted(record.metadata.managers, key=lambda manager: manager.time or "", reverse=True)
    writers = [manager for manager in managers if not manager.subresource]
    own = deployer.own_entries(writers, settings)
    if own is None:
        own = _inferred(writers, record.declared or {}, node)

    server_side = settings.server_side
    if server_side is None:
        server_side = any(manager.is_apply for manager in own)
    previous = record.previous
    wrote_last_applied = not server_side and any(map(_owns_last_applied, own))
    if settings.tool is None and (wrote_last_applied or not managers):
        previous = record.metadata.last_applied
    marked = [manager._replace(is_deployer=True) if manager in own else manager for manager in managers]
    return Management(deployer, own[0].name if own else settings.manager, marked, server_side, previous)


def _owns_last_applied(manager: Manager) -> bool:
    return manager.owns_annotation(LAST_APPLIED)


def _inferred(managers: list[Manager], declared: Json, node: Node) -> list[Manager]:
    """The applier that owns most of the declared fields, or else kubectl create."""
    writers = [manager for manager in managers if manager.name not in CONTROL_PLANE]
    appliers = [manager for manager in writers if manager.is_apply or _owns_last_applied(manager)]
    content = declared.keys() - {"apiVersion", "kind", "metadata"}
    if len(writers) == 1 and appliers and any(f"f:{key}" in writers[0].fields for key in content):
        return appliers  # Most objects, at less cost than counting.

    def owned(manager: Manager) -> int:
        return count_owned(declared, manager.fields, node)

    # An applier that owns nothing declared is some controller, unless its name or the annotation says otherwise.
    likely = [one for one in appliers if owned(one) or _owns_last_applied(one) or deployer_writing_as(one.name)]
    if likely:
        return [max(likely, key=lambda manager: (owned(manager), manager.is_apply))]
    if creators := [manager for manager in writers if manager.name == CREATE_MANAGER]:
        return creators
    source_is_all_new = content and not any(map(owned, writers))
    return appliers if source_is_all_new and len(appliers) == 1 else []
