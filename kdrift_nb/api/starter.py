"""The files that a new project starts with, and its sources where the user names none. No file is overwritten."""

import contextlib
import glob
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from kdrift_nb.api.project import FILE_NAME
from kdrift_nb.api.settings import Settings
from kdrift_nb.api.source_entries import paths_in
from kdrift_nb.cluster.contexts import choose_context
from kdrift_nb.collection.reader import survey
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import STDIN
from kdrift_nb.model.values import Json, dig
from kdrift_nb.rules.ruleset import as_yaml
from kdrift_nb.sources.argocd.settings import APPLICATION, sources_in
from kdrift_nb.sources.flux.artifact import GIT_REPOSITORY
from kdrift_nb.sources.flux.helm_releases import HELM_RELEASE
from kdrift_nb.sources.flux.kustomizations import KUSTOMIZATION
from kdrift_nb.sources.gitops.git import Clone
from kdrift_nb.sources.gitops.repositories import repository_name

_PACKAGE = Path(__file__).parent.parent
_RULES_NAME = "rules.yaml"
_RULES = "# The differences that are accepted. The explorer's Ignore adds to this file.\nignore: []\n"
_HEADER = "# What kdrift-nb audits: in the notebooks, with `kdrift-nb audit`, and in CI. Paths start at this folder.\n"
_NO_CONTEXT = "# context: prod  # Without one, it is the kubeconfig's current context.\n"

_USUAL_NAMESPACES = {APPLICATION: "argocd"} | dict.fromkeys(
    (KUSTOMIZATION, HELM_RELEASE, GIT_REPOSITORY), "flux-system"
)
_RECORDED = """\
sources:
# A first look: what kubectl apply and Helm recorded in the context's namespace.
"""
_RECORDED_ENTRIES = ["last_applied", "helm"]
_FOUND = "# What Argo CD and Flux deploy. With `repo: PATH`, each renders a local clone, which tells more.\n"
_PREVIEW = "# revision: HEAD  # Previews that commit of the clone. For a pull request, CI sets KDRIFT_REVISION.\n"
_OWN_FILES = """\
# Your own files tell more, such as what was deleted and what the next deployment would do:
# - manifests: deploy/
# - kustomize: overlays/prod
# - helm: {name: shop, namespace: shop, chart: ./charts/shop, values: prod.yaml}
# - terraform: plan.json
"""
_NONE_FOUND = """\
# - argocd: {repo: ../deploy}
# - flux: {repo: ../fleet}
"""


def new_project(given: Json) -> tuple[dict[Path, bytes], str]:
    """The files of a project in the working folder with these settings, and a note to print.

    It raises for what an audit would refuse, so that no file is written that the corrected command would run into.
    """
    context, entries, note = given.get("context"), given.get("sources"), ""
    if context is not None:
        choose_context(None, context)
    if entries:
        _check_paths_exist(entries)
        sources = as_yaml({"sources": entries})
    else:
        entries, sources, note = _first_look(context)
    Settings.of(given | {"sources": entries}, Path()).with_revision_used(keep_own=True)
    if "revision" in given:
        sources += as_yaml({"revision": given["revision"]})
    return project_files(context, sources), note


def _check_paths_exist(entries: list[Json]) -> None:
    for path in (path for entry in entries for path in paths_in(entry)):
        if path == STDIN:
            raise KdriftError("A project cannot read standard input. Name a file.")
        if not (path.exists() or glob.glob(str(path), recursive=True)):  # noqa: PTH207 (the pattern may be absolute)
            raise KdriftError(f"There is no {path}. Check the path, which starts at this folder.")


def project_files(context: str | None, sources: str) -> dict[Path, bytes]:
    """`sources` is that part of the project file."""
    parts = [
        _HEADER,
        as_yaml({"context": context}) if context else _NO_CONTEXT,
        f"rules: {_RULES_NAME}\n",
        sources,
    ]
    return {Path(FILE_NAME): "".join(parts).encode(), Path(_RULES_NAME): _RULES.encode()}


def notebook_files() -> dict[Path, bytes]:
    shipped = _PACKAGE / "notebooks"
    if not shipped.is_dir():
        shipped = _PACKAGE.parent / "notebooks"  # In a clone, they are beside the package.
    notebooks = sorted([*shipped.glob("*.ipynb"), *shipped.glob("reports/*.ipynb")])
    return {file.relative_to(shipped.parent): file.read_bytes() for file in notebooks}


def create_absent(folder: Path, files: Mapping[Path, bytes]) -> list[Path]:
    """Returns those that it created."""
    created = []
    for name, content in files.items():
        target = folder / name
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError), target.open("xb") as file:
                file.write(content)
                created.append(name)
        except OSError as error:
            raise KdriftError(f"Cannot write {target}: {error.strerror}. Start in another folder.") from None
    return created


class _FirstLook(NamedTuple):
    entries: list[Any]
    text: str  # The same as a part of a project file, with comments.
    note: str  # To print. Empty if the cluster has neither tool's applications.


def _first_look(context: str | None) -> _FirstLook:
    """It asks the cluster for Argo CD's and Flux's applications. The working folder may be a clone of their `repo`."""
    recorded = _RECORDED + as_yaml(_RECORDED_ENTRIES)
    try:
        found, refused = survey(context, _USUAL_NAMESPACES)
    except KdriftError as error:
        note = f"Argo CD and Flux were not looked for. {error}"
        return _FirstLook(_RECORDED_ENTRIES, recorded + _OWN_FILES + _NONE_FOUND, note)
    kinds = ", ".join(gvk.group_kind for gvk in refused)
    notes = [f"You may not list {kinds}, so the project may lack applications."] if refused else []
    remotes: set[str] = set()
    with contextlib.suppress(KdriftError):
        remotes = set(map(repository_name, Clone(Path()).remote_urls()))

    argocd_urls = [
        source.get("repoURL") for body in found[APPLICATION] for source in sources_in(body.get("spec") or {})
    ]
    flux_urls = [dig(body, "spec", "url") for body in found[GIT_REPOSITORY]]
    entries = []
    for call, bodies, urls in (
        ("argocd", found[APPLICATION], argocd_urls),
        ("flux", found[KUSTOMIZATION] + found[HELM_RELEASE], flux_urls),
    ):
        if bodies:
            is_clone = not remotes.isdisjoint(repository_name(url or "") for url in urls)
            entries.append({call: _scope_of(bodies) | ({"repo": "."} if is_clone else {})})
    if not entries:
        return _FirstLook(_RECORDED_ENTRIES, recorded + _OWN_FILES + _NONE_FOUND, " ".join(notes))
    counts = [(len(found[gvk]), gvk.kind) for gvk in (APPLICATION, KUSTOMIZATION, HELM_RELEASE) if found[gvk]]
    note = ", ".join(f"{count:,} {kind}{'' if count == 1 else 's'}" for count, kind in counts)
    has_clone = any("repo" in arguments for entry in entries for arguments in entry.values())
    preview = _PREVIEW if has_clone else ""
    text = recorded + _FOUND + as_yaml(entries) + _OWN_FILES + preview
    return _FirstLook([*_RECORDED_ENTRIES, *entries], text, " ".join([f"Found {note}.", *notes]))


def _scope_of(bodies: list[Json]) -> Json:
    namespaces = {body["metadata"]["namespace"] for body in bodies}
    return {"namespace": namespaces.pop()} if len(namespaces) == 1 else {"all_namespaces": True}
