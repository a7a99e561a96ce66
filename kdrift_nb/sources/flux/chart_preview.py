"""What a commit would change in a HelmRelease whose chart is in Git."""

from functools import partial

from kdrift_nb.deployers.helm import Helm
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.records import Intent
from kdrift_nb.model.values import Json, dig, yaml_safe_json
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction.messages import scrub_message
from kdrift_nb.sources.base import Desired, Loaded
from kdrift_nb.sources.flux.artifact import GitRepository, commit_in
from kdrift_nb.sources.gitops.application import Application, Workspace, reason_of
from kdrift_nb.sources.gitops.charts import Release, chart_metadata, render_chart
from kdrift_nb.sources.gitops.rendered import Rendered
from kdrift_nb.sources.helm.revisions import Revision
from kdrift_nb.sources.helm.set_flag import integer_flags
from kdrift_nb.sources.objects import ref_of


def previewed(
    release: Application, revision: Revision, deployed: Loaded, secrets: list[str], workspace: Workspace
) -> Loaded:
    """`deployed` itself, unless a revision was asked for the chart's repository."""
    chart = dig(release.spec, "chart", "spec") or {}
    if not workspace.repositories.has_revisions or dig(chart, "sourceRef", "kind") != "GitRepository":
        return deployed
    try:
        repository = GitRepository.named_by(chart["sourceRef"], release.ref.namespace, workspace)
        fetched = commit_in(dig(repository.body, "status", "artifact", "revision"))
        if not (ref := workspace.repositories.previewed(repository.url, fetched)):
            return deployed
        export, record = workspace.repositories.export(repository.url, fetched, ref), revision.open()
        folder, version = export.folder(chart["chart"]), dig(record, "chart", "metadata", "version")
        if (
            chart.get("reconcileStrategy") != "Revision"
            and str(chart_metadata(export, folder).get("version")) == version
        ):
            message = (
                f"is compared as deployed: Flux upgrades it only for a new chart version, and {ref} has {version} too."
            )
            return Loaded.joined([deployed, release.warning(Code.NOT_COMPARED, message)])
        if release.spec.get("postRenderers") or chart.get("valuesFiles"):
            raise KdriftError("A chart with postRenderers or valuesFiles cannot be previewed.")
        settings = Release(
            name=record["name"],
            namespace=record["namespace"],
            capabilities=workspace.capabilities(),
            flags=["--is-upgrade", "--no-hooks", "--values=-", *integer_flags(record["config"])],
            stdin=yaml_safe_json(record["config"]),
            scrub=partial(scrub_message, values=secrets),
        )
        return _upgraded(release, record, deployed, render_chart(export, folder, settings))
    except (KdriftError, OSError) as error:
        return Loaded.joined([deployed, release.error(f"{reason_of(error)} Its objects are compared as deployed.")])


def _upgraded(release: Application, record: Json, deployed: Loaded, rendered: Rendered) -> Loaded:
    before = {str(one.ref): one for one in deployed.objects if one.intent is Intent.DECLARED}
    objects = [one for one in deployed.objects if one.intent is not Intent.DECLARED]
    for body in rendered.objects:
        earlier = before.pop(str(ref_of(body, record["namespace"])), None)
        deploy = Helm.settings_of(record)._replace(unstable_fields=rendered.unstable_fields(body))
        labelled = _post_rendered(body, release)
        objects.append(
            Desired.of(
                labelled, release.location, record["namespace"], deploy=deploy, previous=earlier and earlier.body
            )
        )
    objects += [one._replace(intent=Intent.DROPPED) for one in before.values()]
    return Loaded.joined([deployed._replace(objects=objects), rendered.warnings(release.location)])


def _post_rendered(body: Json, release: Application) -> Json:
    """With the metadata that helm-controller adds."""
    metadata, common = dict(body["metadata"]), release.spec.get("commonMetadata") or {}
    own = {"helm.toolkit.fluxcd.io/name": release.ref.name, "helm.toolkit.fluxcd.io/namespace": release.ref.namespace}
    for section, added in (("labels", (common.get("labels") or {}) | own), ("annotations", common.get("annotations"))):
        if added and isinstance(given := metadata.get(section) or {}, dict):
            metadata[section] = given | added
    return body | {"metadata": metadata}
