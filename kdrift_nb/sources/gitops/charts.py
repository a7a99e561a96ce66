"""Renders a chart of an export with `helm template`, which asks no cluster and fetches nothing."""

import gzip
import os
import re
import shutil
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits, programs
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.sources.gitops.export import Export, files_below
from kdrift_nb.sources.gitops.rendered import Rendered, objects_of
from kdrift_nb.sources.helm.program import any_program
from kdrift_nb.sources.helm.unstable import differences_of_renders

_DRAWS = re.compile(rb"\b(rand[A-Z]\w*|gen[A-Z]\w*|uuidv4|shuffle|htpasswd|bcrypt|encryptAES)\b")
_READS_CLOCK = re.compile(rb"\{\{[^}]*\bnow\b")
_DEEPEST_DEPENDENCY = 10


class Capabilities(NamedTuple):
    """What a chart learns of the cluster."""

    kube_version: str
    api_versions: Sequence[str]


class TemplateRequest(NamedTuple):
    name: str
    namespace: str
    capabilities: Capabilities
    flags: Sequence[str] = ()
    stdin: bytes = b""  # For `--values=-`.
    scrub: Callable[[str], str] = str  # Takes the values' secrets out of helm's messages.


def render_chart(export: Export, chart: Path, release: TemplateRequest) -> Rendered:
    """A chart that may draw values anew is rendered twice, to find them."""
    with _with_dependencies(export, chart) as (copy, folder):
        objects = _template(copy, folder, release)
        texts = [_text_of(file) for file in files_below(folder) if "templates" in file.parts or file.suffix == ".tgz"]
        reads_clock = any(map(_READS_CLOCK.search, texts))
        if not reads_clock and not any(map(_DRAWS.search, texts)):
            return Rendered(objects)
        if reads_clock:
            time.sleep(1 - time.time() % 1)
        return Rendered(objects, differences_of_renders(objects, _template(copy, folder, release), ""))


def _template(export: Export, chart: Path, release: TemplateRequest) -> list[Json]:
    name, (kube_version, api_versions) = export.name_of(chart), release.capabilities
    command = [any_program(), "template", f"--namespace={release.namespace}", f"--kube-version={kube_version}"]
    command += [*(f"--api-versions={one}" for one in api_versions), *release.flags]
    command.append("--skip-schema-validation")  # A values schema may refer to any URL or file.
    # With no plugins, no program of the user's handles a URL either.
    env = dict.fromkeys(name for name in os.environ if name.startswith("HELM_")) | {"HELM_NO_PLUGINS": "1"}
    output = programs.run(
        [*command, "--", release.name, str(chart)],
        what=f"Rendering the chart {name}",
        install="Put helm 3.16 or later on PATH.",
        stdin=release.stdin,
        env=env | {"KUBECONFIG": os.devnull},
        scrub=lambda message: export.scrub(release.scrub(message)),
    )
    return objects_of(output, f"The output of the chart {name}")


def _text_of(file: Path) -> bytes:
    if not file.is_file():
        return b""
    if file.suffix != ".tgz":
        return file.read_bytes()
    try:
        with gzip.open(file) as archive:
            return archive.read(limits.FILE_BYTES)
    except (OSError, EOFError, zlib.error):
        return b""  # Helm has passed over it too.


def chart_metadata(export: Export, chart: Path, name: str = "Chart.yaml") -> Json:
    file = chart / name
    documents = parse_documents(file.read_bytes(), export.name_of(file)) if file.is_file() else []
    return next((value for value, _ in documents if isinstance(value, dict)), {})


def chart_folders(export: Export, chart: Path) -> set[Path]:
    """The chart's folder, and those of its dependencies in the same repository."""
    found, waiting = set(), [chart]
    while waiting:
        found.add(folder := waiting.pop())
        repositories = (str(dig(one, "repository")) for one in _dependencies(export, folder))
        local = (url.removeprefix("file://") for url in repositories if url.startswith("file://"))
        waiting += {export.resolved(path, folder) for path in local} - found
    return found


def _dependencies(export: Export, chart: Path) -> list[Json]:
    listed = chart_metadata(export, chart, "requirements.yaml") | chart_metadata(export, chart)
    return [dependency for _, dependency in members(listed.get("dependencies"))]


@contextmanager
def _with_dependencies(export: Export, chart: Path) -> Iterator[tuple[Export, Path]]:
    """The chart, or a copy that has its dependencies from the same repository, as `helm dependency build` gives it."""
    if not _dependencies_to_add(export, chart):
        yield export, chart
        return
    with export.copy([]) as copy:
        _assemble(export, chart, copy.place_of(chart, export), depth=0)
        yield copy, copy.place_of(chart, export)


def _assemble(export: Export, chart: Path, into: Path, depth: int) -> None:
    if depth > _DEEPEST_DEPENDENCY:
        raise KdriftError(f"The chart {export.name_of(chart)} depends on itself.")
    shutil.copytree(chart, into, dirs_exist_ok=True, ignore_dangling_symlinks=True)
    for name, folder in _dependencies_to_add(export, chart).items():
        _assemble(export, folder, into / "charts" / name, depth + 1)


def _dependencies_to_add(export: Export, chart: Path) -> dict[str, Path]:
    export.check_is_whole(chart)
    there = [path.name for path in (chart / "charts").glob("*")]
    found = {}
    for dependency in _dependencies(export, chart):
        name, repository = str(dig(dependency, "name")), str(dig(dependency, "repository") or "")
        if not repository or any(re.fullmatch(rf"{re.escape(name)}(-v?[0-9].*\.tgz)?", one) for one in there):
            continue
        if not repository.startswith("file://") or not re.fullmatch(r"\w[\w.-]*", name):
            raise KdriftError(
                f"The chart {export.name_of(chart)} needs the chart {name}, which the commit does not hold, "
                "and kdrift-nb fetches nothing."
            )
        found[name] = export.resolved(repository.removeprefix("file://"), chart)
    return found
