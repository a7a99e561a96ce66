"""A row of each frame. The fields of its type are the frame's index levels and columns, in that order.

A field's annotation gives the column's dtype: see `columns_of` in results/frames.py. A new column goes last, since
programs may go by position.
"""

from typing import Annotated, NamedTuple

from kdrift_nb.model.vocabulary import (
    Action,
    Basis,
    Change,
    Claim,
    Evidence,
    Ignored,
    ImpactLevel,
    Origin,
    RightChange,
    SchemaSource,
    Sides,
    State,
    Status,
    Topic,
)

KEY = "key"
NAME = "category"
OBJECT = "object"
TIME = "datetime64[us, UTC]"

Key = Annotated[str, KEY]  # A level of the index.
Name = Annotated[str | None, NAME]  # Text that repeats. Its categories are the values that occur, sorted.
Time = Annotated[str | None, TIME]  # In ISO 8601.


class ResourceRow(NamedTuple):
    resource: Key
    kind: Name
    namespace: Name
    name: Name
    declared_in: str | None
    deployer: Name
    status: Status
    action: Action
    basis: Basis | None
    error: str | None
    impact: str | None
    fails: bool | None
    restarts: bool | None
    application: Name
    chart: Name
    labels: Annotated[dict[str, str], OBJECT]


class ValueCells(NamedTuple):
    """The middle of a row of `fields`. The kind, namespace and name of its resource come before."""

    declared: str | None
    dry_run: str | None
    live: str | None


class JudgementCells(NamedTuple):
    """The end of a row of `fields`."""

    change: Change
    is_drift: bool
    ignored_as: Ignored | None
    manager: Name
    changed_at: Time
    origin: Origin | None
    why: Name
    user: Name
    written_at: Time
    topic: Topic | None
    candidates: Name


class ApplicationRow(NamedTuple):
    application: Key
    chart_live: str | None
    chart: str | None
    replace: int
    delete: int
    unknown: int
    create: int
    update: int
    none: int
    restarts: int
    fails: int
    impact: ImpactLevel | None


class ContainerRow(NamedTuple):
    resource: Key
    container: Key
    side: Key
    image: str | None
    init: bool
    replicas: float | None
    cpu_request: float | None
    cpu_limit: float | None
    memory_request: float | None
    memory_limit: float | None


class PermissionRow(NamedTuple):
    resource: Key
    verb: str | None
    api_group: str | None
    api_resource: str | None
    names: str | None
    subjects: str | None
    change: RightChange


class ReplacementRow(NamedTuple):
    resource: Key
    path: Key
    evidence: Evidence
    message: str
    impact: str


class InventoryRow(NamedTuple):
    resource: Key
    kind: Name
    namespace: Name
    name: Name
    claim: Claim
    claimed_by: Name
    created_by: Name
    created_at: Time
    topic: Topic
    applied_in: Name
    binds: str | None


class SchemaRow(NamedTuple):
    gvk: Key
    source: SchemaSource
    reason: str
    resources: int


class SchemaFieldRow(NamedTuple):
    gvk: Key
    path: Key
    type: Name
    list_type: Name
    list_keys: str | None
    default: str | None
    required: bool
    free_form: bool
    immutable: Annotated[Evidence | None, (Evidence.SCHEMA, Evidence.CATALOG)]
    description: str | None
    condition: str | None


class ChangeRow(NamedTuple):
    resource: Key
    path: Key
    state: State
    live_before: str | None
    live_after: str | None
    manager: Name


class TimelineRow(NamedTuple):
    resource: Key
    path: Key
    first_seen: Time
    last_seen: Time
    sightings: int
    state: State


class LiveDiffRow(NamedTuple):
    resource: Key
    path: Key
    left: str | None
    right: str | None
    change: Sides


class ClusterRow(NamedTuple):
    context: Key
    status: Annotated[Status, (Status.ERROR, Status.DRIFTED, Status.IN_SYNC)]
    resources: int
    in_sync: int
    drifted: int
    missing: int
    orphaned: int
    untracked: int
    errors: int
    error: str | None
    seconds: float | None
    unmanaged: int
