"""A typed resource that stands for a whole object."""

from functools import partial
from typing import NamedTuple

from kdrift_nb.deployers.terraform import Terraform
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.model.markers import UNKNOWN, shown
from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.records import Intent, Notice, Planned
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.schema.model import Node
from kdrift_nb.sources.base import Desired, Loaded
from kdrift_nb.sources.terraform.changes import PlannedChange
from kdrift_nb.sources.terraform.files import Instance, decoding
from kdrift_nb.sources.terraform.typed.convert import AttributeConverter
from kdrift_nb.sources.terraform.typed.outline import fitted
from kdrift_nb.sources.terraform.typed.update import as_next_refreshed, with_overwritten_parts


class _Outlines(NamedTuple):
    before: Json | None
    after: Json | None


def load_whole(instance: Instance, gvk: Gvk, node: Node) -> Loaded:
    converter = AttributeConverter(gvk.kind, instance.sensitive)
    header = {"apiVersion": gvk.api_version, "kind": gvk.kind}
    with decoding(instance.file):
        sides = (instance.earlier, instance.after)
        outlines = _Outlines(*(header | converter.outline(side, node) if side else None for side in sides))
    before, after = (fitted(outline, None, node) for outline in outlines)
    deploy, sensitive = Terraform.typed_settings(instance.refreshed), tuple(converter.sensitive)
    # The provider waits for a namespace's default account, and patches it.
    creation = Planned.ADOPT if "_default_" in instance.type else Planned.CREATE
    loaded = PlannedChange(instance, before, after, deploy, sensitive, creation).loaded()

    objects, notices = [], []
    for desired in loaded.objects:
        if desired.intent is Intent.DECLARED:
            notices += [_unmapped(desired, path) for path in converter.unmapped]
            notices += _write_only_notices(instance, desired)
            desired = desired._replace(fit=partial(_fit, instance, outlines, node, desired))
        elif desired.intent is Intent.PLANNED:
            namespace = shown(dig(after, "metadata", "namespace") or "")
            desired = desired._replace(ref=Ref(gvk, namespace, instance.address))
        objects.append(desired)
    return loaded._replace(objects=objects, notices=notices, unaudited=[side for side in (before, after) if side])


def _fit(instance: Instance, outlines: _Outlines, node: Node, desired: Desired, live: Json) -> Desired:
    assert outlines.after is not None
    body, previous = fitted(outlines.after, live, node), None
    if instance.actions is None:
        previous = as_next_refreshed(outlines.after, live, node)
    elif desired.previous:
        previous = with_overwritten_parts(fitted(outlines.before, live, node), body, live)
    desired = desired._replace(body=body, previous=previous)
    return _with_write_only_keys(instance, desired, live) if _write_only_revisions(instance.after) else desired


def _unmapped(desired: Desired, path: FieldPath) -> Notice:
    message = f"{desired.location} sets this, and {desired.ref.gvk} has no field for it here. It is not compared."
    return Notice(str(desired.ref), print_path(path), Code.UNKNOWN_FIELD, message)


def _write_only_revisions(attributes: Json | None) -> list[int]:
    """A Secret's `data_wo` and `binary_data_wo` are in no state and no plan. Only their revisions are."""
    return [value for key, value in (attributes or {}).items() if key.endswith("_wo_revision") and value]


def _write_only_notices(instance: Instance, desired: Desired) -> list[Notice]:
    message = "Its write-only values are in no state and no plan. A key that Terraform still holds is not compared."
    notice = Notice(str(desired.ref), "data", Code.NOT_COMPARED, message)
    return [notice] if _write_only_revisions(instance.after) else []


def _with_write_only_keys(instance: Instance, desired: Desired, live: Json) -> Desired:
    """The provider does not read such a Secret's data, so it removes no key from it."""
    assert desired.body is not None
    managers = map(Manager.of, live["metadata"].get("managedFields") or ())
    owned = [dig(one.fields, "f:data") or {} for one in managers if one.name == desired.deploy.manager]
    stated = dict(members(desired.body.get("data")))
    keys = [key for key in live.get("data") or {} if key not in stated and any(f"f:{key}" in tree for tree in owned)]
    previous = desired.previous and desired.previous | {"data": stated}
    if _write_only_revisions(instance.before) != _write_only_revisions(instance.after):
        return desired._replace(body=desired.body | {"data": dict.fromkeys(keys, UNKNOWN) | stated}, previous=previous)
    deploy = desired.deploy._replace(computed_fields=tuple(print_path(("data", key)) for key in keys))
    return desired._replace(previous=previous, deploy=deploy)
