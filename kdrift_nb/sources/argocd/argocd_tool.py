"""How a commit reaches what Argo CD deploys: through an Application's settings, argocd-cm and ApplicationSets."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from kdrift_nb.deployers.argocd import ArgoCd, is_for_this_cluster
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.runtime import Once
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.sources.argocd.application import ApplicationLoader
from kdrift_nb.sources.argocd.settings import (
    Installation,
    alters_output,
    as_set_today,
    last_compared,
    settings_ref,
)
from kdrift_nb.sources.gitops.applications import Application, LoadedApplication, Workspace
from kdrift_nb.sources.gitops.git import is_commit_id
from kdrift_nb.sources.gitops.repositories import repository_name
from kdrift_nb.sources.gitops.tool import Followed, Input, Tool, data_keys, owners_of, settings_but

APPLICATION = Gvk("argoproj.io", "v1alpha1", "Application")
APPLICATION_SET = Gvk("argoproj.io", "v1alpha1", "ApplicationSet")
_ARGO = ArgoCd()
_INERT = ("info", "revisionHistoryLimit", "syncPolicy.retry", "syncPolicy.automated.selfHeal")
_OF_AN_APPLICATION = settings_but(_INERT)
_OF_A_SET = settings_but(
    [
        *(f"template.spec.{path}" for path in _INERT),
        *("strategy", "template.metadata.labels", "template.metadata.annotations"),
    ]
)
_TEMPLATE = re.compile(r"\{\{.*?\}\}")


def controller_namespace(application: Application) -> str:
    return application.status.get("controllerNamespace") or application.ref.namespace


class ArgoCdTool(Tool):
    kinds = (APPLICATION, APPLICATION_SET)
    makers = (APPLICATION_SET,)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.settings = Once(lambda namespace: Installation.read(workspace.reader, namespace))
        self.controller_namespaces: list[str] = []  # Those of the audited Applications.

    def load(self, application: Application) -> LoadedApplication:
        if not is_for_this_cluster(application.body):
            raise KdriftError("It deploys to another cluster, which this audit does not read.")
        return ApplicationLoader(application, self.settings(controller_namespace(application)), self.workspace).load()

    def followed(self, application: Application) -> list[Followed]:
        in_git = (checkout for checkout in as_set_today(application) if not checkout.source.get("chart"))
        return [Followed(one.url, one.synced, one.source.get("targetRevision") or "HEAD") for one in in_git]

    def members(self, application: Application) -> list[Ref]:
        if _is_set(application):
            others = self.workspace.applications(APPLICATION, application.ref.namespace)
            key = str(application.ref)
            return [one.ref for one in others if key in map(str, owners_of(one.ref, one.body["metadata"]))]
        return _ARGO.members_of(application.body)

    def parents(self, ref: Ref, metadata: Json) -> list[Ref]:
        if not (mark := _ARGO.mark_on(ref, metadata)):
            return []
        namespace, _, name = mark.name.rpartition("_")
        if namespace:
            return [Ref(APPLICATION, namespace, name)]
        # The mark leaves Argo CD's own namespace out.
        is_argos = ref.gvk.group == APPLICATION.group or ref == settings_ref(ref.namespace)
        known = self.controller_namespaces or [ref.namespace if is_argos else "argocd"]
        return [Ref(APPLICATION, namespace, name) for namespace in known]

    def inputs(self, outcome: LoadedApplication) -> list[Input]:
        application = outcome.application
        if _is_set(application):
            names = (dig(one, "configMapRef", "name") for one in _generators(application.spec, "plugin"))
            plugins = (Ref(Gvk("", "v1", "ConfigMap"), application.ref.namespace, name) for name in names if name)
            return [Input(application.ref, _of_a_set), *(Input(ref, data_keys(bool)) for ref in plugins)]
        settings = Input(settings_ref(controller_namespace(application)), data_keys(alters_output))
        return [Input(application.ref, _OF_AN_APPLICATION), settings]

    def selects(self, application: Application, body: Json) -> bool:
        """The cluster generator makes an Application for each registered cluster."""
        is_cluster = dig(body, "metadata", "labels", "argocd.argoproj.io/secret-type") == "cluster"
        return is_cluster and bool(list(_generators(application.spec, "clusters")))

    def unrendered_paths(self, application: Application) -> list[str]:
        generators = _generators(application.spec, "git")
        return sorted({path for one in generators for path in self._of_generator(one, application.ref.namespace)})

    def _of_generator(self, generator: Json, namespace: str) -> Iterator[str]:
        """A set does not record which commit it has read. The Applications beside it do, each time they compare."""
        repositories, target = self.workspace.repositories, str(generator.get("revision") or "HEAD")
        compared = [
            checkout
            for application in self.workspace.applications(APPLICATION, namespace)
            for checkout in last_compared(application)
            if is_commit_id(checkout.synced)
        ]
        given = str(generator.get("repoURL") or "")
        for url in {one.url for one in compared} if _TEMPLATE.search(given) else [given]:
            same = [one for one in compared if repository_name(one.url) == repository_name(url)]
            on_branch = [one for one in same if (one.source.get("targetRevision") or "HEAD") == target]
            commits = [one.synced for one in on_branch or same]
            known = next(iter(commits), "")
            if not repositories.moves_with_the_merge(url, known, target):
                continue
            before, after = repositories.files(url, repositories.newest(url, known, commits or [f"origin/{target}"]))
            if generator.get("directories"):
                changed, entries = _folders(before) ^ _folders(after), generator["directories"]
            else:
                changed, entries = {path for path, _ in before.items() ^ after.items()}, generator.get("files")
            yield from (path for path in changed if _is_chosen(path, entries, bool(generator.get("directories"))))


def _is_set(application: Application) -> bool:
    return application.ref.gvk.kind == APPLICATION_SET.kind


def _of_a_set(before: Json, after: Json) -> list[str]:
    return _OF_A_SET(_without_intervals(before), _without_intervals(after))


def _without_intervals(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_intervals(item) for key, item in value.items() if key != "requeueAfterSeconds"}
    return list(map(_without_intervals, value)) if isinstance(value, list) else value


def _generators(holder: Any, kind: str) -> Iterator[Json]:
    """The settings of a set's generators of one kind, also inside a matrix or a merge."""
    for _, generator in members(dig(holder, "generators")):
        if isinstance(settings := dig(generator, kind), dict):
            yield settings
        for combination in ("matrix", "merge"):
            yield from _generators(dig(generator, combination), kind)


def _folders(files: dict[str, str]) -> set[str]:
    """Argo CD passes over hidden ones."""
    folders = {folder for path in files for folder in PurePosixPath(path).parents if folder.parts}
    return {str(folder) for folder in folders if not any(part.startswith(".") for part in folder.parts)}


def _is_chosen(path: str, entries: Any, is_folder: bool) -> bool:
    """Where it depends on a template or on Argo CD's settings, the answer is yes."""
    is_included = False
    for _, entry in members(entries):
        glob = str(dig(entry, "path") or "")
        if dig(entry, "exclude"):
            if _matches_by_step(path, glob):
                return False
        elif is_folder and not _TEMPLATE.search(glob):
            is_included = is_included or _matches_by_step(path, glob)
        else:  # In a pattern for files, `*` crosses `/` by default.
            wide = re.sub(r"\*\*/|\{.*?\}", "*", _TEMPLATE.sub("*", glob)).removeprefix("./")
            is_included = is_included or fnmatchcase(path, wide) or fnmatchcase(path, f"{wide.rstrip('/')}/*")
    return is_included


def _matches_by_step(path: str, glob: str) -> bool:
    steps, globs = path.split("/"), glob.replace("[^", "[!").split("/")
    return len(steps) == len(globs) and all(map(fnmatchcase, steps, globs))
