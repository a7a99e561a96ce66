"""Documents that SOPS has encrypted. It replaces values with ENC[...], leaves their keys, and adds a `sops` map."""

import re
from typing import Any

from kdrift_nb.model.keys import SOURCE, Gvk, Ref
from kdrift_nb.model.markers import ENCRYPTED
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.base import Loaded, Unchecked

_CIPHER_TEXT = re.compile(r"ENC\[.*\]\s*", re.DOTALL)


def without_cipher_text(loaded: Loaded) -> Loaded:
    objects, unchecked = [], list(loaded.unchecked)
    for desired in loaded.objects:
        if desired.body is None or not isinstance(desired.body.get("sops"), dict):
            objects.append(desired)
        elif _has_encrypted_name(desired.body):
            error = "SOPS encrypted its kind or its name. Encrypt only the values, with --encrypted-regex."
            unchecked.append(Unchecked(Ref(SOURCE, "", str(desired.location)), desired.location, error))
        else:
            objects.append(desired._replace(body=_with_placeholders(desired.body, desired.ref.gvk)))
    return loaded._replace(objects=objects, unchecked=unchecked)


def _has_encrypted_name(body: Json) -> bool:
    """SOPS encrypts every value unless it is told which."""
    header = (body["apiVersion"], body["kind"], dig(body, "metadata", "name"), dig(body, "metadata", "namespace"))
    return any(map(_is_cipher_text, header))


def _with_placeholders(body: Json, gvk: Gvk) -> Json:
    """The object that is applied once it is decrypted, with a placeholder for each encrypted value."""
    found: Json = _replaced({key: value for key, value in body.items() if key != "sops"})
    given, data = found.get("stringData"), found.get("data") or {}
    if gvk.is_secret and isinstance(given, dict) and isinstance(data, dict):
        # The live values that take the placeholders' places are in data.
        found["data"] = data | {key: value for key, value in given.items() if value == ENCRYPTED}
        found["stringData"] = {key: value for key, value in given.items() if value != ENCRYPTED}
    return found


def _is_cipher_text(value: Any) -> bool:
    return isinstance(value, str) and _CIPHER_TEXT.fullmatch(value) is not None


def _replaced(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item) for key, item in value.items()}
    if isinstance(value, list):  # An encrypted comment in a list is written as an element.
        return [_replaced(item) for item in value if not (_is_cipher_text(item) and "type:comment]" in item)]
    return ENCRYPTED if _is_cipher_text(value) else value
