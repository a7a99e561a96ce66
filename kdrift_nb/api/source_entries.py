"""The entries of a project file's `sources`."""

import glob
import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import check_keys, one_or_many
from kdrift_nb.io.files import STDIN, as_path
from kdrift_nb.model.keys import SOURCE
from kdrift_nb.model.records import Location
from kdrift_nb.model.values import scalars
from kdrift_nb.sources.argocd.argocd_source import argocd
from kdrift_nb.sources.base import Loaded, Reader, Source, Unchecked
from kdrift_nb.sources.flux.flux_source import flux
from kdrift_nb.sources.gitops.gitops_source import GitOpsSource
from kdrift_nb.sources.gitops.repositories import Repo, Revision
from kdrift_nb.sources.helm.helm_source import helm
from kdrift_nb.sources.in_memory import objects
from kdrift_nb.sources.inventory import inventory
from kdrift_nb.sources.kustomize import kustomize
from kdrift_nb.sources.last_applied import last_applied
from kdrift_nb.sources.manifests import manifests
from kdrift_nb.sources.terraform.terraform_source import terraform

CALLS: dict[str, Callable[..., Source]] = {
    call.__name__: call
    for call in (manifests, kustomize, helm, terraform, argocd, flux, last_applied, objects, inventory)
}


def source_of(entry: Any, folder: Path) -> Source:
    """`entry` is a call's name, or a map from that to its first argument or to all of them.

    Its paths start at `folder`. With `Path()` they stay as they were typed.
    """
    call, arguments = _call_and_arguments(entry, folder)
    first = next(iter(inspect.signature(call).parameters.values()))
    positional = one_or_many(arguments.pop(first.name)) if first.kind is first.VAR_POSITIONAL else ()
    source = call(*positional, **arguments)
    return _InProject(source, folder, enable_resources=source.enable_resources) if folder.is_absolute() else source


def paths_in(entry: Any) -> list[Path]:
    """The files, folders and globs that an entry names."""
    _, arguments = _call_and_arguments(entry, Path())
    return [value for value in scalars(arguments) if isinstance(value, Path)]


def _call_and_arguments(entry: Any, folder: Path) -> tuple[Callable[..., Source], dict[str, Any]]:
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, dict) or len(entry) != 1:
        raise KdriftError(
            "Each source is one name with its arguments, such as `- manifests: deploy/` or "
            "`- helm: {name: shop, namespace: shop}`. Check its dash and its indentation."
        )
    check_keys(entry, tuple(CALLS), "This source")
    [(name, given)] = entry.items()
    parameters = inspect.signature(CALLS[name]).parameters
    first = next(iter(parameters.values()))
    if not isinstance(given, dict) or "apiVersion" in given:
        given = {} if given is None else {first.name: given}
    check_keys(given, tuple(parameters), name)
    arguments = {key: _argument(parameters[key], value, folder) for key, value in given.items() if value is not None}
    if first.default is first.empty and first.name not in arguments:
        raise KdriftError(f"{name} needs its {first.name}.")
    return CALLS[name], arguments


def at_revision(sources: Sequence[Source], revision: Revision, *, keep_own: bool = False) -> tuple[Source, ...]:
    """Gives it to each argocd and flux source that has a clone. With `keep_own`, a source's own revision stays."""
    found = [of_applications(source) for source in sources]
    if not any(found):
        raise KdriftError(
            "A revision is given, and there is no argocd or flux source to preview it. "
            "Other sources read their files as they are now. Take out revision, --revision or KDRIFT_REVISION."
        )
    if not any(one and one.wanted.clones for one in found):
        raise KdriftError(
            "A revision is read from a clone, and no argocd or flux source has one. "
            "Give the source its repo, as in `- argocd: {repo: .}`, or --git-repo."
        )

    def previewing(source: Source, inner: GitOpsSource | None) -> Source:
        if not inner or not inner.wanted.clones or (keep_own and inner.wanted.revisions):
            return source
        return replace(source, source=inner.at(revision)) if isinstance(source, _InProject) else inner.at(revision)

    return tuple(map(previewing, sources, found))


def of_applications(source: Source) -> GitOpsSource | None:
    """The source, if it is of Argo CD or Flux."""
    inner = source.source if isinstance(source, _InProject) else source
    return inner if isinstance(inner, GitOpsSource) else None


def path_from(folder: Path, path: Any) -> Path:
    return STDIN if path == STDIN else folder / as_path(path)


def _argument(parameter: inspect.Parameter, value: Any, folder: Path) -> Any:
    if parameter.annotation is bool and not isinstance(value, bool):
        raise KdriftError(f"{parameter.name} is true or false, with no quotes.")
    match parameter.name:
        case "path" | "root":
            return path_from(folder, value)
        case "paths":
            return [_path_or_glob(folder, one) for one in one_or_many(value)]
        case "values":
            return [one if isinstance(one, dict) else path_from(folder, one) for one in one_or_many(value)]
        case "repo" if parameter.annotation == Repo | None:  # Helm's is a URL.
            is_by_url = isinstance(value, dict)
            return (
                {url: path_from(folder, path) for url, path in value.items()} if is_by_url else path_from(folder, value)
            )
        case "chart" if str(value).startswith(".") or path_from(folder, value).exists():
            return path_from(folder, value)
        case "program" | "post_renderer" if len(as_path(value).parts) > 1 or str(value).startswith("."):
            return path_from(folder, value)
    return value


def _path_or_glob(folder: Path, given: Any) -> Path:
    path = path_from(folder, given)
    is_glob = glob.has_magic(str(given)) and not path.exists()
    return path_from(Path(glob.escape(str(folder))), given) if is_glob else path


@dataclass(frozen=True)
class _InProject(Source):
    """A source whose files are named from the project's folder, so that a report reads the same on every machine."""

    source: Source
    folder: Path

    @property
    def label(self) -> str:
        return self._relative(self.source.label)

    def load(self, reader: Reader) -> Loaded:
        return self._renamed(self.source.load(reader))

    def when_empty(self, reader: Reader) -> Loaded:
        return self._renamed(self.source.when_empty(reader))

    def _relative(self, text: str) -> str:
        if text == str(self.folder):
            return os.curdir
        return text if self.folder == self.folder.parent else text.replace(f"{self.folder}{os.sep}", "")

    def _location(self, location: Location) -> Location:
        return location.replaced(name=self._relative(location.name))

    def _unchecked(self, unchecked: Unchecked) -> Unchecked:
        ref, location, error = unchecked.ref, unchecked.location, unchecked.error
        if ref.gvk == SOURCE:
            ref = ref._replace(name=self._relative(ref.name))
        return unchecked._replace(ref=ref, location=self._location(location), error=self._relative(error))

    def _renamed(self, loaded: Loaded) -> Loaded:
        return loaded._replace(
            objects=[one._replace(location=self._location(one.location)) for one in loaded.objects],
            unchecked=[self._unchecked(one) for one in loaded.unchecked],
            notices=[one._replace(message=self._relative(one.message)) for one in loaded.notices],
        )
