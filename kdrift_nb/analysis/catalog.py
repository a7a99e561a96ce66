"""The fields of built-in kinds that cannot change in place, which their schemas do not mark."""

import json
from collections.abc import Callable
from functools import cache
from importlib import resources
from typing import NamedTuple

from kdrift_nb.analysis.walk import Leaf
from kdrift_nb.model.paths import Path, Trail, parse_path, print_path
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

    def spec(self, key: str) -> tuple[object, object]:
        return dig(self.declared, "spec", key), dig(self.live, "spec", key)


def _shrunk(case: Case) -> bool:
    declared, live = (canonical(value, case.leaf.node) for value in (case.leaf.declared, case.leaf.live))
    return isinstance(declared, tuple) and isinstance(live, tuple) and declared < live


def _grown(case: Case) -> bool:
    declared, live = case.leaf.declared, case.leaf.live
    return isinstance(live, int) and (not isinstance(declared, int) or declared > live)


# A condition's name in catalog.json: its words, and its test.
_CONDITIONS: dict[str, tuple[str, Callable[[Case], object]]] = {
    "": ("", lambda case: True),
    "sealed": (" once the object is marked immutable", lambda case: case.live.get("immutable")),
    "live-set": (" once it is set", lambda case: case.live_at_path is not None),
    "both-set": (
        " once it is set",
        lambda case: case.leaf.declared and case.leaf.live and case.spec("type")[0] != "ExternalName",
    ),
    "not-indexed": (" unless the Job is indexed", lambda case: case.spec("completionMode")[1] != "Indexed"),
    "not-rescheduled": (
        ", but for the scheduling of a suspended Job",
        lambda case: not (case.spec("suspend")[1] and any(map(case.leaf.trail.under, _SCHEDULING))),
    ),
    "grown": (" to a longer time", _grown),
    "headless-exposed": (
        " from a headless Service to one with an address",
        lambda case: case.spec("clusterIP") == (None, "None") and case.leaf.declared in ("NodePort", "LoadBalancer"),
    ),
    "stays-balanced": (" on a LoadBalancer", lambda case: case.spec("type") == ("LoadBalancer", "LoadBalancer")),
    "shrunk-or-unbound": (
        ", but to grow a bound claim",
        lambda case: _shrunk(case) or not case.spec("volumeName")[1],
    ),
}


class Fixed(NamedTuple):
    kind: str
    path: Path
    when: str
    exceptions: tuple[Path, ...]

    def covers(self, trail: Trail) -> bool:
        return trail.under(self.path) and not any(map(trail.under, self.exceptions))

    def holds(self, case: Case) -> bool:
        return bool(_CONDITIONS[self.when][1](case))

    @property
    def message(self) -> str:
        return f"{print_path(self.path)} cannot change{_CONDITIONS[self.when][0]}"


@cache
def catalog() -> dict[str, list[Fixed]]:
    """The entries of each kind, named as in a resource key."""
    found: dict[str, list[Fixed]] = {}
    for entry in json.loads(resources.files(__package__).joinpath("catalog.json").read_bytes()):
        exceptions = tuple(map(parse_path, entry.get("except", ())))
        fixed = Fixed(entry["kind"], parse_path(entry["path"]), entry.get("when", ""), exceptions)
        found.setdefault(fixed.kind, []).append(fixed)
    return found
