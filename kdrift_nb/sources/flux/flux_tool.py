"""How a commit reaches what Flux deploys: through settings, source objects, values, variables and artifacts."""

import contextlib
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from kdrift_nb.deployers.flux import NAME_LABEL, NAMESPACE_LABEL, Flux
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.flux.artifact import GIT_REPOSITORY, GitRepository, commit_in
from kdrift_nb.sources.flux.helm_releases import changed_chart_paths, load_helm_release
from kdrift_nb.sources.flux.kustomizations import KustomizationLoader
from kdrift_nb.sources.gitops.applications import Application, LoadedApplication, Workspace
from kdrift_nb.sources.gitops.tool import Compare, Followed, Input, Tool, data_keys, owners_of, settings_but

KUSTOMIZATION = Gvk("kustomize.toolkit.fluxcd.io", "v1", "Kustomization")
HELM_RELEASE = Gvk("helm.toolkit.fluxcd.io", "v2", "HelmRelease")
_RESOURCE_SET = Gvk("fluxcd.controlplane.io", "v1", "ResourceSet")
_GENERATOR = Gvk("source.extensions.fluxcd.io", "v1beta1", "ArtifactGenerator")
_MARKS = {
    KUSTOMIZATION: (NAMESPACE_LABEL, NAME_LABEL),
    HELM_RELEASE: ("helm.toolkit.fluxcd.io/namespace", "helm.toolkit.fluxcd.io/name"),
    _RESOURCE_SET: ("resourceset.fluxcd.controlplane.io/namespace", "resourceset.fluxcd.controlplane.io/name"),
}
_TIMING = ("interval", "retryInterval", "timeout", "suspend", "dependsOn", "wait", "healthChecks", "healthCheckExprs")
_OF_A_KUSTOMIZATION = settings_but([*_TIMING, "deletionPolicy"])
_OF_AN_UPGRADE = ("remediation", "strategy", "timeout", "cleanupOnFail", "crds", "disableWait", "disableWaitForJobs")
_OF_A_RELEASE = settings_but(
    [
        *_TIMING,
        *("install", "test", "rollback", "uninstall", "maxHistory", "driftDetection", "waitStrategy"),
        *("persistentClient", "chart.metadata", "chart.spec.interval", "chart.spec.verify"),
        *(f"upgrade.{name}" for name in _OF_AN_UPGRADE),
    ]
)
_ACCESS = ("secretRef", "certSecretRef", "proxySecretRef", "serviceAccountName", "provider", "insecure", "verify")
_OF_A_SOURCE = settings_but([*_TIMING, *_ACCESS, "passCredentials", "accessFrom"])
_OF_A_MAKER = settings_but(["refreshInterval"])  # Of an ExternalSecret, a SealedSecret and their like.


class FluxTool(Tool):
    kinds = (KUSTOMIZATION, HELM_RELEASE, _RESOURCE_SET)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.labelled: dict[str, list[Ref]] = {}  # By the Kustomization that their labels name.

    def load(self, application: Application) -> LoadedApplication:
        if application.spec.get("kubeConfig"):
            raise KdriftError("It deploys to another cluster, which this audit does not read.")
        if _is_release(application):
            return load_helm_release(application, self.workspace)
        labelled = self.labelled.get(application.location.name, [])
        return KustomizationLoader(application, labelled, self.workspace).load()

    def followed(self, application: Application) -> list[Followed]:
        ref = source_of(application)
        if not ref or ref.gvk != GIT_REPOSITORY or not (body := self.workspace.get(ref)):
            return []
        found = _followed(GitRepository(body))
        return [found._replace(synced=commit_in(application.status.get("lastAppliedRevision")) or found.synced)]

    def members(self, application: Application) -> list[Ref]:
        return Flux().members_of(application.body)

    def parents(self, ref: Ref, metadata: Json) -> list[Ref]:
        named = (Ref(gvk, *(dig(metadata, "labels", label) for label in labels)) for gvk, labels in _MARKS.items())
        return [parent for parent in named if parent.namespace and parent.name]

    def inputs(self, outcome: LoadedApplication) -> list[Input]:
        application = outcome.application
        found = [Input(application.ref, _of_a_release if _is_release(application) else _OF_A_KUSTOMIZATION)]
        found += (Input(ref, _OF_A_SOURCE) for ref in self._sources(source_of(application)))
        for ref, compare in _value_holders(outcome):
            found.append(Input(ref, compare))
            if holder := self._readable(ref):
                found += (Input(owner, _OF_A_MAKER) for owner in owners_of(ref, holder["metadata"]))
        return found

    def unrendered_paths(self, application: Application) -> list[str]:
        found: set[str] = set()
        for ref in self._sources(source_of(application)):
            if ref.gvk.kind == "HelmChart" and (chart := self.workspace.get(ref)):
                found.update(self._of_chart(chart["spec"], ref.namespace))
            elif ref.gvk.kind == _GENERATOR.kind and (generator := self.workspace.get(ref)):
                found.update(self._of_generator(generator["spec"], ref.namespace, application))
            elif ref.gvk.kind == "ExternalArtifact":
                self.workspace.get(ref)  # One that cannot be read may be made from Git.
        return sorted(found)

    def _sources(self, ref: Ref | None, above: tuple[Ref, ...] = ()) -> Iterator[Ref]:
        """A source object, and those that it is made from."""
        if ref is None or ref in above:
            return
        yield ref
        is_made = ref.gvk.kind in ("GitRepository", "HelmChart", "ExternalArtifact", _GENERATOR.kind)
        spec = dig(self._readable(ref), "spec") or {} if is_made else {}
        included = [one["repository"] | {"kind": GIT_REPOSITORY.kind} for one in spec.get("include") or ()]
        for reference in (spec.get("sourceRef"), *(spec.get("sources") or ()), *included):
            yield from self._sources(_source_ref(reference, ref.namespace), (*above, ref))

    def _readable(self, ref: Ref) -> Json | None:
        """The safety net names the inputs that cannot be read."""
        with contextlib.suppress(Unreadable):
            return self.workspace.get(ref)
        return None

    def _moving(self, reference: Json | None, namespace: str) -> Followed | None:
        """The GitRepository of this reference, if the merge moves it."""
        ref = _source_ref(reference, namespace)
        if not ref or ref.gvk != GIT_REPOSITORY or not (body := self.workspace.get(ref)):
            return None
        followed = _followed(GitRepository(body))
        return followed if self.workspace.repositories.moves_with_the_merge(*followed) else None

    def _of_chart(self, spec: Json, namespace: str) -> list[str]:
        followed = self._moving(spec.get("sourceRef"), namespace)
        return changed_chart_paths(spec, followed.url, followed.synced, self.workspace) if followed else []

    def _of_generator(self, spec: Json, namespace: str, application: Application) -> Iterator[str]:
        """A generator makes several artifacts. An application that names one of them reads only that."""
        named, artifacts = source_of(application), spec.get("artifacts") or ()
        own = [artifact for artifact in artifacts if named and artifact.get("name") == named.name]
        copied = [str(copy.get("from")) for artifact in own or artifacts for copy in artifact.get("copy") or ()]
        for source in spec.get("sources") or ():
            start = f"@{source.get('alias')}/"
            globs = [text.removeprefix(start) for text in copied if text.startswith(start)]
            if globs and (followed := self._moving(source, namespace)):
                changed = self.workspace.repositories.changed_paths(followed.url, followed.synced)
                yield from (path for path in changed if any(_may_copy(glob, path) for glob in globs))


def source_of(application: Application) -> Ref | None:
    spec = application.spec
    reference = spec.get("sourceRef") or spec.get("chartRef") or dig(spec, "chart", "spec", "sourceRef")
    return _source_ref(reference, application.ref.namespace)


def _source_ref(reference: Json | None, namespace: str) -> Ref | None:
    if not reference or not reference.get("kind") or not reference.get("name"):
        return None
    gvk = _GENERATOR if reference["kind"] == _GENERATOR.kind else GIT_REPOSITORY._replace(kind=reference["kind"])
    return Ref(gvk, reference.get("namespace") or namespace, reference["name"])


def _followed(repository: GitRepository) -> Followed:
    target = dig(repository.body, "spec", "ref") or {}
    name = target.get("name") or ""
    is_pinned = bool(target.get("commit")) or (
        name.startswith("refs/tags/") if name else bool(target.get("semver") or target.get("tag"))
    )
    return Followed(repository.url, repository.fetched, name or target.get("branch") or "master", is_pinned)


def _is_release(application: Application) -> bool:
    return application.ref.gvk.kind == HELM_RELEASE.kind


def _of_a_release(before: Json, after: Json) -> list[str]:
    """A release that is resumed catches up with whatever has changed since it was suspended."""
    is_resumed = dig(before, "spec", "suspend") and not dig(after, "spec", "suspend")
    return _OF_A_RELEASE(before, after) + (["spec.suspend"] if is_resumed else [])


def _value_holders(outcome: LoadedApplication) -> Iterator[tuple[Ref, Compare]]:
    """The ConfigMaps and Secrets of `valuesFrom` and `substituteFrom`, each with the keys that are used."""
    spec, namespace = outcome.application.spec, outcome.application.ref.namespace
    for reference in spec.get("valuesFrom") or ():
        key = reference.get("valuesKey") or "values.yaml"
        yield Ref(Gvk("", "v1", reference["kind"]), namespace, reference["name"]), data_keys({key}.__contains__)
    used = outcome.after and outcome.after.variables
    for reference in dig(spec, "postBuild", "substituteFrom") or ():
        compare = data_keys(lambda name: used is None or name in used)
        yield Ref(Gvk("", "v1", reference["kind"]), namespace, reference["name"]), compare


def _may_copy(glob: str, path: str) -> bool:
    """It errs towards yes: `*` crosses `/`, and a choice or a captured name is any text."""
    wide = re.sub(r"\*\*/|\{.*?\}", "*", glob).removeprefix("./").rstrip("/")
    return wide in ("", ".") or fnmatchcase(path, wide) or fnmatchcase(path, f"{wide}/*")
