"""Checks a custom resource against a CRD's schema, as far as that can be done without the server."""

import re
from collections.abc import Iterator
from typing import Any

from kdrift_nb.errors import Unreadable
from kdrift_nb.model.markers import PLACEHOLDERS
from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.values import Json, at_steps, dig, members, to_json

_BY_THE_SERVER = ("apiVersion", "kind", "metadata", "status")
_RULES = "x-kubernetes-validations"


def violations(schema: Json, body: Json, live: Json | None) -> list[str]:
    """A sentence for each, which names no value of the object. Raises Unreadable for a schema that Python cannot use.

    As on the server, a value that an update leaves as it is need not be valid.
    """
    from jsonschema import Draft4Validator, exceptions, validators  # Few audits need it, and it is slow to import.

    validator = validators.extend(Draft4Validator, {"$ref": lambda *_: ()})(schema)  # type: ignore[no-untyped-call]
    try:
        value, stored = _as_stored(body, schema), live and _as_stored(live, schema)
        errors = sorted(validator.iter_errors(value), key=lambda error: error.json_path)
    except (re.error, exceptions.UnknownType, TypeError, AttributeError):
        raise Unreadable("Its schema cannot be evaluated here.") from None
    found = []
    for error in errors:
        path: FieldPath = tuple(error.absolute_path)
        is_unchanged = bool(path) and at_steps(stored, path) == error.instance
        if not (is_unchanged or error.instance in PLACEHOLDERS or (path and path[0] in _BY_THE_SERVER)):
            is_named = error.validator == "required"
            rule = error.message if is_named else f"it breaks {error.validator}: {to_json(error.validator_value)}"
            found.append(f"{print_path(path)}: {rule}")
    return found


def rules_of(schema: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, str]]:
    """Its expressions in CEL, each with its place. Those of the status do not concern a deployer."""
    for key, value in members(schema):
        if key == _RULES:
            yield from ((path, str(dig(rule, "rule"))) for _, rule in members(value))
        elif (*path, key) != ("properties", "status"):
            yield from rules_of(value, (*path, key))


def without_descriptions(schema: Any) -> Any:
    if isinstance(schema, dict):
        kept = (key for key, value in schema.items() if key != "description" or not isinstance(value, str))
        return {key: without_descriptions(schema[key]) for key in kept}
    return list(map(without_descriptions, schema)) if isinstance(schema, list) else schema


def _as_stored(value: Any, schema: Any) -> Any:
    """Before it validates, the server takes nulls out and puts defaults in."""
    if isinstance(value, list):
        return [_as_stored(item, dig(schema, "items")) for item in value if item is not None]
    if not isinstance(value, dict):
        return value
    fields = dig(schema, "properties") or {}
    defaults = {key: field["default"] for key, field in fields.items() if "default" in field}
    given = defaults | {key: item for key, item in value.items() if item is not None}
    return {
        key: _as_stored(item, fields.get(key) or dig(schema, "additionalProperties")) for key, item in given.items()
    }
