"""Bookkeeping: the marks that tools and the server leave on objects."""

from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.deployers.kubectl import RESTARTED_AT
from kdrift_nb.deployers.registry import DEPLOYERS
from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.model.paths import Path

_MARKS = {
    "annotations": {
        "deprecated.daemonset.template.generation",
        *(key for deployer in DEPLOYERS for key in deployer.mark_annotations),
    },
    "labels": {"kubernetes.io/metadata.name", *(key for deployer in DEPLOYERS for key in deployer.mark_labels)},
}
_RECOMMENDED_LABELS = "app.kubernetes.io/"


def is_mark(path: Path) -> bool:
    if path[-2:] == ("annotations", RESTARTED_AT):
        return True
    return len(path) == 3 and path[0] == "metadata" and path[2] in _MARKS.get(str(path[1]), ())


def is_bookkeeping(leaf: Leaf, manager: Manager | None) -> bool:
    path = leaf.trail.path
    if not is_mark(path):
        return False
    key = str(path[-1])
    if leaf.declared is not None and key.startswith(_RECOMMENDED_LABELS):
        # People declare these labels for themselves. Then one is a mark only where a tool wrote over it.
        name = manager.name if manager else None
        return any(deployer.overwrote(key, leaf.live, name) for deployer in DEPLOYERS)
    return True
