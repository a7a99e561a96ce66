"""What a field manager is to one object: its deployer, a person, a controller, and so on."""

from collections.abc import Iterable
from enum import Enum, auto
from fnmatch import fnmatchcase

from kdrift_nb.deployers.kubectl import CREATE_MANAGER
from kdrift_nb.deployers.people import is_control_plane, is_library, is_named_as_a_controller, is_persons_tool
from kdrift_nb.deployers.registry import DEPLOYERS, deployer_writing_as
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.managed_fields import UNRECORDED, Manager
from kdrift_nb.rules.ruleset import Rules


class Role(Enum):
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
