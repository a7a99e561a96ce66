"""Finds which of a change's edits the server refuses, by halving them."""

from collections import deque
from collections.abc import Callable
from itertools import chain, groupby, takewhile

from kdrift_nb.analysis.edits import Edit
from kdrift_nb.cluster.transport import Answer
from kdrift_nb.collection.replacement.causes import Causes, causes_of
from kdrift_nb.model.paths import FieldPath, Mark, print_path

SEARCH_PROBES = 48  # For one object.


def refused_paths(edits: list[Edit], causes: Causes, probe: Callable[[list[Edit]], Answer]) -> dict[str, str]:
    """Each path that is refused on its own for one of the causes, with the server's message."""
    refused: dict[str, str] = {}
    queue = deque(_halves(edits) if len(edits) > 1 else [[edit] for edit in edits])
    for _ in range(SEARCH_PROBES):
        if not queue:
            break
        group = queue.popleft()
        found = causes_of(probe(group))
        if found and len(group) > 1:
            queue += _halves(group)
        elif shared := [causes[cause] for cause in found if cause in causes]:
            refused |= dict.fromkeys(_paths(group[0]), shared[0])
    # When the probes run out, or no edit is refused alone, the edits still in doubt are named by their common parent.
    in_doubt = list(queue)
    if not in_doubt and not refused:
        in_doubt = [_under_causes(edits, causes)]
    first_message = next(iter(causes.values()))
    return refused | {print_path(_common_parent(group)): first_message for group in in_doubt}


def _paths(edit: Edit) -> list[str]:
    declared = [finding for finding in edit.findings if finding.leaf.declared is not None]
    return [finding.leaf.trail.text for finding in declared or edit.findings]


def _common_parent(edits: list[Edit]) -> FieldPath:
    columns = takewhile(lambda steps: len(set(steps)) == 1, zip(*(edit.path for edit in edits), strict=False))
    return tuple(steps[0] for steps in columns if steps[0] is not Mark.ORDER)


def _halves(edits: list[Edit]) -> list[list[Edit]]:
    """Splits where the paths part, so that the edits of one subtree stay together."""
    depth = len(_common_parent(edits))
    branches = [list(group) for _, group in groupby(edits, lambda edit: edit.path[depth : depth + 1])]
    if len(branches) == 1:
        branches = [[edit] for edit in edits]
    middle = len(branches) // 2
    return [list(chain.from_iterable(half)) for half in (branches[:middle], branches[middle:])]


def _under_causes(edits: list[Edit], causes: Causes) -> list[Edit]:
    fields = tuple(cause.field for cause in causes if cause.field)
    return [edit for edit in edits if print_path(edit.path).startswith(fields)] or edits
