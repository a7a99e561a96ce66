"""What a snapshot holds, beside its context, server version and time."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import orjson

from kdrift_nb.model import markers
from kdrift_nb.model.inventory_items import Inventory
from kdrift_nb.model.records import Notice, Record, Stored
from kdrift_nb.schema.openapi import Schemas
from kdrift_nb.snapshot.codec import decode


class ClusterIdentity(Stored, frozen=True):
    """Tells whether two snapshots are of one cluster."""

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
