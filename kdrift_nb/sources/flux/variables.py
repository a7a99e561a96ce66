"""The values that Flux reads from ConfigMaps and Secrets."""

import base64
import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.markers import ENCRYPTED
from kdrift_nb.model.paths import Element, FieldPath
from kdrift_nb.model.values import Json, dig, members, scalars, to_json
from kdrift_nb.redaction.search import SHORT
from kdrift_nb.sources.gitops.applications import Application, title_of
from kdrift_nb.sources.gitops.tool import data_keys, owners_of, settings_but
from kdrift_nb.sources.gitops.workspace import Moment, Outlook

_USE = re.compile(r"\$\{#?([A-Za-z_][A-Za-z0-9_]*)")
_OF_A_MAKER = settings_but(["refreshInterval"])


class ValueHolder(NamedTuple):
    """The ConfigMap or Secret that an entry of `substituteFrom` or `valuesFrom` names."""

    data: dict[str, str]
    doubt: str | None = None  # Why its values after the merge are not known. `data` is then today's.


def holder_ref(reference: Json, namespace: str) -> Ref:
    return Ref(Gvk("", "v1", reference["kind"]), namespace, reference["name"])


def holders_of(application: Application) -> list[Ref]:
    spec = application.spec
    references = [*(spec.get("valuesFrom") or ()), *(dig(spec, "postBuild", "substituteFrom") or ())]
    return [holder_ref(reference, application.ref.namespace) for reference in references]


def makers_of(ref: Ref, side: Moment) -> list[Ref]:
    """An ExternalSecret, a SealedSecret or their like. The live object names them as its owners."""
    with contextlib.suppress(Unreadable):
        return owners_of(ref, live["metadata"]) if (live := side.hub.get(ref)) else []
    return []


def is_altered(ref: Ref, merged: Outlook) -> bool:
    return merged.alters(ref, data_keys(bool)) or any(merged.alters(one, _OF_A_MAKER) for one in makers_of(ref, merged))


def holder_of(ref: Ref, side: Moment) -> ValueHolder | None:
    """None if it is absent."""
    try:
        found = side.get(ref)
        if found is None:
            return None
        data, doubt = found.get("data") or {}, None
        if ENCRYPTED in data.values():
            live = dig(side.hub.get(ref), "data") or {}
            data = {key: live.get(key, "") if value == ENCRYPTED else value for key, value in data.items()}
            doubt = f"The commit changes the encrypted values of {title_of(ref)}, which it reads."
    except Unreadable as error:
        raise KdriftError(f"It takes values from {ref}. {error}") from None
    for maker in makers_of(ref, side):
        if isinstance(side, Outlook) and side.alters(maker, _OF_A_MAKER):
            doubt = f"The commit changes {title_of(maker)}, which makes {title_of(ref)} for it."
    if ref.gvk.is_secret:
        data = {key: base64.b64decode(value).decode(errors="replace") for key, value in data.items()}
    return ValueHolder(data, doubt and f"{doubt} So what it deploys is not known. Review that by hand, or use exclude.")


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
    doubts: list[ValueHolder]  # Those whose values after the merge are not known.

    @classmethod
    def of(cls, kustomization: Application, side: Moment) -> Self:
        """A later entry wins over an earlier one, and an inline value over all."""
        found, post_build = cls({}, set(), [], []), kustomization.spec.get("postBuild") or {}
        for reference in post_build.get("substituteFrom") or ():
            holder = holder_of(holder_ref(reference, kustomization.ref.namespace), side)
            if holder is None and not reference.get("optional"):
                raise KdriftError(f"It takes variables from {reference['kind']} {reference['name']}, which is absent.")
            found._add(holder.data if holder else {}, is_secret=reference["kind"] == "Secret")
            if holder and holder.doubt:
                found.doubts.append(holder)
        found._add(post_build.get("substitute") or {}, is_secret=False)
        return found

    def check_are_known(self, used: frozenset[str]) -> None:
        """A variable that is not set today may be among those that are not known."""
        for holder in self.doubts:
            if any(name in holder.data or name not in self.values for name in used):
                raise KdriftError(str(holder.doubt))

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
