"""The objects of one HelmRelease, from the record that helm-controller left."""

import contextlib
from collections.abc import Iterator
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.values import dig, scalars
from kdrift_nb.sources.base import Desired, Loaded
from kdrift_nb.sources.flux.chart_preview import previewed
from kdrift_nb.sources.flux.targets import ignores_for
from kdrift_nb.sources.flux.variables import data_of, telling
from kdrift_nb.sources.gitops.application import Application, LoadedApplication, Workspace
from kdrift_nb.sources.gitops.ignores import IgnoredFields, with_ignores
from kdrift_nb.sources.helm.release import load_release
from kdrift_nb.sources.helm.revisions import History, find_releases

_DRIFT_DETECTION = "helm.toolkit.fluxcd.io/driftDetection"


def load_helm_release(release: Application, workspace: Workspace) -> LoadedApplication:
    secrets = telling(list(secret_values(release, workspace)))
    history = _history(release, workspace)
    loaded = load_release(workspace.reader, history, sensitive=()).loaded
    outcome = previewed(release, history.current, loaded, secrets, workspace)
    loaded = outcome.loaded
    parts = [_redeployed(release, history), loaded._replace(objects=[], secrets=secrets)]
    for desired in loaded.objects:
        ref = workspace.live.placed(desired.ref)._replace(gvk=desired.ref.gvk)
        located = desired._replace(ref=ref, location=release.location)
        parts.append(with_ignores(located, _ignores(release, located)))
    return outcome._replace(loaded=Loaded.joined(parts))


def _redeployed(release: Application, history: History) -> Loaded:
    """A record that is newer than Flux's own history is somebody else's, unless Flux is upgrading just now."""
    number, known = history.current.number, release.status["history"][0].get("version") or 0
    is_running = release.condition("Ready").get("status") == "Unknown" and not release.spec.get("suspend")
    if number <= known or is_running:
        return Loaded()
    return release.failure(
        "somebody else deployed it",
        f"last deployed revision {known} of its release, and somebody else has deployed revision {number}. "
        "Its objects are compared with that revision.",
    )


def _history(release: Application, workspace: Workspace) -> History:
    """The status has the release's name, which Flux may have made up and cut short."""
    if not (snapshots := release.status.get("history")):
        raise KdriftError("Flux has not installed it yet.")
    name = snapshots[0]["name"]
    namespace = release.status.get("storageNamespace") or release.spec.get("storageNamespace") or release.ref.namespace
    releases = find_releases(workspace.reader, namespace, name)
    if not releases.installed:
        raise KdriftError(
            f"No record of the Helm release {name} was found in {namespace}. {releases.failure_text}".strip()
        )
    return releases.installed[0]


def secret_values(release: Application, workspace: Workspace) -> Iterator[Any]:
    """All that it takes from Secrets."""
    for reference in release.spec.get("valuesFrom") or ():
        data = data_of(reference, release.ref.namespace, workspace) if reference["kind"] == "Secret" else None
        text = dig(data, reference.get("valuesKey") or "values.yaml") or ""
        yield text.strip()
        if not reference.get("targetPath"):
            with contextlib.suppress(KdriftError):  # Then Flux could not use it either.
                yield from scalars([value for value, _ in parse_documents(text.encode(), reference["name"])])


def _ignores(release: Application, desired: Desired) -> Iterator[IgnoredFields]:
    body = desired.body or {}
    if "disabled" in (dig(body, "metadata", section, _DRIFT_DETECTION) for section in ("labels", "annotations")):
        yield IgnoredFields([""])  # The pointer to the whole object.
    yield from ignores_for(dig(release.spec, "driftDetection", "ignore"), desired.ref, body)
