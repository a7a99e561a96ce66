"""Renders an install or an upgrade with the real helm program, which only reads."""

import base64
import contextlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from kdrift_nb.deployers.helm import Helm
from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.records import Location, Notice, SourceKind
from kdrift_nb.model.values import Json, dig, is_same, listed, members, yaml_safe_json
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Reader, ref_of
from kdrift_nb.sources.helm.revisions import SECRETS, Revision, decode_release, objects_of
from kdrift_nb.sources.helm.values import integer_flags, merged

_NAMES = ("helm", "helm3", "helm4")
_INSTALL = "Put helm on PATH."

Differences = dict[str, set[FieldPath]]  # By resource key. An object that only one side has differs at the empty path.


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
    unstable: Differences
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
    location = revision.location.replaced(kind=SourceKind.UPGRADE)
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
    with _recorded_chart(helm, revision, deployed) as folder:
        return upgrade(Chart(folder))


def _program(preview: Preview, major: int | None, location: Location) -> tuple[str, list[Notice]]:
    if preview.program or major is None:
        return preview.program or any_program(), []
    if program := _program_of_version(major):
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
    again = objects_of(_rendered_again(render, release), location)
    drawn = differences_of_renders(objects, again, namespace)
    return RenderedRelease(release, location, objects, drawn, [*notices, *_unstable_notices(drawn, location)])


def _unstable_notices(drawn: Differences, location: Location) -> list[Notice]:
    if not drawn:
        return []
    message = (
        f"Release {location.name}: the chart gives other values at each render, in {listed(sorted(drawn))}. "
        "They are ignored as unstable, and each upgrade changes them."
    )
    return [Notice(None, None, Code.UNSTABLE_RENDER, message)]


def _program_of_version(major: int) -> str | None:
    """Charts can tell Helm 3 from Helm 4, and the two print some values differently."""
    return next((name for name in _NAMES if (path := shutil.which(name)) and _major_version(path) == major), None)


def any_program() -> str:
    return next(filter(shutil.which, _NAMES), _NAMES[0])


@lru_cache(maxsize=8)
def _major_version(path: str) -> int | None:
    with contextlib.suppress(KdriftError):
        output = programs.run([path, "version", "--short"], what="Asking helm for its version", install=_INSTALL)
        if found := re.search(rb"v([0-9]+)\.", output):
            return int(found[1])
    return None


class HelmProgram(NamedTuple):
    """Runs dry-runs of one release, on the audit's kubeconfig and context."""

    program: str
    reader: Reader
    namespace: str
    name: str
    driver: Gvk
    scrub: Callable[[str], str]  # For its error messages.

    def dry_run(self, verb: str, chart: str, values: Json, flags: Sequence[str], folder: Path | None = None) -> Json:
        """The release record that `helm install` or `helm upgrade` would make. It runs in `folder`."""
        files = [str(file.absolute()) for file in self.reader.kubeconfig_files]
        command = [self.program, verb, f"--namespace={self.namespace}", "--dry-run=server", "--output=json"]
        command += ["--values=-", *integer_flags(values), *flags]
        if len(files) == 1:
            command.append(f"--kubeconfig={files[0]}")  # KUBECONFIG cannot hold a path with a colon.
        what = f"Previewing the {verb} of release {self.namespace}/{self.name}"
        output = programs.run(
            [*command, "--", self.name, chart],
            what=what,
            install=_INSTALL,
            stdin=yaml_safe_json(values),
            env=self._environment(files),
            folder=folder,
            scrub=self.scrub,
        )
        try:  # Pulling a chart from a registry prints some lines first.
            return decode_release(output[output.index(b'{"name"') :])
        except (ValueError, TypeError):
            raise KdriftError(f"{what} failed: helm printed no release. Helm 3.13 or later is needed.") from None

    def _environment(self, kubeconfig_files: list[str]) -> dict[str, str]:
        # HELM_KUBEAPISERVER and its like would send helm to another cluster, and HELM_DEBUG makes it print values.
        env = {name: "" for name in os.environ if name.startswith(("HELM_KUBE", "HELM_DEBUG"))}
        if kubeconfig_files:
            env |= {"KUBECONFIG": os.pathsep.join(kubeconfig_files), "HELM_KUBECONTEXT": self.reader.context}
        return env | {"HELM_DRIVER": self.driver.kind.lower()}


@contextlib.contextmanager
def _recorded_chart(helm: HelmProgram, revision: Revision, deployed: Json) -> Iterator[str]:
    """Raises unless the chart gives the deployed objects again, but for the values that differ at each render."""
    ask = f"The chart in the record of {revision} does not give the deployed objects again"
    ask += " (a record holds no subcharts and no post-renderer). Pass chart= too."
    if dig(deployed["chart"], "metadata", "dependencies"):
        raise KdriftError(ask)
    with tempfile.TemporaryDirectory(prefix="kdrift-chart-") as folder:
        _unpack(deployed["chart"], Path(folder), revision)
        try:
            is_faithful = _gives_deployed_objects(helm, folder, revision, deployed)
        except KdriftError as error:
            raise KdriftError(f"{error}\n{ask}") from None
        if not is_faithful:
            raise KdriftError(ask)
        yield folder


def _gives_deployed_objects(helm: HelmProgram, folder: str, revision: Revision, deployed: Json) -> bool:
    def render() -> Json:
        return helm.dry_run("upgrade", folder, deployed["config"], ["--reset-values"])

    def differences(one: Json, other: Json) -> Differences:
        left, right = (objects_of(side, revision.location) for side in (one, other))
        return differences_of_renders(left, right, revision.namespace)

    first = render()
    if not (differing := differences(first, deployed)):
        return True
    drawn = differences(first, _rendered_again(render, first))
    return all(paths <= drawn.get(key, set()) for key, paths in differing.items())


def _unpack(chart: Json, folder: Path, revision: Revision) -> None:
    try:
        files = {
            "Chart.yaml": yaml_safe_json(chart["metadata"]),
            "values.yaml": yaml_safe_json(chart.get("values") or {}),
        }
        if chart.get("schema"):
            files["values.schema.json"] = base64.b64decode(chart["schema"])
        for file in (chart.get("templates") or []) + (chart.get("files") or []):
            files[file["name"]] = base64.b64decode(file.get("data") or "")
        for name, data in files.items():
            target = (folder / name).resolve()
            target.relative_to(folder.resolve())  # A record is cluster data, and may not write elsewhere.
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
    except (KeyError, TypeError, ValueError, OSError):
        raise KdriftError(f"The chart in the record of {revision} is damaged. Pass chart= too.") from None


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


def _rendered_again(render: Callable[[], Json], first: Json) -> Json:
    """A timestamp differs only once the second has changed. A release's record does not show a subchart's templates."""
    texts = (base64.b64decode(dig(file, "data") or "") for _, file in members(first["chart"].get("templates")))
    if dig(first["chart"], "metadata", "dependencies") or any(re.search(rb"\bnow\b", text) for text in texts):
        time.sleep(1 - time.time() % 1)
    return render()
