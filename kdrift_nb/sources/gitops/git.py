"""Reads a local clone with git. Nothing here fetches, writes in the clone, or runs its filters or hooks."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs

OFFLINE = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}  # For any program that may run git.
_COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_BATCH_BYTES = 32 * 2**20
_LINK, _SUBMODULE = "120000", "160000"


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

    def is_shallow(self) -> bool:
        return self._git("rev-parse", "--is-shallow-repository").strip() == b"true"

    def newest(self, commits: Sequence[str]) -> str:
        """One of them that is no ancestor of another."""
        asked = "".join(f"{commit}\n" for commit in commits).encode()
        return self._git("rev-list", "--date-order", "--max-count=1", "--stdin", stdin=asked).decode().strip()

    def entries(self, commit: str) -> list[TreeEntry]:
        found = []
        for line in self._git("ls-tree", "-r", "-z", "--long", "--full-tree", commit).split(b"\0")[:-1]:
            details, _, path = os.fsdecode(line).partition("\t")
            mode, _, object_id, size = details.split()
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
        # In a Git hook, these name the repository that runs the hook.
        elsewhere = dict.fromkeys(("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"))
        return programs.run(
            ["git", "--no-replace-objects", "-C", str(self.folder), *arguments],
            what=f"Reading the clone {self.folder}",
            install="Put git on PATH.",
            stdin=stdin,
            env=elsewhere | OFFLINE,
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
