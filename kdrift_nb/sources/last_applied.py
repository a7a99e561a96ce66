"""Each object's own last-applied-configuration."""

from dataclasses import dataclass

from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.keys import LAST_APPLIED, Gvk
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.base import Desired, Loaded, Reader, Source, header_problem, optional_text, stub

_NAME = "last-applied-configuration"


def last_applied(
    namespace: str | None = None, *, all_namespaces: bool = False, enable_resources: bool = True
) -> Source:
    """Every object that `kubectl apply` left its configuration on. It cannot know of one that was deleted since."""
    if namespace and all_namespaces:
        raise KdriftError("Give a namespace or ask for all namespaces, not both.")
    return _LastApplied(optional_text(namespace, "namespace"), all_namespaces, enable_resources=enable_resources)


@dataclass(frozen=True)
class _LastApplied(Source):
    namespace: str | None
    all_namespaces: bool

    def load(self, reader: Reader) -> Loaded:
        namespace = "" if self.all_namespaces else self.namespace or reader.namespace
        loaded = Loaded()

        def unread(gvk: Gvk, error: Unreadable) -> None:
            loaded.objects.append(Desired(stub(gvk, namespace or "*", "*"), _NAME, error=str(error)))

        for group in reader.groups():
            try:
                kinds = reader.kinds(group, namespaced_only=bool(namespace))
            except Unreadable as error:
                unread(Gvk(group, "*", "*"), error)
                continue
            for gvk in (gvk for gvk in kinds if gvk.kind != "Event"):
                try:
                    found = reader.objects(gvk, namespace, metadata_only=True)
                except Unreadable as error:
                    unread(gvk, error)
                    continue
                loaded.objects += filter(None, (_desired(gvk, item["metadata"]) for item in found))
        return loaded


def _desired(gvk: Gvk, metadata: Json) -> Desired | None:
    if not (text := dig(metadata, "annotations", LAST_APPLIED)):
        return None
    namespace, name = metadata.get("namespace"), metadata["name"]
    try:
        [(body, _)] = parse_documents(text.encode(), _NAME)
    except (KdriftError, ValueError):
        body = None
    if header_problem(body):
        return Desired(stub(gvk, namespace, name), _NAME, error=f"Its {_NAME} is not a Kubernetes object.")
    # Controllers copy annotations to the objects that they make, and to other namespaces.
    elsewhere = namespace and body["metadata"].get("namespace") not in (None, "", namespace)
    if body["kind"] != gvk.kind or body["metadata"].get("name") != name or elsewhere:
        return None
    return Desired(body, _NAME, namespace)
