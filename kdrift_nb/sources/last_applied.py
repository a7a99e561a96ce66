"""Each object's own last-applied-configuration."""

from dataclasses import dataclass

from kdrift_nb.deployers.people import is_control_plane
from kdrift_nb.deployers.registry import PASSING_FINALIZERS
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.keys import LAST_APPLIED, Gvk, Ref
from kdrift_nb.model.records import Location, Manager, SourceKind
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.base import Desired, Loaded, Reader, Source, header_problem, nothing_found, optional_text

_LOCATION = Location(SourceKind.LAST_APPLIED, "last-applied-configuration")


def last_applied(
    namespace: str | None = None, *, all_namespaces: bool = False, enable_resources: bool = True
) -> Source:
    """Every object that `kubectl apply` left its configuration on. It cannot know of one that was deleted since.

    Parameters
    ----------
    namespace : where to look. By default it is the context's.
    all_namespaces : looks in every namespace, and at the objects that have none.
    enable_resources : False only lists the objects, as `untracked`.

    In the folder of the sandbox that `kdrift-nb lab` starts:

    >>> import kdrift_nb as kd
    >>> import subprocess
    >>> command = "kubectl create configmap notes --save-config --namespace mail"
    >>> _ = subprocess.run(command.split(), capture_output=True)
    >>> kd.collect(kd.last_applied("mail")).audit().resources.loc["configmap/mail/notes", "status"]
    'in-sync'
    """
    if namespace and all_namespaces:
        raise KdriftError("Give a namespace or ask for all namespaces, not both.")
    return _LastApplied(optional_text(namespace, "namespace"), all_namespaces, enable_resources=enable_resources)


@dataclass(frozen=True)
class _LastApplied(Source):
    namespace: str | None
    all_namespaces: bool

    @property
    def label(self) -> str:
        return "objects with a last-applied-configuration"

    def load(self, reader: Reader) -> Loaded:
        return Loaded.joined(_of_group(reader, group, self._scope(reader)) for group in reader.groups())

    def when_empty(self, reader: Reader) -> Loaded:
        return nothing_found(self.label, self._scope(reader), reader)

    def _scope(self, reader: Reader) -> str:
        return "" if self.all_namespaces else self.namespace or reader.namespace


def _of_group(reader: Reader, group: str, namespace: str) -> Loaded:
    try:
        kinds = reader.kinds(group, namespaced_only=bool(namespace))
    except Unreadable as error:
        return Loaded.error(Ref(Gvk(group, "*", "*"), namespace or "*", "*"), _LOCATION, str(error))
    return Loaded.joined(_of_kind(reader, gvk, namespace) for gvk in kinds if gvk.kind != "Event")


def _of_kind(reader: Reader, gvk: Gvk, namespace: str) -> Loaded:
    try:
        found = reader.objects(gvk, namespace, metadata_only=True)
    except Unreadable as error:
        return Loaded.error(Ref(gvk, namespace or "*", "*"), _LOCATION, str(error))
    return Loaded.joined(_of_object(gvk, item["metadata"]) for item in found)


def _of_object(gvk: Gvk, metadata: Json) -> Loaded:
    ref = Ref(gvk, metadata.get("namespace", ""), metadata["name"])
    text = dig(metadata, "annotations", LAST_APPLIED)
    if not text:
        return Loaded(unseen=[ref] if _was_applied_on_server(metadata) else [])
    body = parse_last_applied(text)
    if body is None or header_problem(body):
        return Loaded.error(ref, _LOCATION, f"Its {_LOCATION} is not a Kubernetes object.")
    # Controllers copy annotations to the objects that they make, and to other namespaces.
    is_from_elsewhere = ref.namespace and body["metadata"].get("namespace") not in (None, "", ref.namespace)
    if body["kind"] != gvk.kind or body["metadata"].get("name") != ref.name or is_from_elsewhere:
        return Loaded()
    return Loaded([Desired.of(body, _LOCATION, ref.namespace, is_fallback=True)])


def _was_applied_on_server(metadata: Json) -> bool:
    managers = map(Manager.of, metadata.get("managedFields") or ())
    return any(one.is_apply and not one.subresource and not is_control_plane(one.name) for one in managers)


def parse_last_applied(text: str) -> Json | None:
    """Anybody can write the annotation, so it may hold anything."""
    try:
        documents = parse_documents(text.encode(), LAST_APPLIED)
    except KdriftError:
        return None
    if len(documents) == 1 and isinstance(dig(documents[0].value, "metadata"), dict):
        return _without_passing_finalizers(documents[0].value)
    return None


def _without_passing_finalizers(body: Json) -> Json:
    metadata = dict(body["metadata"])
    if isinstance(finalizers := metadata.pop("finalizers", None), list):
        finalizers = [name for name in finalizers if name not in PASSING_FINALIZERS]
    return body | {"metadata": metadata | ({"finalizers": finalizers} if finalizers else {})}
