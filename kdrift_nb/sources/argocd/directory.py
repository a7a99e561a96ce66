"""An Application's folder of plain manifests."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import check_is_no_stand_in, decode
from kdrift_nb.model.values import Json
from kdrift_nb.sources.argocd.job import Job
from kdrift_nb.sources.gitops.export import files_below
from kdrift_nb.sources.gitops.rendered import Rendered, objects_of
from kdrift_nb.sources.gitops.repositories import NotRenderable

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonnet")
_INNERMOST_CHOICE = re.compile(r"\{([^{}]*)\}")
_HEADER = ("apiVersion", "kind", "metadata")


def render_directory(job: Job) -> Rendered:
    settings = job.source.get("directory") or {}
    job.export.check_is_whole(job.folder, recurse=bool(settings.get("recurse")))
    files = files_below(job.folder) if settings.get("recurse") else sorted(job.folder.iterdir())
    objects: list[Json] = []
    for file in files:
        if not (
            file.name.endswith(_SUFFIXES)
            and file.is_file()
            and _is_chosen(file.relative_to(job.folder).as_posix(), settings)
        ):
            continue
        if file.suffix == ".jsonnet":
            raise NotRenderable(
                f"{job.export.name_of(file)} is jsonnet, which kdrift-nb does not run, whatever repo is given."
            )
        objects += _objects_in(file.read_bytes(), job.export.name_of(file))
    return Rendered(objects)


def _is_chosen(path: str, settings: Json) -> bool:
    include, exclude = settings.get("include"), settings.get("exclude")
    return (not include or _matches(path, include)) and not (exclude and _matches(path, exclude))


def _matches(path: str, glob: str) -> bool:
    """`*` crosses `/`, and `{a,b}` is either."""
    if choice := _INNERMOST_CHOICE.search(glob):
        start, end = glob[: choice.start()], glob[choice.end() :]
        return any(_matches(path, start + alternative + end) for alternative in choice[1].split(","))
    return fnmatchcase(path, glob)


def _objects_in(data: bytes, name: str) -> Iterator[Json]:
    """Argo CD passes over a whole file that it cannot read, unless that has the three keys of an object."""
    if b"+argocd:skip-file-rendering" in data:
        return
    check_is_no_stand_in(data, name)  # Its repo-server may have the real content.
    try:
        yield from objects_of(data, name)
    except KdriftError:
        if all(re.search(rf'{key}"?:', decode(data, name)) for key in _HEADER):
            raise
