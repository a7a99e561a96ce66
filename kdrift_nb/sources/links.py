"""Refuses a link that leads out of a folder of manifests or a chart.

Whoever can add a link to such a folder, as in a pull request, could otherwise have any file of the machine read, and
shown in the report. Kustomize makes this check itself, and a commit's links are checked as it is exported.
"""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import as_text, read_bytes, real_path
from kdrift_nb.model.values import listed

_HELM_IGNORE = ".helmignore"
# Python and Go agree on these patterns. Any other pattern is passed over, so the link that it names is still refused.
_PLAIN_PATTERN = re.compile(r"[A-Za-z0-9_.*/-]+")


def leads_outside(path: Path, places: Iterable[Path]) -> bool:
    """`places` are the real paths of files and folders."""
    real = real_path(path)
    return not any(real.is_relative_to(place) for place in places)


def check_chart(folder: Path) -> None:
    """Helm follows every link in a chart's folder, and a template can print any file that helm has loaded."""
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on a long URL)
        return
    try:
        links = [link.as_posix() for link in _ChartFolder(folder).links_leading_outside()]
    except OSError as error:
        raise KdriftError(f"Cannot read {error.filename or folder}: {error.strerror}.") from None
    if links:
        raise KdriftError(
            f"A link leads out of the chart {folder}, so the chart is not read: {listed(links)}. "
            f"If no template needs a link, name it in {_HELM_IGNORE}. If you trust the links, audit a copy that "
            "holds their files, as `helm package` or `cp -RL` makes."
        )


class _ChartFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._inside = [real_path(folder)]
        self._followed: set[Path] = set()

    def links_leading_outside(self) -> list[Path]:
        """By their paths in the chart."""
        file = self._folder / _HELM_IGNORE
        if leads_outside(file, self._inside):
            return [Path(_HELM_IGNORE)]
        text = as_text(read_bytes(file), str(file)) if file.is_file() else ""
        lines = (line.strip(" \t\r") for line in text.split("\n"))
        return list(self._below(Path(), list(filter(_PLAIN_PATTERN.fullmatch, lines))))

    def _below(self, start: Path, ignored: list[str]) -> Iterator[Path]:
        for entry in sorted((self._folder / start).iterdir()):
            name = start / entry.name
            if any(_matches(pattern, name, is_folder=entry.is_dir()) for pattern in ignored):
                continue
            if not entry.is_symlink():
                if entry.is_dir():
                    yield from self._below(name, ignored)
            elif leads_outside(entry, self._inside):
                yield name
            elif entry.is_dir() and (target := real_path(entry)) not in self._followed:
                self._followed.add(target)
                yield from self._below(name, [])  # It may lead to a folder that is ignored only under its own name.


def _matches(pattern: str, name: Path, *, is_folder: bool) -> bool:
    """A pattern with a slash before its end is for the whole path, and any other is for the last name."""
    if pattern.endswith("/") and not is_folder:
        return False
    pattern = pattern.removesuffix("/")
    names, steps = name.parts if "/" in pattern else (name.name,), pattern.removeprefix("/").split("/")
    return len(names) == len(steps) and all(map(fnmatchcase, names, steps))
