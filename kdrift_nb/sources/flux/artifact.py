"""The GitRepository that a Flux object names, and which files of a commit its artifact holds."""

from pathlib import Path
from typing import NamedTuple, Self

from pathspec import GitIgnoreSpec

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import as_text
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.gitops.applications import Workspace
from kdrift_nb.sources.gitops.git import SUBMODULE, Export
from kdrift_nb.sources.gitops.repositories import NotRenderable

GIT_REPOSITORY = Gvk("source.toolkit.fluxcd.io", "v1", "GitRepository")
_OF_GIT = [".gitignore", ".gitmodules", ".gitattributes"]
# What source-controller leaves out unless the repository has patterns of its own.
_BY_DEFAULT = [
    *("*.jpg", "*.jpeg", "*.gif", "*.png", "*.wmv", "*.flv", "*.tar.gz", "*.zip"),
    *(".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml"),
    *("codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
]


def commit_in(revision: str | None) -> str:
    """From `main@sha1:COMMIT`, or the older `main/COMMIT`."""
    return (revision or "").rpartition(":")[2].rpartition("/")[2]


class GitRepository(NamedTuple):
    body: Json

    @classmethod
    def named_by(cls, source_ref: Json, namespace: str, workspace: Workspace) -> Self:
        if (kind := source_ref.get("kind")) != GIT_REPOSITORY.kind:
            raise NotRenderable(f"Its source is of kind {kind}, which no clone given as repo holds.")
        ref = Ref(GIT_REPOSITORY, source_ref.get("namespace") or namespace, source_ref.get("name") or "")
        if not (body := workspace.get(ref)):
            raise KdriftError(f"Its source, GitRepository {ref.namespace}/{ref.name}, is absent.")
        return cls(body)

    @property
    def url(self) -> str:
        return dig(self.body, "spec", "url") or ""

    @property
    def fetched(self) -> str:
        """The commit of its artifact. Empty if it has none."""
        return commit_in(dig(self.body, "status", "artifact", "revision"))


class Artifact:
    """The files of a commit that source-controller hands on. It has no links, and nothing that is ignored."""

    def __init__(self, repository: GitRepository, export: Export) -> None:
        spec = repository.body["spec"]
        gaps = {path: what for path, what in export.gaps.items() if what != SUBMODULE or spec.get("recurseSubmodules")}
        for included in spec.get("include") or ():
            path = included.get("toPath") or dig(included, "repository", "name")
            gaps[export.resolved(path.lstrip("/"), export.root)] = "included from another GitRepository"
        self.export = export._replace(gaps=gaps)
        self._checked_out = [export.root / path.strip("/") for path in spec.get("sparseCheckout") or ["."]]
        self._patterns = _patterns(export, spec.get("ignore") or "")

    def holds(self, file: Path) -> bool:
        near = ((ignore, file.relative_to(folder)) for folder, ignore in self._patterns if file.is_relative_to(folder))
        verdicts = (ignore.check_file(path).include for ignore, path in near)
        is_ignored = next((verdict for verdict in verdicts if verdict is not None), False)
        return not is_ignored and not file.is_symlink() and any(map(file.is_relative_to, self._checked_out))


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
        raise KdriftError(f"An ignore pattern of its GitRepository cannot be read: {error}") from None
