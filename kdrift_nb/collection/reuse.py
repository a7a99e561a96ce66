"""Tells which dry-runs of an earlier snapshot still hold. Where that cannot be told, none does."""

import hashlib
import logging
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any, NamedTuple, Self

import orjson
from msgspec import to_builtins
from msgspec.structs import astuple

from kdrift_nb.cluster import access
from kdrift_nb.cluster.access import ClusterAccess
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import NAMESPACE, RBAC, Gvk
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, dig, to_json
from kdrift_nb.redaction.digests import Digester
from kdrift_nb.schema.openapi import Schemas, reachable
from kdrift_nb.snapshot.codec import decode
from kdrift_nb.snapshot.contents import Contents, Receipt

_log = logging.getLogger(__name__)
_API_SERVICE = Gvk("apiregistration.k8s.io", "v1", "APIService")
_NOT_LOCAL = "!kube-aggregator.kubernetes.io/automanaged"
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

_GROUP = "admissionregistration.k8s.io"
# What an expression can read that changes with no change of the object, the user or the settings.
_UNTRACKED = re.compile(r"authorizer|\bextra\b|\bstatus\b|resourceVersion|managedFields")
_SECONDS_TO_TAKE_EFFECT = 3  # The server compiles changed policies once a second, and their times are in seconds.


class _Check(NamedTuple):
    """A webhook, or a policy with one of its bindings."""

    rules: list[Json]
    namespace_selectors: list[Json | None]
    version: list[Any] | None  # None where something that an audit cannot see decides, as behind a webhook.

    def may_apply_to(self, served: Served, namespace: Json | None) -> bool:
        """`namespace` is its metadata. A rule counts in every version, and whatever it says of the object itself."""
        if namespace and not all(
            _selects(one or {}, namespace.get("labels") or {}) for one in self.namespace_selectors
        ):
            return False
        return any(
            {"*", "UPDATE"}.intersection(rule.get("operations") or ())
            and {"*", served.gvk.group}.intersection(rule.get("apiGroups") or ())
            and {"*", "*/*", served.plural, f"{served.plural}/*"}.intersection(rule.get("resources") or ())
            for rule in self.rules
        )


class Admission(NamedTuple):
    """The cluster's admission settings, as far as a dry-run depends on them."""

    checks: Sequence[_Check] = ()
    namespaces: Mapping[str, Json] = {}  # Each one's metadata.

    @classmethod
    def read(cls, cluster: ClusterAccess) -> Self:
        """Raises Unreadable. It returns once the policies that it has read are in force."""
        kinds = cluster.discovery.preferred_kinds(_GROUP) if _GROUP in cluster.discovery.versions else []
        if not kinds:
            raise Unreadable(f"The server does not serve {_GROUP}.")
        by_kind = {served.gvk.kind: access.list_all(cluster.transport, served, "") for served in kinds}
        webhooks = (hook for bodies in by_kind.values() for body in bodies for hook in body.get("webhooks") or ())
        checks = [_Check(hook.get("rules") or [], [hook.get("namespaceSelector")], None) for hook in webhooks]
        bound, metadata_of = list(_bound_policies(by_kind)), cache(partial(_metadata_of, cluster))
        checks += (_check_of(policy, binding, metadata_of) for policy, binding in bound)
        namespaces = {metadata["name"]: metadata for metadata in metadata_of(NAMESPACE)} if checks else {}
        _wait_until_in_force([body["metadata"] for pair in bound for body in pair])
        return cls(checks, namespaces)

    def version_for(self, served: Served, namespace: str) -> list[Any] | None:
        """It changes with all that decides on an update of such an object. None if that cannot be told."""
        metadata = self.namespaces.get(namespace)
        versions = [check.version for check in self.checks if check.may_apply_to(served, metadata)]
        if None in versions:
            return None
        return [versions, dig(metadata, "resourceVersion") if versions else None]


def _selects(selector: Json, labels: Json) -> bool:
    for requirement in selector.get("matchExpressions") or ():
        value, values = labels.get(requirement["key"]), requirement.get("values")
        is_among = value in values if values else value is not None
        if is_among != (requirement["operator"] in ("In", "Exists")):
            return False
    return bool((selector.get("matchLabels") or {}).items() <= labels.items())


def _bound_policies(by_kind: dict[str, list[Json]]) -> Iterator[tuple[Json, Json]]:
    """Each policy with each of its bindings."""
    for kind, bindings in by_kind.items():
        if kind.endswith("Binding"):
            policies = {body["metadata"]["name"]: body for body in by_kind.get(kind.removesuffix("Binding"), ())}
            named = ((policies.get(dig(binding, "spec", "policyName")), binding) for binding in bindings)
            yield from ((policy, binding) for policy, binding in named if policy)


def _check_of(policy: Json, binding: Json, metadata_of: Callable[[Gvk], list[Json]]) -> _Check:
    constraints = dig(policy, "spec", "matchConstraints") or {}
    selectors = [constraints.get("namespaceSelector"), dig(binding, "spec", "matchResources", "namespaceSelector")]
    version: list[Any] = [(body["metadata"]["uid"], body["metadata"].get("generation")) for body in (policy, binding)]
    if kind := dig(policy, "spec", "paramKind"):
        name = dig(binding, "spec", "paramRef", "name")
        parameters = metadata_of(Gvk.of(kind["apiVersion"], kind["kind"]))
        version += (metadata["resourceVersion"] for metadata in parameters if name in (None, metadata["name"]))
    is_opaque = _UNTRACKED.search(to_json(policy["spec"]))
    return _Check(constraints.get("resourceRules") or [], selectors, None if is_opaque else version)


def _metadata_of(cluster: ClusterAccess, gvk: Gvk) -> list[Json]:
    served = cluster.discovery.find(gvk)
    found = access.list_all(cluster.transport, served, "", metadata_only=True) if served else []
    return [item["metadata"] for item in found]


def _wait_until_in_force(policies: list[Json]) -> None:
    """Else a dry-run from before a new policy took effect would count as one under it."""
    entries = (entry for metadata in policies for entry in metadata.get("managedFields") or ())
    if times := [entry["time"] for entry in entries if entry.get("time") and not entry.get("subresource")]:
        age = (datetime.now(UTC) - datetime.fromisoformat(max(times))).total_seconds()
        time.sleep(max(0, _SECONDS_TO_TAKE_EFFECT - max(0, age)))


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
        managers = [astuple(manager) for manager in metadata.managers if manager.subresource != "status"]
        conditions = [self.by_kind[served], admission]
        deploy = to_builtins(record.deploy)
        return _hash([conditions, body, record.previous, deploy, record.live, metadata.uid, managers])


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
    found = access.list_all(cluster.transport, served, "", labelSelector=_NOT_LOCAL) if served else []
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
        reused = record.replaced(dry_run=dry_run, dry_run_is_patch=receipt.is_patch)
        return reused, receipt._replace(fingerprint=fingerprint, is_reused=True)


def _depends_on_others(served: Served, receipt: Receipt) -> bool:
    """A change to a Service needs free ports and quota. One to RBAC, even in last-applied, needs what it grants."""
    if served.gvk.group == RBAC:
        return receipt.is_patch or not receipt.changes_nothing
    return served.gvk.group_kind == "service" and not receipt.changes_nothing
