"""The files that a Flux source object hands on, today and after a merge: from Git, from a registry, or generated."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io.files import as_text
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.flux.generated_artifacts import GENERATOR, generated, generator_of
from kdrift_nb.sources.gitops.applications import Application, title_of
from kdrift_nb.sources.gitops.git import SUBMODULE, Export
from kdrift_nb.sources.gitops.repositories import Followed, NotRenderable, repository_name
from kdrift_nb.sources.gitops.tool import settings_but
from kdrift_nb.sources.gitops.workspace import Moment, Workspace

GIT_REPOSITORY = Gvk("source.toolkit.fluxcd.io", "v1", "GitRepository")
_OF_GIT = [".gitignore", ".gitmodules", ".gitattributes"]
# What source-controller leaves out unless the repository has patterns of its own.
_BY_DEFAULT = [
    *("*.jpg", "*.jpeg", "*.gif", "*.png", "*.wmv", "*.flv", "*.tar.gz", "*.zip"),
    *(".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml"),
    *("codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
]
TIMING = ("interval", "retryInterval", "timeout", "suspend", "dependsOn", "wait", "healthChecks", "healthCheckExprs")
_DEEPEST_GENERATOR = 5
_ACCESS = ("secretRef", "certSecretRef", "proxySecretRef", "serviceAccountName", "provider", "insecure", "verify")
OF_A_SOURCE = settings_but([*TIMING, *_ACCESS, "passCredentials", "accessFrom"])
_FIRST_LAYERS = (
    None,
    "application/vnd.cncf.flux.content.v1.tar+gzip",
    "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
)


def commit_in(revision: str | None) -> str:
    """From `main@sha1:COMMIT`, or the older `main/COMMIT`."""
    return (revision or "").rpartition(":")[2].rpartition("/")[2]


def source_ref(reference: Json | None, namespace: str) -> Ref | None:
    if not reference or not reference.get("kind") or not reference.get("name"):
        return None
    gvk = GENERATOR if reference["kind"] == GENERATOR.kind else GIT_REPOSITORY._replace(kind=reference["kind"])
    return Ref(gvk, reference.get("namespace") or namespace, reference["name"])


def source_of(application: Application) -> Ref | None:
    spec = application.spec
    reference = spec.get("sourceRef") or spec.get("chartRef") or dig(spec, "chart", "spec", "sourceRef")
    return source_ref(reference, application.ref.namespace)


def present(ref: Ref | None, side: Moment) -> Json:
    if not ref:
        raise KdriftError("It names no source.")
    if not (body := side.get(ref)):
        raise KdriftError(f"Its source, {title_of(ref)}, is absent.")
    return body


def reference_of(repository: Json) -> str:
    """What an OCIRepository asks for."""
    wanted = dig(repository, "spec", "ref") or {}
    return str(wanted.get("digest") or wanted.get("semver") or wanted.get("tag") or "latest")


def digest_in(revision: str | None) -> str | None:
    """From `TAG@sha256:DIGEST`."""
    digest = (revision or "").rpartition("@")[2]
    return digest if digest.startswith("sha256:") else None


class Artifact:
    """The files that source-controller hands on. It has no links, and nothing that is ignored."""

    def __init__(self, spec: Json, export: Export, *, is_of_git: bool) -> None:
        gaps = {path: what for path, what in export.gaps.items() if what != SUBMODULE or spec.get("recurseSubmodules")}
        for included in spec.get("include") or ():
            path = included.get("toPath") or dig(included, "repository", "name")
            gaps[export.resolved(path.lstrip("/"), export.root)] = "included from another GitRepository"
        self.export = export._replace(gaps=gaps)
        self._checked_out = [export.root / path.strip("/") for path in spec.get("sparseCheckout") or ["."]]
        self._patterns = _patterns(export, spec.get("ignore") or "") if is_of_git or spec.get("ignore") else []

    def holds(self, file: Path) -> bool:
        near = ((ignore, file.relative_to(folder)) for folder, ignore in self._patterns if file.is_relative_to(folder))
        verdicts = (ignore.check_file(path).include for ignore, path in near)
        is_ignored = next((verdict for verdict in verdicts if verdict is not None), False)
        return not is_ignored and not file.is_symlink() and any(map(file.is_relative_to, self._checked_out))


class Sources:
    """Those of one application."""

    def __init__(self, application: Application, workspace: Workspace) -> None:
        self._application = application
        self._workspace = workspace

    def behind(self, ref: Ref | None, side: Moment, above: tuple[Ref, ...] = ()) -> Iterator[Ref]:
        """A source object, and those that it is made from."""
        if ref is None or ref in above:
            return
        yield ref
        references: list[Json | None] = []
        with contextlib.suppress(Unreadable):  # What needs it says so.
            if ref.gvk.kind == "ExternalArtifact":
                generator = generator_of(ref, side)
                references = [generator and {"kind": GENERATOR.kind, "name": generator["metadata"]["name"]}]
            elif ref.gvk.kind in (GIT_REPOSITORY.kind, "HelmChart", GENERATOR.kind):
                spec = dig(side.get(ref), "spec") or {}
                included = [one["repository"] | {"kind": GIT_REPOSITORY.kind} for one in spec.get("include") or ()]
                references = [spec.get("sourceRef"), *(spec.get("sources") or ()), *included]
        for reference in references:
            yield from self.behind(source_ref(reference, ref.namespace), side, (*above, ref))

    def followed(self) -> list[Followed]:
        today = self._workspace.today
        refs = (ref for ref in self.behind(source_of(self._application), today) if ref.gvk == GIT_REPOSITORY)
        return [self._followed(ref, body) for ref in refs if (body := today.get(ref))]

    def may_change(self) -> bool:
        """Whether the commit changes one of them, or moves a branch that one follows."""
        today, merged = self._workspace.today, self._workspace.merged
        refs = list(self.behind(source_of(self._application), merged))
        for ref in refs:
            today.get(ref)  # One that cannot be read may be made from Git.
        moved = [ref for ref in refs if ref.gvk == GIT_REPOSITORY and merged.get(ref) and self._revision(ref)]
        is_other = refs != list(self.behind(source_of(self._application.today), today))
        return bool(moved) or is_other or any(merged.alters(ref, OF_A_SOURCE) for ref in refs)

    def artifact(self, ref: Ref | None, side: Moment, depth: int = 0) -> Artifact:
        workspace, is_preview = self._workspace, side is self._workspace.merged
        if ref and ref.gvk.kind == "ExternalArtifact" and depth < _DEEPEST_GENERATOR:
            if not (generator := generator_of(ref, side)):
                raise NotRenderable(f"No ArtifactGenerator makes its source, {title_of(ref)}.")

            def of_source(reference: Json) -> tuple[Export, list[Path]]:
                found = self.artifact(source_ref(reference, ref.namespace), side, depth + 1)
                return found.export, [file for file in found.export.files if found.holds(file)]

            return Artifact({}, generated(ref.name, generator["spec"], of_source, workspace.folder), is_of_git=False)
        if ref and ref.gvk.kind not in (GIT_REPOSITORY.kind, "OCIRepository"):
            raise NotRenderable(f"Its source is of kind {ref.gvk.kind}, which kdrift-nb does not read.")
        body = present(ref, side)
        spec = body["spec"]
        assert ref is not None
        if ref.gvk == GIT_REPOSITORY:
            followed, revision = self._followed(ref, body), self._revision(ref) if is_preview else None
            export = workspace.repositories.export(followed.url, followed.synced, revision)
            return Artifact(spec, export.whole(), is_of_git=True)
        if dig(spec, "layerSelector", "mediaType") not in _FIRST_LAYERS:
            raise NotRenderable(f"{title_of(ref)} selects a layer of its own, and flux pulls only the first.")
        is_as_today = not (is_preview and workspace.merged.alters(ref, OF_A_SOURCE))
        reference = (is_as_today and digest_in(self._applied(ref, body))) or reference_of(body)
        export = side.downloads.artifact(spec["url"], reference, is_insecure=bool(spec.get("insecure")))
        return Artifact(spec, export, is_of_git=False)

    def _revision(self, ref: Ref) -> str | None:
        before, after = self._workspace.today.get(ref), present(ref, self._workspace.merged)
        today = self._followed(ref, before) if before else None
        is_named = self._application.is_named
        return self._workspace.repositories.revision_for(today, self._followed(ref, after), is_named=is_named)

    def _followed(self, ref: Ref, repository: Json) -> Followed:
        url, wanted = str(dig(repository, "spec", "url") or ""), dig(repository, "spec", "ref") or {}
        key = next((key for key in ("commit", "name", "semver", "tag", "branch") if wanted.get(key)), "branch")
        live = self._workspace.today.get(ref)
        is_same = live and repository_name(dig(live, "spec", "url") or "") == repository_name(url)
        synced = commit_in(self._applied(ref, live)) if live and is_same else ""
        return Followed(url, synced, str(wanted.get(key) or "master"), key in ("commit", "semver", "tag"))

    def _applied(self, ref: Ref, source: Json) -> str | None:
        """The revision of a source that the application has: a Kustomization's own, or else the last one fetched."""
        today, fetched = self._application.today, dig(source, "status", "artifact", "revision")
        own = source_of(today)
        if own == ref and today.ref.gvk.kind == "Kustomization":
            return today.status.get("lastAppliedRevision")
        origin = today.status.get("lastAppliedOriginRevision")
        is_origin = own and own.gvk.kind == "ExternalArtifact" and ref.gvk == GIT_REPOSITORY and origin
        return (
            origin
            if is_origin and self._workspace.repositories.has(source["spec"]["url"], commit_in(origin))
            else fetched
        )


def _patterns(export: Export, own: str) -> list[tuple[Path, GitIgnoreSpec]]:
    """Each with the folder that it starts from, and first those that win."""
    files = sorted((file for file in export.files if file.name == ".sourceignore"), key=lambda file: -len(file.parts))
    given = [(export.root, own.splitlines())]
    given += [(file.parent, as_text(file.read_bytes(), export.name_of(file)).splitlines()) for file in files]
    has_patterns = any(line.strip() and not line.startswith("#") for _, lines in given for line in lines)
    given.append((export.root, _OF_GIT if has_patterns else _OF_GIT + _BY_DEFAULT))
    try:
        return [(folder, GitIgnoreSpec.from_lines(lines)) for folder, lines in given]
    except ValueError as error:
        raise KdriftError(f"An ignore pattern of its source cannot be read: {error}") from None
