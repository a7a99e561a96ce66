"""Flux's kustomize-controller. Its helm-controller deploys with Helm: see helm.py."""

import base64
import re
from functools import partial

from kdrift_nb.deployers.base import CONFLICT_OR_INVALID, FORCE, Cascade, Deployer
from kdrift_nb.deployers.helm import Helm
from kdrift_nb.deployers.merge_patches import apply_json_merge
from kdrift_nb.model.inventory_items import Holder
from kdrift_nb.model.keys import CRD, Gvk, Ref
from kdrift_nb.model.records import UNRECORDED, DeploySettings, Manager, Record
from kdrift_nb.model.values import Json, dig
from kdrift_nb.schema.node import Node

_GROUP = "kustomize.toolkit.fluxcd.io"
NAME_LABEL = f"{_GROUP}/name"
NAMESPACE_LABEL = f"{_GROUP}/namespace"
MANAGER = "kustomize-controller"
DEPLOY_SETTINGS = DeploySettings(tool="flux", manager=MANAGER, server_side=True)
_IMMUTABLE = re.compile(r"is\simmutable|immutable\sfield")  # A webhook that says so gets the object deleted too.


def says(body: Json | None, key: str, value: str) -> bool:
    """Whether an object has one of Flux's switches, as a label or an annotation, and in any letter case."""
    found = (dig(body, "metadata", section, f"{_GROUP}/{key}") for section in ("labels", "annotations"))
    return value.casefold() in (str(text).casefold() for text in found)


def is_excluded(body: Json | None) -> bool:
    """Flux neither applies nor deletes such an object."""
    return says(body, "reconcile", "disabled") or says(body, "ssa", "Ignore")


def is_kept(metadata: Json) -> bool:
    """Whether a live object opts out of pruning, and so of the deletion of its Kustomization."""
    return is_excluded({"metadata": metadata}) or says({"metadata": metadata}, "prune", "disabled")


def inventory_of(application: Json) -> list[Ref]:
    """An id is NAMESPACE_NAME_GROUP_KIND. In an RBAC name, `__` stands for `:`."""
    found = []
    for entry in dig(application, "status", "inventory", "entries") or ():
        if parts := re.fullmatch(r"([^_]*)_(.+)_([^_]*)_([^_]+)", entry["id"]):
            namespace, name, group, kind = parts.groups()
            found.append(Ref(Gvk(group, entry["v"], kind), namespace, name.replace("__", ":")))
    return found


def without_blank_bundle(body: Json) -> Json:
    """Flux takes a conversion webhook's caBundle out of a CRD if it holds no certificate, as a placeholder does not."""
    bundle = dig(body, "spec", "conversion", "webhook", "clientConfig", "caBundle")
    if body.get("kind") != CRD.kind or not bundle or _holds_certificate(str(bundle)):
        return body
    return apply_json_merge(body, {"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": None}}}}})


def _holds_certificate(bundle: str) -> bool:
    try:
        return b"-----BEGIN CERTIFICATE-----" in base64.b64decode(bundle)
    except ValueError:
        return False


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

    def body_to_send(self, declared: Json, live: Json | None, node: Node) -> Json:
        return without_blank_bundle(declared)

    def forces(self, settings: DeploySettings, manager: str | None) -> bool:
        return True

    def refuses_unknown_fields(self, node: Node, *, server_side: bool) -> bool:
        """It passes an object of a built-in kind through Go's type, which drops them."""
        return node.custom

    def replaces_when_refused(self, record: Record) -> bool | None:
        """See IsImmutableError in https://github.com/fluxcd/pkg/blob/main/ssa/errors/immutable.go"""
        refusal = record.refusal
        if refusal and refusal.status not in (None, *CONFLICT_OR_INVALID) and not _IMMUTABLE.search(refusal.message):
            return False
        if any(says(body, FORCE, "enabled") for body in (record.declared, record.live)):
            return True
        return None if record.deploy.options is None else FORCE in record.deploy.options

    def is_told_to_prune(self, application: Json) -> bool:
        return bool(dig(application, "spec", "prune"))

    def members_of(self, application: Json) -> list[Ref]:
        return [] if dig(application, "spec", "kubeConfig") else inventory_of(application)

    def cascade_of(self, application: Json) -> Cascade:
        spec, is_release = application.get("spec") or {}, application["kind"] == "HelmRelease"
        policy = spec.get("deletionPolicy") or "MirrorPrune"
        deletes = is_release or (spec.get("prune") if policy == "MirrorPrune" else policy != "Orphan")
        if spec.get("suspend") or not deletes:
            return Cascade()
        if spec.get("kubeConfig"):
            return Cascade(is_elsewhere=True)
        inventory = inventory_of(application)
        namespaces = {ref.namespace for ref in inventory}
        if not is_release:
            keys, marks = set(map(str, inventory)), self.marks_of(application)
            return Cascade(
                lambda ref, metadata: (
                    str(ref) in keys and self.mark_on(ref, metadata) in marks and not is_kept(metadata)
                ),
                namespaces,
            )
        if not (history := dig(application, "status", "history")):
            return Cascade()
        namespace, name = history[0]["namespace"], history[0]["name"]
        # Before Flux 2.8 a HelmRelease has no inventory, and its objects may be anywhere.
        return Cascade(partial(Helm().uninstalls, namespace, name), namespaces or {namespace, ""})

    def marks_of(self, application: Json) -> tuple[Holder, ...]:
        metadata = application["metadata"]
        return (Holder("Kustomization", metadata["namespace"], metadata["name"]),)

    def mark_on(self, ref: Ref, metadata: Json) -> Holder | None:
        name, namespace = dig(metadata, "labels", NAME_LABEL), dig(metadata, "labels", NAMESPACE_LABEL)
        return Holder("Kustomization", namespace, name) if name and namespace else None
