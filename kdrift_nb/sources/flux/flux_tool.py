"""Flux's answers to the walk: where a Kustomization or HelmRelease deploys, what it reads, and whose child it is."""

import contextlib
import re

from kdrift_nb.deployers.base import Cascade
from kdrift_nb.deployers.flux import NAME_LABEL, NAMESPACE_LABEL, Flux, inventory_of
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.flux.artifact import GIT_REPOSITORY, OF_A_SOURCE, Sources, source_of
from kdrift_nb.sources.flux.helm_releases import HELM_RELEASE, ReleaseLoader
from kdrift_nb.sources.flux.kustomizations import KUSTOMIZATION, KustomizationLoader
from kdrift_nb.sources.flux.variables import holder_of, holders_of, makers_of
from kdrift_nb.sources.gitops.applications import Application, LoadedApplication
from kdrift_nb.sources.gitops.fetching import RemoteChart
from kdrift_nb.sources.gitops.repositories import Followed
from kdrift_nb.sources.gitops.tool import Tool
from kdrift_nb.sources.gitops.workspace import LOCAL, Workspace

_RESOURCE_SET = Gvk("fluxcd.controlplane.io", "v1", "ResourceSet")
_INPUT_PROVIDER = _RESOURCE_SET._replace(kind="ResourceSetInputProvider")
_MARKS = {
    KUSTOMIZATION: (NAMESPACE_LABEL, NAME_LABEL),
    HELM_RELEASE: ("helm.toolkit.fluxcd.io/namespace", "helm.toolkit.fluxcd.io/name"),
    _RESOURCE_SET: ("resourceset.fluxcd.controlplane.io/namespace", "resourceset.fluxcd.controlplane.io/name"),
}
_SERVER = re.compile(r"""\bserver"?:\s*["']?(https?://[^\s"',}]+)""")
_NOT_EXPANDED = "kdrift-nb does not expand a ResourceSet. Review the change by hand, or name it in exclude."


class FluxTool(Tool):
    kinds = (KUSTOMIZATION, HELM_RELEASE, _RESOURCE_SET)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.labelled: dict[str, list[Ref]] = {}  # By the Kustomization that their labels name.

    def as_deployed(self, application: Application) -> LoadedApplication:
        return self._loader(application).as_deployed()

    def preview(self, application: Application) -> LoadedApplication | None:
        workspace, is_set = self.workspace, application.ref.gvk.kind == _RESOURCE_SET.kind
        if is_set or not workspace.site_of(self.destinations(application)):
            is_altered = any(
                workspace.merged.alters(ref, OF_A_SOURCE) for ref in (application.ref, *self.inputs(application))
            )
            if not (is_altered or Sources(application, workspace).may_change()):
                return None
            if is_set:
                raise KdriftError(f"The commit changes what it makes, and {_NOT_EXPANDED}")
        if application.live and self.destinations(application).isdisjoint(self.destinations(application.today)):
            raise KdriftError("The commit sends it to another cluster, and leaves its objects where they are.")
        return self._loader(application).preview()

    def _loader(self, application: Application) -> ReleaseLoader | KustomizationLoader:
        site = self.site_of(application)
        if application.ref.gvk.kind == HELM_RELEASE.kind:
            return ReleaseLoader(application, self.workspace, site)
        labelled = self.labelled.get(application.location.name, []) if site is self.workspace.audited else []
        return KustomizationLoader(application, labelled, self.workspace, site)

    def followed(self, application: Application) -> list[Followed]:
        return Sources(application, self.workspace).followed()

    def destinations(self, application: Application) -> set[str]:
        """Another cluster is known by the name of the object with its kubeconfig, and by the server in that."""
        if not (given := application.spec.get("kubeConfig")):
            return set(LOCAL)
        kind, reference = (
            ("Secret", given["secretRef"]) if "secretRef" in given else ("ConfigMap", given.get("configMapRef"))
        )
        name, namespace = str(dig(reference, "name")), application.ref.namespace
        names = {name, name.removesuffix("-kubeconfig"), f"{namespace}/{name}"}
        if self.workspace.scope.hub and not self.workspace.is_here(names):
            with contextlib.suppress(KdriftError):
                holder = holder_of(Ref(Gvk("", "v1", kind), namespace, name), self.workspace.today)
                data = holder.data if holder else {}
                names |= {url.rstrip("/") for text in data.values() for url in _SERVER.findall(text)}
                names |= {data["address"].rstrip("/")} if "address" in data else set()
        return names

    def members(self, application: Application) -> list[Ref]:
        return inventory_of(application.body)

    def cascade(self, application: Application) -> Cascade:
        if application.ref.gvk.kind == _RESOURCE_SET.kind:
            raise KdriftError(f"The commit deletes it with its objects, and {_NOT_EXPANDED}")
        return Flux().cascade_of(application.body | {"spec": application.spec | {"kubeConfig": None}})

    def parents(self, ref: Ref, metadata: Json) -> list[Ref]:
        named = (Ref(gvk, *(dig(metadata, "labels", label) for label in labels)) for gvk, labels in _MARKS.items())
        return [parent for parent in named if parent.namespace and parent.name]

    def inputs(self, application: Application) -> list[Ref]:
        merged, holders = self.workspace.merged, holders_of(application)
        found = [*Sources(application, self.workspace).behind(source_of(application), merged), *holders]
        found += (maker for ref in holders for maker in makers_of(ref, merged))
        if application.spec.get("inputsFrom"):
            found += merged.written_of(_INPUT_PROVIDER, application.ref.namespace)
        return found

    def note_urls_in_use(self) -> None:
        for kind in ("HelmRepository", "OCIRepository", GIT_REPOSITORY.kind):
            with contextlib.suppress(Unreadable):
                for body in self.workspace.hub.all(GIT_REPOSITORY._replace(kind=kind), "", ""):
                    url, is_insecure = str(dig(body, "spec", "url")), bool(dig(body, "spec", "insecure"))
                    self.workspace.fetcher.note(RemoteChart(url, "", "", is_insecure))
