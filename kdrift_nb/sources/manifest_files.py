"""Finds the files that a path, a folder or a glob stands for."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import STDIN, real_path
from kdrift_nb.model.values import listed
from kdrift_nb.sources.excludes import Excludes
from kdrift_nb.sources.kustomize import KUSTOMIZATION_NAMES
from kdrift_nb.sources.links import leads_outside

_ENDINGS = (".yaml", ".yml", ".json")
_ENCRYPTED_ENDINGS = (".age", ".asc", ".enc", ".gpg", ".pgp", ".secret")  # As in db.yaml.gpg.
# Git's and JupyterLab's copies, macOS's sidecars, editors' locks and the hidden halves of a mounted ConfigMap.
_LITTER = (".git", ".ipynb_checkpoints")
_LITTER_PREFIXES = ("._", ".#", "..")


class FoundFiles(NamedTuple):
    files: list[Path]
    skipped: list[str]  # A message for each file or link that the user may expect to be read.


def find_files(path: Path, excludes: Excludes, named: Sequence[Path]) -> FoundFiles:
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
