"""Argo CD's answers to the walk: where an Application deploys, what it reads, and whose child it is."""

import contextlib

from kdrift_nb.deployers.argocd import IN_CLUSTER, ArgoCd, ref_of_row
from kdrift_nb.deployers.base import Cascade
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io.runtime import Once
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.argocd import application_sets
from kdrift_nb.sources.argocd.application import ApplicationLoader
from kdrift_nb.sources.argocd.application_sets import INERT
from kdrift_nb.sources.argocd.repo_server import RepoServer
from kdrift_nb.sources.argocd.settings import (
    APPLICATION,
    Installation,
    alters_output,
    as_set,
    last_synced,
    previewed,
    registered_clusters,
    settings_ref,
)
from kdrift_nb.sources.gitops.applications import Application, Fate, LoadedApplication
from kdrift_nb.sources.gitops.fetching import RemoteChart
from kdrift_nb.sources.gitops.repositories import Followed
from kdrift_nb.sources.gitops.tool import Tool, data_keys, settings_but
from kdrift_nb.sources.gitops.workspace import LOCAL, Workspace

APPLICATION_SET = Gvk("argoproj.io", "v1alpha1", "ApplicationSet")
_ARGO = ArgoCd()
_OF_AN_APPLICATION = settings_but(INERT)


def controller_namespace(application: Application) -> str:
    return application.status.get("controllerNamespace") or application.ref.namespace


class ArgoCdTool(Tool):
    kinds = (APPLICATION, APPLICATION_SET)
    makers = (APPLICATION_SET,)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.settings = Once(lambda namespace: Installation.read(workspace.today, namespace))
        self.controller_namespaces: list[str] = []  # Those of the audited Applications.

    def as_deployed(self, application: Application) -> LoadedApplication:
        return ApplicationLoader(application, self._server(application)).as_deployed()

    def preview(self, application: Application) -> LoadedApplication | None:
        workspace, home = self.workspace, self._home(application)
        if _is_set(application):
            return application_sets.preview(application, home, workspace)
        is_altered = bool(_OF_AN_APPLICATION(application.today.body, application.body))
        if not is_altered and not workspace.site_of(self.destinations(application)):
            if not any(
                one.revision for one in previewed(application, last_synced(application), workspace.repositories)
            ):
                return None
        elif application.live and self.destinations(application).isdisjoint(self.destinations(application.today)):
            raise KdriftError("The commit sends it to another cluster, and leaves its objects where they are.")
        if application.fate is Fate.ADDED:
            application = application._replace(body=application.body | {"status": {"controllerNamespace": home}})
        today = self._server(application)
        after = today._replace(downloads=workspace.merged.downloads)
        if workspace.merged.alters(settings_ref(home), data_keys(alters_output)):
            is_altered, after = True, after._replace(settings=Installation.read(workspace.merged, home))
        return ApplicationLoader(application, after).preview(today, is_altered=is_altered)

    def _server(self, application: Application) -> RepoServer:
        settings = self.settings(self._home(application))
        return RepoServer(self.workspace, self.site_of(application), settings, self.workspace.today.downloads)

    def _home(self, application: Application) -> str:
        """The namespace of its Argo CD. A set or a new Application has no status that says so."""
        own, known = controller_namespace(application), self.controller_namespaces
        is_untold = application.fate is Fate.ADDED or _is_set(application)
        return known[0] if is_untold and len(known) == 1 else own

    def followed(self, application: Application) -> list[Followed]:
        return [one.followed for one in as_set(application, last_synced(application)) if one.is_in_git]

    def destinations(self, application: Application) -> set[str]:
        if _is_set(application):
            return set(LOCAL)
        given = dig(application.spec, "destination") or {}
        names = {str(given.get("server") or given.get("name")).rstrip("/")}
        is_other_name = names.isdisjoint(LOCAL) and not given.get("server")
        if is_other_name or self.workspace.chooses_by_destination:
            with contextlib.suppress(KdriftError):  # Then the user names the destination as the Application does.
                for side in (self.workspace.today, self.workspace.merged):
                    for cluster in registered_clusters(side, self._home(application)):
                        if names & (own := {cluster["name"], cluster["server"].rstrip("/")}):
                            names |= own - {""}
        return names if names.isdisjoint(LOCAL) else names | LOCAL

    def members(self, application: Application) -> list[Ref]:
        if _is_set(application):
            return [one.ref for one in application_sets.made_by(application, self.workspace)]
        return [ref_of_row(row) for row in application.status.get("resources") or ()]

    def cascade(self, application: Application) -> Cascade:
        if _is_set(application):
            return Cascade(lambda ref, metadata: True)
        return _ARGO.cascade_of(application.body | {"spec": application.spec | {"destination": {"server": IN_CLUSTER}}})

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

    def inputs(self, application: Application) -> list[Ref]:
        if _is_set(application):
            return application_sets.inputs(application, self._home(application), self.workspace)
        return [settings_ref(self._home(application))]

    def note_urls_in_use(self) -> None:
        for namespace in ("", *self.controller_namespaces):
            with contextlib.suppress(Unreadable):
                for application in self.workspace.hub.applications(APPLICATION, namespace):
                    synced = last_synced(application)
                    for one in (*synced, *as_set(application, synced)):
                        self.workspace.fetcher.note(RemoteChart(one.url, "", "") if one.is_in_git else one.chart)


def _is_set(application: Application) -> bool:
    return application.ref.gvk.kind == APPLICATION_SET.kind
