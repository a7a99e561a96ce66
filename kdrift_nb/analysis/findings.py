"""A leaf, which is one place in an object with its value on every side, and the judgement on that leaf."""

from datetime import datetime
from typing import Any, NamedTuple, Self

from kdrift_nb.analysis.ownership import Owners
from kdrift_nb.model.markers import PLACEHOLDERS
from kdrift_nb.model.paths import Trail
from kdrift_nb.model.records import Manager
from kdrift_nb.model.vocabulary import Change, Ignored, Origin
from kdrift_nb.schema.node import Node

# What lies above a leaf. These are plain bits, since an enum's operators would take a third of the walk's time.
OWNED_WHOLE = 1
IN_DECLARED_LIST = 2
IN_DECLARED_MAP = 4
IN_EXTRA_ELEMENT = 8
IN_MISSING = 16
IN_DROPPED = 32
IN_EDITED_LIST = 64
IN_MAP = 128


class Leaf(NamedTuple):
    """A scalar, an empty container, a value whose type differs between sides, or a list's order. None is absent."""

    trail: Trail
    node: Node
    declared: Any
    dry_run: Any
    live: Any
    previous: Any
    default: Any  # What the server puts here when the source does not.
    claims: Owners
    above: int

    @classmethod
    def whole_object(cls, root: Trail, node: Node) -> Self:
        return cls(root, node, declared=None, dry_run=None, live=None, previous=None, default=None, claims=[], above=0)

    @property
    def is_owned_whole(self) -> bool:
        """It is in an atomic list or map, which its managers own as one field."""
        return self.above & OWNED_WHOLE != 0

    @property
    def in_declared_list(self) -> bool:
        """It is in an atomic list that the source declares, which any apply overwrites."""
        return self.above & IN_DECLARED_LIST != 0

    @property
    def in_declared_map(self) -> bool:
        """It is in an atomic map that the source declares, which a server-side apply overwrites."""
        return self.above & IN_DECLARED_MAP != 0

    @property
    def in_extra_element(self) -> bool:
        """It is in a list element that the source does not declare."""
        return self.above & IN_EXTRA_ELEMENT != 0

    @property
    def in_missing(self) -> bool:
        """It is in a declared element or struct that is not live."""
        return self.above & IN_MISSING != 0

    @property
    def in_dropped(self) -> bool:
        """It is in an element or struct that was deployed, and that the source no longer has."""
        return self.above & IN_DROPPED != 0

    @property
    def in_edited_list(self) -> bool:
        """It is in a list that the source has changed since it was deployed."""
        return self.above & IN_EDITED_LIST != 0

    @property
    def in_map(self) -> bool:
        """Its parent is a map of any keys, and no struct."""
        return self.above & IN_MAP != 0


class UsersWrites(NamedTuple):
    user: str
    first: datetime
    last: datetime

    def __str__(self) -> str:
        first, last = (f"{time:%Y-%m-%d %H:%M:%S}" for time in (self.first, self.last))
        return f"{self.user} at {last} UTC" if first == last else f"{self.user} between {first} and {last} UTC"


class Logged(NamedTuple):
    """Who may have written a difference, and when, by an audit log."""

    writes: tuple[UsersWrites, ...]  # The latest first.

    @property
    def users(self) -> list[str]:
        return [one.user for one in self.writes]

    @property
    def cell(self) -> str:
        return " or ".join(self.users)

    @property
    def written_at(self) -> str | None:
        """Several writes have no one time."""
        latest, *others = self.writes
        return None if others or latest.first != latest.last else latest.last.isoformat()

    @property
    def candidates(self) -> str | None:
        return None if self.written_at else ", or ".join(map(str, self.writes))


class Finding(NamedTuple):
    """The judgement on one leaf."""

    leaf: Leaf
    change: Change
    manager: Manager | None
    why: str | None = None  # The rule that decided. Only a difference has one.
    ignored: Ignored | None = None
    origin: Origin | None = None
    is_written: bool = False  # The deployer's next apply would write it.
    skipped_because: str | None = None  # Why the deployer's next apply leaves a field that it should write.
    is_refreshed_edit: bool = False  # A refresh has overwritten the declared value, so what an apply does is not known.
    logged: Logged | None = None

    @property
    def is_drift(self) -> bool:
        return self.change is not Change.SAME and self.ignored is None

    @property
    def is_known_write(self) -> bool:
        """The next apply writes it, and the value is known before then."""
        return self.is_written and self.leaf.declared not in PLACEHOLDERS
