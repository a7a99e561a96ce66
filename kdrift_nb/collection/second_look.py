"""Tells which dry-runs of an earlier snapshot still hold. Where that cannot be told, none does."""

import hashlib
import logging
from collections.abc import Callable, Collection
from functools import cache
from typing import Any, NamedTuple

import orjson

from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.collection.admission import Admission
from kdrift_nb.collection.cluster import ClusterAccess
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.redaction.digests import Digester
from kdrift_nb.schema.schemas import Schemas, reachable
from kdrift_nb.snapshot.codec import decode
from kdrift_nb.snapshot.contents import Contents, Receipt

_log = logging.getLogger(__name__)
_API_SERVICE = Gvk("apiregistration.k8s.io", "v1", "APIService")
_NOT_LOCAL = "!kube-aggregator.kubernetes.io/automanaged"
_RBAC = "rbac.authorization.k8s.io"
# The server's own checks of an update read other objects for these.
_NEVER_REUSED = (
    # Limit ranges, quotas, classes and the namespace's security level.
    "pod",
    "persistentvolumeclaim",
    # Whether another class is the default.
    "priorityclass.scheduling.k8s.io",
    # Whether the user may attest for the signer.
    "clustertrustbundle.certificates.k8s.io",
    # Whether the user may read the parameters, whose kind a binding takes from its policy.
    "mutatingadmissionpolicy.admissionregistration.k8s.io",
    "mutatingadmissionpolicybinding.admissionregistration.k8s.io",
    "validatingadmissionpolicy.admissionregistration.k8s.io",
    "validatingadmissionpolicybinding.admissionregistration.k8s.io",
)


class DryRunConditions(NamedTuple):
    """What a dry-run depends on, beside its own object. Every look notes them, since any may be the previous one."""

    by_kind: dict[Served, str]  # A hash, for each kind whose dry-runs can be reused.
    admission_for: Callable[[Served, str], list[Any] | None] = Admission().version_for

    def with_schemas(self, schemas: Schemas) -> "DryRunConditions":
        by_kind = {}
        for served, others in self.by_kind.items():
            if (kind := schemas.kinds.get(str(served.gvk))) and kind.root:
                by_kind[served] = _hash([others, kind.source, reachable(kind.root, schemas.definitions)])
        return self._replace(by_kind=by_kind)

    def fingerprint(self, record: Record, body: Json, served: Served) -> str | None:
        """`record` has the live object, and `body` is the source's."""
        if served not in self.by_kind or record.live is None:
            return None
        if (admission := self.admission_for(served, record.ref.namespace)) is None:
            return None
        metadata = record.metadata
        managers = [tuple(manager) for manager in metadata.managers if manager.subresource != "status"]
        conditions = [self.by_kind[served], admission]
        return _hash([conditions, body, record.previous, tuple(record.deploy), record.live, metadata.uid, managers])


def read_conditions(cluster: ClusterAccess, kinds: Collection[Served]) -> DryRunConditions:
    if not kinds:
        return DryRunConditions({})
    try:
        admission, aggregated = Admission.read(cluster), _aggregated_groups(cluster)
        if not (user := cluster.transport.user()):
            raise Unreadable("The server does not say who the user is.")
    except Unreadable as error:
        _log.debug("No dry-run can be reused: %s", error)
        return DryRunConditions({})
    shared = _hash([cluster.version, [user.get(key) for key in ("username", "uid", "groups")]])
    reusable = (one for one in kinds if one.gvk.group_kind not in _NEVER_REUSED and one.gvk.group not in aggregated)
    return DryRunConditions(dict.fromkeys(reusable, shared), cache(admission.version_for))


def _aggregated_groups(cluster: ClusterAccess) -> set[str]:
    """Another server answers for these, and its version and its admission are not known."""
    served = cluster.discovery.find(_API_SERVICE)
    found = objects.list_all(cluster.transport, served, "", labelSelector=_NOT_LOCAL) if served else []
    return {body["spec"]["group"] for body in found if body["spec"].get("service")}


def _hash(value: Any) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


class Reuse:
    def __init__(
        self, cluster: ClusterAccess, conditions: DryRunConditions, earlier: Contents | None, digester: Digester
    ) -> None:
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
        if dig(dry_run, "metadata", "ownerReferences") != dig(record.live, "metadata", "ownerReferences"):
            return None  # A server may ask for permissions on the object and on its owners for that.
        reused = record._replace(dry_run=dry_run, dry_run_is_patch=receipt.is_patch)
        return reused, receipt._replace(fingerprint=fingerprint, is_reused=True)


def _depends_on_others(served: Served, receipt: Receipt) -> bool:
    """A change to a Service needs free ports and quota. One to RBAC, even in last-applied, needs what it grants."""
    if served.gvk.group == _RBAC:
        return receipt.is_patch or not receipt.changes_nothing
    return served.gvk.group_kind == "service" and not receipt.changes_nothing
