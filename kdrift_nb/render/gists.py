"""A few lines in place of many rows: what a new object holds, what a role gains, and how a CRD's schema changes."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pandas as pd

from kdrift_nb.analysis.definition_changes import definition_changes
from kdrift_nb.analysis.findings import Leaf
from kdrift_nb.analysis.permissions import binding_text, is_binding
from kdrift_nb.analysis.topics import declared_leaves, topic_at
from kdrift_nb.model.keys import CRD
from kdrift_nb.model.markers import shown
from kdrift_nb.model.paths import Element, FieldPath, is_list_key
from kdrift_nb.model.values import cell, dig, listed, members
from kdrift_nb.model.vocabulary import RightChange, Topic
from kdrift_nb.render.safe import cut
from kdrift_nb.results.result import Result

_MOST_NAMES = 6
_VALUE_LENGTH = 60
_IDENTITY = ("apiVersion", "kind", "metadata.name", "metadata.namespace")
_RIGHT_COLUMNS = ("verb", "api_group", "api_resource", "names", "subjects")
_TOPICS = list(Topic)
_RIGHT_VERBS = {RightChange.GAINED: "gains", RightChange.LOST: "loses"}


def short_path(path: FieldPath) -> str:
    """Its last two names, and the name of the last list element among them."""
    words = [step if isinstance(step, str) else _name_of(step) for step in path if step not in ("spec", "resources")]
    return ".".join([word for word in words if word][-2:]) or ".".join(map(str, path))


def _name_of(step: Any) -> str:
    return (
        shown(dict(step.pairs).get("name", "")).strip('"') if isinstance(step, Element) and not step.is_secret else ""
    )


class Gists:
    def __init__(self, result: Result) -> None:
        self._result = result

    def contents(self, resource: str) -> list[tuple[str, str]]:
        """Each path of an absent object with its declared value, in the order of their topics."""
        return [(leaf.trail.text, cell(leaf.declared) or "") for leaf in self._telling_leaves(resource)]

    def of_new(self, resource: str) -> list[str]:
        record = self._result.record(resource)
        if record.ref.gvk.kind == CRD.kind:
            versions = [str(dig(one, "name")) for _, one in members(dig(record.declared, "spec", "versions"))]
            return [shown(f"defines {dig(record.declared, 'spec', 'names', 'kind')} in {listed(versions)}")]
        if binds := self.of_binding(resource):
            return binds
        if rights := self.of_role(resource):
            return rights
        found = []
        for leaf in self._telling_leaves(resource):
            value = cell(leaf.declared) or ""
            is_whole = leaf.trail.path[-1] == "image"
            found.append(f"{short_path(leaf.trail.path)}: {value if is_whole else cut(value, _VALUE_LENGTH)}")
        return [listed(found, _MOST_NAMES)] if found else []

    def _telling_leaves(self, resource: str) -> list[Leaf]:
        """What runs comes first, and the metadata last."""
        record = self._result.record(resource)

        def rank(leaf: Leaf) -> tuple[bool, bool, int]:
            topic = topic_at(record.ref.gvk.group_kind, leaf.trail)
            return "metadata" in leaf.trail.path, topic not in (Topic.IMAGE, Topic.CAPACITY), _TOPICS.index(topic)

        found = declared_leaves(record, self._result.schema(record.ref.gvk))
        own = (leaf for leaf in found if leaf.declared is not None and leaf.trail.text not in _IDENTITY)
        return sorted(
            (leaf for leaf in own if leaf.trail.path[-1] != "name" or not is_list_key(leaf.trail.path)), key=rank
        )

    def of_binding(self, resource: str) -> list[str]:
        if not is_binding(self._result.refs[resource].gvk):
            return []
        record = self._result.record(resource)
        text = binding_text(record.ref, record.declared or record.live)
        return [f"binds {text}"] if text else []

    def of_definition(self, resource: str) -> list[str]:
        record = self._result.record(resource)
        changes = definition_changes(record.live or {}, record.declared or {})
        return [f"the source {verb} {listed(paths, _MOST_NAMES)}" for verb, paths in changes.items()]

    def of_role(self, resource: str) -> list[str]:
        return [
            f"{_RIGHT_VERBS[change]} {text}"
            for change in _RIGHT_VERBS
            for text in self.rights(change).get(resource, ())
        ]

    def rights(self, change: RightChange) -> dict[str, list[str]]:
        """By role, a sentence for each set of subjects."""
        return self._rights[change]

    @cached_property
    def _rights(self) -> dict[RightChange, dict[str, list[str]]]:
        rows = self._result.permissions.reset_index().fillna(dict.fromkeys(_RIGHT_COLUMNS, ""))
        return {change: _sentences(rows[rows["change"] == change]) for change in _RIGHT_VERBS}


def _sentences(rows: pd.DataFrame) -> dict[str, list[str]]:
    verbs: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for role, verb, group, resource, names, subjects in rows[["resource", *_RIGHT_COLUMNS]].itertuples(index=False):
        target = ".".join(filter(None, (resource, group))) + (f" ({names})" if names else "")
        verbs[role, subjects][target].append(verb)
    found = defaultdict(list)
    for (role, subjects), by_target in verbs.items():
        found[role].append("; ".join(_by_verbs(by_target)) + (f", for {subjects}" if subjects else ""))
    return dict(found)


def _by_verbs(by_target: dict[str, list[str]]) -> Iterator[str]:
    targets = defaultdict(list)
    for target, verbs in by_target.items():
        targets[", ".join(verbs)].append(target)
    return (f"{verbs} on {listed(names)}" if verbs else "all its rights" for verbs, names in targets.items())
