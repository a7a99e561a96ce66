"""Joins the declarations that each hold a part of one object."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from kdrift_nb.model.records import Intent
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.base import Desired


def with_parts_joined(objects: Sequence[Desired], key_of: Callable[[Desired], str]) -> Sequence[Desired]:
    """Where a source declares the whole object too, the parts are laid on that."""
    parts: dict[str, list[Desired]] = defaultdict(list)
    others = []
    for desired in objects:
        if desired.deploy.part_managers and desired.intent is Intent.DECLARED:
            parts[key_of(desired)].append(desired)
        else:
            others.append(desired)
    if not parts:
        return objects
    joined = {key: reduce(_both_parts, group)._replace(is_fallback=True) for key, group in parts.items()}
    found = list(joined.values())  # First, since of two that rank alike the last counts.
    for desired in others:
        part = joined.get(key_of(desired)) if desired.intent is Intent.DECLARED else None
        found.append(_with_part(desired, part) if part else desired)
    return found


def _both_parts(one: Desired, other: Desired) -> Desired:
    first, second = one.deploy, other.deploy
    deploy = second._replace(
        part_managers=tuple(dict.fromkeys((*(first.part_managers or ()), *(second.part_managers or ())))),
        forces=first.forces if first.forces == second.forces else None,
        planned=first.planned if first.planned is second.planned else None,
    )
    names = dict.fromkeys((one.location.name, other.location.name))
    return _with_part(one, other)._replace(deploy=deploy, location=one.location._replace(name=", ".join(names)))


def _with_part(whole: Desired, part: Desired) -> Desired:
    previous = whole.previous
    if previous or whole.deploy.part_managers:
        previous = _merged(previous, _without_identity(part.previous) if previous else part.previous)
    return whole._replace(
        body=_merged(whole.body, _without_identity(part.body)),
        previous=previous,
        fit=whole.fit and partial(_fit_with_part, whole.fit, part),
    )


def _fit_with_part(fit: Callable[[Json], Desired], part: Desired, live: Json) -> Desired:
    return _with_part(fit(live), part)


def _without_identity(body: Json | None) -> Json | None:
    """A part may name another version of the kind."""
    return body and {key: value for key, value in body.items() if key not in ("apiVersion", "kind")}


def _merged(one: Any, other: Any) -> Any:
    """Maps merge by key, and the elements of a list by their names."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one | {key: _merged(one.get(key), value) for key, value in other.items()}
    if isinstance(one, list) and isinstance(other, list):
        by_name = {dig(item, "name"): item for item in other if dig(item, "name")}
        found = [_merged(item, by_name.get(dig(item, "name"))) for item in one]
        names = {dig(item, "name") for item in one} - {None}
        return found + [item for item in other if dig(item, "name") not in names and item not in one]
    return one if other is None else other
