"""Which changes force a replacement, by the best evidence at hand."""

from typing import NamedTuple

from kdrift_nb.analysis.catalog import Case, catalog
from kdrift_nb.analysis.comparison import FieldFindings
from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.lookup import Side, nodes_along
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.deployers.base import Method
from kdrift_nb.model.paths import parse_path
from kdrift_nb.model.records import Outcome, Planned, Record
from kdrift_nb.model.vocabulary import Change, Evidence, Ignored


class Trigger(NamedTuple):
    path: str
    evidence: Evidence
    message: str


def planned_triggers(record: Record) -> list[Trigger]:
    """A plan may replace an object that the server would update in place."""
    if record.deploy.planned is not Planned.REPLACE:
        return []
    reason = f", because {record.deploy.planned_because}" if record.deploy.planned_because else ""
    return [Trigger(".", Evidence.PLAN, f"The plan deletes this object and creates it again{reason}.")]


def recreation_triggers(comparison: FieldFindings) -> list[Trigger]:
    """A deployer that is told to delete and create does so for any change."""
    if comparison.subject.management.method is not Method.RECREATE:
        return []
    message = "With the sync options Replace=true and Force=true, a sync deletes this object and creates it again."
    return [Trigger(finding.leaf.trail.text, Evidence.SYNC_OPTION, message) for finding in comparison.writes]


def triggers(comparison: FieldFindings) -> list[Trigger]:
    """The changes that the server does not make in place."""
    subject = comparison.subject
    refusal = subject.record.refusal
    if subject.reason_to_pass_over:
        return []
    if refusal and refusal.outcome is Outcome.REPLACE:
        sent = ((path, message) for path, message in refusal.triggers if not _is_left_alone(comparison, path))
        return [Trigger(path, Evidence.SERVER, message) for path, message in sent]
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
