"""The resources of other providers that hold a whole manifest as text: kubectl_manifest and kustomization_resource."""

from typing import Any

from kdrift_nb.deployers.kubectl import Kubectl
from kdrift_nb.deployers.terraform import KustomizationProvider
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.records import DeploySettings, Planned
from kdrift_nb.model.values import Json, dig, members, of_type
from kdrift_nb.sources.base import Loaded
from kdrift_nb.sources.terraform.changes import PlannedChange
from kdrift_nb.sources.terraform.files import Instance, decoding


def load_kubectl_manifest(instance: Instance) -> Loaded:
    """https://github.com/gavinbunney/terraform-provider-kubectl/blob/master/kubernetes/resource_kubectl_manifest.go"""
    attributes = instance.attributes
    with decoding(instance.file):
        before, after = (_with_namespace(instance, side) for side in (instance.earlier, instance.after))
        ignored, sensitive = (
            [_path(text, after) for text in attributes.get(key) or ()] for key in ("ignore_fields", "sensitive_fields")
        )
        deploy = DeploySettings(Kubectl.tool, server_side=False, computed_fields=tuple(map(print_path, ignored)))
        if attributes.get("server_side_apply"):
            manager = of_type(str, attributes.get("field_manager") or "kubectl")
            deploy = deploy._replace(manager=manager, server_side=True, forces=bool(attributes.get("force_conflicts")))
    deletion = Planned.ABANDON if attributes.get("apply_only") else Planned.DELETE
    return PlannedChange(instance, before, after, deploy, tuple(sensitive), Planned.ADOPT, deletion).loaded()


def load_kustomization_resource(instance: Instance) -> Loaded:
    with decoding(instance.file):
        before, after = (_parsed(instance, dig(side, "manifest")) for side in (instance.earlier, instance.after))
    return PlannedChange(
        instance, before, after, DeploySettings(KustomizationProvider.tool, server_side=False)
    ).loaded()


def _parsed(instance: Instance, text: str | None) -> Any:
    """The providers read the first document alone."""
    if not text or text == UNKNOWN:
        return text or None
    documents = parse_documents(text.encode(), f"The manifest of {instance.address}")
    return documents[0].value if documents else None


def _with_namespace(instance: Instance, attributes: Json | None) -> Any:
    """The provider's default is `default`, whatever the kubeconfig's context has."""
    body = _parsed(instance, dig(attributes, "yaml_body"))
    if isinstance(metadata := dig(body, "metadata"), dict):
        metadata["namespace"] = dig(attributes, "override_namespace") or metadata.get("namespace") or "default"
    return body


def _path(text: str, value: Any) -> FieldPath:
    """The provider joins keys and positions with dots, and a key may hold dots of its own."""
    if not text:
        return ()
    steps = (step for step, _ in members(value) if f"{text}.".startswith(f"{step}."))
    step = max(steps, key=lambda step: len(str(step)), default=None)
    if step is None:
        return tuple(int(part) if part.isdecimal() else part for part in text.split("."))
    return (step, *_path(text[len(str(step)) + 1 :], value[step]))
