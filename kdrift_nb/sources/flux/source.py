"""`kd.flux`."""

from collections.abc import Iterator
from dataclasses import dataclass

from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.values import dig
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded, Source
from kdrift_nb.sources.flux.helm_release import load_helm_release
from kdrift_nb.sources.flux.kustomization import KustomizationLoader, inventory_of
from kdrift_nb.sources.flux.labelled import Labelled, find_labelled
from kdrift_nb.sources.gitops.application import Application, Workspace
from kdrift_nb.sources.gitops.repositories import Repo, Revision, Wanted
from kdrift_nb.sources.gitops.source import GitOpsSource

KUSTOMIZATION = Gvk("kustomize.toolkit.fluxcd.io", "v1", "Kustomization")
HELM_RELEASE = Gvk("helm.toolkit.fluxcd.io", "v2", "HelmRelease")


def flux(
    name: str | None = None,
    namespace: str | None = None,
    *,
    repo: Repo | None = None,
    revision: Revision | None = None,
    enable_resources: bool = True,
) -> Source:
    """The objects of the Flux Kustomization or HelmRelease of this name, or of all.

    Parameters
    ----------
    namespace : where the Kustomizations and HelmReleases are. None looks in every namespace.
    repo : a local clone, or a dict of URL to clone. Without one, a Kustomization's objects have no desired values.
    revision : a Git ref to preview, or a dict of URL to ref. The default is the commit that was last applied.

    >>> import kdrift_nb as kd
    >>> source = kd.flux("apps", "flux-system", repo="~/fleet")  # Nothing is read until kd.collect(source).
    """
    return _Flux.of(name, namespace, Wanted.of(repo, revision), enable_resources=enable_resources)


@dataclass(frozen=True)
class _Flux(GitOpsSource):
    kinds = (KUSTOMIZATION, HELM_RELEASE)
    title = "Flux Kustomizations or HelmReleases"

    def load_applications(self, applications: list[Application], workspace: Workspace) -> Loaded:
        labelled = Labelled({}, Loaded())
        if kustomizations := [one for one in applications if one.ref.gvk.kind == KUSTOMIZATION.kind]:
            namespaces = {ref.namespace for one in kustomizations for ref in inventory_of(one)} - {""}
            labelled = find_labelled(workspace.reader, sorted(namespaces))

        def load(application: Application) -> Loaded:
            if application.spec.get("kubeConfig"):
                return application.error("It deploys to another cluster, which this audit does not read.")
            if application.ref.gvk.kind == HELM_RELEASE.kind:
                return load_helm_release(application, workspace)
            return KustomizationLoader(
                application, labelled.by_mark.get(application.location.name, []), workspace
            ).load()

        states = (warning for application in applications for warning in _state(application))
        return Loaded.joined([labelled.problem, *states, workspace.load_each(load, applications)])


def _state(application: Application) -> Iterator[Loaded]:
    status = application.status
    applied, attempted = status.get("lastAppliedRevision"), status.get("lastAttemptedRevision")
    if application.spec.get("suspend"):
        yield application.warning(Code.RELEASE_STATE, "is suspended, so Flux neither applies changes nor undoes drift.")
    elif applied and attempted not in (None, applied):
        yield application.warning(
            Code.RELEASE_STATE, f"has not finished applying {attempted}, so some objects may be of that commit."
        )
    elif status.get("observedGeneration", -1) > 0 and status["observedGeneration"] != dig(
        application.body, "metadata", "generation"
    ):
        yield application.warning(Code.RELEASE_STATE, "has settings that Flux has not applied yet.")
