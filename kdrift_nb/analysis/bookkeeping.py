"""Bookkeeping: the marks that tools and the server leave on objects."""

from itertools import zip_longest
from typing import Any

from kdrift_nb.analysis.findings import Leaf
from kdrift_nb.analysis.ownership import Management
from kdrift_nb.deployers.kubectl import RESTARTED_AT
from kdrift_nb.deployers.registry import DEPLOYERS
from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.paths import Element, FieldPath, Step
from kdrift_nb.model.records import Manager
from kdrift_nb.model.values import Json, dig, to_json

_SERVER_ANNOTATIONS = (
    "deprecated.daemonset.template.generation",
    # In autoscaling/v1, these show the status that only v2 has fields for.
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
)
_MARKS: dict[str, set[Step]] = {
    "annotations": {*_SERVER_ANNOTATIONS, *(key for deployer in DEPLOYERS for key in deployer.mark_annotations)},
    "labels": {"kubernetes.io/metadata.name", *(key for deployer in DEPLOYERS for key in deployer.mark_labels)},
    "finalizers": {Element((("", to_json(name)),)) for deployer in DEPLOYERS for name in deployer.mark_finalizers},
}
_IN_SELECTORS = {key for deployer in DEPLOYERS if deployer.marks_selectors for key in deployer.mark_labels}
_RECOMMENDED_LABELS = "app.kubernetes.io/"  # People declare these for themselves too.


def is_mark(path: FieldPath) -> bool:
    if path[-2:] == ("annotations", RESTARTED_AT) or (path and path[-1] in _IN_SELECTORS):
        return True
    return len(path) == 3 and path[0] == "metadata" and path[2] in _MARKS.get(str(path[1]), ())


def is_mark_in_effect(leaf: Leaf, manager: Manager | None) -> bool:
    """A recommended label that the source declares is a mark only where a tool wrote over it."""
    path = leaf.trail.path
    if not is_mark(path):
        return False
    return leaf.declared is None or not str(path[-1]).startswith(_RECOMMENDED_LABELS) or is_overwritten(leaf, manager)


def is_overwritten(leaf: Leaf, manager: Manager | None) -> bool:
    """Whether a tool puts its own value here on every deploy, whatever the source declares."""
    key, name = str(leaf.trail.path[-1]), manager.name if manager else None
    return any(deployer.overwrote(key, leaf.live, name) for deployer in DEPLOYERS)


def with_live_marks(declared: Json, live: Json, management: Management) -> Json:
    """With the marks that the deployer put on the live object, and would put there again."""
    deployer, metadata = management.deployer, dict(declared["metadata"])
    own_entries = [manager.fields for manager in management.managers if manager.is_deployer]
    for section, own_keys in (("labels", deployer.mark_labels), ("annotations", deployer.mark_annotations)):
        marks = {}
        for key, value in (dig(live, "metadata", section) or {}).items():
            if key not in _MARKS[section] or key == LAST_APPLIED:
                continue
            # A tool such as Tanka has its marks written by kubectl.
            is_wrapped = not key.startswith(_RECOMMENDED_LABELS) and any(
                dig(fields, "f:metadata", f"f:{section}", f"f:{key}") is not None for fields in own_entries
            )
            if key in own_keys or is_wrapped:
                marks[key] = value
        given = metadata.get(section) or {}
        if marks and isinstance(given, dict):
            metadata[section] = marks | given
    marked = declared | {"metadata": metadata}
    return _with_marks_in_selectors(marked, live) if deployer.marks_selectors else marked


def _with_marks_in_selectors(declared: Any, live: Any) -> Any:
    if isinstance(declared, dict) and isinstance(live, dict):
        marks = {key: live[key] for key in live.keys() & _IN_SELECTORS}
        return marks | {key: _with_marks_in_selectors(value, live.get(key)) for key, value in declared.items()}
    if isinstance(declared, list) and isinstance(live, list):
        return [_with_marks_in_selectors(*pair) for pair in zip_longest(declared, live[: len(declared)])]
    return declared
