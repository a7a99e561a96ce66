"""The arguments of a helm_release, decoded from its attributes, and what the provider makes of them.

https://github.com/hashicorp/terraform-provider-helm/blob/main/helm/resource_helm_release.go
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.values import Json, dig, members, of_type, scalars
from kdrift_nb.sources.helm.chart_files import Chart
from kdrift_nb.sources.helm.preview import TAKE_OWNERSHIP, KeptValues
from kdrift_nb.sources.helm.values import from_documents, merged, with_set
from kdrift_nb.sources.terraform.plans import Instance

_SET_LISTS = ("set", "set_list", "set_sensitive")  # In the order in which the provider sets them.
_DECIDE_THE_CHART = ("chart", "repository", "reuse_values", "reset_values")
_FILE_FLAGS = {
    "repository_ca_file": "--ca-file",
    "repository_cert_file": "--cert-file",
    "repository_key_file": "--key-file",
}
_PULL_FLAGS = {"devel": "--devel", "pass_credentials": "--pass-credentials"}
_RENDER_FLAGS = {"disable_openapi_validation": "--disable-openapi-validation", "take_ownership": TAKE_OWNERSHIP}


class SetEntry(NamedTuple):
    name: str
    value: str
    type: str | None

    def laid_on(self, values: Json, address: str) -> Json:
        what = f"The value that {address} sets for {self.name}"
        if self.type != "literal" or self.value == UNKNOWN:
            return with_set(values, f"{self.name}={self.value}", what, as_string=self.type == "string")
        try:  # This is not helm's --set-literal: the value is YAML, and the name is not split.
            [(literal, _)] = parse_documents(f"{self.name}: {self.value}".encode(), what)
        except (KdriftError, ValueError):
            raise KdriftError(f"{what} is a literal, and is not YAML.") from None
        return values | {self.name: dig(literal, self.name)}


@dataclass(frozen=True, repr=False)
class Arguments:
    address: str
    attributes: Json
    name: str
    namespace: str | None
    revision: int | None  # The release's, as of the last apply or refresh.
    write_only_revision: int  # It is above 0 where there are write-only values, which are in no state and no plan.
    texts: list[Json]  # Those of `values`, parsed.
    entries: list[SetEntry]
    sensitive_names: list[str]
    secrets: list[Any]

    @classmethod
    def of(cls, instance: Instance, attributes: Json | None) -> Self | None:
        if attributes is None:
            return None
        texts = {position: _parsed(text, instance) for position, text in _known(attributes.get("values"))}
        entries = {key: dict(_entries(attributes, key)) for key in _SET_LISTS}
        marked = set(instance.sensitive)
        secret_texts = [found for position, found in texts.items() if marked & {("values",), ("values", position)}]
        sensitive = [
            entry
            for key in _SET_LISTS
            for position, entry in entries[key].items()
            if key == "set_sensitive" or marked & {(key,), (key, position), (key, position, "value")}
        ]
        metadata, write_only = attributes.get("metadata") or {}, attributes.get("set_wo_revision")
        return cls(
            address=instance.address,
            attributes=attributes,
            name=of_type(str, attributes["name"]),
            namespace=of_type(str | None, attributes.get("namespace")),
            revision=dig(metadata[0] if isinstance(metadata, list) else metadata, "revision"),
            write_only_revision=1 if write_only == UNKNOWN else of_type(int, write_only or 0),
            texts=list(texts.values()),
            entries=[entry for key in _SET_LISTS for entry in entries[key].values()],
            sensitive_names=[entry.name for entry in sensitive],
            secrets=[*secret_texts, *(entry.value for entry in sensitive), attributes.get("repository_password")],
        )

    def says(self, switch: str) -> bool:
        return self.attributes.get(switch) is True

    def values(self) -> Json:
        found: Json = {}
        for text in self.texts:
            found = merged(found, text)
        for entry in self.entries:
            found = found if UNKNOWN in entry.name else entry.laid_on(found, self.address)
        return found

    def reuse(self) -> KeptValues:
        if self.says("reset_values"):
            return KeptValues.NOTHING
        if self.says("reuse_values"):
            return KeptValues.ALL
        return KeptValues.NOTHING if self.values() else KeptValues.GIVEN  # As for a helm upgrade with no values at all.

    def chart(self, root: Path) -> Chart:
        name, repository, version = (self._text(key) for key in ("chart", "repository", "version"))
        flags = [f"{flag}={root.absolute() / path}" for key, flag in _FILE_FLAGS.items() if (path := self._text(key))]
        flags += (flag for key, flag in _PULL_FLAGS.items() if self.says(key))
        user, password = (self._text(f"repository_{key}") for key in ("username", "password"))
        chart = Chart(
            name, version, None, root, flags, (user, password) if password else None, self.says("dependency_update")
        )
        if repository.startswith("oci://"):
            return replace(chart, reference=f"{repository.rstrip('/')}/{name.lstrip('/')}")
        if "://" in repository:
            return replace(chart, repo=repository)
        return replace(chart, reference=f"{repository}/{name}") if repository and "/" not in name else chart

    def flags(self) -> list[str]:
        return [flag for key, flag in _RENDER_FLAGS.items() if self.says(key)]

    def post_renderer(self, program: str | None) -> list[str]:
        """Its command, which is empty for a release that has none. An audit runs no program that a file names."""
        given = self.attributes.get("postrender") or {}
        block = given[0] if isinstance(given, list) else given
        if not any(scalars(block)):
            return []
        if not program:
            raise KdriftError(
                f"It has the post-renderer {dig(block, 'binary_path')}, and an audit runs no program that a file "
                "names. If you trust it, name it as post_renderer (--post-renderer)."
            )
        return [program, *map(str, scalars(dig(block, "args")))]

    def check_chart_is_known(self) -> None:
        if unknown := [key for key in _DECIDE_THE_CHART if self.attributes.get(key) == UNKNOWN]:
            raise KdriftError(f"It cannot be rendered: its {' and '.join(unknown)} will be known only after apply.")

    def wholly_unknown(self) -> list[str]:
        """The arguments in which not only a value is known only after apply, but also which values there are."""

        def has_gap(given: Any) -> bool:
            return UNKNOWN in (given, *(part for _, item in members(given) for part in (item, dig(item, "name"))))

        return [key for key in ("values", *_SET_LISTS) if has_gap(self.attributes.get(key))]

    def _text(self, key: str) -> str:
        value = self.attributes.get(key)
        return value.strip() if isinstance(value, str) and value != UNKNOWN else ""


def _known(items: Any) -> list[tuple[int, Any]]:
    """The items of a list attribute that have a value before apply, with their positions."""
    return [(position, item) for position, item in members(items) if item not in (None, UNKNOWN)]


def _entries(attributes: Json, key: str) -> list[tuple[int, SetEntry]]:
    found = []
    for position, entry in _known(attributes.get(key)):
        value = entry.get("value")
        if isinstance(value, list):
            value = f"{{{','.join(filter(None, value))}}}"
        found.append((position, SetEntry(of_type(str, entry["name"]), of_type(str, value or ""), entry.get("type"))))
    return found


def _parsed(text: str, instance: Instance) -> Json:
    name = f"The values of {instance.address}"
    return from_documents(parse_documents(text.encode(), name), name)
