"""The forms in which objects are stored and compared."""

from collections.abc import Iterable

from kdrift_nb.model.keys import LAST_APPLIED, Ref
from kdrift_nb.model.values import Json, dig
from kdrift_nb.redaction import secret_objects

_SERVER_METADATA = ("uid", "creationTimestamp", "resourceVersion", "generation", "managedFields", "selfLink")
_NEVER_DECLARED = (*_SERVER_METADATA, "deletionTimestamp", "deletionGracePeriodSeconds", "namespace")


def stripped(body: Json, keys: Iterable[str] = _SERVER_METADATA) -> Json:
    """Without status and the server's own metadata."""
    found = {key: value for key, value in body.items() if key != "status"}
    found["metadata"] = metadata = dict(body["metadata"])
    for key in keys:
        metadata.pop(key, None)
    return found


def as_declared(body: Json, ref: Ref) -> Json:
    """With its namespace filled in, and without what no source can declare."""
    found = stripped(body, _NEVER_DECLARED)
    metadata = found["metadata"]
    if ref.namespace:
        metadata["namespace"] = ref.namespace
    if dig(metadata, "annotations", LAST_APPLIED):  # An object saved from a cluster has this, and kubectl drops it too.
        metadata["annotations"] = {key: v for key, v in metadata["annotations"].items() if key != LAST_APPLIED}
    return found


def comparable(body: Json, ref: Ref) -> Json:
    """As declared, and with a Secret's values where the server stores them."""
    declared = as_declared(body, ref)
    return secret_objects.folded(declared) if ref.gvk.is_secret else declared
