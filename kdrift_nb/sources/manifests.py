"""Files, folders and globs of YAML or JSON."""

from dataclasses import dataclass
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.io.files import FilePath, as_path, read_bytes
from kdrift_nb.io.yaml_builder import Document
from kdrift_nb.model.location import Location, SourceKind
from kdrift_nb.model.records import DeploySettings
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Desired, Loaded, Reader, Source, no_object_in, optional_text
from kdrift_nb.sources.manifest_files import find_files
from kdrift_nb.sources.objects import looks_like_object, objects_in

_BLANK = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # With the byte order marks, which a Windows shell writes for no output.


def manifests(
    *paths: FilePath, namespace: str | None = None, field_manager: str | None = None, enable_resources: bool = True
) -> Source:
    """The objects in files, folders (at any depth) and globs, read as `kubectl apply -R` reads them.

    `namespace` is for objects that name none. `field_manager` names the deployer, which is otherwise inferred.

    >>> import kdrift_nb as kd
    >>> source = kd.manifests("deploy/", "extra/*.yaml", namespace="shop")  # Nothing is read until kd.collect(source).
    """
    if not paths:
        raise KdriftError("manifests() needs at least one file, folder or glob.")
    return _Manifests(
        tuple(map(as_path, paths)),
        optional_text(namespace, "namespace"),
        optional_text(field_manager, "field_manager"),
        enable_resources=enable_resources,
    )


@dataclass(frozen=True)
class _Manifests(Source):
    paths: tuple[Path, ...]
    namespace: str | None
    field_manager: str | None

    @property
    def label(self) -> str:
        return ", ".join(map(_printable, self.paths))

    def load(self, reader: Reader) -> Loaded:
        found = {path: find_files(path) for path in self.paths}
        parts = [Loaded.warning(Code.SKIPPED_FILE, message) for one in found.values() for message in one.skipped]
        files: dict[Path, Path] = {}  # By real path. A file that is reached twice counts where it comes last.
        for file in (file for path in self.paths for file in found[path].files):
            real = file.resolve()
            files.pop(real, None)
            files[real] = file
        read = {real: self._read(file, is_named=file in found) for real, file in files.items()}
        parts += read.values()
        for path, one in found.items():
            if one.files != [path] and not any(read[file.resolve()].objects for file in one.files):
                parts.append(no_object_in(_printable(path)))
        return Loaded.joined(parts)

    def _read(self, file: Path, *, is_named: bool) -> Loaded:
        data, name = read_bytes(file), _printable(file)
        documents = parse_documents(data, str(file))
        if is_named and not data.strip(_BLANK):
            return Loaded.source_error(name, "The file is empty. Check the step that writes or renders it.")
        if problem := _why_no_manifest(documents):
            if is_named:
                raise KdriftError(f"{name} {problem}")
            return Loaded.warning(Code.SKIPPED_FILE, f"{name} {problem}")
        deploy = DeploySettings(manager=self.field_manager)
        objects = [
            Desired.of(body, Location(SourceKind.FILE, name, line), self.namespace, deploy=deploy)
            for body, line in objects_in(documents, name)
        ]
        if is_named and not objects:
            return Loaded.warning(Code.EMPTY_SOURCE, f"{name} has only comments, separators or empty lists.")
        return Loaded(objects)


def _printable(path: Path) -> str:
    return str(path).encode(errors="replace").decode()


def _why_no_manifest(documents: list[Document]) -> str | None:
    versions = [str(value.get("apiVersion")) for value, _ in documents if looks_like_object(value)]
    if any(version.startswith("kustomize.config.k8s.io/") for version in versions):
        return "is a kustomization, not a manifest. Audit its folder as a kustomize source."
    if documents and not versions:
        return "holds no Kubernetes object: no document in it has an apiVersion and a kind."
    return None
