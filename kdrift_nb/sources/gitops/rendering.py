"""Renders the charts of an exported commit, and finds the files that its kustomizations read. It asks no cluster."""

import gzip
import os
import re
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits, programs
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.records import Location
from kdrift_nb.model.values import Json, dig, listed, members, scalars
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded, objects_in, ref_of, unpacked
from kdrift_nb.sources.gitops.git import Export, files_below
from kdrift_nb.sources.helm.preview import any_program, differences_of_renders
from kdrift_nb.sources.kustomize import KUSTOMIZATION_NAMES

_DRAWS = re.compile(rb"\b(rand[A-Z]\w*|gen[A-Z]\w*|uuidv4|shuffle|htpasswd|bcrypt|encryptAES)\b")
_READS_CLOCK = re.compile(rb"\{\{[^}]*\bnow\b")
_DEEPEST_DEPENDENCY = 10

# Kustomize reads its keys in any letter case.
_PATHS = ("resources", "bases", "components", "crds", "configurations", "patchesstrategicmerge")
_PLUGINS = ("generators", "transformers", "validators")
_ENTRIES = ("patches", "patchesjson6902", "replacements", "openapi", "configmapgenerator", "secretgenerator")
_PATHS_OF_AN_ENTRY = ("path", "paths", "files", "envs", "env", "targetfilepath")
_REPOSITORY = re.compile(r"git::|github\.com[/:]|[^/]*@[^/]*[/:]", re.IGNORECASE)


class Rendered(NamedTuple):
    """Its maps go by resource key, with the namespace that the object itself names."""

    objects: Sequence[Json]
    unstable: Mapping[str, set[FieldPath]] = {}
    sensitive: Mapping[str, tuple[FieldPath, ...]] = {}
    ciphers: Mapping[str, str] = {}  # For an encrypted Secret: a digest of the files that may hold its cipher text.
    variables: frozenset[str] | None = None  # The names that its files use. None where that is not known.

    @classmethod
    def joined(cls, parts: Iterable["Rendered"]) -> Self:
        parts = list(parts)
        return cls(
            [body for part in parts for body in part.objects],
            {key: paths for part in parts for key, paths in part.unstable.items()},
            {key: paths for part in parts for key, paths in part.sensitive.items()},
        )

    def unstable_fields(self, body: Json) -> tuple[str, ...] | None:
        """An object whose name is drawn anew is a new object, which is no matter of its values."""
        return tuple(sorted(print_path(path) for path in self.unstable.get(str(ref_of(body)), ()) if path)) or None

    def sensitive_fields(self, body: Json) -> tuple[FieldPath, ...]:
        return self.sensitive.get(str(ref_of(body)), ())

    def warnings(self, location: Location) -> Loaded:
        if not self.unstable:
            return Loaded()
        return Loaded.warning(
            Code.UNSTABLE_RENDER,
            f"{location}: the chart gives other values at each render, in {listed(sorted(self.unstable))}. "
            "They are ignored as unstable, and each sync changes them.",
        )


def objects_of(output: bytes, name: str) -> list[Json]:
    return [body for body, _ in objects_in(parse_documents(output, name), name)]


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


def kustomization_in(folder: Path) -> Path | None:
    return next((folder / name for name in KUSTOMIZATION_NAMES if (folder / name).is_file()), None)


class Inputs:
    """It refuses what is remote, or outside the export. Kustomize itself reports a file that is absent.

    Kustomize fetches a URL wherever it takes a path, and Flux lets it read any file of the machine.
    """

    def __init__(self, export: Export) -> None:
        self._export = export
        self._folders: set[Path] = set()
        self.files: set[Path] = set()

    def add(self, text: str, start: Path) -> Path:
        """A file, or a kustomization's folder, as the kustomization in `start` names it."""
        if _is_inline(text):
            return self._export.resolved(text, start)  # If it does not parse, Kustomize takes it for a path.
        if "://" in text or (_REPOSITORY.match(text) and not (start / text).is_file()):
            name = self._export.name_of(start)
            raise KdriftError(f"The kustomization in {name} has a remote resource, and kdrift-nb fetches nothing.")
        path = self._export.resolved(text, start)
        if path.is_file():
            self.files.add(path)
        elif path not in self._folders:
            self._folders.add(path)
            self._add_kustomization(path)
        return path

    def add_entries(self, entries: Any, start: Path) -> None:
        """What patches, generators and their like read."""
        for entry in _maps(entries):
            for key in _PATHS_OF_AN_ENTRY:
                for text in _texts(entry.get(key)):
                    self.add(text.partition("=")[2] or text if key == "files" else text, start)
            self.add_entries(entry.get("replacements"), start)

    def _add_kustomization(self, folder: Path) -> None:
        for fields in self._fields_in(folder):
            for text in _texts([fields.get(key) for key in _PATHS]):
                self.add(text, folder)
            for key in _ENTRIES:
                self.add_entries(fields.get(key), folder)
            for text in _texts([fields.get(key) for key in _PLUGINS]):
                self.add_entries(self._plugins(text, folder), folder)

    def _fields_in(self, folder: Path) -> Iterator[Json]:
        if file := kustomization_in(folder):
            yield from _maps(self._documents(self.add(file.name, folder)))

    def _plugins(self, text: str, start: Path, above: tuple[Path, ...] = ()) -> list[Any]:
        """The settings of built-in plugins, which name files too. Kustomize runs no others unless told to."""
        path = self.add(text, start)
        if _is_inline(text):
            name = f"A plugin in {self._export.name_of(start)}"
            return [item for value, _ in parse_documents(text.encode(), name) for item in unpacked(value)]
        if path.is_file():
            return self._documents(path)
        found = []
        for fields in self._fields_in(path) if path not in above else ():
            if fields.keys() - {"apiversion", "kind", "metadata", "resources"}:
                name = self._export.name_of(path)
                raise KdriftError(
                    f"The kustomization in {name} edits the settings of plugins, so what they read is not known."
                )
            for resource in _texts(fields.get("resources")):
                found += self._plugins(resource, path, (*above, path))
        return found

    def _documents(self, file: Path) -> list[Any]:
        documents = parse_documents(file.read_bytes(), self._export.name_of(file))
        return [item for value, _ in documents for item in unpacked(value)]


def _maps(value: Any) -> Iterator[Json]:
    """Each with its keys in lower case, and the values of keys that differ only in case in one list."""
    if isinstance(value, list):
        for item in value:
            yield from _maps(item)
    elif isinstance(value, dict):
        fields: Json = {}
        for key, item in value.items():
            fields.setdefault(key.casefold(), []).append(item)
        yield fields


def _texts(value: Any) -> Iterable[str]:
    return (str(item) for item in scalars(value) if item != "")


def _is_inline(text: str) -> bool:
    """A patch or a plugin that is written out in place of its path."""
    return "\n" in text or text.lstrip().startswith("{")
