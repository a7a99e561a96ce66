"""The differences that the deployer itself is told to ignore."""

from typing import Any

from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.lookup import Side
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.model.paths import Path
from kdrift_nb.model.selections import Each, Selection, Where, parse_selections
from kdrift_nb.model.vocabulary import Change, Ignored

WHY = "computed, says the deployer"


def with_ignore_settings(subject: Subject, findings: list[Finding]) -> list[Finding]:
    """The findings, with each difference that Argo CD's or Flux's own settings cover as computed."""
    settings = subject.record.deploy
    if not (settings.computed_selections or settings.computed_managers):
        return findings
    selections = [one for text in settings.computed_selections or () for one in parse_selections(text) or ()]
    managers = settings.computed_managers or ()
    is_sent = subject.management.deployer.writes_computed_fields(settings)

    def judged(finding: Finding) -> Finding:
        if finding.change is Change.SAME:
            return finding
        is_held = any(manager.name in managers for manager, _ in finding.leaf.claims)
        if not is_held and not _is_selected(subject, finding.leaf, selections):
            return finding
        computed = finding._replace(ignored=Ignored.COMPUTED, why=WHY)
        return computed if is_sent else computed._replace(is_written=False, skipped_because=None)

    return [judged(finding) for finding in findings]


def _is_selected(subject: Subject, leaf: Leaf, selections: list[Selection]) -> bool:
    """The tools take what is selected out of both sides, so either side may select a field."""
    path = leaf.trail.path
    for body, side in ((subject.declared, Side.DECLARED), (subject.record.live, Side.LIVE)):
        values = [body, *(value for value, _ in subject.lookup.along(body, subject.node, path, side))]
        if any(_covers(selection, path, values) for selection in selections):
            return True
    return False


def _covers(selection: Selection, path: Path, values: list[Any]) -> bool:
    """`values` has the object, and then what each step of the path leads to."""
    depth = 0
    for wanted in selection:
        if isinstance(wanted, Where):
            if not wanted.holds_for(values[depth]):
                return False
            continue
        if depth == len(path):
            return False
        if not (isinstance(wanted, Each) or wanted == path[depth] or _is_at(wanted, *values[depth : depth + 2])):
            return False
        depth += 1
    return True


def _is_at(position: str, items: Any, element: Any) -> bool:
    is_position = isinstance(items, list) and position.isascii() and position.isdigit()
    return is_position and int(position) < len(items) and items[int(position)] is element
