"""The cluster's admission settings, as far as a dry-run depends on them."""

import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.collection.cluster import Cluster
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.values import Json, dig, to_json

_GROUP = "admissionregistration.k8s.io"
_NAMESPACE = Gvk("", "v1", "Namespace")
# What an expression can read that changes with no change of the object, the user or the settings.
_UNTRACKED = re.compile(r"authorizer|\bextra\b|\bstatus\b|resourceVersion|managedFields")
_SECONDS_TO_TAKE_EFFECT = 2  # The server compiles changed policies once a second, and their times are in seconds.


class Admission(NamedTuple):
    versions: list[Any]  # Of every policy, binding, parameter and webhook configuration.
    namespaces: dict[str, str]  # Each one's version, where a policy may read it.
    opaque_rules: list[Json]  # What these match is decided by something that an audit cannot see, such as a webhook.

    @classmethod
    def read(cls, cluster: Cluster) -> Self:
        """Raises Unreadable. It returns once the settings that it has read are in force."""
        kinds = cluster.discovery.preferred_kinds(_GROUP) if _GROUP in cluster.discovery.versions else []
        if not kinds:
            raise Unreadable(f"The server does not serve {_GROUP}.")
        by_kind = {served.gvk.kind: objects.list_all(cluster.transport, served, "") for served in kinds}
        settings = [body for bodies in by_kind.values() for body in bodies]
        bound = list(_bound_policies(by_kind))
        parameters = [found for policy, binding in bound for found in _parameters(cluster, policy, binding)]
        namespaces = _metadata_of(cluster, _NAMESPACE) if bound else []
        rules = [rule for body in settings for hook in body.get("webhooks") or () for rule in hook.get("rules") or ()]
        for policy, _ in bound:
            if _UNTRACKED.search(to_json(policy["spec"])):
                rules += dig(policy, "spec", "matchConstraints", "resourceRules") or ()
        _wait_until_in_force([body["metadata"] for pair in bound for body in pair])
        return cls(
            versions=[
                *((body["metadata"]["uid"], body["metadata"].get("generation")) for body in settings),
                *(metadata["resourceVersion"] for metadata in parameters),
            ],
            namespaces={metadata["name"]: metadata["resourceVersion"] for metadata in namespaces},
            opaque_rules=rules,
        )

    def is_opaque_for(self, served: Served) -> bool:
        """A rule counts in every version, and whatever its selectors say."""
        return any(
            {"*", "UPDATE"}.intersection(rule.get("operations") or ())
            and {"*", served.gvk.group}.intersection(rule.get("apiGroups") or ())
            and {"*", "*/*", served.plural, f"{served.plural}/*"}.intersection(rule.get("resources") or ())
            for rule in self.opaque_rules
        )


def _bound_policies(by_kind: dict[str, list[Json]]) -> Iterator[tuple[Json, Json]]:
    """Each policy with each of its bindings."""
    for kind, bindings in by_kind.items():
        if kind.endswith("Binding"):
            policies = {body["metadata"]["name"]: body for body in by_kind.get(kind.removesuffix("Binding"), ())}
            named = ((policies.get(dig(binding, "spec", "policyName")), binding) for binding in bindings)
            yield from ((policy, binding) for policy, binding in named if policy)


def _parameters(cluster: Cluster, policy: Json, binding: Json) -> list[Json]:
    if not (kind := dig(policy, "spec", "paramKind")):
        return []
    name = dig(binding, "spec", "paramRef", "name")
    found = _metadata_of(cluster, Gvk.of(kind["apiVersion"], kind["kind"]))
    return [metadata for metadata in found if name in (None, metadata["name"])]


def _metadata_of(cluster: Cluster, gvk: Gvk) -> list[Json]:
    if not (served := cluster.discovery.find(gvk)):
        raise Unreadable(f"The server does not serve {gvk}.")
    return [item["metadata"] for item in objects.list_all(cluster.transport, served, "", metadata_only=True)]


def _wait_until_in_force(policies: list[Json]) -> None:
    """Else a dry-run from before a new policy took effect would count as one under it."""
    entries = (entry for metadata in policies for entry in metadata.get("managedFields") or ())
    if times := [entry["time"] for entry in entries if entry.get("time") and not entry.get("subresource")]:
        age = (datetime.now(UTC) - datetime.fromisoformat(max(times))).total_seconds()
        time.sleep(max(0, _SECONDS_TO_TAKE_EFFECT - max(0, age)))
