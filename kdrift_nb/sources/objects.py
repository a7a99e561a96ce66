"""Finds the Kubernetes objects in parsed documents."""

from collections.abc import Iterable, Iterator
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.yaml_builder import Document
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, dig


def ref_of(body: Json, namespace: str | None = None) -> Ref:
    """`namespace` is for a body that names none."""
    metadata = body["metadata"]
    gvk = Gvk.of(body["apiVersion"], body["kind"])
    return Ref(gvk, metadata.get("namespace") or namespace or "", metadata.get("name") or metadata["generateName"])


def looks_like_object(value: Any) -> bool:
    """Also true with a mistake in its header, which must be an error and not a skipped file."""
    header = {"apiversion", "kind", "metadata", "items"}
    return isinstance(value, dict) and len(set(map(str.lower, value)) & header) >= 2


def objects_in(documents: Iterable[Document], name: str) -> Iterator[Document]:
    """The objects of a file, with lists unpacked."""
    for value, line in documents:
        for body in unpacked(value):
            if problem := header_problem(body):
                raise KdriftError(f"{name}, line {line}: {problem}.")
            yield Document(body, line)


def _is_list(value: Any) -> bool:
    """A kind such as AllowList is an object of its own, and has a name."""
    kind = dig(value, "kind")
    return kind == "List" or (isinstance(kind, str) and kind.endswith("List") and not dig(value, "metadata", "name"))


def unpacked(value: Any) -> Iterator[Any]:
    if not _is_list(value) or "items" not in value or not isinstance(value["items"], list | None):
        yield value
        return
    header = {"apiVersion": value.get("apiVersion"), "kind": value["kind"].removesuffix("List")}
    for item in value.get("items") or ():
        yield from unpacked(header | item if isinstance(item, dict) and "kind" not in item else item)


def header_problem(body: Any) -> str | None:
    if not isinstance(body, dict):
        return "this document is not a Kubernetes object, which is a map with apiVersion, kind and metadata"
    for key in ("apiVersion", "kind"):
        if not isinstance(body.get(key), str) or not body[key]:
            return f"this object has no {key}. Check its spelling and indentation"
    if _is_list(body):
        return f"this {body['kind']} has no list under items. Check its spelling and indentation"
    for key in ("name", "generateName", "namespace"):
        if not isinstance(dig(body, "metadata", key), str | None):
            return f"this object's metadata.{key} is not text. Put it in quotes"
    if not dig(body, "metadata", "name") and not dig(body, "metadata", "generateName"):
        return "this object has no metadata.name. Check its spelling and indentation"
    return None
