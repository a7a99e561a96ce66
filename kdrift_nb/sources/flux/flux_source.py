"""`kd.flux`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kdrift_nb.deployers.flux import inventory_of
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction.messages import scrub_message, scrub_quoted
from kdrift_nb.sources.base import Loaded, Source
from kdrift_nb.sources.flux.artifact import source_of
from kdrift_nb.sources.flux.flux_tool import FluxTool
from kdrift_nb.sources.flux.helm_releases import HELM_RELEASE
from kdrift_nb.sources.flux.kustomizations import KUSTOMIZATION, find_labelled
from kdrift_nb.sources.flux.release_values import secret_values
from kdrift_nb.sources.flux.variables import Variables
from kdrift_nb.sources.gitops.addresses import Fetch
from kdrift_nb.sources.gitops.applications import Application
from kdrift_nb.sources.gitops.gitops_source import GitOpsSource
from kdrift_nb.sources.gitops.repositories import Repo, Revision, Wanted
from kdrift_nb.sources.gitops.workspace import Scope, Workspace

_WAITING = ("DependencyNotReady", "Progressing", "Suspended")  # Reasons of Ready=False that tell of no failure.


def flux(
    name: str | None = None,
    namespace: str | None = None,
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
    """The objects of the Flux Kustomization or HelmRelease of this name, or of all.

    Parameters
    ----------
    name : that of one Kustomization or HelmRelease. By default all are audited.
    namespace : where the Kustomizations and HelmReleases are. None looks in every namespace.
    all_namespaces : looks in every namespace, whatever `namespace` is.
    repo : a local clone, or a dict of URL to clone. Without one, a Kustomization's objects have no desired values.
    revision : a Git ref to preview, or a dict of URL to ref. The default is the commit that was last applied.
    fetch : True fetches charts, artifacts and remote bases from the URLs that the cluster's applications use. A list
        of the starts of URLs allows these too, and False fetches nothing.
    exclude : globs of NAME or NAMESPACE/NAME. These applications are left out, as `untracked`.
    hub : the context of the cluster that has the applications, where that is not the audited one.
    destination : the name or URL by which they know the audited cluster. Those for other clusters are left out.
    enable_resources : False only lists the objects, as `untracked`.

    >>> import kdrift_nb as kd
    >>> print(kd.flux("apps", "flux-system", repo="~/fleet").label)  # Nothing is read until kd.collect.
    Flux Kustomizations or HelmReleases named 'apps'
    """
    return _FluxSource.of(
        name,
        None if all_namespaces else namespace,
        Wanted.of(repo, revision),
        Scope.of(fetch, exclude, hub, destination),
        enable_resources=enable_resources,
    )


@dataclass(frozen=True)
class _FluxSource(GitOpsSource):
    kinds = (KUSTOMIZATION, HELM_RELEASE)
    tool = FluxTool
    title = "Flux Kustomizations or HelmReleases"

    def states(self, applications: list[Application], tool: FluxTool) -> Loaded:
        workspace, reader = tool.workspace, tool.workspace.audited.reader
        parts = reader.in_parallel(lambda one: Loaded.joined(_state(one, workspace)), applications)
        if kustomizations := [one for one in applications if one.ref.gvk.kind == KUSTOMIZATION.kind]:
            namespaces = {ref.namespace for one in kustomizations for ref in inventory_of(one.body)} - {""}
            labelled = find_labelled(reader, sorted(namespaces))
            tool.labelled = labelled.by_mark
            parts += labelled.problems(kustomizations)
        return Loaded.joined(parts)


def _state(application: Application, workspace: Workspace) -> Iterator[Loaded]:
    if failed := _failed_condition(application):
        said = _quoted(failed, application, workspace)
        yield application.failure("its last reconciliation failed", f"has failed with {failed.get('reason')}.{said}")
    elif not application.spec.get("suspend"):
        yield from _of_its_source(application, workspace)
    ready = application.condition("Ready")
    status = application.status
    applied, attempted = status.get("lastAppliedRevision"), status.get("lastAttemptedRevision")
    if application.spec.get("suspend"):
        yield application.warning(Code.RELEASE_STATE, "is suspended, so Flux neither applies changes nor undoes drift.")
    elif failed:
        return
    elif ready.get("reason") == "DependencyNotReady":
        yield application.warning(Code.RELEASE_STATE, "waits for a dependency, so Flux applies nothing for it yet.")
    elif applied and attempted not in (None, applied):
        yield application.warning(
            Code.RELEASE_STATE, f"has not finished applying {attempted}, so some objects may be of that commit."
        )
    elif status.get("observedGeneration", -1) > 0 and status["observedGeneration"] != dig(
        application.body, "metadata", "generation"
    ):
        yield application.warning(Code.RELEASE_STATE, "has settings that Flux has not applied yet.")
    elif ready.get("status") not in (None, "True"):
        yield application.warning(Code.RELEASE_STATE, "is being reconciled, so some objects may be about to change.")


def _failed_condition(flux_object: Application) -> Json:
    """Empty unless its last reconciliation failed."""
    ready, stalled = flux_object.condition("Ready"), flux_object.condition("Stalled")
    if ready.get("status") == "False" and ready.get("reason") not in _WAITING:
        return ready
    return stalled if stalled.get("status") == "True" else {}


def _of_its_source(application: Application, workspace: Workspace) -> Iterator[Loaded]:
    """While a source cannot be fetched, its last artifact is applied again and again, and that succeeds."""
    ref = source_of(application)
    try:
        body = workspace.today.get(ref) if ref else None
    except Unreadable:
        return  # Its own conditions still tell of a source that has no artifact.
    if not (ref and body):
        return
    source = Application(ref, body)
    if source.spec.get("suspend"):
        yield application.warning(Code.RELEASE_STATE, f"gets nothing new, since {source.location} is suspended.")
    elif failed := _failed_condition(source):
        said = _quoted(failed, source, workspace)
        yield application.failure(
            "Flux cannot fetch its source",
            f"gets nothing new, since {source.location} has failed with {failed.get('reason')}.{said}",
        )


def _quoted(condition: Json, flux_object: Application, workspace: Workspace) -> str:
    """A message may repeat a value or a variable from a Secret. So it is left out where those cannot be read."""
    try:
        secrets = [*Variables.of(flux_object, workspace.today).secrets, *secret_values(flux_object, workspace.today)]
    except KdriftError as error:
        return f" {error}"
    message = condition.get("message")
    return f" Flux says: {scrub_quoted(scrub_message(message, secrets))}" if message else ""
