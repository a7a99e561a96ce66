"""Which changes force a replacement, by the best evidence at hand."""

import json
from collections.abc import Callable
from functools import cache, lru_cache
from importlib import resources
from itertools import takewhile
from typing import NamedTuple

from kdrift_nb.analysis.classify import FieldFindings
from kdrift_nb.analysis.findings import Leaf
from kdrift_nb.analysis.lookup import Side, nodes_along
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.deployers.base import Method
from kdrift_nb.deployers.registry import DEPLOYERS, deployer_named
from kdrift_nb.model.paths import FieldPath, Trail, parse_path, print_path
from kdrift_nb.model.records import Intent, Outcome, Planned, Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import Change, Evidence, Ignored
from kdrift_nb.schema.equality import canonical
from kdrift_nb.schema.node import Node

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


class Trigger(NamedTuple):
    path: str
    evidence: Evidence
    message: str


def may_be_destroyed(record: Record, node: Node) -> bool:
    """False for most objects, at less cost than their verdict."""
    if record.live is None or record.intent is not Intent.DECLARED:
        return record.live is not None and record.intent is Intent.DROPPED
    if record.refusal and record.refusal.outcome is not Outcome.FORBIDDEN:
        return True
    if planned_triggers(record) or any(deployer.method(record) is Method.RECREATE for deployer in DEPLOYERS):
        return True
    if record.dry_run is not None:
        return False
    sections = _sections_in_catalog(record.ref.gvk.group_kind)
    differs = any(dig(record.declared, *keys) != dig(record.live, *keys) for keys in sections)
    return differs or (node.custom and _has_immutable_field(node))


@cache
def _sections_in_catalog(kind: str) -> set[tuple[str, ...]]:
    return {entry.section for entry in catalog().get(kind, ())}


@lru_cache(maxsize=256)
def _has_immutable_field(root: Node) -> bool:
    nodes, new = set[Node](), {root}
    while new:
        nodes |= new
        new = {child for node in new for child in (*node.fields.values(), node.rest) if child} - nodes
    return any(node.immutable for node in nodes)


def planned_triggers(record: Record) -> list[Trigger]:
    """A plan, or another application's prune, may replace an object that the server would update in place."""
    if record.deploy.dropped_by:
        tool, application = record.deploy.dropped_by
        if not deployer_named(tool).keeps_when_dropped(record.live or {}):
            return [
                Trigger(".", Evidence.PRUNE, f"{application} prunes this object, and {record.location} creates it.")
            ]
    if record.deploy.planned is not Planned.REPLACE:
        return []
    reason = f", because {record.deploy.planned_because}" if record.deploy.planned_because else ""
    return [Trigger(".", Evidence.PLAN, f"The plan deletes this object and creates it again{reason}.")]


def recreation_triggers(comparison: FieldFindings) -> list[Trigger]:
    """A deployer that is told to delete and create does so for any change, and may do so for none."""
    management = comparison.subject.management
    if management.method is not Method.RECREATE:
        return []
    paths = [finding.leaf.trail.text for finding in comparison.writes]
    if not paths and management.deployer.recreates_unchanged(management.settings):
        paths = ["."]
    message = "With the sync options Replace=true and Force=true, a sync deletes this object and creates it again."
    return [Trigger(path, Evidence.SYNC_OPTION, message) for path in paths]


def triggers(comparison: FieldFindings) -> list[Trigger]:
    """The changes that the server does not make in place."""
    subject = comparison.subject
    refusal = subject.record.refusal
    if subject.reason_to_pass_over:
        return []
    if refusal and refusal.outcome is Outcome.REPLACE:
        sent = ((path, message) for path, message in refusal.triggers if not _is_left_alone(comparison, path))
        return [Trigger(path, Evidence.SERVER, message) for path, message in sent]
    if refusal and refusal.outcome is Outcome.DELETES:
        restored = f"The new object is refused too, so the old one is created again: {refusal.message}"
        return [Trigger(".", Evidence.SERVER, restored)] if subject.management.deployer.restores(subject.record) else []
    if subject.has_dry_run or (refusal and refusal.outcome is Outcome.REJECTED):
        return []
    found = []
    for leaf in (finding.leaf for finding in comparison.writes):
        if message := _by_schema(subject, leaf):
            found.append(Trigger(leaf.trail.text, Evidence.SCHEMA, message))
        elif message := _by_catalog(subject, leaf):
            found.append(Trigger(leaf.trail.text, Evidence.CATALOG, message))
    return found


def _is_left_alone(comparison: FieldFindings, path: str) -> bool:
    """The dry-run has every declared value, also those that the deployer is told not to send."""
    subject = comparison.subject
    if subject.management.deployer.writes_computed_fields(subject.record.deploy):
        return False
    steps = parse_path(path)
    below = [one for one in comparison.findings if one.change is not Change.SAME and one.leaf.trail.under(steps)]
    return bool(below) and all(finding.ignored is Ignored.COMPUTED for finding in below)


def _by_schema(subject: Subject, leaf: Leaf) -> str | None:
    """A transition rule runs only where both sides have a value."""
    path = leaf.trail.path
    if not any(node.immutable for node in nodes_along(subject.node, path)):
        return None  # Without looking the values up, which takes a pass over each list.
    declared = subject.lookup.along(subject.declared, subject.node, path, Side.DECLARED)
    live = subject.lookup.along(subject.record.live, subject.node, path, Side.LIVE)
    for (wanted, node), (found, _) in zip(declared, live, strict=True):
        if node.immutable and found is not None and (wanted is not None or node.default is not None):
            return node.immutable
    return None


def _by_catalog(subject: Subject, leaf: Leaf) -> str | None:
    live = subject.record.live or {}
    for entry in catalog().get(subject.record.ref.gvk.group_kind, ()):
        if entry.covers(leaf.trail):
            found = subject.lookup.value_at(live, subject.node, entry.path, Side.LIVE)
            if entry.holds(Case(leaf, subject.declared, live, found)):
                return entry.message
    return None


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

    @property
    def section(self) -> tuple[str, ...]:
        """The keys at the start of its path."""
        return tuple(map(str, takewhile(lambda step: isinstance(step, str), self.path)))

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
