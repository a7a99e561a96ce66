"""The objects of one release: as it is deployed, or as an install or an upgrade would leave it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from kdrift_nb.deployers.helm import Helm
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.paths import print_path
from kdrift_nb.model.records import DeploySettings, Intent, Location
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction import secret_objects
from kdrift_nb.redaction.messages import scrub_message, scrub_quoted
from kdrift_nb.redaction.search import Finder
from kdrift_nb.sources.base import Desired, Loaded, Reader, ref_of
from kdrift_nb.sources.helm.preview import Preview, RenderedRelease, render_install, render_upgrade
from kdrift_nb.sources.helm.revisions import History, objects_of, release_key
from kdrift_nb.sources.helm.values import values_at


class LoadedRelease(NamedTuple):
    loaded: Loaded
    matched: set[str]  # The `sensitive` paths that named a value.
    chart_version: str | None = None


def load_release(
    reader: Reader, history: History, sensitive: Sequence[str], preview: Preview | None = None
) -> LoadedRelease:
    revision = history.current
    deployed = revision.open()
    before = objects_of(deployed, revision.location)
    releases = [deployed, *_other_releases(history)] if sensitive else [deployed]
    audited = RenderedRelease(deployed, revision.location, before, {}, [])
    if preview:
        audited = render_upgrade(reader, revision, deployed, preview, _scrubber(preview, releases, sensitive, before))
    # Flux may store a release in another namespace than the one that it is installed in.
    namespace = deployed["namespace"] or revision.namespace
    # Helm 3 patches also a release that Helm 4 applied, so a program that the user chose has its say.
    is_chosen = preview is not None and bool(preview.program or preview.major_version)
    deploy = Helm.settings_of(audited.release if is_chosen else deployed)
    found = _desired(audited, before, namespace, deploy) + _dropped(
        audited, before, namespace, deploy, revision.location
    )
    return _loaded(audited, found, releases, sensitive, _state(history))


def load_install(
    reader: Reader, namespace: str, name: str, sensitive: Sequence[str], preview: Preview
) -> LoadedRelease:
    rendered = render_install(reader, namespace, name, preview, _scrubber(preview, [], sensitive, []))
    return _loaded(rendered, _desired(rendered, [], namespace, Helm.settings_of(rendered.release)), [], sensitive)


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
    own = Loaded(found, notices=audited.notices, secrets=list(hidden.values()))
    loaded = Loaded.joined([own, *more, _hooks_and_crds(audited.release, audited.location)])
    return LoadedRelease(loaded, set(hidden), dig(audited.release, "chart", "metadata", "version"))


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
    dropped = (body for key, body in _by_key(before, namespace).items() if key not in kept)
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


def _hooks_and_crds(release: Json, location: Location) -> Loaded:
    """What a release has beside its manifest. Helm does not keep these objects up to date, so they are not compared."""
    hooks = [hook for _, hook in members(release.get("hooks"))]
    files = [str(dig(file, "name")) for _, file in members(release["chart"].get("files"))]
    crds = [name for name in files if name.startswith("crds/") and name.endswith((".yaml", ".yml", ".json"))]
    counts = []
    if hooks:
        counts.append("1 hook or test" if len(hooks) == 1 else f"{len(hooks)} hooks and tests")
    if crds:
        counts.append("1 file in crds/" if len(crds) == 1 else f"{len(crds)} files in crds/")
    if not counts:
        return Loaded()
    warning = Loaded.warning(Code.NOT_COMPARED, f"Release {location.name}: not compared are {', and '.join(counts)}.")
    return warning._replace(unaudited=list(_secrets_among(hooks, location)))


def _secrets_among(hooks: list[Json], location: Location) -> Iterator[Json]:
    for hook in hooks:
        if dig(hook, "kind") == "Secret":
            with contextlib.suppress(KdriftError):
                yield from objects_of({"manifest": str(hook.get("manifest"))}, location)
