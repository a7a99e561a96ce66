"""The fields of built-in kinds that cannot change in place, which their schemas do not mark."""

import json
from collections.abc import Callable
from functools import cache
from importlib import resources
from typing import NamedTuple

from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.model.paths import FieldPath, Trail, parse_path, print_path
from kdrift_nb.model.values import Json, dig
from kdrift_nb.schema.spelling import canonical

_SCHEDULING = [
    parse_path(f"spec.template.{path}")
    for path in (
        "metadata",
        "spec.nodeSelector",
        "spec.tolerations",
        "spec.schedulingGates",
        "spec.affinity.nodeAffinity",
    )
]


class Case(NamedTuple):
    leaf: Leaf
    declared: Json
    live: Json
    live_at_path: object  # The live value at the entry's own path.

    def declared_spec(self, key: str) -> object:
        return dig(self.declared, "spec", key)

    def live_spec(self, key: str) -> object:
        return dig(self.live, "spec", key)


def _is_shrunk_or_unbound(case: Case) -> bool:
    declared, live = (canonical(value, case.leaf.node) for value in (case.leaf.declared, case.leaf.live))
    is_shrunk = isinstance(declared, tuple) and isinstance(live, tuple) and declared < live
    return is_shrunk or not case.live_spec("volumeName")


def _is_grown(case: Case) -> bool:
    declared, live = case.leaf.declared, case.leaf.live
    return isinstance(live, int) and (not isinstance(declared, int) or declared > live)


def _is_set_on_both_sides(case: Case) -> bool:
    return bool(case.leaf.declared and case.leaf.live) and case.declared_spec("type") != "ExternalName"


def _is_not_rescheduling(case: Case) -> bool:
    return not (case.live_spec("suspend") and any(map(case.leaf.trail.under, _SCHEDULING)))


def _exposes_headless_service(case: Case) -> bool:
    leaves_headless = case.live_spec("clusterIP") == "None" and case.declared_spec("clusterIP") is None
    return leaves_headless and case.leaf.declared in ("NodePort", "LoadBalancer")


def _stays_a_load_balancer(case: Case) -> bool:
    return case.declared_spec("type") == case.live_spec("type") == "LoadBalancer"


class _Condition(NamedTuple):
    words: str  # They follow "PATH cannot change".
    holds: Callable[[Case], bool]


_CONDITIONS = {  # By the name that `when` has in catalog.json.
    "": _Condition("", lambda case: True),
    "sealed": _Condition(" once the object is marked immutable", lambda case: bool(case.live.get("immutable"))),
    "live-set": _Condition(" once it is set", lambda case: case.live_at_path is not None),
    "both-set": _Condition(" once it is set", _is_set_on_both_sides),
    "not-indexed": _Condition(" unless the Job is indexed", lambda case: case.live_spec("completionMode") != "Indexed"),
    "not-rescheduled": _Condition(", but for the scheduling of a suspended Job", _is_not_rescheduling),
    "grown": _Condition(" to a longer time", _is_grown),
    "headless-exposed": _Condition(" from a headless Service to one with an address", _exposes_headless_service),
    "stays-balanced": _Condition(" on a LoadBalancer", _stays_a_load_balancer),
    "shrunk-or-unbound": _Condition(", but to grow a bound claim", _is_shrunk_or_unbound),
}


class CatalogEntry(NamedTuple):
    kind: str
    path: FieldPath
    when: str
    exceptions: tuple[FieldPath, ...]

    def covers(self, trail: Trail) -> bool:
        return trail.under(self.path) and not any(map(trail.under, self.exceptions))

    def holds(self, case: Case) -> bool:
        return _CONDITIONS[self.when].holds(case)

    @property
    def condition(self) -> str | None:
        """A sentence, unless the field can never change."""
        return f"It cannot change{_CONDITIONS[self.when].words}." if self.when else None

    @property
    def message(self) -> str:
        return f"{print_path(self.path)} cannot change{_CONDITIONS[self.when].words}"


@cache
def catalog() -> dict[str, list[CatalogEntry]]:
    """The entries of each kind, named as in a resource key."""
    found: dict[str, list[CatalogEntry]] = {}
    for entry in json.loads(resources.files(__package__).joinpath("catalog.json").read_bytes()):
        exceptions = tuple(map(parse_path, entry.get("except", ())))
        parsed = CatalogEntry(entry["kind"], parse_path(entry["path"]), entry.get("when", ""), exceptions)
        found.setdefault(parsed.kind, []).append(parsed)
    return found
