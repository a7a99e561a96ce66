"""Tells which of a live object's field managers is its deployer."""

from typing import NamedTuple

from kdrift_nb.analysis.claims import count_owned
from kdrift_nb.deployers.base import Deployer, Method
from kdrift_nb.deployers.kubectl import CREATE_MANAGER
from kdrift_nb.deployers.people import is_control_plane, is_persons_tool
from kdrift_nb.deployers.registry import deployer_named, deployer_writing_as
from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.managed_fields import UNRECORDED, Manager
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json
from kdrift_nb.schema.model import Node


class Management(NamedTuple):
    """How one object is deployed."""

    deployer: Deployer
    name: str | None  # The field manager that the deployer writes as.
    managers: list[Manager]  # All of the object's, newest first, with `is_deployer` set.
    server_side: bool
    patches: bool  # Where it is not known how the object is deployed, this and `server_side` are both false.
    original: Json | None  # What its next patch starts from. Somebody's kubectl apply may have rewritten that.
    previous: Json | None  # What the deployer itself last deployed, where that is known.
    method: Method


def management_of(record: Record, node: Node) -> Management:
    settings, last_applied = record.deploy, record.metadata.last_applied
    managers = sorted(record.metadata.managers, key=lambda manager: manager.time or "", reverse=True)
    writers = [manager for manager in managers if not manager.subresource]
    own = deployer_named(settings.tool).own_entries(writers, settings)
    if own is None:
        own = _inferred(writers, record.declared or {}, node)
    name = own[0].name if own else settings.manager
    deployer = deployer_named(settings.tool)
    if settings.tool is None and name:
        deployer = deployer_writing_as(name) or deployer

    server_side = settings.server_side
    if server_side is None:
        server_side = any(manager.is_apply for manager in own)
    original = previous = record.previous
    if deployer.copy_annotation and not server_side:
        original = last_applied
        if not managers or any(manager.owns_annotation(deployer.copy_annotation) for manager in own):
            previous = last_applied
    return Management(
        deployer=deployer,
        name=name,
        managers=[manager._replace(is_deployer=True) if manager in own else manager for manager in managers],
        server_side=server_side,
        patches=not server_side and bool(own or original is not None or settings.tool),
        original=original,
        previous=previous,
        method=deployer.method(record),
    )


def _inferred(managers: list[Manager], declared: Json, node: Node) -> list[Manager]:
    """The applier that owns most of the declared fields. Else another known deployer, such as kubectl create."""
    writers = [manager for manager in managers if manager.name != UNRECORDED and not is_control_plane(manager.name)]
    appliers = [manager for manager in writers if manager.is_apply or manager.owns_annotation(LAST_APPLIED)]
    content = declared.keys() - {"apiVersion", "kind", "metadata"}
    if len(writers) == 1 and appliers and any(f"f:{key}" in writers[0].fields for key in content):
        return appliers  # Most objects, at less cost than counting.

    def owned(manager: Manager) -> int:
        return count_owned(declared, manager.fields, node)

    def most_owning(candidates: list[Manager]) -> Manager:
        return max(candidates, key=lambda manager: (owned(manager), manager.is_apply))

    known = [manager for manager in writers if deployer_writing_as(manager.name)]
    # An applier that owns nothing declared is some controller, unless its name or the annotation says otherwise.
    if likely := [one for one in appliers if owned(one) or one in known or one.owns_annotation(LAST_APPLIED)]:
        best = most_owning(likely)
        gitops = [manager for manager in known if _is_gitops(manager) and owned(manager)]
        return [most_owning(gitops) if gitops and is_persons_tool(best.name) else best]
    if earlier := [manager for manager in known if owned(manager) or manager.name == CREATE_MANAGER]:
        return [most_owning(earlier)]
    source_is_all_new = content and not any(map(owned, writers))
    return appliers if source_is_all_new and len(appliers) == 1 else []


def _is_gitops(manager: Manager) -> bool:
    deployer = deployer_writing_as(manager.name)
    return deployer is not None and deployer.is_gitops
