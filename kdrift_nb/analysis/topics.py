"""What a difference is about, and whether applying it replaces running Pods. topics.json has the tables.

`topics`: the first entry counts whose `kinds` (globs) and `paths` cover the difference, and whose `last` is the path's
last step. An entry covers an object that is absent or dropped if it has no `paths`, or has `whole`.
`security_if_new`: an object that is created is about security if it has one of these values. With none, any counts.
`restarts`: the kinds that roll their Pods when this template changes, `unless` they have one of these values; and the
other kinds whose Pods go when they are `replaced`. In a custom kind, any Pod template counts that is not a Job's.
"""

import json
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib import resources
from typing import Any

from kdrift_nb.analysis.findings import Finding, Leaf
from kdrift_nb.analysis.impact import is_custom_group
from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.analysis.walk import leaves
from kdrift_nb.model.keys import CRD
from kdrift_nb.model.paths import FieldPath, Patterns, Trail, parse_path
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import Action, Change, Topic
from kdrift_nb.schema.node import Node

_TABLES = json.loads(resources.files(__package__).joinpath("topics.json").read_bytes())
_IF_NEW, _RESTARTS = _TABLES["security_if_new"], _TABLES["restarts"]
_NEW_PATHS = Patterns(_IF_NEW)


@cache
def _entries_of(kind: str) -> list[tuple[Json, Patterns]]:
    own = (one for one in _TABLES["topics"] if any(fnmatchcase(kind, glob) for glob in one.get("kinds", "*")))
    return [(entry, Patterns(entry.get("paths", ["."]))) for entry in own]


def declared_leaves(record: Record, node: Node) -> list[Leaf]:
    return leaves((record.declared, None, None, None), node, [], Trail()) if record.declared else []


def topic_at(kind: str, trail: Trail) -> Topic:
    for entry, paths in _entries_of(kind):
        if not trail.path and entry.get("whole"):
            return Topic(entry["topic"])
        if paths.covering(trail) and ("last" not in entry or trail.path[-1] == entry["last"]):
            return Topic(entry["topic"])
    return Topic.CONFIG


class Topics:
    """Objects share their trails, so each is matched once for a kind."""

    def __init__(self) -> None:
        self._at = cache(topic_at)

    def of(self, record: Record, node: Node, finding: Finding) -> Topic:
        is_new = not finding.leaf.trail.path and finding.change is Change.MISSING and record.ref.gvk.kind != CRD.kind
        if is_new and any(self._is_exposing(record, leaf) for leaf in declared_leaves(record, node)):
            return Topic.SECURITY
        return self._at(record.ref.gvk.group_kind, finding.leaf.trail)

    def _is_exposing(self, record: Record, leaf: Leaf) -> bool:
        tables = (_IF_NEW[path] for path in _NEW_PATHS.covering(leaf.trail))
        is_listed = any(leaf.declared in values if values else leaf.declared for values in tables)
        return is_listed and topic_at(record.ref.gvk.group_kind, leaf.trail) is Topic.SECURITY


def restarts(record: Record, node: Node, action: Action, findings: Sequence[Finding]) -> bool | None:
    """For an apply that is not known to fail. None is not known."""
    kind = record.ref.gvk.group_kind
    is_custom = is_custom_group(record.ref.gvk.group)
    is_workload = kind in _RESTARTS["templates"] or is_custom
    if action in (Action.NONE, Action.CREATE, Action.DELETE) or not (is_workload or kind in _RESTARTS["replaced"]):
        return False
    if record.live is None or record.declared is None:
        return None
    if dig(record.live, "spec", "replicas") == 0:
        return False
    if action is Action.REPLACE:
        return not is_custom or any(_is_in_a_template(record, node, one.leaf.trail.path) for one in findings)
    if not is_workload or _waits(record):
        return False
    changed = [one for one in findings if one.change is not Change.SAME and (one.is_written or one.is_refreshed_edit)]
    rolling = [one for one in changed if _is_in_a_template(record, node, one.leaf.trail.path)]
    if any(one.is_written for one in rolling):
        return True
    # One that is resumed rolls out whatever has changed while it was paused.
    return None if rolling or dig(record.live, "spec", "paused") else False


def _waits(record: Record) -> bool:
    def after(path: str) -> Any:
        sides = [record.dry_run] if record.dry_run else [record.declared, record.live]
        return next((value for side in sides if (value := dig(side, *path.split("."))) is not None), None)

    partition, replicas = after("spec.updateStrategy.rollingUpdate.partition"), after("spec.replicas")
    is_held_back = isinstance(partition, int) and isinstance(replicas, int) and partition >= replicas
    return is_held_back or any(after(path) == value for path, value in _RESTARTS["unless"].items())


def _is_in_a_template(record: Record, node: Node, path: FieldPath) -> bool:
    if template := _RESTARTS["templates"].get(record.ref.gvk.group_kind):
        steps = parse_path(template)
        return path[: len(steps)] == steps
    if any(step in _RESTARTS["templates_of_jobs"] for step in path):
        return False
    above = [value for value, _ in Lookup().along(record.live, node, path, Side.LIVE)]
    return any(dig(value, "spec", "containers") or dig(value, "containers") for value in above[1:])
