"""The objects of one Kustomization: built from its source, or else as its inventory and its labels name them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from kdrift_nb.deployers.base import FORCE
from kdrift_nb.deployers.flux import (
    DEPLOY_SETTINGS,
    NAME_LABEL,
    Flux,
    inventory_of,
    is_excluded,
    is_kept,
    says,
)
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.markers import ENCRYPTED
from kdrift_nb.model.records import Intent
from kdrift_nb.model.values import Json, listed, scalars
from kdrift_nb.model.vocabulary import Code, Origin
from kdrift_nb.sources.base import Desired, Loaded, Reader, ref_of
from kdrift_nb.sources.flux.artifact import GIT_REPOSITORY, TIMING, Sources, source_of
from kdrift_nb.sources.flux.flux_build import build
from kdrift_nb.sources.flux.ignore_targets import ignores_for
from kdrift_nb.sources.flux.variables import Variables, holders_of, is_altered, telling
from kdrift_nb.sources.gitops import applications
from kdrift_nb.sources.gitops.applications import (
    Application,
    LoadedApplication,
    deployed_render,
    reason_of,
    with_ignores,
)
from kdrift_nb.sources.gitops.rendering import Rendered
from kdrift_nb.sources.gitops.repositories import NotInClone
from kdrift_nb.sources.gitops.tool import settings_but
from kdrift_nb.sources.gitops.workspace import Moment, Site, Workspace

KUSTOMIZATION = Gvk("kustomize.toolkit.fluxcd.io", "v1", "Kustomization")
_FLUX = Flux()
_HASH_SUFFIX = re.compile(r".*-[2456789bcdfghkmt]{10}")
_SETTINGS = settings_but([*TIMING, "deletionPolicy"])


class KustomizationLoader:
    def __init__(self, kustomization: Application, labelled: list[Ref], workspace: Workspace, site: Site) -> None:
        self._kustomization = kustomization
        self._location = kustomization.location
        self._workspace = workspace
        self._live = site.live
        self._sources = Sources(kustomization, workspace)
        self._inventory = {str(ref): ref for ref in map(self._live.placed, inventory_of(kustomization.body))}
        self._left_behind = {str(ref): ref for ref in labelled if str(ref) not in self._inventory}

    def as_deployed(self) -> LoadedApplication:
        kustomization, source = self._kustomization, source_of(self._kustomization)
        try:
            if source and source.gvk == GIT_REPOSITORY and not self._workspace.repositories.has_clones:
                raise NotInClone(f"Give a clone of its GitRepository, {source.name}, as repo (--git-repo).")
            rendered, secrets = self._build(kustomization, self._workspace.today)
            loaded = Loaded.joined([*self._of_build(rendered, rendered), Loaded(secrets=secrets)])
        except (KdriftError, OSError) as error:
            return LoadedApplication(kustomization, self._from_inventory(error))
        return LoadedApplication(kustomization, loaded, before=rendered)

    def preview(self) -> LoadedApplication | None:
        kustomization, workspace = self._kustomization, self._workspace
        if not (
            self._sources.may_change()
            or _SETTINGS(kustomization.today.body, kustomization.body)
            or any(is_altered(ref, workspace.merged) for ref in holders_of(kustomization))
        ):
            return None
        secrets = []

        def before() -> Rendered:
            found, used = self._build(kustomization.today, workspace.today)
            secrets.extend(used)
            return found

        deployed, problem = deployed_render(before)
        rendered, used = self._build(kustomization, workspace.merged)
        hidden = Loaded(secrets=[*secrets, *used], unaudited=deployed.objects)
        loaded = Loaded.joined([*self._of_build(rendered, deployed), hidden, problem])
        return LoadedApplication(kustomization, loaded, rendered, deployed)

    def _build(self, kustomization: Application, side: Moment) -> tuple[Rendered, list[str]]:
        """With the values to hide."""
        artifact, variables = self._sources.artifact(source_of(kustomization), side), Variables.of(kustomization, side)
        # From Flux 2.9, which has this setting, a variable with no value and no default fails the build.
        is_strict = (
            side is self._workspace.merged
            and bool(variables.values)
            and (side.hub.has_setting(KUSTOMIZATION, "postBuild", "substituteStrategy"))
        )
        rendered = build(
            kustomization, artifact, variables, side.downloads, self._workspace.renders, is_strict=is_strict
        )
        variables.check_are_known(rendered.variables or frozenset())
        return rendered, telling(variables.secrets)

    def _of_build(self, rendered: Rendered, deployed: Rendered) -> Iterator[Loaded]:
        before = {str(self._live.placed(ref_of(body))): body for body in deployed.objects}
        deploy = DEPLOY_SETTINGS.replaced(options=(FORCE,) if self._kustomization.spec.get("force") else ())
        declared = set()
        for body in rendered.objects:
            ref = self._live.placed(ref_of(body))
            declared.add(str(ref))
            previous = before.get(str(ref)) if str(ref) in self._inventory else None
            sensitive = rendered.sensitive_fields(body) + (deployed.sensitive_fields(previous) if previous else ())
            desired = Desired(
                ref._replace(gvk=ref_of(body).gvk),
                self._location,
                body,
                deploy=deploy,
                previous=previous,
                sensitive=sensitive,
            )
            yield self._declared(desired, body)
        for key, ref in (self._inventory | self._left_behind).items():
            if key not in declared:
                yield self._by_metadata(ref, self._dropped)

    def _declared(self, desired: Desired, body: Json) -> Loaded:
        ref = desired.ref
        if is_excluded(body):
            return Loaded([desired._replace(intent=Intent.LISTED)])
        if self._live.lacks_namespace(ref):
            error = "It names no namespace, and the Kustomization has no targetNamespace, so Flux cannot apply it."
            return Loaded.error(ref._replace(namespace="*"), self._location, error)._replace(unaudited=[body])
        if (
            ENCRYPTED in scalars(body.get("data"))
            and _HASH_SUFFIX.fullmatch(ref.name)
            and str(ref) not in self._inventory
        ):
            raise KdriftError(f"The name of {ref} ends in a hash of encrypted values, which takes the key to work out.")
        if says(body, "ssa", "IfNotPresent"):
            return Loaded([desired._replace(intent=Intent.EXISTS)])
        return with_ignores(desired, ignores_for(self._kustomization.spec.get("ignore"), ref, body))

    def _from_inventory(self, error: KdriftError | OSError) -> Loaded:
        reason, lacks_clone = reason_of(error), isinstance(error, NotInClone)
        why = reason if lacks_clone else f"The row of {self._location} says why repo gave none."

        def named(ref: Ref, metadata: Json | None) -> Loaded:
            if metadata is None:
                return applications.missing_object(ref, self._location, DEPLOY_SETTINGS, Origin.CLUSTER)
            return applications.without_values(ref, self._location, why)

        parts = [self._by_metadata(ref, named) for ref in self._inventory.values()]
        if self._kustomization.status.get("lastAppliedRevision"):  # Else it has no inventory yet.
            parts += [self._by_metadata(ref, self._dropped) for ref in self._left_behind.values()]
        if not lacks_clone or not self._inventory:
            parts.append(self._kustomization.error(f"It lists no objects. {reason}" if lacks_clone else reason))
        return Loaded.joined(parts)

    def _by_metadata(self, ref: Ref, judge: Callable[[Ref, Json | None], Loaded]) -> Loaded:
        try:
            return judge(ref, self._live.metadata(ref))
        except Unreadable as error:
            return Loaded.error(ref, self._location, str(error))

    def _dropped(self, ref: Ref, metadata: Json | None) -> Loaded:
        """Flux prunes only what its inventory lists, and what still has its labels."""
        mark = _FLUX.mark_on(ref, metadata or {})
        if metadata is None or (mark and str(mark) != self._location.name):
            return Loaded()
        prunes = _FLUX.is_told_to_prune(self._kustomization.body) and str(ref) in self._inventory
        is_pruned = prunes and bool(mark) and not is_kept(metadata)
        return Loaded([applications.orphaned_object(ref, self._location, DEPLOY_SETTINGS, is_pruned=is_pruned)])


class Labelled(NamedTuple):
    """The objects with a Kustomization's labels. Once its inventory has forgotten one, nothing else tells of it."""

    by_mark: dict[str, list[Ref]]
    unlisted: list[str]  # The kinds and groups that could not be listed in every namespace.

    def problems(self, kustomizations: list[Application]) -> Iterator[Loaded]:
        """A Kustomization that prunes leaves only what it was told to keep. Any other leaves all that Git drops."""
        if not self.unlisted:
            return
        reason = f"these cannot be listed in every namespace: {listed(self.unlisted)}."
        yield Loaded.warning(
            Code.NOT_COMPARED, f"Objects that a Kustomization has left behind may be overlooked, as {reason}"
        )
        if names := [one.location.name for one in kustomizations if not one.spec.get("prune")]:
            yield Loaded.source_error(
                "objects left behind by Flux",
                f"With prune off in {listed(names, 3)}, only labels tell of the objects that Git has dropped, and "
                f"{reason} Let the auditor list them.",
            )


def find_labelled(reader: Reader, namespaces: Sequence[str]) -> Labelled:
    """In the whole cluster, or in these namespaces for a user who may not list that."""
    kinds, unlisted = [], []
    for group in reader.groups():
        try:
            kinds += [gvk for gvk in reader.kinds(group) if gvk.kind != "Event"]
        except Unreadable:
            unlisted.append(group)
    by_mark = defaultdict(list)
    for gvk, (items, is_complete) in zip(
        kinds, reader.in_parallel(lambda gvk: _list(reader, gvk, namespaces), kinds), strict=True
    ):
        if not is_complete:
            unlisted.append(gvk.group_kind)
        for metadata in (item["metadata"] for item in items):
            ref = Ref(gvk, metadata.get("namespace") or "", metadata["name"])
            # Controllers copy labels to the objects that they make.
            was_applied = any(
                _FLUX.writes_as(str(entry.get("manager"))) for entry in metadata.get("managedFields") or ()
            )
            if was_applied and (mark := _FLUX.mark_on(ref, metadata)):
                by_mark[str(mark)].append(ref)
    return Labelled(by_mark, sorted(unlisted))


def _list(reader: Reader, gvk: Gvk, namespaces: Sequence[str]) -> tuple[list[Json], bool]:
    """The objects, and whether they are all that there are."""
    try:
        return reader.objects(gvk, "", selector=NAME_LABEL, metadata_only=True), True
    except Unreadable:
        pass
    found = []
    for namespace in namespaces:
        try:
            found += reader.objects(gvk, namespace, selector=NAME_LABEL, metadata_only=True)
        except Unreadable:
            continue
    return found, False
