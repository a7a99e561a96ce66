"""What managedFields says: which manager is the deployer, what role each other has, and who owns each field."""

from collections.abc import Iterable
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from kdrift_nb.deployers.base import Deployer, Method
from kdrift_nb.deployers.kubectl import CREATE_MANAGER
from kdrift_nb.deployers.people import is_control_plane, is_library, is_named_as_a_controller, is_persons_tool
from kdrift_nb.deployers.registry import DEPLOYERS, deployer_named, deployer_writing_as
from kdrift_nb.model.keys import LAST_APPLIED, Ref
from kdrift_nb.model.paths import Element
from kdrift_nb.model.records import UNRECORDED, DeploySettings, Manager, Record
from kdrift_nb.model.values import Json
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.lists import element_of
from kdrift_nb.schema.node import Node

# The entries that reach a place in the object, each with its fieldsV1 subtree there.
Owners = list[tuple[Manager, Json]]


class Management(NamedTuple):
    """How one object is deployed."""

    deployer: Deployer
    settings: DeploySettings
    name: str | None  # The field manager that the deployer writes as.
    managers: list[Manager]  # All of the object's, newest first, with `is_deployer` set.
    server_side: bool
    patches: bool  # Where it is not known how the object is deployed, this and `server_side` are both false.
    original: Json | None  # What its next patch starts from. Somebody's kubectl apply may have rewritten that.
    previous: Json | None  # What the deployer itself last deployed, where that is known.
    method: Method

    @property
    def writes_last_applied(self) -> bool:
        return self.patches and self.method is Method.APPLY and self.deployer.copy_annotation == LAST_APPLIED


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
        settings=settings,
        name=name,
        managers=[manager.replaced(is_deployer=True) if manager in own else manager for manager in managers],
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
        return _count_owned(declared, manager.fields, node)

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


class Role(Enum):
    """What a field manager is to one object: its deployer, a person, a controller, and so on."""

    DEPLOYER = auto()
    CONTROLLER = auto()  # By its name, by the rules, or because it has written the object's status.
    PERSON = auto()
    FORMER_DEPLOYER = auto()
    UNRECORDED = auto()  # Whoever wrote while the object had no managedFields.
    UNKNOWN = auto()


def role_of(manager: Manager, ref: Ref, deployer: str | None, rules: Rules, *, wrote_status: bool) -> Role:
    """`deployer` is the field manager that the object's deployer writes as."""
    name = manager.name
    if manager.is_deployer:
        return Role.DEPLOYER
    if name == UNRECORDED:
        return Role.UNRECORDED
    if is_control_plane(name) or _matches(name, rules.controllers):
        return Role.CONTROLLER
    is_named_person = name != deployer and _matches(name, rules.people)
    is_operator = any(known.operates(name, ref) for known in DEPLOYERS) or (wrote_status and is_library(name))
    if is_operator and not is_named_person:
        return Role.CONTROLLER
    if name != CREATE_MANAGER and (is_persons_tool(name) or is_named_person):
        return Role.PERSON
    if name == deployer or deployer_writing_as(name):
        return Role.FORMER_DEPLOYER
    return Role.CONTROLLER if wrote_status or is_named_as_a_controller(name) else Role.UNKNOWN


def _matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


@lru_cache(maxsize=8192)
def _claimed_element(text: str, node: Node) -> Element | None:
    """`text` is a key of fieldsV1, such as `k:{"name":"web"}`."""
    try:
        return element_of(orjson.loads(text[2:]), node)
    except ValueError:
        return None


def owners_by_element(claims: Owners, node: Node) -> dict[Element | None, Owners]:
    found: dict[Element | None, Owners] = {}
    for manager, tree in claims:
        for text, subtree in tree.items():
            if text != ".":
                found.setdefault(_claimed_element(text, node), []).append((manager, subtree))
    found.pop(None, None)
    return found


def owns_absent_fields(tree: Json, live: Any) -> bool:
    """Whether a fieldsV1 tree names a field that the live object lacks. It does not look into lists."""
    if not isinstance(live, dict):
        return False
    fields = ((name.removeprefix("f:"), subtree) for name, subtree in tree.items() if name.startswith("f:"))
    return any(key not in live or owns_absent_fields(subtree, live[key]) for key, subtree in fields)


def _count_owned(value: Any, tree: Json, node: Node) -> int:
    """How many of a declared value's leaves a fieldsV1 tree owns."""
    if isinstance(value, dict) and value:
        if node.atomic:
            return len(value)
        count = 0
        for key, item in value.items():
            subtree = tree.get(f"f:{key}")
            if subtree is None and key == "data":  # A Secret's values are owned under the key that the file used.
                subtree = tree.get("f:stringData")
            if subtree is not None:
                count += _count_owned(item, subtree, node.at(key))
        return count
    if isinstance(value, list) and tree:
        subtrees = {_claimed_element(text, node): subtree for text, subtree in tree.items()}
        keyed = ((item, element_of(item, node)) for item in value)
        return sum(_count_owned(item, subtrees[key], node.item()) for item, key in keyed if key and key in subtrees)
    return 1
