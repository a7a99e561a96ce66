"""A dry-run create meets the live object as a rival for ports, addresses and quota. A real one would not."""

import contextlib
import re
from fractions import Fraction
from typing import Any

from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Answer, Transport
from kdrift_nb.model.values import Json, clone, dig
from kdrift_nb.schema.spelling import quantity

_QUOTA = re.compile(r"exceeded quota: \S+ requested: (\S+), used: (\S+), limited: (\S+)")
_OF_CLASS = ".storageclass.storage.k8s.io/"


def _is_service(body: Json) -> bool:
    return (body["apiVersion"], body["kind"]) == ("v1", "Service") and isinstance(body.get("spec"), dict)


def _node_ports(service: Json) -> list[Any]:
    ports = [dig(port, "nodePort") for port in service["spec"].get("ports") or ()]
    return list(filter(None, [*ports, service["spec"].get("healthCheckNodePort")]))


def _addresses(service: Json) -> set[str]:
    return set(map(str, [service["spec"].get("clusterIP") or "", *(service["spec"].get("clusterIPs") or ())])) - {
        "",
        "None",
    }


def less_own(body: Json, live: Json) -> Json:
    """The body without what there is one of in a cluster, and the live object holds."""
    found: Json = clone(body)
    if body["kind"] == "PriorityClass" and live.get("globalDefault"):
        found.pop("globalDefault", None)
    if _is_service(found):
        spec, held = found["spec"], _node_ports(live)
        for holder, key in [(spec, "healthCheckNodePort"), *((port, "nodePort") for port in spec.get("ports") or ())]:
            if dig(holder, key) in held:
                del holder[key]
        if _addresses(found) and _addresses(found) <= _addresses(live):
            found["spec"] = {key: value for key, value in spec.items() if key not in ("clusterIP", "clusterIPs")}
    return found


def address_holder(transport: Transport, served: Served, body: Json, live: Json) -> str | None:
    """Another Service with the cluster IP that the source asks for: a dry-run create does not notice that."""
    if _is_service(body) and (wanted := _addresses(body) - _addresses(live)):
        for namespace in ("", live["metadata"]["namespace"]):
            with contextlib.suppress(objects.Refused):
                others = (
                    s["metadata"] for s in objects.list_all(transport, served, namespace) if _addresses(s) & wanted
                )
                return next((f"service/{other['namespace']}/{other['name']}" for other in others), None)
    return None


def only_own_quota(created: Answer, live: Json, body: Json) -> bool:
    """Whether the create was refused for a quota in which it would fit once the live object is gone."""
    if created.status != 403 or not (found := _QUOTA.search(created.message)):
        return False
    requested, used, limit = (
        {name: quantity(amount) or Fraction(0) for name, _, amount in (item.partition("=") for item in part.split(","))}
        for part in found.groups()
    )
    return all(used.get(name, 0) - _usage(live, name) + requested[name] <= limit.get(name, 0) for name in requested)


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
