"""Finds the values that a chart draws anew at each render, such as passwords and certificates."""

import base64
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.values import Json, dig, is_same, members
from kdrift_nb.sources.objects import ref_of

Differences = dict[str, set[FieldPath]]  # By resource key. An object that only one side has differs at the empty path.


def differences_of_renders(one: list[Json], other: list[Json], namespace: str) -> Differences:
    """Lists go by position, so that no path holds a value."""
    left, right = ({str(ref_of(body, namespace)): body for body in side} for side in (one, other))
    found = {key: set(_differing(left.get(key), right.get(key), ())) for key in left | right}
    return {key: set(map(_as_stored, paths)) for key, paths in found.items() if paths}


def _differing(one: Any, other: Any, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            yield from _differing(one.get(key), other.get(key), (*path, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for position, pair in enumerate(zip(one, other, strict=True)):
            yield from _differing(*pair, (*path, position))
    elif not is_same(one, other):
        yield path


def _as_stored(path: FieldPath) -> FieldPath:
    return ("data", *path[1:]) if path[:1] == ("stringData",) else path


def rendered_again(render: Callable[[], Json], first: Json) -> Json:
    """A timestamp differs only once the second has changed. A release's record does not show a subchart's templates."""
    texts = (base64.b64decode(dig(file, "data") or "") for _, file in members(first["chart"].get("templates")))
    if dig(first["chart"], "metadata", "dependencies") or any(re.search(rb"\bnow\b", text) for text in texts):
        time.sleep(1 - time.time() % 1)
    return render()
