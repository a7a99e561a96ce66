"""The objects of one HelmRelease: from helm-controller's record, and from its chart where that is in Git."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from kdrift_nb.deployers.base import FORCE
from kdrift_nb.deployers.helm import CORRECTS_DRIFT, Helm
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.records import DeploySettings, Intent
from kdrift_nb.model.values import Json, dig, scalars, yaml_safe_json
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction.messages import scrub_message
from kdrift_nb.sources.base import Desired, Loaded, ref_of
from kdrift_nb.sources.flux.artifact import GitRepository
from kdrift_nb.sources.flux.ignore_targets import ignores_for
from kdrift_nb.sources.flux.variables import data_of, telling
from kdrift_nb.sources.gitops.applications import (
    Application,
    Fate,
    IgnoredFields,
    LoadedApplication,
    Workspace,
    reason_of,
    with_ignores,
)
from kdrift_nb.sources.gitops.rendering import Rendered, TemplateRequest, chart_folders, chart_metadata, render_chart
from kdrift_nb.sources.gitops.tool import paths_below
from kdrift_nb.sources.helm.release import load_release
from kdrift_nb.sources.helm.revisions import History, Revision, find_releases
from kdrift_nb.sources.helm.values import integer_flags

_DRIFT_DETECTION = "helm.toolkit.fluxcd.io/driftDetection"


def load_helm_release(release: Application, workspace: Workspace) -> LoadedApplication:
    secrets = telling(list(secret_values(release, workspace)))
    history = _history(release, workspace)
    loaded = load_release(workspace.reader, history, sensitive=()).loaded
    outcome = _previewed(release, history.current, loaded, secrets, workspace)
    loaded = outcome.loaded
    parts = [_redeployed(release, history), loaded._replace(objects=[], secrets=secrets)]
    for desired in loaded.objects:
        ref = workspace.live.placed(desired.ref)._replace(gvk=desired.ref.gvk)
        located = desired._replace(ref=ref, location=release.location, deploy=_as_upgraded(release, desired.deploy))
        parts.append(with_ignores(located, _ignores(release, located)))
    return outcome._replace(loaded=Loaded.joined(parts))


def _as_upgraded(release: Application, deploy: DeploySettings) -> DeploySettings:
    """The HelmRelease has a say in how its next upgrade writes, beside the release's record."""
    upgrade = release.spec.get("upgrade") or {}
    switches = {FORCE: upgrade.get("force"), CORRECTS_DRIFT: dig(release.spec, "driftDetection", "mode") == "enabled"}
    server_side = {"enabled": True, "disabled": False}.get(str(upgrade.get("serverSideApply")), deploy.server_side)
    return deploy.replaced(
        server_side=server_side, options=tuple(name for name, is_on in switches.items() if is_on) or None
    )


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


def _previewed(
    release: Application, revision: Revision, deployed: Loaded, secrets: list[str], workspace: Workspace
) -> LoadedApplication:
    """It has `deployed` itself, unless a revision was asked for the chart's repository, and Flux would upgrade."""
    unchanged = LoadedApplication(release, deployed)
    chart = dig(release.spec, "chart", "spec") or {}
    is_previewed = workspace.repositories.has_revisions and release.fate is not Fate.DELETED
    if not is_previewed or dig(chart, "sourceRef", "kind") != "GitRepository":
        return unchanged
    try:
        repository = GitRepository.named_by(chart["sourceRef"], release.ref.namespace, workspace)
        if not (ref := workspace.repositories.previewed(repository.url, repository.fetched)):
            return unchanged
        export, record = workspace.repositories.export(repository.url, repository.fetched, ref), revision.open()
        folder, recorded = export.folder(chart["chart"]), dig(record, "chart", "metadata") or {}
        given = chart_metadata(export, folder)
        if given.get("name") != recorded.get("name"):
            raise KdriftError("The commit renames its chart, for which Flux uninstalls the release. Review it by hand.")
        # Flux puts the commit, or a number for the value files, after a `+`.
        version, _, built_from = str(recorded.get("version")).partition("+")
        if str(given.get("version")) in (version, recorded.get("version")):
            is_by_version = chart.get("reconcileStrategy") != "Revision"
            is_current = is_by_version or repository.fetched.startswith(built_from.partition(".")[0])
            if is_current and _is_untouched(chart, repository, workspace):
                return unchanged
            if is_by_version:
                message = (
                    "is compared as deployed: Flux upgrades it only for a new chart version, "
                    f"and {ref} has {version} too."
                )
                return LoadedApplication(
                    release, Loaded.joined([deployed, release.warning(Code.NOT_COMPARED, message)])
                )
        if release.spec.get("postRenderers") or chart.get("valuesFiles"):
            raise KdriftError("A chart with postRenderers or valuesFiles cannot be previewed.")
        settings = TemplateRequest(
            name=record["name"],
            namespace=record["namespace"],
            capabilities=workspace.capabilities(),
            flags=["--is-upgrade", "--no-hooks", "--values=-", *integer_flags(record["config"])],
            stdin=yaml_safe_json(record["config"]),
            scrub=partial(scrub_message, values=secrets),
        )
        return _upgraded(release, record, deployed, render_chart(export, folder, settings))
    except (KdriftError, OSError) as error:
        failed = release.error(f"{reason_of(error)} Its objects are compared as deployed.")
        return LoadedApplication(release, Loaded.joined([deployed, failed]))


def changed_chart_paths(chart: Json, url: str, fetched: str, workspace: Workspace) -> list[str]:
    """The files of a chart in Git that the previewed commit changes. `chart` is the spec of a HelmChart."""
    repositories = workspace.repositories
    export = repositories.export(url, fetched, repositories.previewed(url, fetched))
    folders = chart_folders(export, export.resolved(chart["chart"].lstrip("/"), export.root))
    places = [*map(export.name_of, folders), *(chart.get("valuesFiles") or ())]
    return paths_below(repositories.changed_paths(url, fetched), places)


def _is_untouched(chart: Json, repository: GitRepository, workspace: Workspace) -> bool:
    """False also where the commit that Flux has fetched is not at hand."""
    try:
        return not changed_chart_paths(chart, repository.url, repository.fetched, workspace)
    except KdriftError:
        return False


def _upgraded(release: Application, record: Json, deployed: Loaded, rendered: Rendered) -> LoadedApplication:
    before = {str(one.ref): one for one in deployed.objects if one.intent is Intent.DECLARED}
    objects = [one for one in deployed.objects if one.intent is not Intent.DECLARED]
    as_deployed = Rendered([one.body for one in before.values() if one.body])
    rendered = rendered._replace(objects=[_post_rendered(body, release) for body in rendered.objects])
    for body in rendered.objects:
        earlier = before.pop(str(ref_of(body, record["namespace"])), None)
        deploy = Helm.settings_of(record).replaced(unstable_fields=rendered.unstable_fields(body))
        objects.append(
            Desired.of(body, release.location, record["namespace"], deploy=deploy, previous=earlier and earlier.body)
        )
    objects += [one._replace(intent=Intent.DROPPED) for one in before.values()]
    loaded = Loaded.joined([deployed._replace(objects=objects), rendered.warnings(release.location)])
    return LoadedApplication(release, loaded, rendered, as_deployed)


def _post_rendered(body: Json, release: Application) -> Json:
    """With the metadata that helm-controller adds."""
    metadata, common = dict(body["metadata"]), release.spec.get("commonMetadata") or {}
    own = {"helm.toolkit.fluxcd.io/name": release.ref.name, "helm.toolkit.fluxcd.io/namespace": release.ref.namespace}
    for section, added in (("labels", (common.get("labels") or {}) | own), ("annotations", common.get("annotations"))):
        if added and isinstance(given := metadata.get(section) or {}, dict):
            metadata[section] = given | added
    return body | {"metadata": metadata}
