"""The resources that declare a part of somebody else's object, such as kubernetes_labels."""

from typing import Any

from kdrift_nb.deployers.terraform import Terraform
from kdrift_nb.model.keys import SOURCE, Gvk, Ref
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.records import Intent, Planned
from kdrift_nb.model.values import Json, dig, of_type
from kdrift_nb.schema.model import Node
from kdrift_nb.sources.base import Desired, Loaded
from kdrift_nb.sources.terraform.files import Instance, decoding
from kdrift_nb.sources.terraform.typed.convert import AttributeConverter
from kdrift_nb.sources.terraform.typed.outline import fitted

# For each type, the kind whose schema describes its attributes. A resource may name another kind to write to.
PART_TYPES = {
    "kubernetes_annotations": Gvk("", "v1", "Pod"),
    "kubernetes_config_map_v1_data": Gvk("", "v1", "ConfigMap"),
    "kubernetes_env": Gvk("", "v1", "Pod"),
    "kubernetes_labels": Gvk("", "v1", "Pod"),
    "kubernetes_node_taint": Gvk("", "v1", "Node"),
    "kubernetes_secret_v1_data": Gvk("", "v1", "Secret"),
}
_CONTENT = ("labels", "annotations", "template_annotations", "env", "data", "taint")
_POD_TEMPLATES = {"CronJob": ("spec", "jobTemplate", "spec", "template"), "Pod": ()}


def load_part(instance: Instance, node: Node) -> Loaded:
    """Destroying a part takes its fields away, and leaves the object."""
    attributes, found = instance.attributes, []
    with decoding(instance.file):
        manager = of_type(str | None, attributes.get("field_manager"))
        deploy = Terraform.part_settings(manager, bool(attributes.get("force")), instance.refreshed)
        part = _Part(instance, node)
        before = instance.before and part.manifest(instance.before)
        if instance.before and instance.is_deleted:
            emptied = part.manifest(instance.before | dict.fromkeys(_CONTENT))
            abandoning = deploy._replace(planned=Planned.ABANDON)
            found.append(Desired.of(emptied, instance.location, deploy=abandoning, previous=before))
        after = instance.after and part.manifest(instance.after)
    if after and UNKNOWN in (after["kind"], after["metadata"]["name"], after["metadata"]["namespace"]):
        found.append(Desired(Ref(SOURCE, "", instance.address), instance.location, intent=Intent.PLANNED))
    elif after:
        found.append(Desired.of(after, instance.location, deploy=deploy, previous=None if found else before))
    return Loaded(found)


class _Part:
    def __init__(self, instance: Instance, node: Node) -> None:
        self._gvk = PART_TYPES[instance.type]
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
