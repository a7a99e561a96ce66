"""Finds every file that a kustomization reads, before a program builds it.

Kustomize fetches a URL wherever it takes a path, and Flux lets it read any file of the machine.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.values import Json, scalars
from kdrift_nb.sources.gitops.export import Export
from kdrift_nb.sources.kustomize import KUSTOMIZATION_NAMES
from kdrift_nb.sources.objects import unpacked

# Kustomize reads its keys in any letter case.
_PATHS = ("resources", "bases", "components", "crds", "configurations", "patchesstrategicmerge")
_PLUGINS = ("generators", "transformers", "validators")
_ENTRIES = ("patches", "patchesjson6902", "replacements", "openapi", "configmapgenerator", "secretgenerator")
_PATHS_OF_AN_ENTRY = ("path", "paths", "files", "envs", "env", "targetfilepath")
_REPOSITORY = re.compile(r"git::|github\.com[/:]|[^/]*@[^/]*[/:]", re.IGNORECASE)


def kustomization_in(folder: Path) -> Path | None:
    return next((folder / name for name in KUSTOMIZATION_NAMES if (folder / name).is_file()), None)


class Inputs:
    """It refuses what is remote, or outside the export. Kustomize itself reports a file that is absent."""

    def __init__(self, export: Export) -> None:
        self._export = export
        self._folders: set[Path] = set()
        self.files: set[Path] = set()

    def add(self, text: str, start: Path) -> Path:
        """A file, or a kustomization's folder, as the kustomization in `start` names it."""
        if _is_inline(text):
            return self._export.resolved(text, start)  # If it does not parse, Kustomize takes it for a path.
        if "://" in text or (_REPOSITORY.match(text) and not (start / text).is_file()):
            name = self._export.name_of(start)
            raise KdriftError(f"The kustomization in {name} has a remote resource, and kdrift-nb fetches nothing.")
        path = self._export.resolved(text, start)
        if path.is_file():
            self.files.add(path)
        elif path not in self._folders:
            self._folders.add(path)
            self._add_kustomization(path)
        return path

    def add_entries(self, entries: Any, start: Path) -> None:
        """What patches, generators and their like read."""
        for entry in _maps(entries):
            for key in _PATHS_OF_AN_ENTRY:
                for text in _texts(entry.get(key)):
                    self.add(text.partition("=")[2] or text if key == "files" else text, start)
            self.add_entries(entry.get("replacements"), start)

    def _add_kustomization(self, folder: Path) -> None:
        for fields in self._fields_in(folder):
            for text in _texts([fields.get(key) for key in _PATHS]):
                self.add(text, folder)
            for key in _ENTRIES:
                self.add_entries(fields.get(key), folder)
            for text in _texts([fields.get(key) for key in _PLUGINS]):
                self.add_entries(self._plugins(text, folder), folder)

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
