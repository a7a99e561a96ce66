"""What one collection saw: immutable, and already redacted. The public `Snapshot` adds only its methods to this."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from kdrift_nb.model import markers
from kdrift_nb.model.inventory_items import Inventory
from kdrift_nb.model.records import Notice, Record, Stored
from kdrift_nb.schema.openapi import Schemas
from kdrift_nb.snapshot.codec import decode


class ClusterIdentity(Stored, frozen=True):
    uid: str | None = None  # Of the kube-system namespace, where the user may read it.
    address_digest: str | None = None  # SHA-256 of the server's URL.


class Receipt(NamedTuple):
    """What a second look needs in order to reuse one record's dry-run."""

    fingerprint: str  # Of all that the dry-run depends on. It is keyed where the record holds a secret.
    changes_nothing: bool
    is_patch: bool
    is_reused: bool  # This look did not send it.


@dataclass(frozen=True, eq=False)
class Contents:
    lines: tuple[bytes, ...]  # One for each record, in order of key. As text they take a sixth of the memory.
    schemas: Schemas
    notices: tuple[Notice, ...]
    digest_key_id: str  # Two snapshots' digests compare only where this is the same.
    cluster: ClusterIdentity = field(default_factory=ClusterIdentity)
    inventory: Inventory | None = None  # None where none was taken.
    plurals: Mapping[str, str] = field(default_factory=dict)  # By group and kind. Formats 1 and 2 have none.
    receipts: Mapping[int, Receipt] = field(default_factory=dict)  # By position in `lines`.

    def records(self) -> Iterator[Record]:
        return map(decode, self.lines)

    def with_marker_prefix(self, old: str, new: str) -> "Contents":
        """Each process, and each saved file, starts its markers in its own way: see model/markers.py."""

        def rewritten(text: bytes) -> bytes:
            return text.replace(old.encode(), new.encode())

        definitions = orjson.loads(rewritten(orjson.dumps(self.schemas.definitions)))
        return replace(
            self,
            lines=tuple(map(rewritten, self.lines)),
            schemas=Schemas(self.schemas.kinds, definitions),
        )

    def unused_marker_prefix(self) -> str:
        """One that no text in the snapshot holds."""
        texts = (*self.lines, orjson.dumps(self.schemas.definitions))
        candidates = (f"(kdrift-{number}:" for number in itertools.count())
        return next(prefix for prefix in candidates if not any(prefix.encode() in text for text in texts))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle may be opened by another process."""
        prefix = self.unused_marker_prefix()
        return _unpickled, (vars(self.with_marker_prefix(markers.PREFIX, prefix)), prefix)


def _unpickled(fields: dict[str, Any], prefix: str) -> Contents:
    return Contents(**fields).with_marker_prefix(prefix, markers.PREFIX)


@dataclass(frozen=True, repr=False, eq=False)
class Collected:
    context: str
    server_version: str
    taken_at: datetime
    contents: Contents  # Not public: it changes between releases.


def is_same_cluster(one: Collected, other: Collected) -> bool:
    """The uid decides where both have one. Otherwise the address or the name must agree.

    A context's name can outlive its cluster, two people can have two names for one, and a tunnel's port changes.
    """
    ours, theirs = one.contents.cluster, other.contents.cluster
    if ours.uid and theirs.uid:
        return ours.uid == theirs.uid
    has_one_address = ours.address_digest is not None and ours.address_digest == theirs.address_digest
    return has_one_address or one.context == other.context
