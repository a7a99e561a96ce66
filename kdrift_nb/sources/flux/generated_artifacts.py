"""Makes an ExternalArtifact as its ArtifactGenerator does: by copying the files of other sources, in order."""

import posixpath
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, dig, yaml_safe_json
from kdrift_nb.sources.gitops.fetching import unpack
from kdrift_nb.sources.gitops.git import Export, matches_glob
from kdrift_nb.sources.gitops.workspace import Moment
from kdrift_nb.sources.helm.values import from_documents

GENERATOR = Gvk("source.extensions.fluxcd.io", "v1beta1", "ArtifactGenerator")
_CAPTURE = re.compile(r"\{(\w+)\}")
_MAGIC = re.compile(r"[*?[\]]")


def generator_of(artifact: Ref, side: Moment) -> Json | None:
    """A name with a capture in it counts last, and first the generator that the live artifact names."""
    named = dig(side.hub.get(artifact), "spec", "sourceRef", "name")
    found = [
        (one["name"] != artifact.name, generator["metadata"]["name"] != named, position, generator)
        for position, generator in enumerate(side.all(GENERATOR, artifact.namespace))
        for one in generator["spec"].get("artifacts") or ()
        if matches_glob(_CAPTURE.sub("*", one["name"]), artifact.name)
    ]
    return min(found, key=lambda one: one[:3])[3] if found else None


def generated(name: str, spec: Json, of_source: Callable[[Json], tuple[Export, list[Path]]], folder: Path) -> Export:
    """`of_source` gives the files of an entry of `sources`."""
    sources = {one["alias"]: one for one in spec["sources"]}

    @cache
    def files_of(alias: str) -> tuple[Export, dict[str, Path]]:
        if alias not in sources:
            raise KdriftError(f"Its ArtifactGenerator has no source with the alias {alias}.")
        export, files = of_source(sources[alias])
        return export, {export.name_of(file): file for file in files}

    root, origins = Path(tempfile.mkdtemp(dir=folder)), {}
    for operation in _operations(name, spec, lambda alias: list(files_of(alias)[1])):
        alias, _, pattern = operation["from"].removeprefix("@").partition("/")
        (export, files), to = files_of(alias), operation["to"].removeprefix("@artifact/")
        target = Export.of_folder(root).resolved(to, root)
        if not (chosen := dict(_chosen(pattern, operation.get("exclude") or [], list(files)))):
            raise KdriftError(f"Its ArtifactGenerator copies {operation['from']}, and the source has no such file.")
        for path, below in chosen.items():
            if operation.get("strategy") == "Extract":
                if path.endswith((".tgz", ".tar.gz")):
                    unpack(files[path], target, path)
                continue
            is_renamed = (
                path == posixpath.normpath(pattern) and not operation["to"].endswith("/") and not target.is_dir()
            )
            copy, content = target if is_renamed else target / below, files[path].read_bytes()
            if operation.get("strategy") == "Merge" and copy.is_file():
                documents = [*parse_documents(copy.read_bytes(), to), *parse_documents(content, path)]
                content = yaml_safe_json(from_documents(documents, path))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
            if origin := export.origin_of(files[path]):
                origins[copy] = origin
    return Export.of_folder(root, origins=origins)


def _operations(name: str, spec: Json, paths_of: Callable[[str], list[str]]) -> list[Json]:
    """With a pathPattern, an artifact is made for each folder that fits, with that folder's names in its settings."""
    captures: list[dict[str, str]] = [{}]
    if spec.get("pathPattern"):
        alias, _, pattern = spec["pathPattern"].removeprefix("@").partition("/")
        folders = sorted({str(folder) for path in paths_of(alias) for folder in PurePosixPath(path).parents})
        expression = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", re.escape(pattern.strip("/")))
        captures = [found.groupdict() for folder in folders if (found := re.fullmatch(expression, folder))]
    for names in captures:

        def filled(text: str, names: dict[str, str] = names) -> str:
            return _CAPTURE.sub(lambda found: names.get(found[1], found[0]), text)

        for artifact in spec["artifacts"]:
            if filled(artifact["name"]).lower() == name:
                return [one | {key: filled(one[key]) for key in ("from", "to")} for one in artifact["copy"]]
    raise KdriftError(f"Its ArtifactGenerator makes no artifact named {name}.")


def _chosen(pattern: str, excluded: list[str], paths: list[str]) -> Iterator[tuple[str, str]]:
    """Each file with its path below the destination. `dir/**` gives what is in a folder, and `dir/` the folder."""
    pattern = posixpath.normpath(pattern)
    start, left_out = pattern, posixpath.dirname(pattern)
    if _MAGIC.search(pattern):
        start = posixpath.dirname(_MAGIC.split(pattern)[0])
        left_out = start if pattern == f"{start}/**" else ""
    for path in paths:
        places = [path, *map(str, PurePosixPath(path).parents)]
        names = (path, posixpath.relpath(path, start or "."), posixpath.basename(path))
        is_excluded = any(matches_glob(glob, name) for glob in excluded for name in names)
        if any(matches_glob(pattern, place) for place in places if place != "." or pattern == ".") and not is_excluded:
            yield path, posixpath.relpath(path, left_out or ".")
