"""The differences that a source itself excuses: unstable values, and what the deployer is told to ignore."""

from typing import Any

from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.analysis.lookup import Side
from kdrift_nb.analysis.origin import is_changed_in_source, origin_of_a_change
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.model.paths import FieldPath, Patterns
from kdrift_nb.model.records import DeploySettings
from kdrift_nb.model.selections import Each, Selection, Where, parse_selections
from kdrift_nb.model.vocabulary import Change, Ignored
from kdrift_nb.schema.spelling import equal

_WHY = "computed, says the deployer"


def with_excuses(subject: Subject, findings: list[Finding]) -> list[Finding]:
    """An ignore setting excuses what the cluster did, and not a change in the source that the apply will write."""
    settings = subject.record.deploy
    managers = settings.computed_managers or ()
    if not (settings.unstable_fields or settings.computed_fields or settings.computed_selections or managers):
        return findings
    unstable, computed = Patterns(settings.unstable_fields or ()), Patterns(settings.computed_fields or ())
    selections = [one for text in settings.computed_selections or () for one in parse_selections(text) or ()]
    is_sent = subject.management.deployer.writes_computed_fields(settings)

    def judged(finding: Finding) -> Finding:
        leaf = finding.leaf
        is_unstable = bool(unstable.covering(leaf.trail))
        if is_unstable and _may_be_as_deployed(subject, finding):
            finding = finding._replace(ignored=Ignored.UNSTABLE, why="it differs at each render")
        is_held = any(manager.name in managers for manager, _ in leaf.claims)
        if not (is_held or computed.covering(leaf.trail) or _is_selected(subject, leaf, selections)):
            return finding
        if not is_sent:
            return finding._replace(ignored=Ignored.COMPUTED, why=_WHY, is_written=False, skipped_because=None)
        if finding.is_written and not is_unstable and is_changed_in_source(subject, leaf):
            return finding._replace(origin=origin_of_a_change(subject.record))
        return finding._replace(ignored=Ignored.COMPUTED, why=_WHY)

    return [finding if finding.change is Change.SAME else judged(finding) for finding in findings]


def whole_object_excused(settings: DeploySettings, finding: Finding) -> Finding:
    """For the one row of an object that is absent or dropped."""
    is_computed = finding.change is not Change.SAME and "." in (settings.computed_fields or ())
    return finding._replace(ignored=Ignored.COMPUTED, why=_WHY) if is_computed else finding


def _may_be_as_deployed(subject: Subject, finding: Finding) -> bool:
    """An unstable value cannot be compared with the source. That it is absent, or was edited by hand, still shows."""
    leaf = finding.leaf
    if leaf.live is None:
        return False
    return equal(leaf.previous, leaf.live, leaf.node) or not subject.is_edit_by_hand(leaf, finding.manager)


def _is_selected(subject: Subject, leaf: Leaf, selections: list[Selection]) -> bool:
    """The tools take what is selected out of both sides, so either side may select a field."""
    path = leaf.trail.path
    for body, side in ((subject.declared, Side.DECLARED), (subject.record.live, Side.LIVE)):
        values = [body, *(value for value, _ in subject.lookup.along(body, subject.node, path, side))]
        if any(_covers(selection, path, values) for selection in selections):
            return True
    return False


def _covers(selection: Selection, path: FieldPath, values: list[Any]) -> bool:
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
