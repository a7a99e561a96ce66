"""Tells which dry-runs of an earlier snapshot still hold. Where that cannot be told, none does."""

import hashlib
import logging
from collections.abc import Collection
from typing import Any

import orjson

from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.collection.admission import Admission
from kdrift_nb.collection.cluster import Cluster
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import CRD
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json
from kdrift_nb.redaction.digests import Digester
from kdrift_nb.schema.schemas import Schemas, reachable
from kdrift_nb.snapshot.codec import decode
from kdrift_nb.snapshot.contents import Contents, Receipt

_log = logging.getLogger(__name__)
_RBAC = "rbac.authorization.k8s.io"
# The server's own admission reads limit ranges, classes and a namespace's security level for these.
_NEVER_REUSED = ("pod", "persistentvolumeclaim")


class Conditions:
    """What a dry-run depends on, beside its own object. Every look notes them, since any may be the previous one."""

    def __init__(self, cluster: Cluster, schemas: Schemas, kinds: Collection[Served]) -> None:
        self._by_kind: dict[Served, str] = {}
        self._namespaces: dict[str, str] = {}
        if not kinds:
            return
        try:
            admission = Admission.read(cluster)
            if not (user := cluster.transport.user()):
                raise Unreadable("The server does not say who the user is.")
        except Unreadable as error:
            _log.debug("No dry-run can be reused: %s", error)
            return
        self._namespaces = admission.namespaces
        shared = [cluster.version, admission.versions, [user.get(key) for key in ("username", "uid", "groups")]]
        for served in kinds:
            if served.gvk.group_kind in _NEVER_REUSED or admission.is_opaque_for(served):
                continue
            if schema := _version_of_schema(cluster, schemas, served):
                self._by_kind[served] = _hash([shared, schema])

    def fingerprint(self, record: Record, body: Json, served: Served) -> str | None:
        """`record` has the live object, and `body` is the source's."""
        if served not in self._by_kind or record.live is None:
            return None
        metadata = record.metadata
        managers = [tuple(manager) for manager in metadata.managers if manager.subresource != "status"]
        conditions = [self._by_kind[served], self._namespaces.get(record.ref.namespace)]
        return _hash([conditions, body, record.previous, tuple(record.deploy), record.live, metadata.uid, managers])


def _version_of_schema(cluster: Cluster, schemas: Schemas, served: Served) -> list[Any] | None:
    """OpenAPI lags behind a CRD. An aggregated API has none, and its server's version is not known."""
    kind = schemas.kinds.get(str(served.gvk))
    if not kind or not kind.root:
        return None
    published = [kind.source, reachable(kind.root, schemas.definitions)]
    if not schemas.root(served.gvk).custom:
        return published
    try:
        definitions = cluster.discovery.find(CRD)
        found = (
            definitions and objects.get(cluster.transport, definitions, "", f"{served.plural}.{served.gvk.group}")[0]
        )
    except Unreadable:
        return None
    return [*published, found["metadata"]["uid"], found["metadata"].get("generation")] if found else None


def _hash(value: Any) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


class Reuse:
    def __init__(self, cluster: Cluster, conditions: Conditions, earlier: Contents | None, digester: Digester) -> None:
        self._permissions = cluster.permissions
        self._conditions = conditions
        self._digester = digester
        self._lines = earlier.lines if earlier else ()
        receipts = earlier.receipts.items() if earlier else ()
        self._by_fingerprint = {receipt.fingerprint: (position, receipt) for position, receipt in receipts}

    def receipt_for(self, record: Record, body: Json, served: Served) -> Receipt | None:
        """For a record that has just had its dry-run. A refusal may depend on any other object, and gets none."""
        if not record.dry_run or not (fingerprint := self._conditions.fingerprint(record, body, served)):
            return None
        return Receipt(fingerprint, record.dry_run is record.live, record.dry_run_is_patch, is_reused=False)

    def earlier_dry_run(self, record: Record, body: Json, served: Served) -> tuple[Record, Receipt] | None:
        """The record with the earlier look's dry-run, if that still holds."""
        if not self._by_fingerprint or not (fingerprint := self._conditions.fingerprint(record, body, served)):
            return None
        in_clear = self._by_fingerprint.get(fingerprint)
        if not (found := in_clear or self._by_fingerprint.get(self._digester.keyed(fingerprint))):
            return None
        position, receipt = found
        if not receipt.changes_nothing and not in_clear:
            return None  # What it would change is hidden.
        if _depends_on_others(served, receipt) or not self._permissions.is_granted(
            "patch", served, record.ref.namespace
        ):
            return None
        dry_run = record.live if receipt.changes_nothing else decode(self._lines[position]).dry_run
        reused = record._replace(dry_run=dry_run, dry_run_is_patch=receipt.is_patch)
        return reused, receipt._replace(fingerprint=fingerprint, is_reused=True)


def _depends_on_others(served: Served, receipt: Receipt) -> bool:
    """A change to a Service needs free ports and quota. One to RBAC, even in last-applied, needs what it grants."""
    if served.gvk.group == _RBAC:
        return receipt.is_patch or not receipt.changes_nothing
    return served.gvk.group_kind == "service" and not receipt.changes_nothing
