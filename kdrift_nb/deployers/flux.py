"""Flux's kustomize-controller. Its helm-controller deploys with Helm: see helm.py."""

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.model.inventory_items import Holder
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.records import UNRECORDED, DeploySettings, Manager, Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.schema.node import Node

_GROUP = "kustomize.toolkit.fluxcd.io"
NAME_LABEL = f"{_GROUP}/name"
NAMESPACE_LABEL = f"{_GROUP}/namespace"
MANAGER = "kustomize-controller"
DEPLOY_SETTINGS = DeploySettings(tool="flux", manager=MANAGER, server_side=True)
FORCE = "force"  # Among the `options` of the objects of a Kustomization that has spec.force.


def says(body: Json | None, key: str, value: str) -> bool:
    """Whether an object has one of Flux's switches, as a label or an annotation, and in any letter case."""
    found = (dig(body, "metadata", section, f"{_GROUP}/{key}") for section in ("labels", "annotations"))
    return value.casefold() in (str(text).casefold() for text in found)


def is_excluded(body: Json | None) -> bool:
    """Flux neither applies nor deletes such an object."""
    return says(body, "reconcile", "disabled") or says(body, "ssa", "Ignore")


class Flux(Deployer):
    tool = DEPLOY_SETTINGS.tool
    title = "Flux"
    manager_pattern = MANAGER
    is_gitops = prunes = True
    application_kinds = (f"kustomization.{_GROUP}", "helmrelease.helm.toolkit.fluxcd.io")
    mark_labels = (
        NAME_LABEL,
        NAMESPACE_LABEL,
        "helm.toolkit.fluxcd.io/name",
        "helm.toolkit.fluxcd.io/namespace",
    )
    mark_annotations = (
        "kustomize.toolkit.fluxcd.io/checksum",
        "reconcile.fluxcd.io/requestedAt",
        "reconcile.fluxcd.io/forceAt",
        "reconcile.fluxcd.io/resetAt",
    )
    mark_finalizers = ("finalizers.fluxcd.io",)

    def takes_over(self, manager: Manager, record: Record) -> bool:
        if says(record.declared, "ssa", "Merge") or says(record.live, "ssa", "Merge"):
            return False
        return manager.name.startswith(("kubectl", UNRECORDED, MANAGER)) and not manager.subresource

    def writes_computed_fields(self, settings: DeploySettings) -> bool:
        return False

    def reason_to_pass_over(self, record: Record) -> str | None:
        if is_excluded(record.live):
            return "The live object tells Flux not to reconcile it"
        return "Flux only creates this object" if says(record.declared, "ssa", "IfNotPresent") else None

    def forces(self, settings: DeploySettings, manager: str | None) -> bool:
        return True

    def refuses_unknown_fields(self, node: Node, *, server_side: bool) -> bool:
        """It passes an object of a built-in kind through Go's type, which drops them."""
        return node.custom

    def replaces_when_refused(self, record: Record) -> bool | None:
        if any(says(body, FORCE, "enabled") for body in (record.declared, record.live)):
            return True
        return None if record.deploy.options is None else FORCE in record.deploy.options

    def is_told_to_prune(self, application: Json) -> bool:
        return bool(dig(application, "spec", "prune"))

    def marks_of(self, application: Json) -> tuple[Holder, ...]:
        metadata = application["metadata"]
        return (Holder("Kustomization", metadata["namespace"], metadata["name"]),)

    def mark_on(self, ref: Ref, metadata: Json) -> Holder | None:
        name, namespace = dig(metadata, "labels", NAME_LABEL), dig(metadata, "labels", NAMESPACE_LABEL)
        return Holder("Kustomization", namespace, name) if name and namespace else None
