"""`kd.argocd`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kdrift_nb.model.values import dig, members
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction.messages import scrub_message, scrub_quoted
from kdrift_nb.sources.argocd.argocd_tool import ArgoCdTool, controller_namespace
from kdrift_nb.sources.argocd.settings import APPLICATION, sources_in
from kdrift_nb.sources.base import Loaded, Source
from kdrift_nb.sources.gitops.addresses import Fetch
from kdrift_nb.sources.gitops.applications import Application
from kdrift_nb.sources.gitops.gitops_source import GitOpsSource
from kdrift_nb.sources.gitops.repositories import Repo, Revision, Wanted
from kdrift_nb.sources.gitops.workspace import Scope

_SYNC_FAILED = "its last sync failed"
_CANNOT_RENDER = "Argo CD cannot render it"
# By the type of a condition. Argo CD takes every type that ends in "Error" for one.
_FAILURES = {
    "ComparisonError": _CANNOT_RENDER,
    "InvalidSpecError": _CANNOT_RENDER,
    "SyncError": _SYNC_FAILED,
    "DeletionError": "Argo CD cannot delete it",
}


def argocd(
    name: str | None = None,
    namespace: str | None = "argocd",
    *,
    all_namespaces: bool = False,
    repo: Repo | None = None,
    revision: Revision | None = None,
    fetch: Fetch = True,
    exclude: Iterable[str] = (),
    hub: str | None = None,
    destination: str | None = None,
    enable_resources: bool = True,
) -> Source:
    """The objects of one Argo CD Application, or of all.

    Parameters
    ----------
    name : that of one Application. By default all are audited.
    namespace : where the Applications are. None looks in every namespace.
    all_namespaces : looks in every namespace, whatever `namespace` is.
    repo : a local clone, or a dict of URL to clone. Without one, what the cluster keeps is compared.
    revision : a Git ref to preview, or a dict of URL to ref. The default is the commit that was last synced.
    fetch : True fetches charts, artifacts and remote bases from the URLs that the cluster's applications use. A list
        of the starts of URLs allows these too, and False fetches nothing.
    exclude : globs of NAME or NAMESPACE/NAME. These applications are left out, as `untracked`.
    hub : the context of the cluster that has the applications, where that is not the audited one.
    destination : the name or URL by which they know the audited cluster. Those for other clusters are left out.
    enable_resources : False only lists the objects, as `untracked`.

    >>> import kdrift_nb as kd
    >>> print(kd.argocd("shop", repo="~/deploy", revision="HEAD").label)  # Nothing is read until kd.collect.
    Argo CD Applications named 'shop'
    """
    return _ArgoCdSource.of(
        name,
        None if all_namespaces else namespace,
        Wanted.of(repo, revision),
        Scope.of(fetch, exclude, hub, destination),
        enable_resources=enable_resources,
    )


@dataclass(frozen=True)
class _ArgoCdSource(GitOpsSource):
    kinds = (APPLICATION,)
    tool = ArgoCdTool
    title = "Argo CD Applications"

    def states(self, applications: list[Application], tool: ArgoCdTool) -> Loaded:
        tool.controller_namespaces = sorted(set(map(controller_namespace, applications)))
        problems = [tool.settings(namespace).problem for namespace in tool.controller_namespaces]
        return Loaded.joined([*problems, *(state for one in applications for state in _state(one))])


def _state(application: Application) -> Iterator[Loaded]:
    if str(dig(application.body, "metadata", "annotations", "argocd.argoproj.io/skip-reconcile")).lower() == "true":
        yield application.warning(Code.RELEASE_STATE, "is not reconciled, so Argo CD neither sees nor undoes drift.")
    operation = application.status.get("operationState") or {}
    phase = operation.get("phase")
    errors = [one for one in application.status.get("conditions") or () if str(one.get("type")).endswith("Error")]
    if phase in ("Failed", "Error"):
        said = _quoted(operation.get("message"), application)
        yield application.failure(_SYNC_FAILED, f"has a sync in the phase {phase}, so it is not fully deployed.{said}")
    elif phase not in (None, "Succeeded"):
        yield application.warning(
            Code.RELEASE_STATE, f"has a sync in the phase {phase}, so some objects may be of another commit."
        )
    elif not errors and dig(application.status, "sync", "status") == "OutOfSync":
        yield application.warning(Code.RELEASE_STATE, "is OutOfSync: Argo CD finds that Git and the cluster differ.")
    for condition in sorted(errors, key=lambda one: str(one["type"])):
        why = _FAILURES.get(condition["type"], "Argo CD reports an error")
        said = _quoted(condition.get("message"), application)
        yield application.failure(why, f"has the condition {condition['type']}: {why}.{said}")


def _quoted(message: str | None, application: Application) -> str:
    """The message of a failed render repeats helm's command line, with the value of each parameter."""
    parameters = (
        one for source in sources_in(application.spec) for _, one in members(dig(source, "helm", "parameters"))
    )
    values = [dig(parameter, "value") for parameter in parameters]
    return f" Argo CD says: {scrub_quoted(scrub_message(message, values))}" if message else ""
