"""The Secret kind: where its values are, and how the server stores them."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from kdrift_nb.model.markers import PLACEHOLDERS
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.values import Json, scalars, text_of

_PUBLIC = ("apiVersion", "kind", "metadata", "type", "immutable")
# Other deployers keep a copy of the object in an annotation, as kubectl does: as JSON, or gzipped or zipped.
_COPY = re.compile(r'H4sI|UEsDB|\s*\{.*"(data|stringData)"', re.DOTALL)
# A patch tells an empty `data` from none. A folded Secret notes it under these keys, which no Secret can have.
_EMPTY_DATA: Json = {"data: null": None, "data: {}": {}}


def is_value(path: FieldPath, value: Any) -> bool:
    """Anything outside the known public fields counts, so that a misspelled `stringdata` is hidden too."""
    if path[0] not in _PUBLIC or (path[0] == "metadata" and path[1:2] in (("data",), ("stringData",))):
        return True
    return path[:2] == ("metadata", "annotations") and is_copy(value)


def is_copy(annotation: Any) -> bool:
    return isinstance(annotation, str) and _COPY.match(annotation) is not None


def values_of(secret: Json) -> Iterator[Any]:
    """Each value, as it is written and as it decodes."""
    for key in secret.keys() - _PUBLIC:
        for value in scalars(secret[key]):
            yield value
            if key == "data" and isinstance(value, str) and value not in PLACEHOLDERS:
                try:
                    yield base64.b64decode(value).decode()
                except ValueError:
                    continue


def folded(secret: Json) -> Json:
    """With the values of stringData moved into data, as the server does. Its keys stay, with null, for `unfolded`."""
    given, data = secret.get("stringData"), secret.get("data") or {}
    if not isinstance(given, dict) or not isinstance(data, dict):
        return secret
    encoded = {key: _encoded(value) for key, value in given.items()}
    notes = [note for note, empty in _EMPTY_DATA.items() if "data" in secret and secret["data"] == empty]
    return secret | {"data": data | encoded, "stringData": dict.fromkeys([*given, *notes])}


def unfolded(secret: Json) -> Json:
    """With each value, still encoded, back where the source had it. A patch treats data and stringData differently."""
    given, data = secret.get("stringData"), secret.get("data")
    if not isinstance(given, dict) or not isinstance(data, dict):
        return secret
    found = {key: value for key, value in secret.items() if key != "data"}
    if rest := {key: value for key, value in data.items() if key not in given}:
        found["data"] = rest
    for note in given.keys() & _EMPTY_DATA:
        found["data"] = _EMPTY_DATA[note]
    return found | {"stringData": {key: data.get(key) for key in given if key not in _EMPTY_DATA}}


def as_stored(secret: Json) -> Json:
    """A folded or an unfolded Secret, with every value in data and no stringData."""
    given, data = secret.get("stringData"), secret.get("data") or {}
    if not isinstance(given, dict) or not isinstance(data, dict):
        return secret
    values = {key: value for key, value in given.items() if value is not None}
    return {key: value for key, value in secret.items() if key != "stringData"} | {"data": data | values}


def _encoded(value: Any) -> str:
    if value in PLACEHOLDERS:
        return str(value)
    return "" if value is None else base64.b64encode(text_of(value).encode()).decode()
