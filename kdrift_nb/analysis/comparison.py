"""Compares one live object with its source: walk first, then classify."""

from typing import NamedTuple

from kdrift_nb.analysis.classify import classify
from kdrift_nb.analysis.defaults import is_in_doubt, is_known_default
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.lookup import nodes_along
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.analysis.walk import leaves
from kdrift_nb.model.paths import FieldPath, Trail
from kdrift_nb.model.records import Record
from kdrift_nb.model.vocabulary import Change
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.model import Node

_NO_RULES = Rules()


class FieldFindings(NamedTuple):
    subject: Subject
    findings: list[Finding]

    @property
    def writes(self) -> list[Finding]:
        """The differences that the next apply would write, less the values that are not known before then."""
        return [finding for finding in self.findings if finding.is_known_write]

    @property
    def doubtful_defaults(self) -> list[Finding]:
        """The undeclared fields that a creator or nobody owns, and no table explains. A dry-run create tells more."""
        subject = self.subject
        return [
            finding
            for finding in self.findings
            if finding.leaf.declared is None
            and finding.leaf.live is not None
            and not (finding.is_written or finding.ignored or finding.leaf.in_declared_list)
            and is_in_doubt(subject, finding.leaf, finding.manager)
            and not is_known_default(subject, finding.leaf, finding.manager)
        ]


def compare(subject: Subject) -> FieldFindings:
    record, management = subject.record, subject.management
    sides = (subject.declared, record.dry_run, record.live, management.previous)
    found = leaves(sides, subject.node, management.managers, subject.root)
    if record.deploy.part_managers:  # The rest of the object is somebody else's.
        found = [leaf for leaf in found if leaf.declared is not None or leaf.previous is not None]
    findings = [classify(subject, leaf) for leaf in found]
    return FieldFindings(subject, _without_bystanders(subject, findings) if subject.is_refreshed else findings)


def _without_bystanders(subject: Subject, findings: list[Finding]) -> list[Finding]:
    """Whoever edits one field of an atomic list or map holds all of it. Its other fields show no edit of their own."""
    in_wholes = [finding for finding in findings if finding.is_drift and finding.leaf.is_owned_whole]
    edited = {_whole_above(subject, one.leaf.trail.path) for one in in_wholes if not one.is_refreshed_edit}
    return [
        Finding(finding.leaf, Change.SAME, finding.manager)
        if finding.is_refreshed_edit and _whole_above(subject, finding.leaf.trail.path) in edited
        else finding
        for finding in findings
    ]


def _whole_above(subject: Subject, path: FieldPath) -> FieldPath:
    depths = (depth for depth, node in enumerate(nodes_along(subject.node, path), 1) if node.atomic)
    return path[: next(depths, len(path))]


def preview_apply(record: Record, node: Node, *, doubt_defaults: bool = False) -> FieldFindings:
    """What an apply would write. Collection asks this, and the user's rules have no say in it."""
    return compare(Subject(record, node, _NO_RULES, Trail(), doubt_defaults=doubt_defaults))
