"""`kd.manifests`: files, folders and globs of YAML or JSON, less what `exclude` names."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import STDIN, FilePath, as_path, read_bytes, real_path
from kdrift_nb.io.yaml_lines import LineFinder
from kdrift_nb.io.yaml_reader import parse_file
from kdrift_nb.io.yaml_values import Document
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.records import DeploySettings, Location, SourceKind
from kdrift_nb.model.values import Json, dig, listed
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import (
    Desired,
    Loaded,
    Reader,
    Source,
    looks_like_object,
    no_object_in,
    objects_in,
    optional_text,
)
from kdrift_nb.sources.kustomize import KUSTOMIZATION_NAMES, inputs_of
from kdrift_nb.sources.links import leads_outside

_BLANK = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # With the byte order marks, which a Windows shell writes for no output.


_MOST_ERRORS = 10
_USE_KUSTOMIZE = "Audit its folder with kd.kustomize (-k)."

_ENDINGS = (".yaml", ".yml", ".json")
_ENCRYPTED_ENDINGS = (".age", ".asc", ".enc", ".gpg", ".pgp", ".secret")  # As in db.yaml.gpg.
# Git's and JupyterLab's copies, macOS's sidecars, editors' locks and the hidden halves of a mounted ConfigMap.
_LITTER = (".git", ".ipynb_checkpoints")
_LITTER_PREFIXES = ("._", ".#", "..")


def manifests(
    *paths: FilePath,
    namespace: str | None = None,
    field_manager: str | None = None,
    enable_resources: bool = True,
    exclude: Iterable[str] = (),
) -> Source:
    """The objects in files, folders (at any depth) and globs, read as `kubectl apply -R` reads them.

    Parameters
    ----------
    paths : the files, folders and globs.
    namespace : for objects that name none. By default it is the context's.
    field_manager : names the deployer, which is otherwise inferred.
    exclude : names, paths or globs of files and folders to leave out.
    enable_resources : False only lists the objects, as `untracked`.

    In the folder of the sandbox that `kdrift-nb lab` starts:

    >>> import kdrift_nb as kd
    >>> audit = kd.collect(kd.manifests("deploy/")).audit()
    >>> audit.resources.loc["deployment.apps/shop/web", "status"]
    'drifted'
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
        found = {path: _find_files(path, excludes, named) for path in self.paths}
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


class FoundFiles(NamedTuple):
    files: list[Path]
    skipped: list[str]  # A message for each file or link that the user may expect to be read.


class Excludes:
    """A pattern matches the end of a file's or a folder's path. `*` stays within one name, and `**` does not."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._parts = {pattern: PurePath(pattern).parts for pattern in patterns}
        if not all(self._parts.values()):
            raise KdriftError("A pattern in exclude is empty. Give a name, a path or a glob.")
        self.unused = list(self._parts)

    def __bool__(self) -> bool:
        return bool(self._parts)

    def cover(self, path: Path, top: Path) -> bool:
        """Whether the path is excluded, or a folder between it and `top`, which is the folder that the user named."""
        if not self._parts:
            return False
        names, lowest = path.absolute().parts, len(top.absolute().parts) + 1
        lengths = range(min(lowest, len(names)), len(names) + 1)
        matching = [
            pattern
            for pattern, parts in self._parts.items()
            if any(_ends_with(names[:length], parts, lowest - 1) for length in lengths)
        ]
        self.unused = [pattern for pattern in self.unused if pattern not in matching]
        return bool(matching)


def _find_files(path: Path, excludes: Excludes, named: Sequence[Path]) -> FoundFiles:
    """`named` has the real path of all that the user named. A link may lead to any of these."""
    if path == STDIN:
        return FoundFiles([path], [])
    found = FoundFiles([], [])
    try:
        matches = [path] if path.exists() else _matching(path)
        if not matches:
            raise KdriftError(f"No file or folder matches {path}. Paths are relative to {Path.cwd()}.")
        top = next(folder for folder in (path, *path.parents) if folder.exists())
        for match in matches:
            if excludes.cover(match, top):
                continue
            if match.is_dir():
                _walk(match, top, excludes, found)
            else:
                found.files.append(match)
    except OSError as error:
        raise KdriftError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    if found.files != [path]:
        _check_links(found.files, top, named)
        _check_none_is_encrypted(found.files)
    if not found.files and excludes:
        raise KdriftError(f"{path} has no {', '.join(_ENDINGS)} file that is not excluded.")
    if not found.files:
        raise KdriftError(f"The folder {path} holds no {', '.join(_ENDINGS)} file.")
    return found


def _matching(pattern: Path) -> list[Path]:
    """As in a folder, a README is skipped, unless the glob itself asks for that ending."""
    endings = (*_ENDINGS, pattern.suffix) if pattern.suffix else _ENDINGS
    return sorted(match for match in _expanded(str(pattern)) if match.is_dir() or _has_ending(match, endings))


def _has_ending(file: Path, endings: tuple[str, ...]) -> bool:
    return file.suffix in endings or _is_only_encrypted(file)


def _is_only_encrypted(file: Path) -> bool:
    """Whether this is the encrypted copy of a manifest that is not there."""
    if file.suffix not in _ENCRYPTED_ENDINGS:
        return False
    decrypted = file.with_suffix("")
    return decrypted.suffix in _ENDINGS and not decrypted.exists()


def _check_links(files: list[Path], top: Path, named: Sequence[Path]) -> None:
    inside = [real_path(top), *named]
    if links := [str(file) for file in files if leads_outside(file, inside)]:
        raise KdriftError(
            f"A link leads out of the folder {top}, and is not read: {listed(links)}. To audit such a file, name it or "
            "the folder that it is really in as a further path (-f). To leave it out, use exclude (--exclude)."
        )


def _check_none_is_encrypted(files: list[Path]) -> None:
    if encrypted := [str(file) for file in files if _is_only_encrypted(file)]:
        raise KdriftError(
            f"A manifest is encrypted as a whole, and has no decrypted file beside it: {listed(encrypted)}. "
            "Decrypt it first, or leave it out with exclude (--exclude)."
        )


def _expanded(pattern: str) -> Iterator[Path]:
    """A glob whose ** does not follow links, which could lead in circles."""
    start, stars, rest = pattern.partition("**")
    if not stars:
        yield from map(Path, glob.iglob(pattern))  # noqa: PTH207 (Path.glob takes no absolute pattern)
        return
    for base in map(Path, glob.iglob(start or ".")):  # noqa: PTH207
        for match in base.rglob(rest.lstrip("/") if rest.startswith("/") else f"*{rest}"):
            is_linked_folder = match.is_dir() and match.is_symlink()
            if not is_linked_folder and not any(map(_is_litter, match.relative_to(base).parts)):
                yield match


def _is_litter(name: str) -> bool:
    return name in _LITTER or name.startswith(_LITTER_PREFIXES)


def _is_walked(folder: Path, top: Path) -> bool:
    """Whether a walk from `top` comes to a linked folder under the folder's own name."""
    real, start = real_path(folder), real_path(top)
    return real.is_relative_to(start) and not any(map(_is_litter, real.relative_to(start).parts))


def _walk(folder: Path, top: Path, excludes: Excludes, found: FoundFiles) -> None:
    for entry in sorted(folder.iterdir()):
        if _is_litter(entry.name) or excludes.cover(entry, top):
            continue
        if not entry.is_dir():
            if _has_ending(entry, _ENDINGS) or entry.name in KUSTOMIZATION_NAMES:
                found.files.append(entry)
            elif entry.suffix.lower() in _ENDINGS:
                found.skipped.append(f"{entry} is skipped, as by kubectl: its ending is not lower case.")
        elif not entry.is_symlink():
            _walk(entry, top, excludes, found)
        elif not _is_walked(entry, top):
            found.skipped.append(f"{entry} links to a folder, which kubectl does not follow. Name it to audit it.")


def _ends_with(names: Sequence[str], pattern: Sequence[str], fixed: int) -> bool:
    """A `**` takes none of the first `fixed` names, so that `tests/**` does not match a checkout under /tests."""
    if not pattern:
        return True
    if pattern[-1] == "**":
        lengths = range(min(fixed, len(names)), len(names) + 1)
        return any(_ends_with(names[:length], pattern[:-1], fixed) for length in lengths)
    return bool(names) and fnmatchcase(names[-1], pattern[-1]) and _ends_with(names[:-1], pattern[:-1], fixed)
