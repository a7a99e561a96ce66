"""Finds all that a kustomization reads, and lays it out in a folder in which Kustomize needs no network."""

import contextlib
import hashlib
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.values import Json, scalars, yaml_safe_json
from kdrift_nb.sources.base import unpacked
from kdrift_nb.sources.gitops.fetching import Downloads, RemoteChart
from kdrift_nb.sources.gitops.git import Export, files_below, temporary_folder
from kdrift_nb.sources.gitops.rendering import digest_of
from kdrift_nb.sources.kustomize import KUSTOMIZATION_NAMES

# Kustomize reads its keys in any letter case.
_BASES = ("resources", "bases", "components")
_PATHS = ("crds", "configurations", "patchesstrategicmerge")
_PLUGINS = ("generators", "transformers", "validators")
_ENTRIES = ("patches", "patchesjson6902", "replacements", "openapi", "configmapgenerator", "secretgenerator")
_PATHS_OF_AN_ENTRY = ("path", "paths", "files", "envs", "env", "targetfilepath", "valuesfile", "additionalvaluesfiles")
_ARGUMENTS_OF_HELM = ("name", "version", "releasename", "namespace", "nametemplate", "kubeversion", "apiversions")
_REPOSITORY = re.compile(r"git::|github\.com[/:]|[^/]*@[^/]*[/:]", re.IGNORECASE)
_REMOTE_FILE = re.compile(r"https?://(?!.*(//|\.git/|[?&](ref|version)=))[^?]*\.(ya?ml|json)(\?.*)?")
# A repository's path ends after `_git/NAME`, at `//`, at `.git`, or else after two steps.
_REMOTE_BASE = re.compile(
    r"(?P<host>(?:\w+://)?[^/:]*(?::[0-9]+(?=/))?[/:])(?P<path>.*?_git/[^/]+|.*?(?=//)|.*?\.git(?=/|$)|[^/]+/[^/]+|.*)/*(?P<folder>.*)"
)
_OWN = "repository"  # Where the user's commit is laid out. Remote bases are beside it.


def kustomization_in(folder: Path) -> Path | None:
    return next((folder / name for name in KUSTOMIZATION_NAMES if (folder / name).is_file()), None)


class Layout(NamedTuple):
    """The files and links of one build, by their paths in its folder."""

    files: dict[str, bytes]
    links: dict[str, bytes]
    read: dict[str, bytes]  # Those from the user's clones, by their paths there.

    @property
    def digest(self) -> bytes:
        return digest_of(self.files) + digest_of(self.links)

    @contextlib.contextmanager
    def written(self, folder: str) -> Iterator[Export]:
        """The commit's part of it, in which a program may write. It has this folder, even if that is empty."""
        with temporary_folder() as root:
            (root / _OWN / folder).mkdir(parents=True)
            for name, content in (self.files | self.links).items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                if name in self.links:
                    (root / name).symlink_to(os.fsdecode(content))
                else:
                    (root / name).write_bytes(content)
            yield Export("", root / _OWN, [], [], {})


class Inputs:
    """It fetches what is remote, and refuses what is outside the export. Kustomize reports a file that is absent.

    Kustomize fetches a URL wherever it takes a path, and Flux lets it read any file of the machine.
    """

    def __init__(self, export: Export, downloads: Downloads, *, has_helm: bool = False) -> None:
        self._export = export
        self._downloads = downloads
        self._has_helm = has_helm
        self._place = _OWN
        self._all = {_OWN: self}  # With those of the remote bases, which share this map.
        self._folders: set[Path] = set()
        self._fetched: dict[Path, bytes] = {}  # By the path that each gets in the export.
        self._local: dict[Path, dict[str, str]] = {}  # By a kustomization's folder: what stands for each of its URLs.
        self._has_charts = False
        self.files: set[Path] = set()

    @property
    def has_charts(self) -> bool:
        return any(one._has_charts for one in self._all.values())

    def layout(self, holds: Callable[[Path], bool] = bool) -> Layout:
        """`holds` chooses among the commit's own files and links."""
        found = Layout({}, {}, {})
        for inputs in self._all.values():
            export, keep = inputs._export, holds if inputs is self else bool
            contents = {file: file.read_bytes() for file in inputs.files if keep(file)}
            found.read.update(export.by_origin(contents))
            for folder, texts in inputs._local.items():
                if (file := kustomization_in(folder)) and (file := export.resolved(file.name, folder)) in contents:
                    contents[file] = yaml_safe_json(_with_texts(inputs._documents(file)[0], texts))
            found.files.update({inputs._name(path): data for path, data in (contents | inputs._fetched).items()})
            found.links.update(
                {inputs._name(link): os.fsencode(link.readlink()) for link in export.links if keep(link)}
            )
        return found

    def add(self, text: str, start: Path) -> Path:
        """A file, or a kustomization's folder, as the kustomization in `start` names it."""
        if _is_inline(text):
            return self._export.resolved(text, start)  # If it does not parse, Kustomize takes it for a path.
        if _is_remote(text, start):
            raise KdriftError(
                f"The build of {self._export.name_of(start)} names a URL in a plugin's or the application's settings. "
                "kdrift-nb fetches only the URLs of a kustomization file."
            )
        path = self._export.resolved(text, start)
        if path.is_file():
            self.files.add(path)
        elif path not in self._folders:
            self._folders.add(path)
            self._add_kustomization(path)
        return path

    def add_entries(self, entries: Any, start: Path, add: Callable[[str, Path], object] | None = None) -> None:
        """What patches, generators and their like read."""
        for entry in _maps(entries):
            for key in _PATHS_OF_AN_ENTRY:
                for text in _texts(entry.get(key)):
                    is_keyed = key == "files" and "://" not in text.partition("=")[0]
                    (add or self.add)(text.partition("=")[2] or text if is_keyed else text, start)
            self.add_entries(entry.get("replacements"), start, add)

    def _name(self, path: Path) -> str:
        return f"{self._place}/{self._export.name_of(path)}"

    def _add_kustomization(self, folder: Path) -> None:
        for fields in self._fields_in(folder):
            for text in _texts([fields.get(key) for key in _BASES]):
                is_base = _is_remote(text, folder) and not _REMOTE_FILE.fullmatch(text)
                (self._add_remote_base if is_base else self._add_file)(text, folder)
            for text in _texts([fields.get(key) for key in _PATHS]):
                self._add_file(text, folder)
            for key in _ENTRIES:
                self.add_entries(fields.get(key), folder, self._add_file)
            plugins = [
                one for text in _texts([fields.get(key) for key in _PLUGINS]) for one in self._plugins(text, folder)
            ]
            self.add_entries(plugins, folder)
            if "helmchartinflationgenerator" in fields or "HelmChartInflationGenerator" in scalars(plugins):
                name = self._export.name_of(folder)
                raise KdriftError(
                    f"The kustomization in {name} inflates a chart by a plugin. Only helmCharts is rendered."
                )
            if self._has_helm:
                self._add_charts(fields, folder)

    def _add_file(self, text: str, start: Path) -> None:
        if _is_remote(text, start):
            digest = hashlib.sha256(text.encode()).hexdigest()[:16]
            name = f".fetched-{digest}/{posixpath.basename(text.partition('?')[0])}"
            self._fetched[start / name] = self._downloads.file(text)
            self._local.setdefault(start, {})[text] = name
        else:
            self.add(text, start)

    def _add_remote_base(self, text: str, start: Path) -> None:
        url, _, query = re.sub("(?i)^git::", "", text).partition("?")
        parts, options = _REMOTE_BASE.fullmatch(url), parse_qs(query)
        ref = (options.get("ref") or options.get("version") or ["HEAD"])[0]
        if not parts or not re.fullmatch(r"\w[\w./+@-]*", ref):
            raise KdriftError(
                f"The kustomization in {self._export.name_of(start)} has a remote base that names no commit."
            )
        host = "https://github.com/" if parts["host"].lower() in ("github.com/", "github.com:") else parts["host"]
        export = self._downloads.commit(host + parts["path"], ref)
        if not (remote := self._all.get(export.commit)):
            remote = self._all[export.commit] = Inputs(export, self._downloads, has_helm=self._has_helm)
            remote._place, remote._all = export.commit, self._all
        place = remote._name(remote.add(parts["folder"] or ".", export.root))
        self._local.setdefault(start, {})[text] = posixpath.relpath(f"/{place}", f"/{self._name(start)}")

    def _add_charts(self, fields: Json, folder: Path) -> None:
        """Kustomize pulls no chart that it finds in its place."""
        homes = [text for one in _maps(fields.get("helmglobals")) for text in _texts(one.get("charthome"))]
        for entry in _maps(fields.get("helmcharts")):
            self._has_charts = True
            name, version, repository = (next(iter(_texts(entry.get(key))), "") for key in ("name", "version", "repo"))
            if any(text.startswith("-") for key in _ARGUMENTS_OF_HELM for text in _texts(entry.get(key))):
                raise KdriftError(f"An entry of helmCharts in {self._export.name_of(folder)} has a flag for a name.")
            versioned = f"{name}-{version}" if version and repository else "."
            chart = self._export.resolved(f"{homes[-1] if homes else 'charts'}/{versioned}/{name}", folder)
            if chart.is_dir() or not repository:
                self._export.check_is_whole(chart)
                self.files.update(self._export.resolved(file.name, file.parent) for file in files_below(chart))
            else:
                fetched = self._downloads.chart(RemoteChart(repository, name, version))
                self._fetched |= {chart / fetched.name_of(file): file.read_bytes() for file in fetched.files}
        self.add_entries(fields.get("helmcharts"), folder, self._add_file)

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


def _is_remote(text: str, start: Path) -> bool:
    return not _is_inline(text) and ("://" in text or bool(_REPOSITORY.match(text) and not (start / text).is_file()))


def _with_texts(value: Any, texts: Mapping[str, str]) -> Any:
    """A generator names a file as `KEY=PATH`."""
    if isinstance(value, dict):
        return {key: _with_texts(item, texts) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, texts) for item in value]
    if not isinstance(value, str):
        return value
    key, _, path = value.partition("=")
    return texts.get(value) or (f"{key}={texts[path]}" if path in texts else value)
