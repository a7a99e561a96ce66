"""Files, folders and globs of YAML or JSON."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import read_documents
from kdrift_nb.io.files import FilePath, as_path
from kdrift_nb.model.records import Deploy
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Desired, Loaded, Reader, Source, looks_like_object, objects_in, optional_text

_ENDINGS = (".yaml", ".yml", ".json")
# Git's and JupyterLab's copies, macOS's sidecars, editors' locks and the hidden halves of a mounted ConfigMap.
_LITTER = (".git", ".ipynb_checkpoints")
_LITTER_PREFIXES = ("._", ".#", "..")


def manifests(
    *paths: FilePath, namespace: str | None = None, field_manager: str | None = None, enable_resources: bool = True
) -> Source:
    """The objects in files, folders (at any depth) and globs, read as `kubectl apply -R` reads them.

    `namespace` is for objects that name none. `field_manager` names the deployer, which is otherwise inferred.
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

    def load(self, reader: Reader) -> Loaded:
        loaded = Loaded()
        files: dict[Path, tuple[Path, bool]] = {}  # A file that is reached twice counts where it comes last.
        for path in self.paths:
            for file in _files(path, loaded):
                files.pop(real := file.resolve(), None)
                files[real] = (file, file == path)
        for file, is_named in files.values():
            self._read(file, is_named, loaded)
        return loaded

    def _read(self, file: Path, is_named: bool, loaded: Loaded) -> None:
        documents = read_documents(file)
        name = str(file).encode(errors="replace").decode()
        versions = [str(value.get("apiVersion")) for value, _ in documents if looks_like_object(value)]
        problem = None
        if any(version.startswith("kustomize.config.k8s.io/") for version in versions):
            problem = f"{name} is a kustomization, not a manifest. Audit its folder as a kustomize source."
        elif documents and not versions:
            problem = f"{name} holds no Kubernetes object: no document in it has an apiVersion and a kind."
        if problem and is_named:
            raise KdriftError(problem)
        if problem:
            loaded.warn(Code.SKIPPED_FILE, problem)
            return
        deploy = Deploy(manager=self.field_manager)
        for body, line in objects_in(documents, name):
            loaded.objects.append(Desired(body, f"{name}:{line}", self.namespace, deploy=deploy))


def _files(path: Path, loaded: Loaded) -> list[Path]:
    try:
        matches = [path] if path.exists() else _matching(path)
        if not matches:
            raise KdriftError(f"No file or folder matches {path}. Paths are relative to {Path.cwd()}.")
        top = next(folder for folder in (path, *path.parents) if folder.exists())
        files = [file for match in matches for file in (_walk(match, top, loaded) if match.is_dir() else [match])]
    except OSError as error:
        raise KdriftError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    if not files:
        raise KdriftError(f"The folder {path} holds no {', '.join(_ENDINGS)} file.")
    return files


def _matching(pattern: Path) -> list[Path]:
    """As in a folder, a README is passed over, unless the glob itself asks for that ending."""
    endings = (*_ENDINGS, *filter(None, [pattern.suffix]))
    return sorted(match for match in map(Path, _expanded(str(pattern))) if match.is_dir() or match.suffix in endings)


def _expanded(pattern: str) -> Iterator[str]:
    """A glob whose ** does not follow links, which could lead in circles."""
    start, deep, rest = pattern.partition("**")
    if not deep:
        yield from glob.iglob(pattern)  # noqa: PTH207 (Path.glob takes no absolute pattern)
        return
    for base in map(Path, glob.iglob(start or ".")):  # noqa: PTH207
        for match in base.rglob(rest.lstrip("/") if rest.startswith("/") else f"*{rest}"):
            if not (match.is_dir() and match.is_symlink()) and not any(map(_is_litter, match.relative_to(base).parts)):
                yield str(match)


def _is_litter(name: str) -> bool:
    return name in _LITTER or name.startswith(_LITTER_PREFIXES)


def _walk(folder: Path, top: Path, loaded: Loaded) -> Iterator[Path]:
    for entry in sorted(entry for entry in folder.iterdir() if not _is_litter(entry.name)):
        if not entry.is_dir():
            if entry.suffix in _ENDINGS:
                yield entry
            elif entry.suffix.lower() in _ENDINGS:
                loaded.warn(Code.SKIPPED_FILE, f"{entry} is passed over, as by kubectl: its ending is not lower case.")
        elif not entry.is_symlink():
            yield from _walk(entry, top, loaded)
        elif not entry.resolve().is_relative_to(top.resolve()):
            loaded.warn(
                Code.SKIPPED_FILE, f"{entry} links to a folder, which kubectl does not follow. Name it to audit it."
            )
