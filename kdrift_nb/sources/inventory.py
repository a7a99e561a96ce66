"""`kd.inventory`: the metadata of every live object."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import orjson

from kdrift_nb.analysis.permissions import is_binding
from kdrift_nb.deployers.helm import Helm
from kdrift_nb.deployers.registry import DEPLOYERS, HOOK_ANNOTATIONS
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.inventory_items import Inventory, InventoryItem, ManagerSummary
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import UNRECORDED, Location, Manager, SourceKind, status_writers, version_in
from kdrift_nb.model.values import Json
from kdrift_nb.sources.base import Loaded, Reader, Source, nothing_found, optional_text

_LOCATION = Location(SourceKind.OTHER, "the inventory")
_NEVER_LISTED = ("event", "event.events.k8s.io", "lease.coordination.k8s.io")
# By these the add-on manager, EKS and AKS know what they installed, which they may do with kubectl.
_ADD_ON_LABELS = ("addonmanager.kubernetes.io/mode", "eks.amazonaws.com/component", "kubernetes.azure.com/managedby")
_HOLD_RECORDS = (Gvk("", "v1", "Secret"), Gvk("", "v1", "ConfigMap"))
_TYPE_WEIGHT = 1_000_000  # A Secret's type cannot change, so whoever owns it made the Secret.


def inventory(namespace: str | None = None, *, all_namespaces: bool = False) -> Source:
    """Every live object there, so that an audit can say which of them nothing declares.

    It reads only metadata, and the role and the subjects of each binding.

    Parameters
    ----------
    namespace : where to look. By default it is the context's.
    all_namespaces : looks in every namespace, and at the objects that have none.

    In the folder of the sandbox that `kdrift-nb lab` starts:

    >>> import kdrift_nb as kd
    >>> audit = kd.collect(kd.manifests("deploy/"), kd.inventory("shop")).audit()
    >>> audit.inventory.loc["deployment.apps/shop/debug", "claim"]
    'none'
    """
    if namespace and all_namespaces:
        raise KdriftError("Give a namespace or ask for all namespaces, not both.")
    return InventorySource(optional_text(namespace, "namespace"), all_namespaces)


@dataclass(frozen=True)
class InventorySource(Source):
    namespace: str | None
    all_namespaces: bool

    @property
    def label(self) -> str:
        return _LOCATION.name

    def _scope(self, reader: Reader) -> str:
        return "" if self.all_namespaces else self.namespace or reader.namespace

    def load(self, reader: Reader) -> Loaded:
        namespace = self._scope(reader)
        found = reader.in_parallel(partial(_kinds_of, reader, namespace), reader.groups())
        kinds = [gvk for kinds, _ in found for gvk in kinds]
        parts = reader.in_parallel(partial(_of_kind, reader, namespace), kinds)
        loaded = Loaded.joined([*(error for _, error in found), *parts])
        if not any(part.items for part in loaded.inventories) and not loaded.unchecked:
            loaded = Loaded.joined([loaded, nothing_found("live objects", namespace, reader)])
        items = _with_abandoned(reader, namespace, [item for part in loaded.inventories for item in part.items])
        return loaded._replace(inventories=[Inventory(items, (namespace,))])


def _kinds_of(reader: Reader, namespace: str, group: str) -> tuple[list[Gvk], Loaded]:
    """A kind that cannot be deleted is not stored."""
    try:
        kinds = reader.kinds(group, namespaced_only=bool(namespace), verbs=("list", "delete"))
    except Unreadable as error:
        return [], Loaded.error(Ref(Gvk(group, "*", "*"), namespace or "*", "*"), _LOCATION, str(error))
    return [gvk for gvk in kinds if gvk.group_kind not in _NEVER_LISTED], Loaded()


def _of_kind(reader: Reader, namespace: str, gvk: Gvk) -> Loaded:
    try:
        found = reader.objects(gvk, namespace, metadata_only=not is_binding(gvk))
    except Unreadable as error:
        return Loaded.error(Ref(gvk, namespace or "*", "*"), _LOCATION, str(error))
    return Loaded(inventories=[Inventory(tuple(_item(reader, gvk, one) for one in found), ())])


def _with_abandoned(reader: Reader, namespace: str, items: list[InventoryItem]) -> tuple[InventoryItem, ...]:
    """A release may keep its records in another namespace than its objects."""
    elsewhere = {holder.namespace for item in items if (holder := item.marks.get(Helm.tool))} - {namespace}
    listed = (_of_kind(reader, other, gvk) for other in sorted(elsewhere) if namespace for gvk in _HOLD_RECORDS)
    records = (item for part in Loaded.joined(listed).inventories for item in part.items)
    newest = {one.release: one for one in sorted(item.revision for item in records if item.revision)}
    gone = {release for release, revision in newest.items() if not revision.is_installed}
    return tuple(item.replaced(is_left_behind=True) if item.marks.get(Helm.tool) in gone else item for item in items)


def _item(reader: Reader, gvk: Gvk, body: Json) -> InventoryItem:
    metadata = body["metadata"]
    ref = Ref(gvk, metadata.get("namespace", ""), metadata["name"])
    labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
    return InventoryItem(
        ref=ref,
        created_at=metadata.get("creationTimestamp"),
        writers=tuple(_writers(metadata)),
        owner=_owner(reader, ref, metadata.get("ownerReferences") or []),
        marks={one.tool: name for one in DEPLOYERS if one.tool and (name := one.mark_on(ref, metadata))},
        is_hook=any(key in annotations for key in HOOK_ANNOTATIONS),
        is_add_on=any(key in labels for key in _ADD_ON_LABELS),
        revision=next(filter(None, (one.revision_in(ref, metadata) for one in DEPLOYERS)), None),
        uid=metadata.get("uid"),
        version=version_in(metadata),
        binding={key: body.get(key) for key in ("roleRef", "subjects")} if is_binding(gvk) else None,
    )


def _writers(metadata: Json) -> Iterator[ManagerSummary]:
    """An entry from before Kubernetes 1.22 names no subresource, and then has only the status."""
    managers = list(map(Manager.of, metadata.get("managedFields") or ()))
    of_status = status_writers(managers)
    for manager in managers:
        fields = manager.fields
        if manager.subresource or manager.name == UNRECORDED or (manager.wrote_status and not fields):
            continue
        weight = sum(len(orjson.dumps(tree)) for key, tree in fields.items() if key != "f:metadata")
        weight += _TYPE_WEIGHT if "f:type" in fields else 0
        yield ManagerSummary(manager.name, manager.time, weight, manager.name in of_status, manager.is_apply)


def _owner(reader: Reader, ref: Ref, references: list[Json]) -> str | None:
    """The controlling owner first. The garbage collector cannot look for one whose kind is not served."""
    for reference in sorted(references, key=lambda reference: not reference.get("controller")):
        if owner := reader.resolved(
            Ref(Gvk.of(reference["apiVersion"], reference["kind"]), ref.namespace, reference["name"])
        ):
            return str(owner)
    return None
