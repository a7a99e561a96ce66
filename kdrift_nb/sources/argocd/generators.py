"""An ApplicationSet's generators that need only the commit and the cluster: list, Git, cluster, matrix and merge."""

import posixpath
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from kdrift_nb.deployers.argocd import IN_CLUSTER
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.values import Json, dig, members, text_of, to_json
from kdrift_nb.sources.argocd.set_templates import Templates, normalized
from kdrift_nb.sources.argocd.settings import registered_clusters
from kdrift_nb.sources.gitops.git import matches_glob
from kdrift_nb.sources.gitops.repositories import Followed
from kdrift_nb.sources.gitops.workspace import Workspace
from kdrift_nb.sources.helm.values import merged

_MOST_APPLICATIONS = 10_000


class Generators(NamedTuple):
    workspace: Workspace
    home: str  # Argo CD's namespace.
    templates: Templates

    def parameters(self, generator: Json) -> list[Json]:
        """One set for each Application. Without Go templates each is flat, with dots in its keys."""
        kind = kind_of(generator)
        known = {
            "list": self._list,
            "git": self._git,
            "clusters": self._clusters,
            "matrix": self._matrix,
            "merge": self._merge,
        }
        if kind not in known:
            raise KdriftError(f"kdrift-nb does not evaluate its generator {kind}.")
        settings = generator[kind] or {}
        found = known[kind](settings)
        if len(found) > _MOST_APPLICATIONS:
            raise KdriftError(f"It makes more than the limit of {_MOST_APPLICATIONS:,} Applications.")
        if values := settings.get("values"):
            filled = self.templates.filled({"values": values}, found)
            found = [one | self._shaped(own) for one, own in zip(found, filled, strict=True)]
        if settings.get("flatList"):
            found = [{"clusters": found}]
        return [one for one in found if _selects(generator.get("selector"), _flat(one))]

    def _shaped(self, parameters: Json) -> Json:
        return parameters if self.templates.is_go else _flat(parameters)

    def _list(self, settings: Json) -> list[Json]:
        more = parse_documents(str(settings.get("elementsYaml") or "").encode(), "elementsYaml")
        return [*map(self._shaped, settings.get("elements") or ()), *(one for value, _ in more for one in value)]

    def _git(self, settings: Json) -> list[Json]:
        repositories = self.workspace.repositories
        followed = Followed(str(settings.get("repoURL") or ""), "", str(settings.get("revision") or "HEAD"))
        revision = repositories.revision_for(None, followed, is_named=False)
        paths = chosen_paths(settings, repositories.files(followed.url, "", revision))
        if settings.get("directories"):
            return [self._of_path(settings, path, {}) for path in paths]
        export, found = repositories.export(followed.url, "", revision), []
        for path in paths:
            documents = parse_documents(export.resolved(path, export.root).read_bytes(), path)
            content = documents[0].value if documents else {}
            name = posixpath.basename(path)
            place = self._of_path(
                settings, posixpath.dirname(path) or ".", {"filename": name, "filenameNormalized": normalized(name)}
            )
            found += [self._shaped(one) | place for one in (content if isinstance(content, list) else [content])]
        return found

    def _of_path(self, settings: Json, folder: str, of_file: Json) -> Json:
        name, steps, prefix = posixpath.basename(folder), folder.split("/"), settings.get("pathParamPrefix")
        parts = {"basename": name, "basenameNormalized": normalized(name)} | of_file
        if self.templates.is_go:
            found: Json = {"path": parts | {"path": folder, "segments": steps}}
        else:
            found = {"path": folder} | _flat({"path": parts}) | {f"path[{at}]": step for at, step in enumerate(steps)}
        return self._shaped({prefix: found}) if prefix else found

    def _clusters(self, settings: Json) -> list[Json]:
        """The local cluster needs no Secret, and with none it fits no selector."""
        selector = settings.get("selector") or {}
        clusters = registered_clusters(self.workspace.merged, self.home)
        found = [one for one in clusters if _selects(selector, one["metadata"]["labels"])]
        if not any(selector.values()) and all(one["server"] != IN_CLUSTER for one in found):
            found.append({"name": "in-cluster", "server": IN_CLUSTER, "project": ""})
        return [self._shaped(one | {"nameNormalized": normalized(one["name"])}) for one in found]

    def _matrix(self, settings: Json) -> list[Json]:
        """The second generator may use the parameters of the first. Its `values` are filled in with both."""
        if len(generators := settings.get("generators") or []) != 2:
            raise KdriftError("A matrix has two generators.")
        outer, kind = self.parameters(generators[0]), kind_of(generators[1])
        settings = dict(generators[1][kind] or {})
        values = {"values": settings.pop("values", None) or {}}
        inner = self.templates.filled(generators[1] | {kind: settings}, outer)
        found = [merged(own, one) for one, second in zip(outer, inner, strict=True) for own in self.parameters(second)]
        filled = self.templates.filled(values, found)
        return [merged(self._shaped(own), one) for one, own in zip(found, filled, strict=True)]

    def _merge(self, settings: Json) -> list[Json]:
        def by_key(generator: Json) -> dict[str, Json]:
            return {to_json([one.get(key) for key in settings["mergeKeys"]]): one for one in self.parameters(generator)}

        found, *others = map(by_key, settings["generators"])
        for other in others:
            found = {key: merged(one, other.get(key, {})) for key, one in found.items()}
        return list(found.values())


def kind_of(generator: Json) -> str:
    return next((key for key in generator if key != "selector"), "with no name")


def settings_of(holder: Any, kind: str) -> Iterator[Json]:
    """Those of a set's generators of one kind, also inside a matrix or a merge."""
    for _, generator in members(dig(holder, "generators")):
        if isinstance(settings := dig(generator, kind), dict):
            yield settings
        for combination in ("matrix", "merge"):
            yield from settings_of(dig(generator, combination), kind)


def chosen_paths(settings: Json, files: Iterable[str]) -> list[str]:
    """The folders or files that a Git generator takes. Hidden folders are passed over, and an exclusion always wins."""
    is_of_folders = bool(settings.get("directories"))
    entries = settings.get("directories") or settings.get("files") or ()

    def is_named(path: str, *, is_exclusion: bool) -> bool:
        globs = (str(one.get("path")) for one in entries if bool(one.get("exclude")) == is_exclusion)
        if is_of_folders:
            return any(matches_glob(glob.replace("**", "*"), path) for glob in globs)
        # These are Git's patterns, in which `*` crosses `/`, and a folder stands for all in it.
        return any(fnmatchcase(path, one) or path.startswith(f"{one}/") for one in map(posixpath.normpath, globs))

    if is_of_folders:
        folders = {folder for path in files for folder in PurePosixPath(path).parents if folder.parts}
        files = (str(folder) for folder in folders if not any(part.startswith(".") for part in folder.parts))
    return sorted(
        path for path in files if is_named(path, is_exclusion=False) and not is_named(path, is_exclusion=True)
    )


def _flat(value: Any, start: str = "") -> Json:
    if not isinstance(value, dict | list):
        return {start.removesuffix("."): text_of(value)}
    return {key: text for step, item in members(value) for key, text in _flat(item, f"{start}{step}.").items()}


def _selects(selector: Json | None, labels: Json) -> bool:
    def holds(key: str, operator: str, values: list[str]) -> bool:
        if operator in ("In", "NotIn"):
            return (labels.get(key) in values) == (operator == "In")
        return (key in labels) == (operator == "Exists")

    expressions = dig(selector, "matchExpressions") or ()
    return all(labels.get(key) == value for key, value in members(dig(selector, "matchLabels"))) and all(
        holds(one["key"], one["operator"], one.get("values") or []) for one in expressions
    )
