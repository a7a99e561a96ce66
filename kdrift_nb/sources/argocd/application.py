"""The objects of one Application: rendered from its sources, or else as the cluster keeps them."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from kdrift_nb.deployers.argocd import (
    HOOK,
    INSTALLATION_ID,
    ArgoCd,
    allows_pruning,
    deploy_settings,
    label_value,
    ref_of_row,
    sync_options_of,
)
from kdrift_nb.deployers.base import CREATE_NAMESPACE
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.inventory_items import Holder
from kdrift_nb.model.keys import CRD, LAST_APPLIED, Ref
from kdrift_nb.model.records import Intent, Manager
from kdrift_nb.model.values import Json, dig, scalars
from kdrift_nb.model.vocabulary import Origin
from kdrift_nb.sources.argocd.repo_server import RepoServer, instance_name, is_by_plugin, render
from kdrift_nb.sources.argocd.settings import Checkout, deployed, last_compared, previewed
from kdrift_nb.sources.base import Desired, Loaded, header_problem, ref_of
from kdrift_nb.sources.gitops import applications
from kdrift_nb.sources.gitops.applications import (
    Application,
    IgnoredFields,
    LoadedApplication,
    deployed_render,
    reason_of,
    with_ignores,
)
from kdrift_nb.sources.gitops.rendering import Rendered
from kdrift_nb.sources.gitops.repositories import LacksCommit, NotInClone, NotRenderable
from kdrift_nb.sources.last_applied import parse_last_applied

_ARGO = ArgoCd()
_GENERATE_PATHS = "argocd.argoproj.io/manifest-generate-paths"  # Argo CD renders again only if one of these changes.


class ApplicationLoader:
    def __init__(self, application: Application, server: RepoServer) -> None:
        self._application = application
        self._location = application.location
        self._server = server
        self._settings = server.settings
        self._repositories = server.workspace.repositories
        self._live = server.site.live
        self._name = instance_name(application)
        self._namespace = dig(application.spec, "destination", "namespace") or ""
        self._options = sync_options_of(application.body)
        self._prunes = _ARGO.is_told_to_prune(application.body)
        self._synced = deployed(application.today, self._repositories)
        self._rows = {self._ref_of_row(row): row for row in application.status.get("resources") or ()}
        self._lists_what_was_synced = last_compared(application.today) == self._synced
        self._is_blind = bool(application.condition("ComparisonError")) and all(
            row.get("requiresPruning") for row in self._rows.values()
        )

    def as_deployed(self) -> LoadedApplication:
        is_remote = not all(checkout.is_in_git for checkout in self._synced)
        if is_remote and self._rows and not (kept := self._kept("")).unchecked:  # Nothing need be fetched.
            return LoadedApplication(self._application, Loaded.joined([self._managed_namespace(), kept]))
        rendered = Rendered([])
        try:
            if not self._synced:
                raise KdriftError(
                    "It has never been synced in full. Give repo and revision to compare it with a commit."
                )
            rendered = render(self._application, self._synced, self._server)
            loaded = self._of_render(rendered, rendered, is_preview=False)
        except (KdriftError, OSError) as error:
            loaded = self._as_the_cluster_keeps_it(error)
        return LoadedApplication(self._application, Loaded.joined([self._managed_namespace(), loaded]), before=rendered)

    def preview(self, today: RepoServer, *, is_altered: bool) -> LoadedApplication | None:
        """`is_altered` says that the commit changes its settings, or those of Argo CD."""
        application = self._application
        checkouts = previewed(application, self._synced, self._repositories)
        if not is_altered and not any(self._may_change(one, checkouts) for one in checkouts if one.revision):
            return None
        before, problem = deployed_render(lambda: render(application.today, self._synced, today))
        rendered = render(application, checkouts, self._server)
        if not (rendered.objects or dig(application.spec, "syncPolicy", "automated", "allowEmpty")):
            self._prunes = False  # Argo CD starts no sync that would leave nothing.
        parts = [self._managed_namespace(), self._of_render(rendered, before, is_preview=True), problem]
        return LoadedApplication(application, Loaded.joined(parts), rendered, before)

    def _may_change(self, checkout: Checkout, checkouts: list[Checkout]) -> bool:
        """For a source that moves. What a chart in a registry or a plugin reads of it is told without a render."""
        sources = [one.source for one in checkouts]
        if sources != [one.source for one in self._synced] or not (checkout.is_in_git and checkout.synced):
            return True
        if is_by_plugin(self._application, checkouts):
            paths = dig(self._application.body, "metadata", "annotations", _GENERATE_PATHS) or "/"
            start = checkout.source.get("path") or "."
            places = [posixpath.join(start, path.strip()) for path in paths.split(";")]
        elif (
            not checkout.source.get("path")
            and checkout.source.get("ref")
            and not all(one.is_in_git for one in checkouts)
        ):
            start = f"${checkout.source['ref']}/"
            texts = (str(text) for source in sources for text in scalars(source.get("helm")))
            places = [text.removeprefix(start) for text in texts if text.startswith(start)]
        else:
            return True
        export = checkout.export(self._repositories, self._server.downloads)
        places = [posixpath.normpath(re.sub(r"[^/]*[*?[{$].*", "", place).lstrip("/")) for place in places]
        places += [export.name_of(export.resolved(place, export.root)) for place in places]  # Where links lead.
        links = map(export.name_of, list(export.links))
        places += [link for link in links if any(place.startswith(f"{link}/") for place in places)]
        try:
            return self._repositories.changes_any(places, checkout.url, checkout.synced, checkout.revision)
        except LacksCommit:
            return True

    def _managed_namespace(self) -> Loaded:
        """Each sync applies this metadata on the server, unless a source declares the Namespace."""
        if not (body := _namespace_of(self._application)):
            return Loaded()
        deploy, previous = deploy_settings((), body), _namespace_of(self._application.today)
        return Loaded([Desired.of(body, self._location, deploy=deploy, previous=previous, is_fallback=True)])

    def _of_render(self, rendered: Rendered, earlier: Rendered, *, is_preview: bool) -> Loaded:
        namespace = dig(self._application.today.spec, "destination", "namespace")
        before = {str(self._live.placed(ref_of(body, namespace))): body for body in earlier.objects}
        refs = [self._ref_of(body) for body in rendered.objects]
        parts = [
            self._declared(ref, body, before.get(str(ref)), rendered)
            for ref, body in zip(refs, rendered.objects, strict=True)
        ]
        declared = set(map(str, refs))
        for ref, row in self._rows.items():
            if str(ref) in declared:
                continue
            if is_preview:
                parts.append(self._of_row(ref, row | {"requiresPruning": True}, ""))
            elif self._lists_what_was_synced or self._is_live(ref):  # Else a later commit adds it.
                parts.append(self._of_row(ref, row, "The commit that was last synced does not have it in repo."))
        parts += self._only_marked([*refs, *self._rows])
        return Loaded.joined([*parts, rendered.warnings(self._location), Loaded(unaudited=earlier.objects)])

    def _as_the_cluster_keeps_it(self, error: KdriftError | OSError) -> Loaded:
        """A failure is always an error. What was not expected to be rendered is one only where values are lacking."""
        reason = reason_of(error)
        why = reason if isinstance(error, NotInClone) else f"The row of {self._location} says why repo gave none."
        loaded = self._kept(why)
        is_enough = isinstance(error, NotInClone) or (isinstance(error, NotRenderable) and not loaded.unchecked)
        if is_enough and self._rows:
            return loaded
        return Loaded.joined(
            [loaded, self._application.error(f"It lists no objects. {reason}" if is_enough else reason)]
        )

    def _kept(self, why_no_values: str) -> Loaded:
        rows = (self._of_row(ref, self._trusted(row), why_no_values) for ref, row in self._rows.items())
        return Loaded.joined([*rows, *self._only_marked(list(self._rows))])

    def _trusted(self, row: Json) -> Json:
        """When Argo CD cannot render, it has no desired objects, and says of every live one that it needs pruning."""
        is_blind = row.get("status") == "Unknown" or self._is_blind
        return row | {"requiresPruning": False} if is_blind else row

    def _ref_of(self, body: Json) -> Ref:
        return self._live.placed(ref_of(body, self._namespace))

    def _ref_of_row(self, row: Json) -> Ref:
        return self._live.placed(ref_of_row(row))

    def _is_live(self, ref: Ref) -> bool:
        try:
            return self._live.metadata(ref) is not None
        except Unreadable:
            return True  # Its row then says why that is not known.

    def _declared(self, ref: Ref, body: Json, previous: Json | None, rendered: Rendered | None = None) -> Loaded:
        """With no render, `body` is from last-applied."""
        if _is_hook(body["metadata"]) or self._settings.excludes(ref.gvk):
            return Loaded([Desired(ref, self._location, body, Intent.LISTED)])
        if self._live.lacks_namespace(ref):
            error = "It names no namespace, and nor does the destination, so Argo CD cannot apply it."
            return Loaded.error(ref._replace(namespace="*"), self._location, error)._replace(unaudited=[body])
        deploy = deploy_settings(self._options, body).replaced(
            unstable_fields=rendered and rendered.unstable_fields(body)
        )
        desired = Desired(
            ref=ref._replace(gvk=ref_of(body).gvk),
            location=self._location,
            body=self._with_tracking_label(body, ref),
            deploy=deploy,
            previous=previous and self._with_tracking_label(previous, ref),
            is_fallback=rendered is None,
        )
        return with_ignores(desired, self._ignores(ref))

    def _with_tracking_label(self, body: Json, ref: Ref) -> Json:
        """It overwrites a label that the source declares. A CRD gets none."""
        label, labels = self._settings.tracking_label, body["metadata"].get("labels") or {}
        if not label or ref.gvk.kind == CRD.kind or not isinstance(labels, dict):
            return body
        return body | {"metadata": body["metadata"] | {"labels": labels | {label: label_value(self._name)}}}

    def _ignores(self, ref: Ref) -> Iterator[IgnoredFields]:
        for entry in (*self._settings.ignore_differences, *(self._application.spec.get("ignoreDifferences") or ())):
            is_of_kind = fnmatchcase(ref.gvk.group, entry.get("group") or "") and fnmatchcase(
                ref.gvk.kind, entry.get("kind") or ""
            )
            if (
                is_of_kind
                and entry.get("name") in (None, "", ref.name)
                and entry.get("namespace") in (None, "", ref.namespace)
            ):
                selections = [*(entry.get("jsonPointers") or ()), *(entry.get("jqPathExpressions") or ())]
                yield IgnoredFields(selections, entry.get("managedFieldsManagers") or ())

    def _of_row(self, ref: Ref, row: Json, why_no_values: str) -> Loaded:
        """An object of `status.resources` that no render has."""
        if row.get("hook") or not row.get("status"):  # Argo CD does not compare it either.
            return Loaded([Desired(ref, self._location, intent=Intent.LISTED)])
        try:
            metadata = self._live.metadata(ref)
        except Unreadable as error:
            return Loaded.error(ref, self._location, str(error))
        if row.get("requiresPruning"):
            return self._dropped(ref, metadata) if metadata else Loaded()
        if metadata is None:
            origin = Origin.CLUSTER if self._lists_what_was_synced else Origin.UNKNOWN
            return applications.missing_object(ref, self._location, deploy_settings(self._options, None), origin)
        if body := _last_synced_body(ref, metadata):
            return self._declared(ref, body, body)
        return applications.without_values(ref, self._location, why_no_values)

    def _dropped(self, ref: Ref, metadata: Json) -> Loaded:
        mark, installation = _ARGO.mark_on(ref, metadata), self._settings.installation_id
        is_of_another_argo = mark and installation and dig(metadata, "annotations", INSTALLATION_ID) != installation
        if _is_hook(metadata) or mark not in (None, Holder("Application", name=self._name)) or is_of_another_argo:
            return Loaded()
        is_marked = mark is not None or (ref.gvk.kind != CRD.kind and _ARGO.may_have_labelled(metadata, self._name))
        is_pruned = self._prunes and is_marked and allows_pruning(self._options, metadata)
        deploy = deploy_settings(self._options, None)
        if "IgnoreExtraneous" in (dig(metadata, "annotations", "argocd.argoproj.io/compare-options") or ""):
            deploy = deploy.replaced(computed_fields=(".",))
        return Loaded([applications.orphaned_object(ref, self._location, deploy, is_pruned=is_pruned)])

    def _only_marked(self, known: list[Ref]) -> Iterator[Loaded]:
        """The status may be out of date. So this looks for its marks beside the objects that it is known to have."""
        keys = set(map(str, known))
        for gvk, namespace in sorted(
            {(ref.gvk, ref.namespace) for ref in known if not self._settings.excludes(ref.gvk)}
        ):
            for ref, metadata in self._live.marked(_ARGO, gvk, namespace).get(f"Application {self._name}", ()):
                if str(ref) not in keys and not metadata.get("ownerReferences"):
                    yield self._dropped(ref, metadata)


def _namespace_of(application: Application) -> Json | None:
    managed = dig(application.spec, "syncPolicy", "managedNamespaceMetadata")
    name = dig(application.spec, "destination", "namespace")
    if not (managed and name and CREATE_NAMESPACE in sync_options_of(application.body)):
        return None
    annotations = (managed.get("annotations") or {}) | {"argocd.argoproj.io/sync-options": "ServerSideApply=true"}
    metadata = {"name": name, "labels": managed.get("labels") or {}, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def _is_hook(metadata: Json) -> bool:
    """Argo CD takes Helm's hooks for its own. It compares none, and never applies a test or a `Skip`."""
    return bool(dig(metadata, "annotations", HOOK)) or dig(metadata, "annotations", "helm.sh/hook") not in (
        None,
        "crd-install",
    )


def _last_synced_body(ref: Ref, metadata: Json) -> Json | None:
    """Last-applied, unless a person's kubectl apply wrote it, or a later server-side apply has left it out of date."""
    own = [one for one in map(Manager.of, metadata.get("managedFields") or ()) if _ARGO.writes_as(one.name)]
    if any(one.is_apply for one in own) or not any(one.owns_annotation(LAST_APPLIED) for one in own):
        return None
    body = parse_last_applied(dig(metadata, "annotations", LAST_APPLIED) or "")
    return body if body and not header_problem(body) and ref_of(body).name == ref.name else None
