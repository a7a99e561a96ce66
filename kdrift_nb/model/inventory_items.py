"""What an inventory keeps of each live object. Its only values are a release's name, and who a binding binds."""

from typing import NamedTuple

import msgspec

from kdrift_nb.model.keys import Ref
from kdrift_nb.model.records import Stored
from kdrift_nb.model.values import Json


class Holder(NamedTuple):
    """The release or application that a deployer's marks name. With no name, it is only the tool."""

    kind: str
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name)))}".rstrip()


class ManagerSummary(NamedTuple):
    """An entry of managedFields that is for no subresource."""

    name: str
    time: str | None  # Of its last change.
    weight: int  # How much of the object it owns, outside the metadata.
    wrote_status: bool = False
    is_apply: bool = False  # It wrote by server-side apply.


class StoredRevision(NamedTuple):
    """What the labels of a release's record say."""

    release: Holder
    number: int
    is_installed: bool


class InventoryItem(Stored, frozen=True):
    ref: Ref
    created_at: str | None = None
    writers: tuple[ManagerSummary, ...] = ()
    owner: str | None = None  # The key of the object that an owner reference names, if its kind is served.
    marks: dict[str, Holder] = msgspec.field(default_factory=dict)  # By the `tool` of the deployer whose marks name it.
    is_hook: bool = False
    is_add_on: bool = False  # A label says that the cluster's distribution put it there.
    revision: StoredRevision | None = None  # Where it is a release's record.
    uid: str | None = None
    version: str | None = None  # See `records.version_in`.
    binding: Json | None = None  # The `roleRef` and `subjects` of a binding.
    is_left_behind: bool = False  # Its release, whose records are outside the inventory, is uninstalled.


class Inventory(NamedTuple):
    items: tuple[InventoryItem, ...]  # In order of key.
    namespaces: tuple[str, ...]  # Those that were listed. An empty name stands for all, and for the cluster's scope.

    def covers(self, namespace: str) -> bool:
        return "" in self.namespaces or namespace in self.namespaces


class KnownReleases(NamedTuple):
    """What an audit knows of the releases that marks can name."""

    audited: frozenset[Holder]
    installed: frozenset[Holder]  # By their records.
    namespaces: frozenset[str]  # Those in which every record was seen.
