"""Reads a local clone, and exports a commit's files. Nothing here fetches, writes in the clone or runs its hooks."""

import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits, programs
from kdrift_nb.io.files import real_path
from kdrift_nb.redaction.messages import scrub_quoted

OFFLINE = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}  # For any program that may run git.
# In a Git hook, these name the repository that runs the hook.
OUTSIDE_A_HOOK = dict.fromkeys(("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"))
_COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_INNERMOST_CHOICE = re.compile(r"\{([^{}]*)\}")
_BATCH_BYTES = 32 * 2**20
_MOST_PARTS = 20  # A part takes two runs of git. A commit that more applications share is written in one go.
_LINK, _SUBMODULE = "120000", "160000"

SUBMODULE = "a submodule"
_LEADS_OUTSIDE = "a link that leads out of the repository"


class TreeEntry(NamedTuple):
    """A file of a commit."""

    path: str
    mode: str
    object_id: str
    size: int

    @property
    def is_link(self) -> bool:
        return self.mode == _LINK

    @property
    def is_submodule(self) -> bool:
        return self.mode == _SUBMODULE


def is_commit_id(text: str) -> bool:
    return _COMMIT_ID.fullmatch(text) is not None


class Clone(NamedTuple):
    folder: Path

    def remote_urls(self) -> list[str]:
        """Also fails for a folder that is no clone."""
        lines = os.fsdecode(self._git("remote", "--verbose")).splitlines()
        return [line.partition("\t")[2].partition(" (")[0] for line in lines]

    def commit_of(self, revision: str) -> str | None:
        """None if the clone lacks it."""
        answer = self._git("cat-file", "--batch-check", stdin=os.fsencode(f"{revision}^{{commit}}\n")).split()
        return answer[0].decode() if answer[1:2] == [b"commit"] else None

    def refs(self) -> dict[str, str]:
        """The full name of each ref, with what a symbolic one stands for."""
        lines = os.fsdecode(self._git("for-each-ref", "--format=%(refname) %(symref)")).splitlines()
        return {name: target for name, _, target in (line.partition(" ") for line in lines)}

    def is_shallow(self) -> bool:
        return self._git("rev-parse", "--is-shallow-repository").strip() == b"true"

    def newest(self, commits: Sequence[str]) -> str:
        """One of them that is no ancestor of another."""
        asked = "".join(f"{commit}\n" for commit in commits).encode()
        return self._git("rev-list", "--date-order", "--max-count=1", "--stdin", stdin=asked).decode().strip()

    def differs_at(self, paths: Sequence[str], one: str, other: str) -> bool:
        """Whether two commits differ in one of these files or folders."""
        before, after = (self._git("ls-tree", "--full-tree", commit, "--", *paths) for commit in (one, other))
        return bool(paths) and before != after

    def entries(self, commit: str, path: str = ".") -> list[TreeEntry]:
        """The file at this path, or all below it."""
        return self._listed(commit, "-r", path)

    def entries_on_the_way(self, commit: str, path: str) -> list[TreeEntry]:
        """A file, a link or a submodule that stands where this path needs a folder."""
        above = [str(folder) for folder in PurePosixPath(path).parents[:-1]]
        return [entry for folder in above for entry in self._listed(commit, "-t", folder) if entry.path == folder]

    def _listed(self, commit: str, flag: str, path: str) -> list[TreeEntry]:
        found = []
        for line in self._git("ls-tree", flag, "-z", "--long", "--full-tree", commit, "--", path).split(b"\0")[:-1]:
            details, _, path = os.fsdecode(line).partition("\t")
            mode, kind, object_id, size = details.split()
            if kind == "tree":
                continue
            if not size.isdigit() and mode != _SUBMODULE:
                raise self._incomplete(commit)
            found.append(TreeEntry(path, mode, object_id, int(size) if size.isdigit() else 0))
        return found

    def contents(self, entries: Sequence[TreeEntry]) -> Iterator[tuple[TreeEntry, bytes]]:
        """As they are stored. `git archive` would leave files out, and run filters, as .gitattributes says."""
        for batch in _batches(entries):
            asked = "".join(f"{entry.object_id}\n" for entry in batch)
            output, position = self._git("cat-file", "--batch", stdin=asked.encode()), 0
            for entry in batch:
                start = output.index(b"\n", position) + 1
                yield entry, output[start : start + entry.size]
                position = start + entry.size + 1

    def _incomplete(self, commit: str) -> KdriftError:
        return KdriftError(f"The partial clone {self.folder} lacks files of commit {commit[:12]}. Use a full clone.")

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return programs.run(
            ["git", "--no-replace-objects", "--literal-pathspecs", "-C", str(self.folder), *arguments],
            what=f"Reading the clone {self.folder}",
            install="Put git on PATH.",
            stdin=stdin,
            env=OUTSIDE_A_HOOK | OFFLINE,
        )


def _batches(entries: Sequence[TreeEntry]) -> Iterator[list[TreeEntry]]:
    batch: list[TreeEntry] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += entry.size
        if size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class Export(NamedTuple):
    """Applications share it, so nothing writes in it. A program that writes gets a copy.

    It holds the files of one commit, or of something that was fetched. No path in it leads outside.
    """

    commit: str
    root: Path
    files: list[Path]
    links: list[Path]
    gaps: dict[Path, str]  # What the commit has and the export lacks, with what it is.
    origins: Mapping[Path, str] | None = None  # Where it is no commit of the user's: the files that come from one.
    write: Callable[[Path], None] | None = None  # Where a file or a folder is written only when `resolved` gives it.

    @classmethod
    def of_folder(cls, root: Path, revision: str = "", origins: Mapping[Path, str] = {}) -> Self:
        """For a folder with no links."""
        return cls(revision, root, files_below(root), [], {}, origins)

    @classmethod
    def of(cls, clone: Clone, commit: str, root: Path) -> Self:
        """It starts empty. Applications may each be at their own commit, of which they need one folder."""
        empty = cls(commit, root, [], [], {})
        return empty._replace(write=_CommitWriter(clone, empty).write)

    def whole(self) -> Self:
        """For a reader of `files`, `links` or `gaps`."""
        self.resolved(".", self.root)
        return self

    def name_of(self, path: Path) -> str:
        """Its path in the repository."""
        return path.relative_to(self.root).as_posix()

    def origin_of(self, path: Path) -> str | None:
        """Its path in a clone of the user's, if it is from one."""
        return self.name_of(path) if self.origins is None else self.origins.get(path)

    def by_origin(self, contents: Mapping[Path, bytes]) -> dict[str, bytes]:
        return {name: content for path, content in contents.items() if (name := self.origin_of(path))}

    def resolved(self, text: str, start: Path) -> Path:
        """Where a path that the repository or an application gives leads from `start`. It need not exist."""
        path = Path(os.path.normpath(start / text.replace("\0", "")))  # Go takes `..` out before any link.
        if self.write and path.is_relative_to(self.root):
            self.write(path)
        path = real_path(path)
        if not path.is_relative_to(self.root):
            raise KdriftError(f"The path {text!r} leads out of the repository.")
        for gap, what in self.gaps.copy().items():  # Another application's thread may add to them.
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
        for gap, what in self.gaps.copy().items():
            is_own_file = gap.parent == folder and what != SUBMODULE
            if is_own_file or (recurse and gap.is_relative_to(folder)):
                raise self._lacks(gap, what)

    def _lacks(self, gap: Path, what: str) -> KdriftError:
        return KdriftError(f"{self.name_of(gap)} is {what}, and is not read.")

    def scrub(self, message: str) -> str:
        """For a program's message: it names files as the repository does, and quotes none of their content."""
        return scrub_quoted(message.replace(f"{self.root}{os.sep}", "").replace(str(self.root), "."))


class _CommitWriter:
    """Writes the parts of a commit that its export is asked for."""

    def __init__(self, clone: Clone, export: Export) -> None:
        self._clone = clone
        self._export = export
        self._lock = threading.Lock()
        self._parts: set[Path] = set()
        self._seen: set[str] = set()

    def write(self, part: Path) -> None:
        """Where a link leads is known only once all links are there, so a part with one takes the whole commit."""
        export = self._export
        with self._lock:
            if not self._parts.isdisjoint((part, *part.parents)):
                return
            name = export.name_of(part)
            entries = self._clone.entries(export.commit, name) or self._clone.entries_on_the_way(export.commit, name)
            if part != export.root and (len(self._parts) == _MOST_PARTS or any(one.is_link for one in entries)):
                part, entries = export.root, self._clone.entries(export.commit)
            self._add([entry for entry in entries if entry.path not in self._seen])
            self._parts.add(part)

    def _add(self, entries: list[TreeEntry]) -> None:
        targets = {}
        for entry, content in self._clone.contents([one for one in entries if self._takes(one)]):
            path = self._export.root / entry.path
            path.parent.mkdir(parents=True, exist_ok=True)
            if entry.is_link:
                targets[path] = os.fsdecode(content)
            else:
                path.write_bytes(content)
                self._export.files.append(path)
        self._add_links(targets)
        self._seen.update(entry.path for entry in entries)

    def _takes(self, entry: TreeEntry) -> bool:
        root, gaps = self._export.root, self._export.gaps
        path = root / entry.path
        if PurePosixPath(entry.path).is_absolute() or ".." in path.parts or not path.is_relative_to(root):
            raise KdriftError(f"The commit has the path {entry.path!r}, which leads out of the repository.")
        if entry.is_submodule:
            gaps[path] = SUBMODULE
        elif entry.size > limits.FILE_BYTES:
            gaps[path] = f"larger than the limit of {limits.FILE_BYTES >> 20} MiB"
        return path not in gaps

    def _add_links(self, targets: dict[Path, str]) -> None:
        """They come last, so that nothing is written through one."""
        try:
            for path, target in targets.items():
                path.symlink_to(target)
        except OSError:  # The next application must not find a link that was never checked.
            for path in filter(Path.is_symlink, targets):
                path.unlink()
            raise
        outside = {path for path in targets if not real_path(path).is_relative_to(self._export.root)}
        for path in outside:
            path.unlink()
            self._export.gaps[path] = _LEADS_OUTSIDE
        self._export.links.extend(targets.keys() - outside)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Only its owner can read it."""
    with tempfile.TemporaryDirectory(prefix="kdrift-") as name:
        yield real_path(Path(name))


def files_below(folder: Path) -> list[Path]:
    """In order. A link to a folder is not followed."""
    return sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def matches_glob(glob: str, path: str) -> bool:
    """As Go's doublestar has it: `*` stops at `/`, `**` does not, and `{a,b}` is either."""
    if choice := _INNERMOST_CHOICE.search(glob):
        start, end = glob[: choice.start()], glob[choice.end() :]
        return any(matches_glob(start + alternative + end, path) for alternative in choice[1].split(","))
    steps, reached = path.split("/"), {0}
    for part in glob.replace("[^", "[!").split("/"):
        if part == "**":
            reached = set(range(min(reached, default=len(steps) + 1), len(steps) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(steps) and fnmatchcase(steps[at], part)}
    return len(steps) in reached
