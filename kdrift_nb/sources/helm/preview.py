"""Renders an install or an upgrade with the real helm program, and finds the values that it cannot foretell."""

import base64
import contextlib
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from kdrift_nb.deployers.helm import Helm, kinds_defined_by
from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.io.files import as_text
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.records import Location, Notice, SourceKind
from kdrift_nb.model.values import Json, dig, is_same, listed, members, scalars
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Reader, ref_of
from kdrift_nb.sources.helm.chart_files import Chart, at_hand, unpack_chart
from kdrift_nb.sources.helm.program import HelmProgram, any_program, program_of_version
from kdrift_nb.sources.helm.revisions import SECRETS, Revision, objects_of
from kdrift_nb.sources.helm.unknown_values import STAND_IN_TYPES, has_unknown, with_stand_ins, with_unknown_at
from kdrift_nb.sources.helm.values import from_documents, merged
from kdrift_nb.sources.links import check_chart

Differences = dict[str, set[FieldPath]]  # By resource key. An object that only one side has differs at the empty path.
TAKE_OWNERSHIP = "--take-ownership"
_VARIES = re.compile(rb"\b(lookup|Capabilities|IsInstall|IsUpgrade|Revision|tpl)\b")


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
    post_renderer: Sequence[str] | None = None  # Its command. None where it is not known whether the release has one.
    new_kinds: Sequence[Gvk] = ()  # Those that the same change defines before it gets to this release.
    skips_crds: bool = False
    skips_hooks: bool = False


class RenderedRelease(NamedTuple):
    release: Json
    location: Location
    objects: list[Json]
    unstable: Differences
    notices: list[Notice]
    crds: Sequence[Json] = ()
    undecided: Sequence[str] = ()  # The objects that are there or not, by a value that is known only after apply.


def render_install(
    reader: Reader, namespace: str, name: str, preview: Preview, scrub: Callable[[str], str]
) -> RenderedRelease:
    assert preview.chart is not None
    location = Location(SourceKind.INSTALL, f"{namespace}/{name}")
    program, notices = _program(preview, preview.major_version, location)
    helm = HelmProgram(program, "install", reader, namespace, name, SECRETS, scrub)
    with at_hand(preview.chart, helm) as chart:
        return _Rendering(helm, chart, preview, location, {}).done(preview.values, notices)


def render_upgrade(
    reader: Reader, revision: Revision, deployed: Json, preview: Preview, scrub: Callable[[str], str]
) -> RenderedRelease:
    if deployed["namespace"] not in ("", revision.namespace):
        raise KdriftError(
            f"The {revision} is stored in another namespace than {deployed['namespace']!r}, where it is installed. "
            "The helm program cannot preview such a release. Leave out chart and values to audit it as it is deployed."
        )
    location = revision.location.replaced(kind=SourceKind.UPGRADE)
    program, notices = _program(preview, preview.major_version or Helm.major_version_of(deployed), location)
    helm = HelmProgram(program, "upgrade", reader, revision.namespace, revision.name, revision.driver, scrub)
    values = merged(deployed["config"], preview.values) if preview.reuse is KeptValues.GIVEN else preview.values
    if preview.chart and preview.post_renderer is None and not notices and _was_post_rendered(helm, revision, deployed):
        raise KdriftError(
            f"The {revision} went through a post-renderer, and its preview needs that too. Name the program as "
            "post_renderer (--post-renderer). If the upgrade is to have none, name `cat`."
        )
    with at_hand(preview.chart, helm) if preview.chart else _recorded_chart(helm, revision, deployed, preview) as chart:
        return _Rendering(helm, chart, preview, location, deployed).done(values, notices)


def crds_of_chart(reader: Reader, revision: Revision, deployed: Json, chart: Chart) -> list[Json] | None:
    """With its subcharts'. None unless the chart is on this machine, in the version that is deployed."""
    helm = HelmProgram(any_program(), "upgrade", reader, revision.namespace, revision.name, revision.driver, str)
    with contextlib.suppress(KdriftError):
        if chart.path and dig(deployed["chart"], "metadata", "dependencies"):
            check_chart(chart.path)
            metadata = from_documents(parse_documents(helm.run("show", "chart", "--", str(chart.path)), ""), "")
            if metadata.get("version") == deployed["chart"]["metadata"].get("version"):
                return helm.crds(str(chart.path), deployed["config"])
    return None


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


class _Rendering(NamedTuple):
    helm: HelmProgram
    chart: str
    preview: Preview
    location: Location
    deployed: Json  # Empty for an install.

    def done(self, values: Json, notices: list[Notice]) -> RenderedRelease:
        errors = []
        for stand_in in STAND_IN_TYPES if has_unknown(values) else STAND_IN_TYPES[:1]:
            first, other = (
                with_stand_ins(values, self.deployed.get("config"), stand_in, number) for number in (101, 102)
            )
            try:
                found = self._with_values(first, other if has_unknown(values) else None)
            except KdriftError as error:
                errors.append(error)
                continue
            return found._replace(notices=[*notices, *_unstable_notices(found.unstable, self.location)])
        raise errors[0]

    def _with_values(self, values: Json, other_stand_ins: Json | None) -> RenderedRelease:
        preview, namespace = self.preview, self.helm.namespace
        crds = [] if preview.skips_crds else self.helm.crds(self.chart, values)
        coming = [*preview.new_kinds, *(() if self.deployed else kinds_defined_by(crds))]
        served = set(self.helm.reader.api_versions()) if coming else set()
        new_kinds = sorted({gvk for gvk in coming if str(gvk) not in served})
        release = self.release(values, new_kinds)
        objects = objects_of(release, self.location)
        if new_kinds and TAKE_OWNERSHIP not in preview.flags:
            self._check_ownership(objects)
        drawn: Differences = {}
        if release["manifest"] != self.deployed.get("manifest"):  # Else the deployment was a second render.
            again = _rendered_again(lambda: self.release(values, new_kinds), release)
            drawn = differences_of_renders(objects, objects_of(again, self.location), namespace)
        found = RenderedRelease(release, self.location, objects, drawn, [], crds)
        if other_stand_ins is None:
            return found
        others = objects_of(self.release(other_stand_ins, new_kinds), self.location)
        differing = differences_of_renders(objects, others, namespace)
        depending = {key: paths - drawn.get(key, set()) for key, paths in differing.items()}
        undecided = sorted(key for key, paths in depending.items() if () in paths)
        by_key = {str(ref_of(body, namespace)): body for body in objects}
        objects = [
            with_unknown_at(body, depending.get(key, set())) for key, body in by_key.items() if key not in undecided
        ]
        return found._replace(objects=objects, undecided=undecided)

    def release(self, values: Json, new_kinds: Sequence[Gvk]) -> Json:
        helm, preview, keeps_all = self.helm, self.preview, self.preview.reuse is KeptValues.ALL
        if new_kinds:
            kept = (
                merged(self.deployed["chart"].get("values") or {}, self.deployed["config"])
                if self.deployed and keeps_all
                else {}
            )
            release = helm.template(self.chart, merged(kept, values), preview.flags, new_kinds)
        else:
            own = ("--reuse-values" if keeps_all else "--reset-values") if self.deployed else "--skip-crds"
            release = helm.dry_run(self.chart, values, [own, *preview.flags])
        if not preview.post_renderer:
            return release
        output = programs.run(
            preview.post_renderer,
            what=f"Post-rendering release {helm.namespace}/{helm.name}",
            install="Check post_renderer.",
            stdin=release["manifest"].encode(),
            folder=preview.chart.folder if preview.chart else None,
            scrub=helm.scrub,
        )
        return release | {"manifest": as_text(output, "The output of the post-renderer")}

    def _check_ownership(self, objects: list[Json]) -> None:
        """As helm does in a dry-run: it takes over no object that lacks this release's marks."""
        helm = self.helm
        before = (
            {str(ref_of(body, helm.namespace)) for body in objects_of(self.deployed, self.location)}
            if self.deployed
            else ()
        )
        for ref in (ref_of(body, helm.namespace) for body in objects):
            served = helm.reader.resolved(ref) if str(ref) not in before else None
            live = served and helm.reader.get(served)
            if live and Helm().mark_on(ref, live["metadata"]) != Helm.holder_named(helm.namespace, helm.name):
                raise KdriftError(f"{helm.what} failed: {served} exists, and does not belong to this release.")


def _unstable_notices(drawn: Differences, location: Location) -> list[Notice]:
    if not drawn:
        return []
    message = (
        f"Release {location.name}: the chart gives other values at each render, in {listed(sorted(drawn))}. "
        "They are ignored as unstable, and each upgrade changes them."
    )
    return [Notice(None, None, Code.UNSTABLE_RENDER, message)]


@contextlib.contextmanager
def _recorded_chart(helm: HelmProgram, revision: Revision, deployed: Json, preview: Preview) -> Iterator[str]:
    """Raises unless the chart gives the deployed objects again, but for the values that differ at each render."""
    ask = f"The chart in the record of {revision} does not give the deployed objects again"
    ask += " (a record holds no subcharts and no post-renderer). Pass chart= too."
    if dig(deployed["chart"], "metadata", "dependencies"):
        raise KdriftError(ask)
    with tempfile.TemporaryDirectory(prefix="kdrift-chart-") as folder:
        unpack_chart(deployed["chart"], Path(folder), revision)
        rendering = _Rendering(helm, folder, replace(preview, reuse=KeptValues.NOTHING), revision.location, deployed)
        try:
            is_faithful = not _unexplained(rendering)
        except KdriftError as error:
            raise KdriftError(f"{error}\n{ask}") from None
        if not is_faithful:
            raise KdriftError(ask)
        yield folder


def _was_post_rendered(helm: HelmProgram, revision: Revision, deployed: Json) -> bool:
    """A record does not say. But helm heads each object with its file's name, and a plain chart renders alike again."""
    manifest, chart = deployed["manifest"], deployed["chart"]
    if "helm.toolkit.fluxcd.io/name" in manifest or not objects_of(deployed, revision.location):
        return False  # An upgrade by the helm program does take Flux's labels off.
    if "# Source: " not in manifest:
        return True
    if (
        "/charts/" in manifest
        or dig(chart, "metadata", "dependencies")
        or any(map(_VARIES.search, _templates(deployed)))
    ):
        return False
    with tempfile.TemporaryDirectory(prefix="kdrift-chart-") as folder, contextlib.suppress(KdriftError):
        unpack_chart(chart, Path(folder), revision)
        differing = _unexplained(_Rendering(helm, folder, Preview(None, {}), revision.location, deployed))
        # A number that --set gave comes back from the record as a float, and a large one then prints otherwise.
        return bool(differing) and not any(
            type(one) is int and abs(one) >= 10**6 for one in scalars(deployed["config"])
        )
    return False


def _unexplained(rendering: _Rendering) -> list[str]:
    """The objects that the deployed values do not give again."""
    deployed = rendering.deployed

    def render() -> Json:
        return rendering.release(deployed["config"], ())

    def differences(one: Json, other: Json) -> Differences:
        left, right = (objects_of(side, rendering.location) for side in (one, other))
        return differences_of_renders(left, right, rendering.helm.namespace)

    first = render()
    differing = differences(first, deployed)
    drawn = differences(first, _rendered_again(render, first)) if differing else {}
    return [key for key, paths in differing.items() if not paths <= drawn.get(key, set())]


def differences_of_renders(one: list[Json], other: list[Json], namespace: str) -> Differences:
    """Lists go by position, so that no path holds a value."""
    left, right = ({str(ref_of(body, namespace)): body for body in side} for side in (one, other))
    found = {key: set(_differing(left.get(key), right.get(key), ())) for key in left | right}
    return {key: set(map(_as_stored, paths)) for key, paths in found.items() if paths}


def _differing(one: Any, other: Any, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            yield from _differing(one.get(key), other.get(key), (*path, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for position, pair in enumerate(zip(one, other, strict=True)):
            yield from _differing(*pair, (*path, position))
    elif not is_same(one, other):
        yield path


def _as_stored(path: FieldPath) -> FieldPath:
    return ("data", *path[1:]) if path[:1] == ("stringData",) else path


def _templates(release: Json) -> Iterator[bytes]:
    return (base64.b64decode(dig(file, "data") or "") for _, file in members(release["chart"].get("templates")))


def _rendered_again(render: Callable[[], Json], first: Json) -> Json:
    """A timestamp differs only once the second has changed. A release's record does not show a subchart's templates."""
    is_whole = "templates" in first["chart"] and not dig(first["chart"], "metadata", "dependencies")
    if not is_whole or any(re.search(rb"\bnow\b", text) for text in _templates(first)):
        time.sleep(1 - time.time() % 1)
    return render()
