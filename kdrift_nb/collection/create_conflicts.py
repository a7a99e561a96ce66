"""A dry-run create conflicts with the live object over ports, addresses and quota. A real replacement would not."""

import contextlib
import re
from fractions import Fraction
from typing import Any

from kdrift_nb.cluster import access
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Answer, Transport
from kdrift_nb.model.values import Json, clone, dig
from kdrift_nb.schema.equality import quantity

_QUOTA = re.compile(r"exceeded quota: \S+ requested: (\S+), used: (\S+), limited: (\S+)")
_OF_CLASS = ".storageclass.storage.k8s.io/"


def _is_service(body: Json) -> bool:
    return (body["apiVersion"], body["kind"]) == ("v1", "Service") and isinstance(body.get("spec"), dict)


def _node_ports(service: Json) -> list[Any]:
    ports = [dig(port, "nodePort") for port in service["spec"].get("ports") or ()]
    return list(filter(None, [*ports, service["spec"].get("healthCheckNodePort")]))


def _addresses(service: Json) -> set[str]:
    spec = service["spec"]
    return set(map(str, [spec.get("clusterIP") or "", *(spec.get("clusterIPs") or ())])) - {"", "None"}


def without_own(body: Json, live: Json) -> Json:
    """The body without what only one object in a cluster can have, and the live object has."""
    found: Json = clone(body)
    if body["kind"] == "PriorityClass" and live.get("globalDefault"):
        found.pop("globalDefault", None)
    if _is_service(found):
        spec, taken = found["spec"], _node_ports(live)
        for parent, key in [(spec, "healthCheckNodePort"), *((port, "nodePort") for port in spec.get("ports") or ())]:
            if dig(parent, key) in taken:
                del parent[key]
        if _addresses(found) and _addresses(found) <= _addresses(live):
            found["spec"] = {key: value for key, value in spec.items() if key not in ("clusterIP", "clusterIPs")}
    return found


def service_with_address(transport: Transport, served: Served, body: Json, live: Json) -> str | None:
    """Another Service with the cluster IP that the source asks for. A dry-run create does not notice that."""
    wanted = _addresses(body) - _addresses(live) if _is_service(body) else None
    if not wanted:
        return None
    for namespace in ("", live["metadata"]["namespace"]):
        with contextlib.suppress(access.Refused):
            others = [
                one["metadata"] for one in access.list_all(transport, served, namespace) if _addresses(one) & wanted
            ]
            return f"service/{others[0]['namespace']}/{others[0]['name']}" if others else None
    return None


def is_own_quota(created: Answer, live: Json) -> bool:
    """Whether the create was refused for a quota in which it would fit once the live object is gone."""
    found = _QUOTA.search(created.message)
    if created.status != 403 or not found:
        return False
    requested, used, limit = map(_amounts, found.groups())
    return all(used.get(name, 0) - _usage(live, name) + requested[name] <= limit.get(name, 0) for name in requested)


def _amounts(text: str) -> dict[str, Fraction]:
    """From `cpu=1,pods=2`."""
    pairs = (item.partition("=") for item in text.split(","))
    return {name: quantity(amount) or Fraction(0) for name, _, amount in pairs}


def _usage(live: Json, resource: str) -> Fraction:
    def amount(holder: Any, section: str, name: str) -> Fraction:
        return quantity(str(dig(holder, "resources", section, name))) or Fraction(0)

    spec = live.get("spec") or {}
    storage_class, _, resource = resource.rpartition(_OF_CLASS)
    if storage_class and storage_class != spec.get("storageClassName"):
        return Fraction(0)
    if resource == "services.nodeports":
        return Fraction(sum(1 for port in spec.get("ports") or () if port.get("nodePort")))
    if resource == "services.loadbalancers":
        return Fraction(spec.get("type") == "LoadBalancer")
    if live["kind"] == "Pod" and resource != "count/pods" and dig(live, "status", "phase") in ("Succeeded", "Failed"):
        return Fraction(0)
    if resource in ("cpu", "memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        resource = f"requests.{resource}"
    section, _, name = resource.partition(".")
    if section not in ("requests", "limits"):
        return Fraction(1)  # A count of objects.
    running = sum((amount(holder, section, name) for holder in spec.get("containers") or [spec]), Fraction(0))
    return max([running, *(amount(container, section, name) for container in spec.get("initContainers") or ())])
