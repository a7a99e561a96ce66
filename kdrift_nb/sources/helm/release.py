"""The objects of one release: as it is deployed, or as an upgrade would leave it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from kdrift_nb.deployers.helm import Helm
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.location import Location, SourceKind
from kdrift_nb.model.records import DeploySettings, Intent
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction import secret_objects
from kdrift_nb.redaction.finder import Finder
from kdrift_nb.redaction.messages import scrub_message, scrub_quoted
from kdrift_nb.sources.base import Desired, Loaded, Reader
from kdrift_nb.sources.helm import preview
from kdrift_nb.sources.helm.hooks import hooks_and_crds
from kdrift_nb.sources.helm.revisions import History, objects_of, release_key
from kdrift_nb.sources.helm.values import Values, gathered, merged, values_at
from kdrift_nb.sources.objects import ref_of


class Upgrade(NamedTuple):
    chart: str | None
    values: tuple[Values, ...]
    reuse_values: bool


class LoadedRelease(NamedTuple):
    loaded: Loaded
    matched: set[str]  # The `sensitive` paths that named a value.


def load_release(
    reader: Reader, history: History, sensitive: Sequence[str], upgrade: Upgrade | None = None
) -> LoadedRelease:
    revision = history.current
    deployed = revision.open()
    before = objects_of(deployed, revision.location)
    releases = [deployed, *_other_releases(history)] if sensitive else [deployed]
    audited, after, location = deployed, before, revision.location
    if upgrade:
        values = gathered(upgrade.values)
        if upgrade.reuse_values:
            values = merged(deployed["config"], values)
        releases.append({"config": values})
        scrub = _scrubber(list(_sensitive_values(releases, sensitive).values()), before)
        audited = preview.render(reader, revision, deployed, upgrade.chart, values, scrub)
        releases.append(audited)
        location = revision.location._replace(kind=SourceKind.UPGRADE)
        after = objects_of(audited, location)

    hidden = _sensitive_values(releases, sensitive)
    # Flux may store a release in another namespace than the one that it is installed in.
    namespace = deployed["namespace"] or revision.namespace
    found = _desired(before, after, namespace, revision.location, location, Helm.settings_of(deployed))
    parts = [Loaded(found, secrets=list(hidden.values())), _state(history), hooks_and_crds(audited, location)]
    return LoadedRelease(Loaded.joined(parts), set(hidden))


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


def _scrubber(marked: list[Any], deployed: list[Json]) -> Callable[[str], str]:
    """For helm's error messages."""
    in_secrets = [value for body in deployed if ref_of(body).gvk.is_secret for value in secret_objects.values_of(body)]
    return lambda message: scrub_quoted(Finder(in_secrets).scrub(scrub_message(message, marked)))


def _desired(
    before: list[Json],
    after: list[Json],
    namespace: str,
    deployed_at: Location,
    location: Location,
    deploy: DeploySettings,
) -> list[Desired]:
    def key(body: Json) -> str:
        return str(ref_of(body, namespace))

    deployed, kept = {key(body): body for body in before}, set(map(key, after))
    found = [Desired.of(body, location, namespace, deploy=deploy, previous=deployed.get(key(body))) for body in after]
    for body in deployed.values():
        if key(body) not in kept:
            found.append(Desired.of(body, deployed_at, namespace, intent=Intent.DROPPED, deploy=deploy))
    return found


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
    if newest.status.startswith("pending"):
        message += " Helm refuses to upgrade until it is rolled back."
    warning = Loaded.warning(Code.RELEASE_STATE, message)
    if current.status == "deployed":
        return warning
    key = release_key(current.namespace, current.name, current.driver)
    return Loaded.joined([warning, Loaded.error(key, current.location, message)])
