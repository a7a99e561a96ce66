"""The values that Flux reads from ConfigMaps and Secrets."""

import base64
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.paths import Element, FieldPath
from kdrift_nb.model.values import Json, dig, members, scalars, to_json
from kdrift_nb.redaction.search import SHORT
from kdrift_nb.sources.gitops.applications import Application, Workspace

_USE = re.compile(r"\$\{#?([A-Za-z_][A-Za-z0-9_]*)")


def data_of(reference: Json, namespace: str, workspace: Workspace) -> dict[str, str] | None:
    """Of the ConfigMap or Secret that an entry of `substituteFrom` or `valuesFrom` names. None if it is absent."""
    ref = Ref(Gvk("", "v1", reference["kind"]), namespace, reference["name"])
    try:
        found = workspace.get(ref)
    except Unreadable as error:
        raise KdriftError(f"It takes values from {ref}. {error}") from None
    if found is None:
        return None
    data: dict[str, str] = found.get("data") or {}
    if ref.gvk.is_secret:
        return {key: base64.b64decode(value).decode(errors="replace") for key, value in data.items()}
    return data


def telling(values: Any) -> list[str]:
    """The secret values to hide wherever they turn up. A short one, such as `true`, would hide much that is not it."""
    return [value for value in scalars(values) if isinstance(value, str) and len(value) >= SHORT]


def names_in(texts: Iterable[str]) -> frozenset[str]:
    """The variables that these texts use."""
    return frozenset(name for text in texts for name in _USE.findall(text))


class Variables(NamedTuple):
    """Of a Kustomization's `postBuild`."""

    values: dict[str, str]
    secret_names: set[str]
    secrets: list[str]  # Also those that a later entry overrides.

    @classmethod
    def of(cls, kustomization: Application, workspace: Workspace) -> Self:
        """A later entry wins over an earlier one, and an inline value over all."""
        found, post_build = cls({}, set(), []), kustomization.spec.get("postBuild") or {}
        for reference in post_build.get("substituteFrom") or ():
            data = data_of(reference, kustomization.ref.namespace, workspace)
            if data is None and not reference.get("optional"):
                raise KdriftError(f"It takes variables from {reference['kind']} {reference['name']}, which is absent.")
            found._add(data or {}, is_secret=reference["kind"] == "Secret")
        found._add(post_build.get("substitute") or {}, is_secret=False)
        return found

    def _add(self, data: dict[str, str], *, is_secret: bool) -> None:
        values = {name: value.replace("\n", "") for name, value in data.items()}  # As Flux does.
        self.values.update(values)
        if is_secret:
            self.secret_names.update(values)
            self.secrets.extend(values.values())
        else:
            self.secret_names.difference_update(values)

    def secret_paths(self, unsubstituted: Json) -> tuple[FieldPath, ...]:
        """Where a Secret's variable is used. That hides what `${NAME^^}` makes of it, and the value that is live."""
        found = self._uses(unsubstituted, (), ())
        return tuple(
            dict.fromkeys(path for path in found if path not in (("metadata", "name"), ("metadata", "namespace")))
        )

    def _uses(self, value: Any, by_position: FieldPath, by_name: FieldPath) -> Iterator[FieldPath]:
        """Each place twice, since an element may have another position in the live list."""
        if isinstance(value, str) and self.secret_names.intersection(_USE.findall(value)):
            yield from (by_position, by_name)
        for step, item in members(value):
            name = dig(item, "name") if isinstance(step, int) else None
            named = Element((("name", to_json(name)),)) if isinstance(name, str) and "$" not in name else step
            yield from self._uses(item, (*by_position, step), (*by_name, named))
