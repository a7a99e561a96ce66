"""The arguments of a helm_release, decoded from its attributes."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import orjson

from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.values import Json, dig, members, of_type
from kdrift_nb.sources.helm.values import from_documents
from kdrift_nb.sources.terraform.files import Instance


class SetEntry(NamedTuple):
    """An entry of `set`, `set_list` or `set_sensitive`."""

    name: str
    value: Any
    type: str | None

    @property
    def parsed_value(self) -> Any:
        value = self.value or ""
        if not isinstance(value, str) or self.type == "literal":
            return value
        if value.startswith("{") and value.endswith("}"):
            return [item for item in value[1:-1].split(",") if item]
        if self.type != "string" and value.lower() in ("true", "false", "null"):
            return orjson.loads(value.lower())
        return value


@dataclass(frozen=True, repr=False)
class Arguments:
    name: str
    namespace: str | None
    revision: int | None
    values: list[Json]
    entries: list[SetEntry]  # In the order in which the provider sets them.
    sensitive_entries: list[SetEntry]
    secrets: list[Any]
    has_unstated_values: bool  # Write-only values are in no state, and reused ones in no argument.

    @classmethod
    def of(cls, instance: Instance, attributes: Json | None) -> Self | None:
        if attributes is None:
            return None
        values = {position: _parsed(text, instance) for position, text in _known(attributes.get("values"))}
        marked = set(instance.sensitive)
        secret_values = [found for position, found in values.items() if marked & {("values",), ("values", position)}]
        sensitive = _entries(attributes, "set_sensitive")
        metadata = attributes.get("metadata") or {}
        return cls(
            name=of_type(str, attributes["name"]),
            namespace=of_type(str | None, attributes.get("namespace")),
            revision=dig(metadata[0] if isinstance(metadata, list) else metadata, "revision"),
            values=list(values.values()),
            entries=[*_entries(attributes, "set"), *_entries(attributes, "set_list"), *sensitive],
            sensitive_entries=sensitive,
            secrets=[*secret_values, *(entry.value for entry in sensitive)],
            has_unstated_values=bool(attributes.get("reuse_values") or attributes.get("set_wo_revision")),
        )


def _known(items: Any) -> list[tuple[int, Any]]:
    """The items of a list attribute that have a value before apply, with their positions."""
    return [(position, item) for position, item in members(items) if item not in (None, UNKNOWN)]


def _entries(attributes: Json, key: str) -> list[SetEntry]:
    entries = (entry for _, entry in _known(attributes.get(key)))
    return [SetEntry(of_type(str, entry["name"]), entry.get("value"), entry.get("type")) for entry in entries]


def _parsed(text: str, instance: Instance) -> Json:
    name = f"The values of {instance.address}"
    return from_documents(parse_documents(text.encode(), name), name)
