"""The files that a new project starts with, and its sources where the user names none. No file is overwritten."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from kdrift_nb.api.project import FILE_NAME
from kdrift_nb.collection.reader import survey
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.values import Json, dig
from kdrift_nb.rules.ruleset import as_yaml
from kdrift_nb.sources.argocd.argocd_tool import APPLICATION
from kdrift_nb.sources.argocd.settings import sources_in
from kdrift_nb.sources.flux.artifact import GIT_REPOSITORY
from kdrift_nb.sources.flux.flux_tool import HELM_RELEASE, KUSTOMIZATION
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
- last_applied
- helm
"""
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


class FirstLook(NamedTuple):
    sources: str  # As a project file has them.
    note: str  # To print. Empty if the cluster has neither tool's applications.


def first_look(context: str | None, folder: Path) -> FirstLook:
    """It asks the cluster for Argo CD's and Flux's applications. `folder` is their `repo` if it is a clone of one."""
    try:
        found = survey(context, _USUAL_NAMESPACES)
    except KdriftError as error:
        return FirstLook(_RECORDED + _OWN_FILES + _NONE_FOUND, f"Argo CD and Flux were not looked for. {error}")
    remotes: set[str] = set()
    with contextlib.suppress(KdriftError):
        remotes = set(map(repository_name, Clone(folder).remote_urls()))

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
            entries.append({call: {"namespace": _namespace_of(bodies)} | ({"repo": "."} if is_clone else {})})
    if not entries:
        return FirstLook(_RECORDED + _OWN_FILES + _NONE_FOUND, "")
    counts = [(len(found[gvk]), gvk.kind) for gvk in (APPLICATION, KUSTOMIZATION, HELM_RELEASE) if found[gvk]]
    note = ", ".join(f"{count:,} {kind}{'' if count == 1 else 's'}" for count, kind in counts)
    has_clone = any("repo" in arguments for entry in entries for arguments in entry.values())
    preview = _PREVIEW if has_clone else ""
    return FirstLook(_RECORDED + _FOUND + as_yaml(entries) + _OWN_FILES + preview, f"Found {note}.")


def _namespace_of(bodies: list[Json]) -> str:
    """Empty, for all, where they are in more than one."""
    namespaces = {body["metadata"]["namespace"] for body in bodies}
    return str(namespaces.pop()) if len(namespaces) == 1 else ""
