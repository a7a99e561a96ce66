"""Where each live object came from. The rules are those of docs/inventory.md, and the first that fits wins."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from kdrift_nb.analysis.ownership import Role, management_of, role_of
from kdrift_nb.deployers.kubectl import CLIENT_SIDE_MANAGER
from kdrift_nb.deployers.people import is_api_server, is_control_plane
from kdrift_nb.deployers.registry import DEPLOYERS
from kdrift_nb.model.inventory_items import Holder, Inventory, InventoryItem, KnownReleases, ManagerSummary
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import Intent, LiveMetadata, Location, Manager, Record, SourceKind
from kdrift_nb.model.vocabulary import Claim
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.openapi import Schemas

_SYSTEM_NAMES = {
    "namespace": ("default", "kube-system", "kube-public", "kube-node-lease"),
    "serviceaccount": ("default",),
    "configmap": ("kube-root-ca.crt", "openshift-service-ca.crt"),
    "resourcequota": ("gke-resource-quotas",),
}
_PAUSE = timedelta(seconds=5)
_ORDINAL = re.compile(r"(.+)-[0-9]+")
_TOKEN_NAME = re.compile(r"(.+)-token-[a-z0-9]{5}")
_SERVICE, _ACCOUNT = Gvk("", "v1", "Service"), Gvk("", "v1", "ServiceAccount")


class Claimed(NamedTuple):
    item: InventoryItem
    claim: Claim
    claimed_by: str | None = None
    applied_in: str | None = None  # The apply that made it, from files that the audit lacks.

    @property
    def created_by(self) -> str | None:
        oldest = min(self.item.writers, key=_age, default=None)
        return oldest.name if oldest else None

    def as_record(self) -> Record:
        """For an object that nothing claims. Its first manager is its maker, at the time of its creation."""
        item, maker = self.item, maker_of(self.item)
        managers = [Manager(one.name, False, "", one.time, None, {}, one.wrote_status) for one in item.writers]
        if maker:
            managers.insert(0, Manager(maker, False, "", item.created_at, None, {}))
        live = {"metadata": {"creationTimestamp": item.created_at}} | (item.binding or {})
        metadata = LiveMetadata(tuple(managers), uid=item.uid, version=item.version)
        return Record(item.ref, Location(SourceKind.OTHER, ""), Intent.UNMANAGED, live=live, metadata=metadata)


def _age(writer: ManagerSummary) -> tuple[bool, str, bool]:
    return writer.time is None, writer.time or "", is_control_plane(writer.name)


def maker_of(item: InventoryItem) -> str | None:
    """The manager that most likely created the object, which managedFields does not record.

    An entry's time is that of its last change, so the oldest entry may be a person's label on an operator's object.
    An entry that is as old as the object tells more. After that, the one that owns most does.
    """
    as_old = [one for one in item.writers if one.time == item.created_at and not is_control_plane(one.name)]
    return _heaviest(as_old or item.writers)


def _heaviest(writers: Iterable[ManagerSummary]) -> str | None:
    heaviest = min(writers, key=lambda writer: (-writer.weight, _age(writer)), default=None)
    return heaviest.name if heaviest else None


def claims_of(inventory: Inventory, records: Iterable[Record], schemas: Schemas, rules: Rules) -> list[Claimed]:
    claimant = _Claimant(inventory, records, schemas, rules)
    found = [claimant.claimed(item) for item in inventory.items]
    applies = _applies(one.item for one in found if one.claim in (Claim.NONE, Claim.APPLIED))
    return [one._replace(applied_in=applies.get(one.item.ref)) for one in found]


def _applies(items: Iterable[InventoryItem]) -> dict[Ref, str]:
    """Objects that one manager created by an apply, each soon after the one before, came in one run of it."""
    made = []
    for item in items:
        maker = maker_of(item)
        is_applied = maker == CLIENT_SIDE_MANAGER or any(one.is_apply and one.name == maker for one in item.writers)
        if item.created_at and is_applied:
            made.append((str(maker), datetime.fromisoformat(item.created_at), item.ref))
    found, name = {}, ""
    last: dict[str, datetime] = {}
    for manager, time, ref in sorted(made):
        if manager not in last or time - last[manager] > _PAUSE:
            name = f"{manager} at {time:%Y-%m-%d %H:%M:%S} UTC"
        found[ref], last[manager] = name, time
    return found


class _Claimant:
    def __init__(self, inventory: Inventory, records: Iterable[Record], schemas: Schemas, rules: Rules) -> None:
        self._rules = rules
        self._items = {str(item.ref): item for item in inventory.items}
        self._declared: dict[str, str] = {}
        self._deployers: set[str | None] = set()  # The managers that deploy this audit's sources.
        self._applied: set[str] = set()
        audited = set()
        for record in records:
            key = str(record.ref)
            if record.location.kind is SourceKind.LAST_APPLIED and record.ref.name != "*":
                self._applied.add(key)
                continue
            self._declared[key] = str(record.location)
            self._deployers.add(management_of(record, schemas.root(record.ref.gvk)).name)
            if key in self._items and (release := self._items[key].marks.get(record.deploy.tool or "")):
                audited.add(release)
        self._releases = KnownReleases(frozenset(audited), _installed(inventory), self._fully_listed(inventory))
        self._stateful_sets = defaultdict(list)
        for item in inventory.items:
            if item.ref.gvk.group_kind == "statefulset.apps":
                self._stateful_sets[item.ref.namespace].append(item.ref)

    def _fully_listed(self, inventory: Inventory) -> frozenset[str]:
        """The namespaces in which no error row stands for the kinds that hold releases' records."""
        return frozenset(
            namespace
            for namespace in {item.ref.namespace for item in inventory.items} - {""}
            if not any(
                f"{kind}/{scope}/*" in self._declared for kind in ("secret", "configmap") for scope in (namespace, "*")
            )
        )

    def claimed(self, item: InventoryItem) -> Claimed:
        maker = maker_of(item)
        if declared_in := self._declared.get(str(item.ref)):
            return Claimed(item, Claim.DECLARED, declared_in)
        if deployment := self._deployment(item, maker):
            return Claimed(item, Claim.DEPLOYED, deployment)
        if owner := self._owner(item):
            return Claimed(item, Claim.OWNED, owner)
        if _is_of_the_system(item):
            return Claimed(item, Claim.SYSTEM)
        if str(item.ref) in self._applied:
            return Claimed(item, Claim.APPLIED)
        if maker and self._is_controller(maker, item):
            return Claimed(item, Claim.CONTROLLER, maker)
        return Claimed(item, Claim.NONE)

    def _deployment(self, item: InventoryItem, maker: str | None) -> str | None:
        if item.revision:
            return None
        claims = (deployer.claim_to(item, maker, self._releases) for deployer in DEPLOYERS)
        return next(filter(None, claims), None)

    def _owner(self, item: InventoryItem) -> str | None:
        if item.revision:
            return str(item.revision.release)
        if item.owner:  # The garbage collector deletes an object whose owner is gone.
            return item.owner
        heaviest, ref = _heaviest(item.writers), item.ref
        if heaviest and (not is_control_plane(heaviest) or is_api_server(heaviest)):
            return None
        # The control plane derives these with no owner reference.
        candidates = []
        if ref.gvk.group_kind == "endpoints":
            candidates = [ref._replace(gvk=_SERVICE)]
        elif ref.gvk.is_secret and (token := _TOKEN_NAME.fullmatch(ref.name)):
            candidates = [ref._replace(gvk=_ACCOUNT, name=token[1])]
        elif ref.gvk.group_kind == "persistentvolumeclaim" and (numbered := _ORDINAL.fullmatch(ref.name)):
            sets = (one for one in self._stateful_sets[ref.namespace] if numbered[1].endswith(f"-{one.name}"))
            candidates = sorted(sets, key=lambda one: -len(one.name))
        return next((key for key in map(str, candidates) if key in self._items), None)

    def _is_controller(self, maker: str, item: InventoryItem) -> bool:
        """A manager that deploys this audit's sources, like a known deployer that has no claim, has left it behind."""
        deployer = maker if maker in self._deployers else None
        wrote_status = any(writer.wrote_status for writer in item.writers if writer.name == maker)
        manager = Manager(maker, False, "", None, None, {})
        return role_of(manager, item.ref, deployer, self._rules, wrote_status=wrote_status) is Role.CONTROLLER


def _installed(inventory: Inventory) -> frozenset[Holder]:
    in_order = sorted(item.revision for item in inventory.items if item.revision)
    newest = {revision.release: revision for revision in in_order}
    return frozenset(release for release, revision in newest.items() if revision.is_installed)


def _is_of_the_system(item: InventoryItem) -> bool:
    ref = item.ref
    if item.is_add_on or ref.name in _SYSTEM_NAMES.get(ref.gvk.group_kind, ()):
        return True
    if not item.writers:  # The controller manager makes an account with no fields for each of its controllers.
        return ref.namespace == "kube-system" and ref.gvk.group_kind == "serviceaccount"
    return any(is_api_server(writer.name) for writer in item.writers)
