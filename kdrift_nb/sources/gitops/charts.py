"""Renders a chart with `helm template`, with the dependencies that `helm dependency build` would give it."""

import contextlib
import io
import re
import shutil
import tarfile
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import orjson

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits
from kdrift_nb.io.files import real_path
from kdrift_nb.io.runtime import Once
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.sources.base import Reader
from kdrift_nb.sources.gitops.chart_repositories import highest_version, isolated_helm
from kdrift_nb.sources.gitops.fetching import Downloads, RemoteChart
from kdrift_nb.sources.gitops.git import Export, temporary_folder
from kdrift_nb.sources.gitops.rendering import Rendered, Renders, digest_of, run_renderer
from kdrift_nb.sources.helm.preview import differences_of_renders
from kdrift_nb.sources.helm.program import INSTALL_HELM, any_program, crds_and_others, pointed_at, program_of_version

_DRAWS = re.compile(rb"\b(rand[A-Z]\w*|gen[A-Z]\w*|uuidv4|shuffle|htpasswd|bcrypt|encryptAES)\b")
_READS_CLOCK = re.compile(rb"\{\{[^}]*\bnow\b")
_LOOKS_UP = re.compile(rb'\blookup\s+["`$.(]')
_DEEPEST_DEPENDENCY = 10


class Capabilities(NamedTuple):
    """What a chart learns of the cluster."""

    kube_version: str
    api_versions: Sequence[str]


class TemplateRequest(NamedTuple):
    name: str
    namespace: str
    capabilities: Capabilities
    major_version: int | None  # Of the controller's Helm, where that is known.
    flags: Sequence[str] = ()  # helm runs in the chart's folder.
    stdin: bytes = b""  # For `--values=-`.
    beside: Mapping[str, bytes] = {}  # Files that the flags name as ../NAME.
    replaced: Mapping[str, bytes] = {}  # Files of the chart that get another content.
    skips_schema: bool = False
    has_lookups: bool = False  # The controller renders with the cluster.
    cluster: Reader | None = None  # Given where the chart may read it.
    scrub: Callable[[str], str] = str  # Takes the values' secrets out of helm's messages.


class _Traits(NamedTuple):
    """What a chart's files say of how it renders."""

    draws: bool = False
    reads_clock: bool = False
    looks_up: bool = False
    has_remote_schema: bool = False  # Validation would follow a reference to any URL or file.

    @classmethod
    def of(cls, name: str, content: bytes, depth: int = 0) -> Self:
        if name.endswith(".tgz") and depth < _DEEPEST_DEPENDENCY:
            return cls.joined([cls.of(*member, depth + 1) for member in _members(content)])
        if name.endswith("values.schema.json"):
            return cls(has_remote_schema=not _is_self_contained(content))
        if "templates/" not in name:
            return cls()
        return cls(*(bool(pattern.search(content)) for pattern in (_DRAWS, _READS_CLOCK, _LOOKS_UP)))

    @classmethod
    def joined(cls, parts: Sequence["_Traits"]) -> Self:
        return cls(*map(any, zip(*parts, strict=True)))


class _Folder(NamedTuple):
    """That of one chart."""

    path: Path
    digest: bytes
    traits: _Traits
    files: dict[str, bytes]  # Those from a clone.


class Charts:
    def __init__(self, renders: Renders) -> None:
        self._renders = renders
        self._exports: dict[Path, Export] = {}
        self._folder = Once(self._read)

    def render(self, export: Export, chart: Path, request: TemplateRequest, downloads: Downloads) -> Rendered:
        parts = dict(self._parts(export, chart, downloads, "."))
        traits = _Traits.joined([part.traits for part in parts.values()])
        program = program_of_version(request.major_version) if request.major_version else any_program()
        doubts = []
        if not program:
            doubts.append(
                f"is rendered by Helm {request.major_version} in the cluster, and none of helm, helm3 and helm4 on "
                "PATH is that. Another version rendered it here, which may give differences of its own."
            )
        name = export.origin_of(chart) or str(chart_metadata(export, chart).get("name"))
        settings = request._replace(scrub=str, cluster=None, beside={}, replaced={}), bool(request.cluster)
        contents = tuple((place, part.digest) for place, part in parts.items())
        rendered = self._renders.of(
            (repr(settings), contents, digest_of(request.beside), digest_of(request.replaced)),
            lambda: _render(program or any_program(), name, parts, traits, request),
        )
        return rendered._replace(files=self.files(export, chart), doubts=[*rendered.doubts, *doubts])

    def digest(self, export: Export, chart: Path) -> list[bytes]:
        """Of the chart's files, and those of its dependencies in the same repository."""
        return [part.digest for _, part in self._parts(export, chart, None, ".")]

    def files(self, export: Export, chart: Path) -> dict[str, bytes]:
        """Those of them that are from a clone, by their paths there."""
        return {name: data for _, part in self._parts(export, chart, None, ".") for name, data in part.files.items()}

    def _parts(
        self, export: Export, chart: Path, downloads: Downloads | None, place: str
    ) -> Iterator[tuple[str, _Folder]]:
        """The chart, and each dependency that it does not hold, with the place that it gets."""
        if place.count("/") > 2 * _DEEPEST_DEPENDENCY:
            raise KdriftError(f"The chart {export.name_of(chart)} depends on itself.")
        export.check_is_whole(chart)
        self._exports.setdefault(export.root, export)
        yield place, self._folder(export.root, chart)
        there = [path.name for path in (chart / "charts").glob("*")]
        for position, (name, version, repository) in enumerate(dict.fromkeys(_dependencies(export, chart))):
            if not repository or any(re.fullmatch(rf"{re.escape(name)}(-v?[0-9].*)?", one) for one in there):
                continue
            below = f"{place}/charts/added-{position}"
            if repository.startswith("file://"):
                yield from self._parts(
                    export, export.resolved(repository.removeprefix("file://"), chart), downloads, below
                )
            elif downloads:
                fetched = downloads.chart(RemoteChart(_url_of(repository, downloads), name, version))
                yield from self._parts(fetched, fetched.root, None, below)

    def _read(self, root: Path, chart: Path) -> _Folder:
        contents = {path: path.read_bytes() for path in _files_in(chart, ())}
        by_name = {path.relative_to(chart).as_posix(): content for path, content in contents.items()}
        traits = _Traits.joined([_Traits.of(name, content) for name, content in by_name.items()])
        return _Folder(chart, digest_of(by_name), traits, self._exports[root].by_origin(contents))


def chart_metadata(export: Export, chart: Path, name: str = "Chart.yaml") -> Json:
    file = chart / name
    documents = parse_documents(file.read_bytes(), export.name_of(file)) if file.is_file() else []
    return next((value for value, _ in documents if isinstance(value, dict)), {})


def _render(program: str, name: str, parts: dict[str, _Folder], traits: _Traits, request: TemplateRequest) -> Rendered:
    """A chart that may draw values anew is rendered twice, to find them."""
    with temporary_folder() as root:
        chart = root / "chart"
        for place, part in parts.items():
            shutil.copytree(part.path, chart / place, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        for folder, files in ((root, request.beside), (chart, request.replaced)):
            for file, content in files.items():
                (folder / file).write_bytes(content)

        def template(cluster: Reader | None) -> Rendered:
            kube_version, api_versions = request.capabilities
            command = [program, "template", f"--namespace={request.namespace}", f"--kube-version={kube_version}"]
            command += [*(f"--api-versions={one}" for one in api_versions), *request.flags]
            env = isolated_helm()
            if request.skips_schema or traits.has_remote_schema:
                command.append("--skip-schema-validation")
            if cluster:
                flags, variables = pointed_at(cluster)
                command += ["--dry-run=server", "--take-ownership", *flags]
                env |= variables
            output = run_renderer(
                [*command, "--", request.name, "."],
                what=f"Rendering the chart {name}",
                install=INSTALL_HELM,
                stdin=request.stdin,
                env=env,
                folder=chart,
                scrub=lambda message: Export.of_folder(chart).scrub(request.scrub(message)),
            )
            crds, objects = crds_and_others(output, f"The output of the chart {name}")
            return Rendered(objects, crds=crds)

        cluster, first = request.cluster if traits.looks_up else None, None
        if cluster:
            with contextlib.suppress(KdriftError):  # As for a kind that the server does not have yet.
                first = template(cluster)
        if not first:
            cluster, first = None, template(None)
            if traits.looks_up and request.has_lookups:
                first = first._replace(doubts=["has a chart that uses `lookup`, and was rendered with no cluster."])
        if not (traits.reads_clock or traits.draws):
            return first
        if traits.reads_clock:
            time.sleep(1 - time.time() % 1)
        return first._replace(unstable=differences_of_renders(list(first.objects), list(template(cluster).objects), ""))


def _files_in(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """helm follows links."""
    if real_path(folder) in above:
        raise KdriftError(f"The chart has a link, {folder.name}, that leads to a folder above itself.")
    for path in sorted(folder.iterdir()):
        if path.is_dir():
            yield from _files_in(path, (*above, real_path(folder)))
        elif path.is_file():
            yield path


def _members(archive: bytes) -> Iterator[tuple[str, bytes]]:
    size = 0
    # helm says what is wrong with a damaged one.
    with (
        contextlib.suppress(tarfile.TarError, OSError, EOFError, zlib.error),
        tarfile.open(fileobj=io.BytesIO(archive)) as tar,
    ):
        for member in tar:
            if (size := size + member.size) > limits.FILE_BYTES:
                raise KdriftError(f"A subchart unpacks to more than the limit of {limits.FILE_BYTES >> 20} MiB.")
            if member.isfile() and (content := tar.extractfile(member)):
                yield member.name, content.read()


def _is_self_contained(schema: bytes) -> bool:
    def holds(value: Any) -> bool:
        return all(
            (
                item.startswith("#")
                if key in ("$ref", "$dynamicRef", "$recursiveRef")
                else key != "$schema" or is_standard(item)
            )
            if isinstance(item, str)
            else holds(item)
            for key, item in members(value)
        )

    def is_standard(url: str) -> bool:
        return (
            re.fullmatch(r"https?://json-schema\.org/(draft-0[467]/|draft/20(19-09|20-12)/)?schema#?", url) is not None
        )

    try:
        return holds(orjson.loads(schema))
    except ValueError:
        return False


def _dependencies(export: Export, chart: Path) -> Iterator[tuple[str, str, str]]:
    """The name, version and repository of each. A lock file's version counts, and must be in the range."""
    declared, locked = (
        [
            (str(dig(one, "name")), str(dig(one, "version") or ""), str(dig(one, "repository") or ""))
            for name in names
            for _, one in members(chart_metadata(export, chart, name).get("dependencies"))
        ]
        for names in (("Chart.yaml", "requirements.yaml"), ("Chart.lock", "requirements.lock"))
    )
    for name, version, repository in declared:
        if locked and "://" in repository and not repository.startswith("file://") and not any(chart.glob("charts/*")):
            if not (found := highest_version([one[1] for one in locked if one[0] == name], version or "*")):
                raise KdriftError(
                    f"The lock file of {export.name_of(chart)} has no {name} of version {version}. "
                    "Run `helm dependency update` there."
                )
            version = found
        yield name, version, repository


def _url_of(repository: str, downloads: Downloads) -> str:
    """A name stands for one of Argo CD's repositories, which are in Secrets. The user's own of that name is taken."""
    if not (named := re.fullmatch("(?:@|alias:)(.+)", repository)):
        return repository
    for known in downloads.fetcher.users_repositories():
        if dig(known, "name") == named[1]:
            return str(dig(known, "url"))
    raise KdriftError(f"A dependency is in the repository {repository}. Add it with `helm repo add {named[1]} URL`.")
