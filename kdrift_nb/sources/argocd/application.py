"""The objects of one Application: rendered from a clone, or else as the cluster keeps them."""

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
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.inventory_items import Holder
from kdrift_nb.model.keys import CRD, LAST_APPLIED, Ref
from kdrift_nb.model.records import Intent, Manager
from kdrift_nb.model.values import Json, dig, scalars
from kdrift_nb.model.vocabulary import Origin
from kdrift_nb.sources.argocd.repo_server import instance_name, render
from kdrift_nb.sources.argocd.settings import Checkout, Installation, last_compared, last_synced, previewed
from kdrift_nb.sources.base import Desired, Loaded, header_problem, ref_of
from kdrift_nb.sources.gitops import applications
from kdrift_nb.sources.gitops.applications import (
    Application,
    IgnoredFields,
    LoadedApplication,
    Workspace,
    as_deployed,
    reason_of,
    with_ignores,
)
from kdrift_nb.sources.gitops.rendering import Rendered
from kdrift_nb.sources.gitops.repositories import NotInClone, NotRenderable
from kdrift_nb.sources.last_applied import parse_last_applied

_ARGO = ArgoCd()


class ApplicationLoader:
    def __init__(self, application: Application, settings: Installation, workspace: Workspace) -> None:
        self._application = application
        self._location = application.location
        self._settings = settings
        self._workspace = workspace
        self._live = workspace.live
        self._name = instance_name(application)
        self._namespace = dig(application.spec, "destination", "namespace") or ""
        self._options = sync_options_of(application.body)
        self._prunes = _ARGO.is_told_to_prune(application.body)
        self._synced = last_synced(application)
        self._rows = {self._ref_of_row(row): row for row in application.status.get("resources") or ()}
        self._lists_what_was_synced = last_compared(application) == self._synced
        self._is_blind = bool(application.condition("ComparisonError")) and all(
            row.get("requiresPruning") for row in self._rows.values()
        )

    def load(self) -> LoadedApplication:
        preview = previewed(self._application, self._workspace.repositories)
        if preview and not self._lends_only_unchanged_values(preview):
            return self._as_previewed(preview)
        loaded = Loaded.joined([self._managed_namespace(), self._as_synced()])
        return LoadedApplication(self._application, loaded, is_unchanged=bool(preview))

    def _as_synced(self) -> Loaded:
        try:
            if not self._synced:
                raise KdriftError(
                    "It has never been synced in full. Give repo and revision to compare it with a commit."
                )
            rendered = self._render(self._synced)
        except (KdriftError, OSError) as error:
            return self._as_the_cluster_keeps_it(error)
        return self._of_render(rendered, rendered, is_preview=False)

    def _render(self, checkouts: list[Checkout]) -> Rendered:
        return render(self._application, checkouts, self._settings, self._workspace)

    def _as_previewed(self, checkouts: list[Checkout]) -> LoadedApplication:
        dry_path = dig(self._application.spec, "sourceHydrator", "drySource", "path")
        if dry_path and dry_path != checkouts[0].source.get("path"):
            raise KdriftError("Its source hydrator renders another path than it syncs, which cannot be previewed.")
        rendered = self._render(checkouts)
        if not (rendered.objects or dig(self._application.spec, "syncPolicy", "automated", "allowEmpty")):
            self._prunes = False  # Argo CD starts no sync that would leave nothing.
        deployed, problem = as_deployed(lambda: self._render(self._synced))
        parts = [self._managed_namespace(), self._of_render(rendered, deployed, is_preview=True), problem]
        return LoadedApplication(self._application, Loaded.joined(parts), rendered, deployed)

    def _lends_only_unchanged_values(self, checkouts: list[Checkout]) -> bool:
        """A chart from a registry cannot be rendered, and need not be if the commit leaves its value files alone."""
        in_git = [one for one in checkouts if one.revision]
        sources = [one.source for one in checkouts]
        if not any(source.get("chart") for source in sources) or sources != [one.source for one in self._synced]:
            return False
        if any(one.source.get("path") or not one.source.get("ref") for one in in_git):
            return False
        texts = [text for source in sources for text in scalars(source.get("helm")) if isinstance(text, str)]
        for checkout in in_git:
            start, repositories = f"${checkout.source['ref']}/", self._workspace.repositories
            changed, export = repositories.changed_paths(checkout.url, checkout.synced), checkout.export(repositories)
            for path in (text.removeprefix(start) for text in texts if text.startswith(start)):
                file = export.resolved(path.lstrip("/"), export.root)
                if re.search(r"[*?[{$]", path) or changed & {
                    posixpath.normpath(path).lstrip("/"),
                    export.name_of(file),
                }:
                    return False
        return True

    def _managed_namespace(self) -> Loaded:
        """Each sync applies this metadata on the server, unless a source declares the Namespace."""
        managed = dig(self._application.spec, "syncPolicy", "managedNamespaceMetadata")
        if not (managed and self._namespace and "CreateNamespace=true" in self._options):
            return Loaded()
        annotations = (managed.get("annotations") or {}) | {"argocd.argoproj.io/sync-options": "ServerSideApply=true"}
        metadata = {"name": self._namespace, "labels": managed.get("labels") or {}, "annotations": annotations}
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        deploy = deploy_settings((), body)
        return Loaded([Desired.of(body, self._location, deploy=deploy, previous=body, is_fallback=True)])

    def _of_render(self, rendered: Rendered, deployed: Rendered, *, is_preview: bool) -> Loaded:
        before = {str(self._ref_of(body)): body for body in deployed.objects}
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
        return Loaded.joined([*parts, rendered.warnings(self._location), Loaded(unaudited=deployed.objects)])

    def _as_the_cluster_keeps_it(self, error: KdriftError | OSError) -> Loaded:
        """A failure is always an error. What was not expected to be rendered is one only where values are lacking."""
        reason = reason_of(error)
        why = reason if isinstance(error, NotInClone) else f"The row of {self._location} says why repo gave none."
        rows = (self._of_row(ref, self._trusted(row), why) for ref, row in self._rows.items())
        loaded = Loaded.joined([*rows, *self._only_marked(list(self._rows))])
        is_enough = isinstance(error, NotInClone) or (isinstance(error, NotRenderable) and not loaded.unchecked)
        if is_enough and self._rows:
            return loaded
        return Loaded.joined(
            [loaded, self._application.error(f"It lists no objects. {reason}" if is_enough else reason)]
        )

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
