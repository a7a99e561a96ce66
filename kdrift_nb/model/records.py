"""What a snapshot holds for each resource: what the source asks for, and what the cluster answered."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, NamedTuple, Self

import msgspec

from kdrift_nb.model.keys import Ref
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import Code, ImpactLevel, Origin

# The server's name for whoever wrote an object while it kept no managedFields. The first apply brings this entry.
UNRECORDED = "before-first-apply"


class Stored(msgspec.Struct, frozen=True, omit_defaults=True):
    """A type that a snapshot keeps as a JSON map. Its declaration is its format: msgspec writes, reads and checks it.

    A field with its default is left out. So a new field with a default needs no migration, and a default never changes.
    """

    def replaced(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)


class Notice(NamedTuple):
    """A row of the `warnings` frame."""

    resource: str | None
    path: str | None
    code: Code
    message: str


class Intent(StrEnum):
    """What the source asks of an object."""

    LISTED = "listed"  # enable_resources=False: it is not read.
    DROPPED = "dropped"  # The next deploy deletes it.
    PLANNED = "planned"  # The next deploy creates it, and its content is not known yet.
    GONE = "gone"  # It should be there, and the source has already found that it is not.
    ALTERED = "altered"  # The source has already found that somebody changed it, and cannot say in which fields.
    EXISTS = "exists"  # It is only checked to be there.
    DECLARED = "declared"
    UNMANAGED = "unmanaged"  # No source asks anything. Only an audit makes such records, from the inventory.


class Planned(StrEnum):
    """What a plan itself says will become of an object. It counts for more than what the server would allow."""

    CREATE = "create"  # That fails if the object is there.
    ADOPT = "adopt"  # It is created, or taken over if it is there.
    DELETE = "delete"
    ABANDON = "abandon"  # The source drops it, and leaves it in the cluster.
    REPLACE = "replace"  # One source deletes it and one creates it. Only collection sets this.


class Refreshed(StrEnum):
    """What the deployer has read back from the cluster, hand edits included."""

    DECLARED = "declared"  # Both `declared` and `previous`.
    PREVIOUS = "previous"
    NOTHING_LOST = "nothing-lost"  # As PREVIOUS, and the refresh found no field removed.


class LeftAlone(Stored, frozen=True):
    """The next deploy sends nothing for an object, whatever has become of it."""

    why: str  # It is followed by ", so the next apply leaves this as it is."
    remedy: str
    is_created: bool = False  # It does create the object if that is absent.


class DeploySettings(Stored, frozen=True):
    """What a source knows of how its objects are deployed. None is for what it does not know."""

    tool: str | None = None  # The `tool` of a class in deployers/.
    manager: str | None = None
    server_side: bool | None = None
    forces: bool | None = None
    computed_fields: tuple[str, ...] | None = None  # Paths that the deployer itself is told to leave alone.
    unstable_fields: tuple[str, ...] | None = None  # Paths whose value differs each time that the source is rendered.
    planned: Planned | None = None
    planned_because: str | None = None  # Why the plan replaces it, to follow "because".
    # Where somebody else deployed `previous`: the origin of what would otherwise count as a change in the source.
    redeployed_origin: Origin | None = None
    refreshed: Refreshed | None = None
    part_managers: tuple[str, ...] | None = None  # Where only parts of the object are declared: who applies them.
    options: tuple[str, ...] | None = None  # The deployer's own switches, such as Argo CD's sync options.
    # What a GitOps tool is told to ignore: JSON pointers and jq paths, and whatever these managers hold.
    computed_selections: tuple[str, ...] | None = None
    computed_managers: tuple[str, ...] | None = None
    # For an object from files: the tool that would delete what the files drop, where the audit cannot see what that is.
    pruned_by: str | None = None
    dropped_by: tuple[str, str] | None = None  # The tool and the name of another application, which prunes it.
    rival: str | None = None  # Another application, which declares it differently.
    left_alone: LeftAlone | None = None
    is_hook: bool = False  # It is created anew, and not compared. With `planned` CREATE that fails if it is there.
    release: str | None = None  # The NAMESPACE/NAME of its Helm release.
    chart: str | None = None  # That release's NAME-VERSION after the deploy.
    chart_live: str | None = None
    doubt: str | None = None  # Why it is not known what the deploy destroys, or whether it fails.

    @property
    def is_created_if_absent(self) -> bool:
        return self.left_alone is None or self.left_alone.is_created


class Owner(Stored, frozen=True):
    """An owner reference."""

    api_version: str
    kind: str
    name: str
    uid: str


class Manager(Stored, frozen=True):
    """One entry: a field manager, and the fields that it owns."""

    name: str
    is_apply: bool  # It wrote by server-side apply.
    subresource: str
    time: str | None = None
    api_version: str | None = None
    fields: Json = msgspec.field(default_factory=dict)  # The fieldsV1 tree.
    wrote_status: bool = False  # For a kind with no status subresource too.
    is_deployer: bool = False  # Decided by the analysis, and not stored.

    @classmethod
    def of(cls, entry: Json) -> Self:
        """From an entry as the server gives it. An audit does not look at status."""
        fields = {key: tree for key, tree in (entry.get("fieldsV1") or {}).items() if key != "f:status"}
        return cls(
            name=entry.get("manager") or "unknown",
            is_apply=entry.get("operation") == "Apply",
            subresource=entry.get("subresource") or "",
            time=entry.get("time"),
            api_version=entry.get("apiVersion"),
            fields=fields,
            wrote_status=bool(dig(entry, "fieldsV1", "f:status")),
        )

    def owns_annotation(self, key: str) -> bool:
        return dig(self.fields, "f:metadata", "f:annotations", f"f:{key}") is not None


class LiveMetadata(Stored, frozen=True):
    """What the server and the deployers record on a live object. It is read, and not compared."""

    managers: tuple[Manager, ...] = ()
    last_applied: Json | None = None
    uid: str | None = None
    owners: tuple[Owner, ...] = ()
    version: str | None = None  # See `version_in`.

    @property
    def was_only_applied(self) -> bool:
        """By server-side apply, which owns only what it sent. Any other writer may own defaults."""
        return bool(self.managers) and all(manager.is_apply or manager.subresource for manager in self.managers)


def version_in(metadata: Json) -> str | None:
    """It changes with each write to the object's content. The generation, where there is one, outlasts a new status."""
    version = metadata.get("generation") or metadata.get("resourceVersion")
    return str(version) if version else None


class Outcome(StrEnum):
    FORBIDDEN = "forbidden"  # The user may not dry-run.
    REJECTED = "rejected"  # Refused, and a replacement would not help.
    UNPROVEN = "unproven"  # Refused in place, and the user may not ask whether a create would pass.
    REPLACE = "replace"
    DELETES = "deletes"  # Its deployer deletes it upon this refusal, and a new object is refused too.
    NO_PLACE = "no-place"  # Its namespace or its kind is neither there nor declared.


class Refusal(Stored, frozen=True):
    outcome: Outcome
    message: str
    triggers: tuple[tuple[str, str], ...] = ()  # Each path that forces the replacement, with the server's message.
    status: int | None = None  # Of the answer to the deployer's own request for a live object.


class Fit(StrEnum):
    """How an object stands to the schema that the same change gives its kind."""

    FITS = "fits"
    REFUSED = "refused"
    UNTOLD = "untold"  # That takes the server, as a new validation rule does.


class SourceKind(StrEnum):
    FILE = "file"
    KUSTOMIZATION = "kustomization"
    RELEASE = "release"
    UPGRADE = "upgrade"
    INSTALL = "install"
    TERRAFORM = "terraform"
    LAST_APPLIED = "last-applied"
    APPLICATION = "application"  # Of Argo CD or Flux.
    OTHER = "other"


class Location(Stored, frozen=True):
    """Its text is the `declared_in` column."""

    kind: SourceKind
    name: str  # A path, a release's NAMESPACE/NAME, a Terraform address, or an application's KIND NAMESPACE/NAME.
    line: int | None = None
    revision: int | None = None
    field_lines: tuple[tuple[str, int], ...] = ()  # Field paths with their lines, where a source gives them.
    file: str | None = None  # For an application: the path in its repository that `line` is of.

    def __str__(self) -> str:
        match self.kind:
            case SourceKind.FILE if self.line is not None:
                return f"{self.name}:{self.line}"
            case SourceKind.KUSTOMIZATION:
                return f"kustomize {self.name}"
            case SourceKind.RELEASE:
                return f"release {self.name}, revision {self.revision}"
            case SourceKind.UPGRADE:
                return f"upgrade of release {self.name}, revision {self.revision}"
            case SourceKind.INSTALL:
                return f"install of release {self.name}"
        return self.name


class ImpactFacts(Stored, frozen=True):
    """What collection read from other objects to tell an impact. None is for what it could not read."""

    reclaim_policy: str | None = None  # Of a claim's volume.
    object_count: int | None = None  # Of a CRD's kind.
    dependants: tuple[Ref, ...] | None = None  # What its deletion takes along, less the usual parts of a workload.
    unlisted: tuple[str, ...] = ()  # The kinds in which dependants could not be looked for.
    reaches_elsewhere: bool = False  # It takes objects along in another cluster.


class Record(Stored, frozen=True):
    """One resource. Each step of collection returns a new record with its answer added."""

    ref: Ref
    location: Location
    intent: Intent = Intent.DECLARED
    deploy: DeploySettings = DeploySettings()
    declared: Json | None = None
    previous: Json | None = None  # As last deployed, where the source keeps that.
    live: Json | None = None
    metadata: LiveMetadata = LiveMetadata()
    dry_run: Json | None = None
    dry_run_is_patch: bool = False  # The dry-run was of the three-way patch, and no server-side apply.
    # The paths that collection knows to be defaults, as from a dry-run create. None where it did not find out.
    confirmed_defaults: tuple[str, ...] | None = None
    refusal: Refusal | None = None
    is_scalable: bool = False  # It is of a custom kind with a scale subresource.
    autoscaler: str | None = None  # The key of one that names this workload, and can have set its replicas.
    deprecations: tuple[str, ...] = ()
    fit: Fit | None = None  # None unless the change creates or alters the schema of its kind.
    impact_facts: ImpactFacts = ImpactFacts()
    taken_by: str | None = None  # The key of the object whose deletion takes this one along.
    error: str | None = None
    failure: str | None = None  # For an application of Argo CD or Flux: why its controller deploys nothing any more.

    def failed(self, error: str) -> "Record":
        """Nothing of a resource in error is compared, so nothing of it is kept."""
        return Record(self.ref, self.location, self.intent, self.deploy, error=error)


def status_writers(managers: Iterable[Manager]) -> set[str]:
    """Their names. A write to the status subresource has an entry of its own, beside the manager's ordinary one."""
    return {manager.name for manager in managers if manager.wrote_status or manager.subresource == "status"}


class Impact(NamedTuple):
    """Its text is the `impact` column."""

    level: ImpactLevel
    sentence: str

    def __str__(self) -> str:
        return f"{self.level}: {self.sentence}"
