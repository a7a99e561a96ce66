"""The closed sets of words that the frames use. Members are declared in the order in which they sort."""

from enum import StrEnum


class Status(StrEnum):
    ERROR = "error"
    MISSING = "missing"
    ORPHANED = "orphaned"
    UNMANAGED = "unmanaged"
    DRIFTED = "drifted"
    UNTRACKED = "untracked"
    IN_SYNC = "in-sync"


class Action(StrEnum):
    REPLACE = "replace"
    DELETE = "delete"
    UNKNOWN = "unknown"
    CREATE = "create"
    UPDATE = "update"
    NONE = "none"


class Basis(StrEnum):
    SERVER = "server"
    LOCAL = "local"
    REUSED = "reused"  # The server's dry-run, from an earlier look.


class Change(StrEnum):
    SAME = "same"
    CHANGED = "changed"
    MISSING = "missing"
    EXTRA = "extra"


class Ignored(StrEnum):
    COMPUTED = "computed"
    RULE = "rule"
    SUBRESOURCE = "subresource"
    CONTROLLER = "controller"
    BOOKKEEPING = "bookkeeping"
    ENCRYPTED = "encrypted"
    UNSTABLE = "unstable"


class Origin(StrEnum):
    CLUSTER = "cluster"
    SOURCE = "source"
    UNKNOWN = "unknown"


class Evidence(StrEnum):
    SERVER = "server"
    SCHEMA = "schema"
    CATALOG = "catalog"
    PLAN = "plan"
    SYNC_OPTION = "sync-option"
    PRUNE = "prune"


class ImpactLevel(StrEnum):
    DATA_LOSS = "data-loss"
    DOWNTIME = "downtime"
    NEW_ADDRESS = "new-address"
    ACCESS_GAP = "access-gap"
    RERUN = "rerun"
    UNKNOWN = "unknown"
    REMOVED = "removed"
    BRIEF_ABSENCE = "brief-absence"


class Topic(StrEnum):
    SECURITY = "security"
    ACCESS = "access"
    SECRET = "secret"
    IMAGE = "image"
    CAPACITY = "capacity"
    NETWORK = "network"
    CONFIG = "config"
    SCHEMA = "schema"
    COSMETIC = "cosmetic"


class RightChange(StrEnum):
    GAINED = "gained"
    LOST = "lost"
    SAME = "same"


class Code(StrEnum):
    APPLY_CONFLICT = "apply-conflict"
    DEPRECATED_API = "deprecated-api"
    DRY_RUN_FORBIDDEN = "dry-run-forbidden"
    DRY_RUN_REJECTED = "dry-run-rejected"
    DUPLICATE_RESOURCE = "duplicate-resource"
    EMPTY_SOURCE = "empty-source"
    EXPIRED_RULE = "expired-rule"
    NOT_COMPARED = "not-compared"
    NOT_REVERTED = "not-reverted"
    OUTSIDE_LOG = "outside-log"
    RELEASE_STATE = "release-state"
    SKIPPED_FILE = "skipped-file"
    TYPE_CHANGED = "type-changed"
    UNKNOWN_FIELD = "unknown-field"
    UNKNOWN_MANAGER = "unknown-manager"
    UNSTABLE_RENDER = "unstable-render"
    UNTRANSLATED_IGNORE = "untranslated-ignore"
    UNUSED_RULE = "unused-rule"
    VALUES_REUSED = "values-reused"  # Only snapshots of formats 1 to 4 have it.


class SchemaSource(StrEnum):
    OPENAPI_V3 = "openapi-v3"
    CRD = "crd"
    OPENAPI_V2 = "openapi-v2"
    NONE = "none"


class State(StrEnum):
    APPEARED = "appeared"
    CHANGED = "changed"
    RESOLVED = "resolved"
    PERSISTS = "persists"
    UNKNOWN = "unknown"


class Claim(StrEnum):
    NONE = "none"
    APPLIED = "applied"  # Only its own last-applied-configuration declares it.
    DECLARED = "declared"
    DEPLOYED = "deployed"
    OWNED = "owned"
    SYSTEM = "system"
    CONTROLLER = "controller"


class Sides(StrEnum):
    """How two live sides differ."""

    CHANGED = "changed"
    ONLY_LEFT = "only-left"
    ONLY_RIGHT = "only-right"
    UNKNOWN = "unknown"
