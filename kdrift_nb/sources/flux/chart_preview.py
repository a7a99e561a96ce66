"""What a commit would change in a HelmRelease whose chart is in Git."""

from functools import partial

from kdrift_nb.deployers.helm import Helm
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.records import Intent
from kdrift_nb.model.values import Json, dig, yaml_safe_json
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction.messages import scrub_message
from kdrift_nb.sources.base import Desired, Loaded
from kdrift_nb.sources.flux.artifact import GitRepository
from kdrift_nb.sources.gitops.application import Application, LoadedApplication, Workspace, reason_of
from kdrift_nb.sources.gitops.charts import TemplateRequest, chart_folders, chart_metadata, render_chart
from kdrift_nb.sources.gitops.rendered import Rendered
from kdrift_nb.sources.gitops.tool import paths_below
from kdrift_nb.sources.helm.revisions import Revision
from kdrift_nb.sources.helm.set_flag import integer_flags
from kdrift_nb.sources.objects import ref_of


def previewed(
    release: Application, revision: Revision, deployed: Loaded, secrets: list[str], workspace: Workspace
) -> LoadedApplication:
    """It has `deployed` itself, unless a revision was asked for the chart's repository, and Flux would upgrade."""
    unchanged = LoadedApplication(release, deployed)
    chart = dig(release.spec, "chart", "spec") or {}
    if not workspace.repositories.has_revisions or dig(chart, "sourceRef", "kind") != "GitRepository":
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
        deploy = Helm.settings_of(record)._replace(unstable_fields=rendered.unstable_fields(body))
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
