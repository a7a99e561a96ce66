"""Renders an install or an upgrade with the real helm program, which only reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from kdrift_nb.deployers.helm import Helm
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.location import Location, SourceKind
from kdrift_nb.model.records import Notice
from kdrift_nb.model.values import Json, listed
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Reader
from kdrift_nb.sources.helm import unstable
from kdrift_nb.sources.helm.program import HelmProgram, any_program, program_of_version
from kdrift_nb.sources.helm.recorded_chart import recorded_chart
from kdrift_nb.sources.helm.revisions import SECRETS, Revision, objects_of
from kdrift_nb.sources.helm.values import merged


class Chart(NamedTuple):
    reference: str  # A path, a URL, or a name in a repository.
    version: str | None = None
    repo: str | None = None
    folder: Path | None = None  # Where a relative path starts. None is the working folder.

    @property
    def flags(self) -> list[str]:
        return [f"--{name}={value}" for name, value in (("version", self.version), ("repo", self.repo)) if value]


class KeptValues(Enum):
    """What an upgrade keeps of the deployed release's values."""

    NOTHING = auto()  # --reset-values
    GIVEN = auto()  # --reset-then-reuse-values: those that its user gave.
    ALL = auto()  # --reuse-values: the old chart's defaults too.


@dataclass(frozen=True, repr=False)
class Preview:
    """What to render."""

    chart: Chart | None  # None is the one in the deployed release's record.
    values: Json
    reuse: KeptValues = KeptValues.NOTHING
    program: str | None = None
    major_version: int | None = None  # Of the program to look for. By default it is the release's.
    flags: Sequence[str] = ()
    secrets: Sequence[Any] = ()  # Marked values, to keep out of helm's messages.


class RenderedRelease(NamedTuple):
    release: Json
    location: Location
    objects: list[Json]
    unstable: unstable.Differences
    notices: list[Notice]


def render_install(
    reader: Reader, namespace: str, name: str, preview: Preview, scrub: Callable[[str], str]
) -> RenderedRelease:
    assert preview.chart is not None
    location = Location(SourceKind.INSTALL, f"{namespace}/{name}")
    program, notices = _program(preview, preview.major_version, location)
    helm = HelmProgram(program, reader, namespace, name, SECRETS, scrub)
    chart, flags = preview.chart, ["--skip-crds", *preview.chart.flags, *preview.flags]
    return _rendered(
        lambda: helm.dry_run("install", chart.reference, preview.values, flags, chart.folder),
        location,
        namespace,
        notices,
    )


def render_upgrade(
    reader: Reader, revision: Revision, deployed: Json, preview: Preview, scrub: Callable[[str], str]
) -> RenderedRelease:
    if deployed["namespace"] not in ("", revision.namespace):
        raise KdriftError(
            f"The {revision} is stored in another namespace than {deployed['namespace']!r}, where it is installed. "
            "The helm program cannot preview such a release. Leave out chart and values to audit it as it is deployed."
        )
    location = revision.location._replace(kind=SourceKind.UPGRADE)
    program, notices = _program(preview, preview.major_version or Helm.major_version_of(deployed), location)
    helm = HelmProgram(program, reader, revision.namespace, revision.name, revision.driver, scrub)
    values = merged(deployed["config"], preview.values) if preview.reuse is KeptValues.GIVEN else preview.values
    flags = ["--reuse-values" if preview.reuse is KeptValues.ALL else "--reset-values", *preview.flags]

    def upgrade(chart: Chart) -> RenderedRelease:
        return _rendered(
            lambda: helm.dry_run("upgrade", chart.reference, values, [*flags, *chart.flags], chart.folder),
            location,
            revision.namespace,
            notices,
            deployed["manifest"],
        )

    if preview.chart:
        return upgrade(preview.chart)
    with recorded_chart(helm, revision, deployed) as folder:
        return upgrade(Chart(folder))


def _program(preview: Preview, major: int | None, location: Location) -> tuple[str, list[Notice]]:
    if preview.program or major is None:
        return preview.program or any_program(), []
    if program := program_of_version(major):
        return program, []
    message = (
        f"Release {location.name} is deployed with Helm {major}, and none of helm, helm3 and helm4 on PATH is that. "
        "Another version rendered it, which may give differences of its own."
    )
    return any_program(), [Notice(None, None, Code.RELEASE_STATE, message)]


def _rendered(
    render: Callable[[], Json],
    location: Location,
    namespace: str,
    notices: list[Notice],
    deployed_manifest: str | None = None,
) -> RenderedRelease:
    release = render()
    objects = objects_of(release, location)
    if release["manifest"] == deployed_manifest:  # The deployment was a second render.
        return RenderedRelease(release, location, objects, {}, notices)
    again = objects_of(unstable.rendered_again(render, release), location)
    drawn = unstable.differences_of_renders(objects, again, namespace)
    return RenderedRelease(release, location, objects, drawn, [*notices, *_unstable_notices(drawn, location)])


def _unstable_notices(drawn: unstable.Differences, location: Location) -> list[Notice]:
    if not drawn:
        return []
    message = (
        f"Release {location.name}: the chart gives other values at each render, in {listed(sorted(drawn))}. "
        "They are ignored as unstable, and each upgrade changes them."
    )
    return [Notice(None, None, Code.UNSTABLE_RENDER, message)]
