"""The files of one commit in a temporary folder. No path in it leads outside."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits
from kdrift_nb.redaction.messages import scrub_quoted
from kdrift_nb.sources.gitops.git import Clone, TreeEntry

SUBMODULE = "a submodule"
_LEADS_OUTSIDE = "a link that leads out of the repository"


class Export(NamedTuple):
    """Applications share it, so nothing writes in it. A program that writes gets a `copy`."""

    commit: str
    root: Path
    files: list[Path]
    links: list[Path]
    gaps: dict[Path, str]  # What the commit has and the export lacks, with what it is.

    @classmethod
    def of(cls, clone: Clone, commit: str, root: Path) -> Self:
        export = cls(commit, root, [], [], {})
        targets = {}
        for entry, content in clone.contents([one for one in clone.entries(commit) if export._takes(one)]):
            path = root / entry.path
            path.parent.mkdir(parents=True, exist_ok=True)
            if entry.is_link:
                targets[path] = os.fsdecode(content)
            else:
                path.write_bytes(content)
                export.files.append(path)
        export._add_links(targets)
        return export

    def _takes(self, entry: TreeEntry) -> bool:
        path = self.root / entry.path
        if PurePosixPath(entry.path).is_absolute() or ".." in path.parts or not path.is_relative_to(self.root):
            raise KdriftError(f"The commit has the path {entry.path!r}, which leads out of the repository.")
        if entry.is_submodule:
            self.gaps[path] = SUBMODULE
        elif entry.size > limits.FILE_BYTES:
            self.gaps[path] = f"larger than the limit of {limits.FILE_BYTES >> 20} MiB"
        return path not in self.gaps

    def _add_links(self, targets: dict[Path, str]) -> None:
        """They come last, so that nothing is written through one. Where one leads is known only once all are there."""
        for path, target in targets.items():
            path.symlink_to(target)
        outside = {path for path in targets if not _real(path).is_relative_to(self.root)}
        for path in outside:
            path.unlink()
            self.gaps[path] = _LEADS_OUTSIDE
        self.links.extend(targets.keys() - outside)

    def name_of(self, path: Path) -> str:
        """Its path in the repository."""
        return path.relative_to(self.root).as_posix()

    def resolved(self, text: str, start: Path) -> Path:
        """Where a path that the repository or an application gives leads from `start`. It need not exist."""
        path = _real(Path(os.path.normpath(start / text.replace("\0", ""))))  # Go takes `..` out before any link.
        if not path.is_relative_to(self.root):
            raise KdriftError(f"The path {text!r} leads out of the repository.")
        for gap, what in self.gaps.items():
            if path.is_relative_to(gap):
                raise self._lacks(gap, what)
        return path

    def folder(self, text: str) -> Path:
        """An application's folder, by its path from the repository's root."""
        folder = self.resolved(text.lstrip("/"), self.root)
        if not folder.is_dir():
            raise KdriftError(f"The commit has no folder {text!r}.")
        return folder

    def check_is_whole(self, folder: Path, *, recurse: bool = True) -> None:
        """For a folder of which every file counts."""
        for gap, what in self.gaps.items():
            is_own_file = gap.parent == folder and what != SUBMODULE
            if is_own_file or (recurse and gap.is_relative_to(folder)):
                raise self._lacks(gap, what)

    def _lacks(self, gap: Path, what: str) -> KdriftError:
        return KdriftError(f"{self.name_of(gap)} is {what}, and is not read.")

    def scrub(self, message: str) -> str:
        """For a program's message: it names files as the repository does, and quotes none of their content."""
        return scrub_quoted(message.replace(f"{self.root}{os.sep}", "").replace(str(self.root), "."))

    @contextmanager
    def copy(self, files: Iterable[Path]) -> Iterator["Export"]:
        """An export of these files alone, to write in. A link is copied as a link."""
        with temporary_folder() as root:
            for path in files:
                copied = root / path.relative_to(self.root)
                copied.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copied, follow_symlinks=False)
            yield Export(self.commit, root, [], [], {})

    def place_of(self, path: Path, original: "Export") -> Path:
        """Where a path of the original is in this copy."""
        return self.root / path.relative_to(original.root)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Only its owner can read it."""
    with tempfile.TemporaryDirectory(prefix="kdrift-") as name:
        yield _real(Path(name))


def files_below(folder: Path) -> list[Path]:
    """In order. A link to a folder is not followed."""
    return sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links.
