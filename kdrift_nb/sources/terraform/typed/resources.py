"""Loads the provider's typed resources: their kinds, the objects or parts that they declare, and their updates."""

import contextlib
import re
from functools import cached_property, partial
from typing import Any, NamedTuple

from kdrift_nb.analysis.ownership import owners_by_element
from kdrift_nb.deployers.people import is_persons_tool
from kdrift_nb.deployers.terraform import Terraform
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import SOURCE, Gvk, Ref
from kdrift_nb.model.markers import UNKNOWN, shown
from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.records import Intent, Manager, Notice, Planned
from kdrift_nb.model.values import Json, dig, members, of_type
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.schema.lists import element_of
from kdrift_nb.schema.node import Node, Shape
from kdrift_nb.sources.base import Desired, Loaded, Reader
from kdrift_nb.sources.terraform.plans import Instance, PlannedChange, decoding
from kdrift_nb.sources.terraform.typed.attributes import AttributeConverter, Unset, fitted, paired
from kdrift_nb.sources.terraform.typed.irregular import is_never_read

_SIGNING_REQUEST = Gvk("certificates.k8s.io", "v1", "CertificateSigningRequest")
# These leave no object: the provider deletes a signing request once it has the certificate.
_REQUESTS = {
    "kubernetes_certificate_signing_request": _SIGNING_REQUEST,
    "kubernetes_certificate_signing_request_v1": _SIGNING_REQUEST,
    "kubernetes_token_request_v1": Gvk("authentication.k8s.io", "v1", "TokenRequest"),
}

_TYPE = re.compile(r"kubernetes_(?:default_)?(?P<kind>\w+?)(?:_(?P<version>v[0-9]\w*))?")
_BETA_WITHOUT_VERSION = ("ingress", "cron_job", "pod_disruption_budget", "csi_driver")

# For each type, the kind whose schema describes its attributes. A resource may name another kind to write to.
_PART_TYPES = {
    "kubernetes_annotations": Gvk("", "v1", "Pod"),
    "kubernetes_config_map_v1_data": Gvk("", "v1", "ConfigMap"),
    "kubernetes_env": Gvk("", "v1", "Pod"),
    "kubernetes_labels": Gvk("", "v1", "Pod"),
    "kubernetes_node_taint": Gvk("", "v1", "Node"),
    "kubernetes_secret_v1_data": Gvk("", "v1", "Secret"),
}
_CONTENT = ("labels", "annotations", "template_annotations", "env", "data", "taint")
_POD_TEMPLATES = {"CronJob": ("spec", "jobTemplate", "spec", "template"), "Pod": ()}

_SPEC_IS_REPLACED = ("Deployment", "DaemonSet")
_PUT_WHOLE = ("CronJob", "Ingress")


def load_typed(instances: list[Instance], reader: Reader) -> Loaded:
    kinds, parts, described = Kinds(reader), [], []
    for instance in instances:
        with decoding(instance.file):
            gvk = _REQUESTS.get(instance.type) or _PART_TYPES.get(instance.type)
            gvk = gvk or kinds.of(instance.type, instance.attributes)
        if gvk is None or not instance.attributes.get("metadata"):
            error = f"kdrift-nb cannot tell which object this {instance.type} is, or the server has no such kind."
            parts.append(Loaded.source_error(instance.address, error)._replace(secrets=instance.secret_data))
        elif instance.type in _REQUESTS:
            intent = Intent.PLANNED if instance.is_created else Intent.LISTED
            parts.append(Loaded([Desired(_ref_of(instance, gvk), instance.location, intent=intent)]))
        else:
            described.append((instance, gvk))
    if described:
        schemas = reader.schemas({gvk for _, gvk in described})
        parts += (_load(instance, gvk, schemas[gvk]) for instance, gvk in described)
    return Loaded.joined(parts)


def _load(instance: Instance, gvk: Gvk, schema: Node | str) -> Loaded:
    if isinstance(schema, Node):
        return _load_part(instance, schema) if instance.type in _PART_TYPES else _load_whole(instance, gvk, schema)
    error = f"Its attributes cannot be read without the schema of {gvk}. {schema}"
    if instance.type in _PART_TYPES:
        failed = Loaded.source_error(instance.address, error)
    else:
        failed = Loaded.error(_ref_of(instance, gvk), instance.location, error)
    return failed._replace(secrets=instance.secret_data)


def _ref_of(instance: Instance, gvk: Gvk) -> Ref:
    with decoding(instance.file):
        metadata = instance.attributes["metadata"]
        named = metadata[0] if isinstance(metadata, list) else metadata
        namespace, name = (shown(of_type(str, named.get(key) or "")) for key in ("namespace", "name"))
    return Ref(gvk, namespace, name or instance.address)


class Kinds:
    """Tells a typed resource's kind from the name of its type. Only about half the types record it."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def of(self, resource_type: str, attributes: Json) -> Gvk | None:
        named = _TYPE.fullmatch(resource_type)
        if not named or not (gvk := self._built_in.get(named["kind"].replace("_", ""))):
            return None
        return gvk._replace(version=named["version"] or _implied_version(named["kind"], attributes))

    @cached_property
    def _built_in(self) -> dict[str, Gvk]:
        """By the kind in lower case. Of two with one name, the server lists the built-in group first."""
        found: dict[str, Gvk] = {}
        for group in self._reader.groups():
            if "." not in group or group.endswith(".k8s.io"):
                with contextlib.suppress(Unreadable):
                    found = {gvk.kind.lower(): gvk for gvk in self._reader.kinds(group)} | found
        return found


def _implied_version(kind: str, attributes: Json) -> str:
    if kind == "horizontal_pod_autoscaler":
        specs = (spec for _, spec in members(attributes.get("spec")))
        # The provider asks for v2beta2, which has the fields of v2.
        return "v2" if any(spec.get("metric") or spec.get("behavior") for spec in specs) else "v1"
    return "v1beta1" if kind in _BETA_WITHOUT_VERSION else "v1"


class _Outlines(NamedTuple):
    before: Json | None
    after: Json | None


def _load_whole(instance: Instance, gvk: Gvk, node: Node) -> Loaded:
    """A typed resource that stands for a whole object."""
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
        previous = _as_next_refreshed(outlines.after, live, node)
    elif desired.previous:
        previous = _with_overwritten_parts(fitted(outlines.before, live, node), body, live)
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
    deploy = desired.deploy.replaced(computed_fields=tuple(print_path(("data", key)) for key in keys))
    return desired._replace(previous=previous, deploy=deploy)


def _load_part(instance: Instance, node: Node) -> Loaded:
    """Destroying a part takes its fields away, and leaves the object."""
    attributes, found = instance.attributes, []
    with decoding(instance.file):
        manager = of_type(str | None, attributes.get("field_manager"))
        deploy = Terraform.part_settings(manager, bool(attributes.get("force")), instance.refreshed)
        part = _Part(instance, node)
        before = instance.before and part.manifest(instance.before)
        if instance.before and instance.is_deleted:
            emptied = part.manifest(instance.before | dict.fromkeys(_CONTENT))
            abandoning = deploy.replaced(planned=Planned.ABANDON)
            found.append(Desired.of(emptied, instance.location, deploy=abandoning, previous=before))
        after = instance.after and part.manifest(instance.after)
    if after and UNKNOWN in (after["kind"], after["metadata"]["name"], after["metadata"]["namespace"]):
        found.append(Desired(Ref(SOURCE, "", instance.address), instance.location, intent=Intent.PLANNED))
    elif after:
        found.append(Desired.of(after, instance.location, deploy=deploy, previous=None if found else before))
    return Loaded(found)


class _Part:
    def __init__(self, instance: Instance, node: Node) -> None:
        self._gvk = _PART_TYPES[instance.type]
        self._node = node
        # A map or a list that the plan empties stays in the manifest, so that only its own keys are removed.
        self._in_use = [name for name in _CONTENT if dig(instance.before, name) or dig(instance.after, name)]

    def manifest(self, attributes: Json) -> Json:
        [named] = attributes["metadata"]
        body: Json = {
            "apiVersion": of_type(str, attributes.get("api_version") or self._gvk.api_version),
            "kind": of_type(str, attributes.get("kind") or self._gvk.kind),
            "metadata": {"name": of_type(str, named["name"]), "namespace": named.get("namespace") or "default"},
        }
        for name in self._in_use:
            *parents, key = self._field_of(name, attributes, body["kind"])
            parent = body
            for step in parents:
                parent = parent.setdefault(step, {})
            parent[key] = self._content(name, attributes)
        return body

    def _field_of(self, name: str, attributes: Json, kind: str) -> tuple[str, ...]:
        template = _POD_TEMPLATES.get(kind, ("spec", "template"))
        return {
            "labels": ("metadata", "labels"),
            "annotations": ("metadata", "annotations"),
            "template_annotations": (*template, "metadata", "annotations"),
            "env": (*template, "spec", "initContainers" if attributes.get("init_container") else "containers"),
            "data": ("data",),
            "taint": ("spec", "taints"),
        }[name]

    def _content(self, name: str, attributes: Json) -> Any:
        value = attributes.get(name)
        if name == "env":
            container = self._converted({"env": value}, self._node.at("spec").at("containers").item())
            env = [_with_value(variable) for variable in container.get("env", [])]
            return [{"name": attributes.get("init_container") or attributes["container"], "env": env}]
        if name == "taint":
            return self._converted({name: value}, self._node.at("spec")).get("taints", [])
        if name == "data":
            return self._converted({name: value}, self._node).get("data", {})
        return value or {}

    def _converted(self, attributes: Json, node: Node) -> Json:
        return dict(fitted(AttributeConverter(self._gvk.kind, ()).outline(attributes, node), None, node))


def _with_value(variable: Any) -> Any:
    """Only declared fields of a part are compared, so an empty value is declared."""
    return {"value": ""} | variable if isinstance(variable, dict) and "valueFrom" not in variable else variable


def _as_next_refreshed(outline: Json, live: Json, node: Node) -> Json:
    """For a state: the declared object, and what people have added that a refresh will read and an apply remove.

    A state does not say whether the configuration ignores the additions of controllers, as it usually does.
    """
    found: Json = fitted(outline, live, node)
    for manager in map(Manager.of, live["metadata"].get("managedFields") or ()):
        if is_persons_tool(manager.name) and not manager.subresource:
            found = _with_additions(found, outline, live, manager, manager.fields, node)
    return found


def _with_overwritten_parts(before: Json, after: Json, live: Json) -> Json:
    """Where the provider sends a whole spec or object, the update also removes what the provider cannot read."""
    if after["kind"] in _PUT_WHOLE and before != after:
        sections = {key: value for key, value in live["metadata"].items() if key in ("labels", "annotations")}
        return before | {"metadata": before["metadata"] | sections, "spec": live.get("spec")}
    if after["kind"] in _SPEC_IS_REPLACED and before.get("spec") != after.get("spec"):
        return before | {"spec": live.get("spec")}
    return before


def _with_additions(declared: Any, outline: Any, live: Any, manager: Manager, owned: Json, node: Node) -> Any:
    """`owned` is the manager's fieldsV1 tree at this place."""
    if not owned or not isinstance(live, dict | list):
        return live if declared is None else declared
    if isinstance(live, list):
        return _with_added_elements(declared or [], outline, live, manager, owned, node)
    found = dict(declared or {})
    for key, value in live.items():
        if f"f:{key}" in owned and _is_read(key, outline, node):
            below = _with_additions(found.get(key), dig(outline, key), value, manager, owned[f"f:{key}"], node.at(key))
            found[key] = below
    return found


def _with_added_elements(
    declared: list[Any], outline: Any, live: list[Any], manager: Manager, owned: Json, node: Node
) -> list[Any]:
    outlines = outline if isinstance(outline, list) else []
    pairs = paired([fitted(item, None, node.item()) for item in outlines], live, node)
    outline_at = {position: outlines[at] for at, position in pairs.items()}
    declared_at = {position: at for at, position in paired(declared, live, node).items()}
    claims, found = owners_by_element([(manager, owned)], node), list(declared)
    for position, item in enumerate(live):
        for _, subtree in claims.get(element_of(item, node), ()):
            if (at := declared_at.get(position)) is None:
                found.append(item)
            else:
                found[at] = _with_additions(found[at], outline_at.get(position), item, manager, subtree, node.item())
    return found


def _is_read(key: str, outline: Any, node: Node) -> bool:
    if node.shape is Shape.MAP:
        return not is_never_read(key)
    if not isinstance(outline, dict):  # A block that is not set has no attributes to go by.
        return True
    slot = outline.get(key)
    return slot is not None and not (isinstance(slot, Unset) and slot.keeps_live_value)
