"""`kd.argocd`."""

from collections.abc import Iterator
from dataclasses import dataclass

from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.values import dig
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.argocd.application import ApplicationLoader
from kdrift_nb.sources.argocd.settings import IN_CLUSTER, Settings
from kdrift_nb.sources.base import Loaded, Source
from kdrift_nb.sources.gitops.application import Application, Workspace
from kdrift_nb.sources.gitops.repositories import Repo, Revision, Wanted
from kdrift_nb.sources.gitops.source import GitOpsSource

APPLICATION = Gvk("argoproj.io", "v1alpha1", "Application")


def argocd(
    name: str | None = None,
    namespace: str | None = "argocd",
    *,
    repo: Repo | None = None,
    revision: Revision | None = None,
    enable_resources: bool = True,
) -> Source:
    """The objects of one Argo CD Application, or of all.

    Parameters
    ----------
    namespace : where the Applications are. None looks in every namespace.
    repo : a local clone, or a dict of URL to clone. Without one, what the cluster keeps is compared.
    revision : a Git ref to preview, or a dict of URL to ref. The default is the commit that was last synced.

    >>> import kdrift_nb as kd
    >>> source = kd.argocd("shop", repo="~/deploy", revision="HEAD")  # Nothing is read until kd.collect(source).
    """
    return _ArgoCd.of(name, namespace, Wanted.of(repo, revision), enable_resources=enable_resources)


@dataclass(frozen=True)
class _ArgoCd(GitOpsSource):
    kinds = (APPLICATION,)
    title = "Argo CD Applications"

    def load_applications(self, applications: list[Application], workspace: Workspace) -> Loaded:
        namespaces = sorted(set(map(_controller_namespace, applications)))
        settings = {namespace: Settings.read(workspace.reader, namespace) for namespace in namespaces}

        def load(application: Application) -> Loaded:
            if not _is_for_this_cluster(application):
                return application.error("It deploys to another cluster, which this audit does not read.")
            loader = ApplicationLoader(application, settings[_controller_namespace(application)], workspace)
            return Loaded.joined([*_state(application), loader.load()])

        return Loaded.joined([*(one.problem for one in settings.values()), workspace.load_each(load, applications)])


def _controller_namespace(application: Application) -> str:
    return application.status.get("controllerNamespace") or application.ref.namespace


def _is_for_this_cluster(application: Application) -> bool:
    destination = application.spec.get("destination") or {}
    if server := destination.get("server"):
        return str(server).rstrip("/") == IN_CLUSTER
    return destination.get("name") == "in-cluster"


def _state(application: Application) -> Iterator[Loaded]:
    if str(dig(application.body, "metadata", "annotations", "argocd.argoproj.io/skip-reconcile")).lower() == "true":
        yield application.warning(Code.RELEASE_STATE, "is not reconciled, so Argo CD neither sees nor undoes drift.")
    if (phase := dig(application.status, "operationState", "phase")) not in (None, "Succeeded"):
        yield application.warning(
            Code.RELEASE_STATE, f"has a sync in the phase {phase}, so some objects may be of another commit."
        )
