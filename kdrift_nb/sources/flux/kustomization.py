"""The objects of one Kustomization: built from a clone, or else as its inventory names them."""

import re
from collections.abc import Callable, Iterator

from kdrift_nb.deployers.flux import DEPLOY_SETTINGS, FORCE, Flux, is_excluded, says
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.placeholders import ENCRYPTED
from kdrift_nb.model.records import Intent
from kdrift_nb.model.values import Json, dig, scalars
from kdrift_nb.model.vocabulary import Origin
from kdrift_nb.sources.base import Desired, Loaded
from kdrift_nb.sources.flux.artifact import Artifact, GitRepository, commit_in
from kdrift_nb.sources.flux.build import build
from kdrift_nb.sources.flux.targets import ignores_for
from kdrift_nb.sources.flux.variables import Variables, telling
from kdrift_nb.sources.gitops import listed
from kdrift_nb.sources.gitops.application import Application, LoadedApplication, Workspace, as_deployed, reason_of
from kdrift_nb.sources.gitops.ignores import with_ignores
from kdrift_nb.sources.gitops.rendered import Rendered
from kdrift_nb.sources.gitops.repositories import NotInClone
from kdrift_nb.sources.objects import ref_of

_FLUX = Flux()
_HASH_SUFFIX = re.compile(r".*-[2456789bcdfghkmt]{10}")


def inventory_of(kustomization: Application) -> list[Ref]:
    """An id is NAMESPACE_NAME_GROUP_KIND. In an RBAC name, `__` stands for `:`."""
    found = []
    for entry in dig(kustomization.status, "inventory", "entries") or ():
        if parts := re.fullmatch(r"([^_]*)_(.+)_([^_]*)_([^_]+)", entry["id"]):
            namespace, name, group, kind = parts.groups()
            found.append(Ref(Gvk(group, entry["v"], kind), namespace, name.replace("__", ":")))
    return found


class KustomizationLoader:
    def __init__(self, kustomization: Application, labelled: list[Ref], workspace: Workspace) -> None:
        self._kustomization = kustomization
        self._location = kustomization.location
        self._workspace = workspace
        self._live = workspace.live
        self._applied = commit_in(kustomization.status.get("lastAppliedRevision"))
        self._inventory = {str(ref): ref for ref in map(self._live.placed, inventory_of(kustomization))}
        self._left_behind = {str(ref): ref for ref in labelled if str(ref) not in self._inventory}
        self._revision: str | None = None

    def load(self) -> LoadedApplication:
        try:
            return self._from_clone()
        except (KdriftError, OSError) as error:
            if self._revision:
                raise
            return LoadedApplication(self._kustomization, self._from_inventory(error))

    def _from_clone(self) -> LoadedApplication:
        kustomization, repositories = self._kustomization, self._workspace.repositories
        source_ref = kustomization.spec.get("sourceRef") or {}
        if not repositories.has_clones and source_ref.get("kind") == "GitRepository":
            raise NotInClone(f"Give a clone of its GitRepository, {source_ref.get('name')}, as repo (--git-repo).")
        repository = GitRepository.named_by(source_ref, kustomization.ref.namespace, self._workspace)
        self._revision = repositories.previewed(repository.url, self._applied)
        export = repositories.export(repository.url, self._applied, self._revision)
        variables = Variables.of(kustomization, self._workspace)
        rendered = deployed = build(kustomization, Artifact(repository, export), variables)
        problem = Loaded()
        if export.commit != self._applied:
            deployed, problem = as_deployed(
                lambda: build(
                    kustomization, Artifact(repository, repositories.export(repository.url, self._applied)), variables
                )
            )
        hidden = Loaded(secrets=telling(variables.secrets), unaudited=deployed.objects)
        loaded = Loaded.joined([*self._of_build(rendered, deployed), hidden, problem])
        return LoadedApplication(kustomization, loaded, rendered if self._revision else None, deployed)

    def _of_build(self, rendered: Rendered, deployed: Rendered) -> Iterator[Loaded]:
        before = {str(self._live.placed(ref_of(body))): body for body in deployed.objects}
        deploy = DEPLOY_SETTINGS._replace(options=(FORCE,) if self._kustomization.spec.get("force") else ())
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
                return listed.missing(ref, self._location, DEPLOY_SETTINGS, Origin.CLUSTER)
            return listed.without_values(ref, self._location, why)

        parts = [self._by_metadata(ref, named) for ref in self._inventory.values()]
        if self._applied:  # Else it has no inventory yet.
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
        if metadata is None or (mark := _FLUX.mark_on(ref, metadata)) not in (None, self._location.name):
            return Loaded()
        opts_out = is_excluded({"metadata": metadata}) or says({"metadata": metadata}, "prune", "disabled")
        prunes = _FLUX.is_told_to_prune(self._kustomization.body) and str(ref) in self._inventory
        return Loaded(
            [listed.orphan(ref, self._location, DEPLOY_SETTINGS, is_pruned=prunes and bool(mark) and not opts_out)]
        )
