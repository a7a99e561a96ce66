"""Which objects an entry of `spec.ignore` or `driftDetection.ignore` is for."""

import re
from collections.abc import Iterator
from typing import Any

from kdrift_nb.model.keys import Ref
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.gitops.applications import IgnoredFields

_COMMA = re.compile(r",(?![^(]*\))")  # Not one inside a set.
_REQUIREMENT = re.compile(r"(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\((.*)\))?")


def ignores_for(entries: list[Json] | None, ref: Ref, body: Json) -> Iterator[IgnoredFields]:
    for entry in entries or ():
        target = entry.get("target") or {}
        try:
            if _selects(target, ref, body):
                yield IgnoredFields(entry.get("paths") or ())
        except (re.error, ValueError):
            yield IgnoredFields(untranslated=[{"target": target}])


def _selects(target: Json, ref: Ref, body: Json) -> bool:
    """As a patch's target in Kustomize: regular expressions that match whole, and selectors."""
    own = {**ref.gvk._asdict(), "namespace": ref.namespace, "name": ref.name}
    if not all(re.fullmatch(target[key], value) for key, value in own.items() if target.get(key)):
        return False
    selectors = (("labelSelector", "labels"), ("annotationSelector", "annotations"))
    return all(
        _holds(requirement, dig(body, "metadata", section))
        for key, section in selectors
        if target.get(key)
        for requirement in _COMMA.split(target[key])
    )


def _holds(requirement: str, labels: Any) -> bool:
    if not (parts := _REQUIREMENT.fullmatch(requirement.strip())):
        raise ValueError(requirement)
    negation, key, comparison, value, set_operator, values = parts.groups()
    found = dig(labels, key)
    if comparison:
        return bool(found == value) != (comparison == "!=")
    if set_operator:
        return (found in [one.strip() for one in values.split(",")]) != (set_operator == "notin")
    return (found is not None) != bool(negation)
