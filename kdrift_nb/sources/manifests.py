"""Files, folders and globs of YAML or JSON."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.documents import parse_file
from kdrift_nb.io.files import FilePath, as_path, read_bytes, real_path
from kdrift_nb.io.line_finder import LineFinder
from kdrift_nb.io.yaml_builder import Document
from kdrift_nb.model.location import Location, SourceKind
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.records import DeploySettings
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Desired, Loaded, Reader, Source, no_object_in, optional_text
from kdrift_nb.sources.excludes import Excludes
from kdrift_nb.sources.kustomize import KUSTOMIZATION_NAMES, inputs_of
from kdrift_nb.sources.manifest_files import find_files
from kdrift_nb.sources.objects import looks_like_object, objects_in

_BLANK = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # With the byte order marks, which a Windows shell writes for no output.


_MOST_ERRORS = 10
_USE_KUSTOMIZE = "Audit its folder with kd.kustomize (-k)."


def manifests(
    *paths: FilePath,
    namespace: str | None = None,
    field_manager: str | None = None,
    enable_resources: bool = True,
    exclude: Iterable[str] = (),
) -> Source:
    """The objects in files, folders (at any depth) and globs, read as `kubectl apply -R` reads them.

    `namespace` is for objects that name none. `field_manager` names the deployer, which is otherwise inferred.
    `exclude` has names, paths or globs of files and folders to leave out.

    >>> import kdrift_nb as kd
    >>> source = kd.manifests("deploy/", "extra/*.yaml", namespace="shop")  # Nothing is read until kd.collect(source).
    """
    if not paths:
        raise KdriftError("manifests() needs at least one file, folder or glob.")
    return _Manifests(
        tuple(map(as_path, paths)),
        optional_text(namespace, "namespace"),
        optional_text(field_manager, "field_manager"),
        texts(exclude, "exclude"),
        enable_resources=enable_resources,
    )


@dataclass(frozen=True)
class _Manifests(Source):
    paths: tuple[Path, ...]
    namespace: str | None
    field_manager: str | None
    exclude: tuple[str, ...]

    @property
    def label(self) -> str:
        return ", ".join(map(_printable, self.paths))

    def load(self, reader: Reader) -> Loaded:
        excludes = Excludes(self.exclude)
        named = [real_path(path) for path in self.paths]
        found = {path: find_files(path, excludes, named) for path in self.paths}
        parts = [Loaded.warning(Code.SKIPPED_FILE, message) for one in found.values() for message in one.skipped]
        parts += (Loaded.warning(Code.UNUSED_RULE, f"exclude: {one} matches no file.") for one in excludes.unused)
        files: dict[Path, Path] = {}  # By real path. A file that is reached twice counts where it comes last.
        for file in (file for path in self.paths for file in found[path].files):
            real = real_path(file)
            files.pop(real, None)
            files[real] = file
        read = dict(zip(files, self._read_all(list(files.values())), strict=True))
        parts += read.values()
        for path, one in found.items():
            if one.files != [path] and not any(read[real_path(file)].objects for file in one.files):
                parts.append(no_object_in(_printable(path)))
        return Loaded.joined(parts)

    def _read_all(self, files: list[Path]) -> list[Loaded]:
        """It names every file in a folder that cannot be read, so that one run shows what to exclude."""
        kustomizations = (file for file in files if file.name in KUSTOMIZATION_NAMES)
        readers = {one: file.parent for file in kustomizations for one in inputs_of(file)}
        named, parts, errors = set(self.paths), [], []
        for file in files:
            if file in named:
                parts.append(self._read(file, is_named=True))
            elif folder := readers.get(Path(os.path.normpath(file))):
                message = f"{file} is a patch or another input of the kustomization in {folder}. {_USE_KUSTOMIZE}"
                parts.append(Loaded.warning(Code.SKIPPED_FILE, _printable(message)))
            else:
                try:
                    parts.append(self._read(file, is_named=False))
                except KdriftError as error:
                    errors.append(str(error))
        if errors:
            more = [f"And {len(errors) - _MOST_ERRORS:,} more files."] if len(errors) > _MOST_ERRORS else []
            advice = "If a file is no manifest, leave it out with exclude (--exclude)."
            raise KdriftError("\n".join([*errors[:_MOST_ERRORS], *more, advice]))
        return parts

    def _read(self, file: Path, *, is_named: bool) -> Loaded:
        data, name = read_bytes(file), _printable(file)
        documents = parse_file(data, str(file))
        if is_named and not data.strip(_BLANK):
            return Loaded.source_error(name, "The file is empty. Check the step that writes or renders it.")
        if problem := _why_no_manifest(file, documents):
            if is_named:
                raise KdriftError(f"{name} {problem}")
            return Loaded.warning(Code.SKIPPED_FILE, f"{name} {problem}")
        deploy, lines = DeploySettings(manager=self.field_manager), LineFinder(data, documents)
        objects = []
        for document in documents:
            location = Location(SourceKind.FILE, name, document.line)
            bodies = [body for body, _ in objects_in([document], name)]
            for position, body in enumerate(bodies):
                start = () if body is document.value else ("items", position)
                find_line = partial(_find_line, lines, document.line, start, body)
                objects.append(Desired.of(body, location, self.namespace, deploy=deploy, find_line=find_line))
        if is_named and not objects:
            return Loaded.warning(Code.EMPTY_SOURCE, f"{name} has only comments, separators or empty lists.")
        return Loaded(objects)


def _find_line(lines: LineFinder, document_line: int, start: FieldPath, body: Json, path: FieldPath) -> int:
    """A Secret is compared with its stringData moved to data."""
    if len(path) == 2 and path[0] == "data" and dig(body, "stringData", str(path[1])) is not None:
        path = ("stringData", path[1])
    return lines.line(document_line, (*start, *path))


def _printable(path: FilePath) -> str:
    return str(path).encode(errors="replace").decode()


def _why_no_manifest(file: Path, documents: list[Document]) -> str | None:
    """A file that has an object is never skipped, even with a kustomization beside it or a bare list around it."""
    values = (item for value, _ in documents for item in (value if isinstance(value, list) else [value]))
    versions = [str(value.get("apiVersion")) for value in values if looks_like_object(value)]
    has_no_other_object = all(version.startswith("kustomize.config.k8s.io/") for version in versions)
    if has_no_other_object and (versions or file.name in KUSTOMIZATION_NAMES):
        return f"is a kustomization, not a manifest. {_USE_KUSTOMIZE}"
    if documents and not versions:
        return "holds no Kubernetes object: no document in it has an apiVersion and a kind."
    return None
