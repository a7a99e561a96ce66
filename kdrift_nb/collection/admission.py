"""The cluster's admission settings, as far as a dry-run depends on them."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any, NamedTuple, Self

from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.collection.cluster import ClusterAccess
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.values import Json, dig, to_json

_GROUP = "admissionregistration.k8s.io"
_NAMESPACE = Gvk("", "v1", "Namespace")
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
    checks: Sequence[_Check] = ()
    namespaces: Mapping[str, Json] = {}  # Each one's metadata.

    @classmethod
    def read(cls, cluster: ClusterAccess) -> Self:
        """Raises Unreadable. It returns once the policies that it has read are in force."""
        kinds = cluster.discovery.preferred_kinds(_GROUP) if _GROUP in cluster.discovery.versions else []
        if not kinds:
            raise Unreadable(f"The server does not serve {_GROUP}.")
        by_kind = {served.gvk.kind: objects.list_all(cluster.transport, served, "") for served in kinds}
        webhooks = (hook for bodies in by_kind.values() for body in bodies for hook in body.get("webhooks") or ())
        checks = [_Check(hook.get("rules") or [], [hook.get("namespaceSelector")], None) for hook in webhooks]
        bound, metadata_of = list(_bound_policies(by_kind)), cache(partial(_metadata_of, cluster))
        checks += (_check_of(policy, binding, metadata_of) for policy, binding in bound)
        namespaces = {metadata["name"]: metadata for metadata in metadata_of(_NAMESPACE)} if checks else {}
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
    found = objects.list_all(cluster.transport, served, "", metadata_only=True) if served else []
    return [item["metadata"] for item in found]


def _wait_until_in_force(policies: list[Json]) -> None:
    """Else a dry-run from before a new policy took effect would count as one under it."""
    entries = (entry for metadata in policies for entry in metadata.get("managedFields") or ())
    if times := [entry["time"] for entry in entries if entry.get("time") and not entry.get("subresource")]:
        age = (datetime.now(UTC) - datetime.fromisoformat(max(times))).total_seconds()
        time.sleep(max(0, _SECONDS_TO_TAKE_EFFECT - max(0, age)))
