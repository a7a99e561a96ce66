"""The objects of one release: as it is deployed, or as an install or an upgrade would leave it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from kdrift_nb.deployers.helm import Helm
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.paths import print_path
from kdrift_nb.model.records import DeploySettings, Intent, Location
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction import secret_objects
from kdrift_nb.redaction.messages import scrub_message, scrub_quoted
from kdrift_nb.redaction.search import Finder
from kdrift_nb.sources.base import Desired, Loaded, Reader, ref_of
from kdrift_nb.sources.helm.chart_files import Chart
from kdrift_nb.sources.helm.hooks_and_crds import crds_of, desired_crds, desired_hooks, hooks_of
from kdrift_nb.sources.helm.preview import Preview, RenderedRelease, crds_of_chart, render_install, render_upgrade
from kdrift_nb.sources.helm.revisions import History, objects_of, release_key
from kdrift_nb.sources.helm.values import values_at


class LoadedRelease(NamedTuple):
    loaded: Loaded
    matched: set[str]  # The `sensitive` paths that named a value.
    chart_version: str | None = None
    undecided: Sequence[str] = ()  # As in `RenderedRelease`.


def load_release(
    reader: Reader,
    history: History,
    sensitive: Sequence[str],
    preview: Preview | None = None,
    chart: Chart | None = None,
) -> LoadedRelease:
    """`chart` is where the deployed chart may be at hand, for the crds/ of its subcharts."""
    revision = history.current
    deployed = revision.open()
    before = objects_of(deployed, revision.location)
    releases = [deployed, *_other_releases(history)] if sensitive else [deployed]
    if preview:
        audited = render_upgrade(reader, revision, deployed, preview, _scrubber(preview, releases, sensitive, before))
    else:
        crds = (chart and crds_of_chart(reader, revision, deployed, chart)) or crds_of(deployed, revision.location)
        audited = RenderedRelease(deployed, revision.location, before, {}, [], crds)
    # Flux may store a release in another namespace than the one that it is installed in.
    namespace = deployed["namespace"] or revision.namespace
    # Helm 3 patches also a release that Helm 4 applied, so a program that the user chose has its say.
    is_chosen = preview is not None and bool(preview.program or preview.major_version)
    as_deployed, as_audited = Helm.settings_of(deployed), Helm.settings_of(audited.release)
    deploy = (as_audited if is_chosen else as_deployed).replaced(chart=as_audited.chart, chart_live=as_deployed.chart)
    found = _desired(audited, before, namespace, deploy) + _dropped(
        audited, before, namespace, deploy, revision.location
    )
    found += desired_crds(audited.crds, audited.location, namespace, deploy, is_install=False)
    if preview and not preview.skips_hooks:
        found += desired_hooks(
            hooks_of(audited.release, audited.location), "upgrade", audited.location, namespace, deploy
        )
    return _loaded(audited, found, releases, sensitive, _state(history))


def load_install(
    reader: Reader, namespace: str, name: str, sensitive: Sequence[str], preview: Preview
) -> LoadedRelease:
    rendered = render_install(reader, namespace, name, preview, _scrubber(preview, [], sensitive, []))
    deploy, location = Helm.settings_of(rendered.release).replaced(chart_live=None), rendered.location
    found = _desired(rendered, [], namespace, deploy)
    found += desired_crds(rendered.crds, location, namespace, deploy, is_install=True)
    if not preview.skips_hooks:
        found += desired_hooks(hooks_of(rendered.release, location), "install", location, namespace, deploy)
    return _loaded(rendered, found, [], sensitive)


def with_settings(loaded: Loaded, **settings: Any) -> Loaded:
    """For the objects of its manifest. Hooks and crds/ go their own way, and give way to other sources."""
    objects = [
        one if one.is_fallback else one._replace(deploy=one.deploy.replaced(**settings)) for one in loaded.objects
    ]
    return loaded._replace(objects=objects)


def pending_error(history: History) -> Loaded:
    """For a release that helm or Terraform upgrades. Flux unlocks its own."""
    newest = history.newest
    if not newest.is_pending or newest is history.current:  # With no deployed revision, it has an error already.
        return Loaded()
    error = (
        f"Revision {newest.number} is {newest.status}, so the next upgrade fails. If helm is still running, audit "
        f"again when it has ended. If it was interrupted, run `helm rollback {newest.name} {history.current.number} "
        f"-n {newest.namespace}`."
    )
    return Loaded.error(release_key(newest.namespace, newest.name, newest.driver), newest.location, error)


def _loaded(
    audited: RenderedRelease, found: list[Desired], releases: list[Json], sensitive: Sequence[str], *more: Loaded
) -> LoadedRelease:
    hidden = _sensitive_values([*releases, audited.release], sensitive)
    hooks = [body for body in hooks_of(audited.release, audited.location) if ref_of(body).gvk.is_secret]
    own = Loaded(found, notices=audited.notices, secrets=list(hidden.values()), unaudited=hooks)
    loaded = Loaded.joined([own, *more])
    return LoadedRelease(loaded, set(hidden), dig(audited.release, "chart", "metadata", "version"), audited.undecided)


def _other_releases(history: History) -> Iterator[Json]:
    """What a failed upgrade wrote is live too, and so may be any older value."""
    for revision in history.revisions:
        if revision is not history.current:
            with contextlib.suppress(KdriftError):
                yield revision.open()


def _sensitive_values(releases: list[Json], paths: Sequence[str]) -> dict[str, list[Any]]:
    layers = [layer for release in releases for layer in (release.get("config"), dig(release, "chart", "values"))]
    found = {path: [value for layer in layers for value in values_at(layer, path)] for path in paths}
    return {path: values for path, values in found.items() if values}


def _scrubber(
    preview: Preview, releases: list[Json], sensitive: Sequence[str], deployed: list[Json]
) -> Callable[[str], str]:
    """For helm's error messages."""
    marked = [*preview.secrets, *_sensitive_values([*releases, {"config": preview.values}], sensitive).values()]
    in_secrets = [value for body in deployed if ref_of(body).gvk.is_secret for value in secret_objects.values_of(body)]
    return lambda message: scrub_quoted(Finder(in_secrets).scrub(scrub_message(message, marked)))


def _by_key(bodies: list[Json], namespace: str) -> dict[str, Json]:
    return {str(ref_of(body, namespace)): body for body in bodies}


def _desired(audited: RenderedRelease, before: list[Json], namespace: str, deploy: DeploySettings) -> list[Desired]:
    deployed, found = _by_key(before, namespace), []
    for body in audited.objects:
        key = str(ref_of(body, namespace))
        # An object whose name is drawn anew is a new object, which is no matter of its values.
        paths = sorted(print_path(path) for path in audited.unstable.get(key, ()) if path)
        settings = deploy.replaced(unstable_fields=tuple(paths) or None)
        found.append(Desired.of(body, audited.location, namespace, deploy=settings, previous=deployed.get(key)))
    return found


def _dropped(
    audited: RenderedRelease, before: list[Json], namespace: str, deploy: DeploySettings, deployed_at: Location
) -> list[Desired]:
    kept = _by_key(audited.objects, namespace)
    dropped = (
        body for key, body in _by_key(before, namespace).items() if key not in kept and key not in audited.undecided
    )
    return [Desired.of(body, deployed_at, namespace, intent=Intent.DROPPED, deploy=deploy) for body in dropped]


def _state(history: History) -> Loaded:
    newest, current = history.newest, history.current
    release = f"Release {current.namespace}/{current.name}"
    if current.status != "deployed":
        message = (
            f"{release} has no deployed revision. Revision {current.number}, which is {current.status}, is audited."
        )
    elif newest is not current:
        message = (
            f"{release}: revision {newest.number} is {newest.status}, so the deployed {current.number} is audited."
        )
    else:
        return Loaded()
    if newest.is_pending:
        message += " Helm refuses to upgrade until it is rolled back."
    warning = Loaded.warning(Code.RELEASE_STATE, message)
    if current.status == "deployed":
        return warning
    key = release_key(current.namespace, current.name, current.driver)
    return Loaded.joined([warning, Loaded.error(key, current.location, message)])
