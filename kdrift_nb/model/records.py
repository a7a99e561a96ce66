"""What a snapshot holds: for each resource, what was asked for and what the cluster answered."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from kdrift_nb.model.keys import Ref
from kdrift_nb.model.values import Json
from kdrift_nb.model.vocabulary import Code


class Notice(NamedTuple):
    """A row of the `warnings` frame."""

    resource: str | None
    path: str | None
    code: Code
    message: str


class Intent(StrEnum):
    """What the source asks of an object. Where two sources name one object, the later member here wins."""

    LISTED = "listed"  # enable_resources=False: it is not read.
    DROPPED = "dropped"  # The next deploy deletes it.
    PLANNED = "planned"  # The next deploy creates it, and its content is not known yet.
    EXISTS = "exists"  # It is only checked to be there.
    DECLARED = "declared"


class Tool(StrEnum):
    UNKNOWN = "unknown"
    HELM = "helm"
    TERRAFORM = "terraform"


class Deploy(NamedTuple):
    """What the source knows of how its objects are deployed. None is for what it does not know."""

    tool: Tool = Tool.UNKNOWN
    manager: str | None = None
    server_side: bool | None = None
    forces: bool | None = None


class Outcome(StrEnum):
    FORBIDDEN = "forbidden"  # The user may not dry-run.
    REJECTED = "rejected"  # Refused, and a replacement would not help.
    UNPROVEN = "unproven"  # Refused in place, and the user may not ask whether a create would pass.
    REPLACE = "replace"


class Refusal(NamedTuple):
    outcome: Outcome
    message: str
    triggers: tuple[tuple[str, str], ...] = ()  # Each guilty path, with the server's words on it.


@dataclass(slots=True)
class Record:
    """One resource. Collection fills it in and redacts it; analysis only reads it."""

    ref: Ref
    declared_in: str
    intent: Intent = Intent.DECLARED
    deploy: Deploy = field(default_factory=Deploy)
    computed: tuple[str, ...] = ()  # Paths that the source itself calls computed.
    overlooked: tuple[str, ...] = ()  # Paths where the deployer does not look for edits.
    declared: Json | None = None
    previous: Json | None = None  # As last deployed, where the source keeps that.
    applied: Json | None = None  # The live object's last-applied-configuration.
    live: Json | None = None
    dry_run: Json | None = None
    managed: list[Json] = field(default_factory=list)  # The live object's managedFields.
    error: str | None = None
    refusal: Refusal | None = None
    deprecations: tuple[str, ...] = ()
    at_stake: Json = field(default_factory=dict)  # Facts on what a replacement would destroy.
