"""Renders an Application's sources as Argo CD's repo-server does: a folder of manifests, a chart or a kustomization."""

import glob
import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from kdrift_nb.deployers import merge_patches
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import as_text
from kdrift_nb.io.yaml_reader import check_is_no_stand_in, parse_documents
from kdrift_nb.model.values import Json, dig, scalars, yaml_safe_json
from kdrift_nb.sources.argocd.settings import Checkout, Installation
from kdrift_nb.sources.gitops.applications import Application
from kdrift_nb.sources.gitops.chart_repositories import isolated_helm
from kdrift_nb.sources.gitops.charts import Capabilities, TemplateRequest
from kdrift_nb.sources.gitops.fetching import Downloads
from kdrift_nb.sources.gitops.git import OFFLINE, Export, files_below
from kdrift_nb.sources.gitops.kustomize_inputs import Inputs, kustomization_in
from kdrift_nb.sources.gitops.rendering import Rendered, digest_of, objects_of, run_renderer
from kdrift_nb.sources.gitops.repositories import NotRenderable
from kdrift_nb.sources.gitops.workspace import Site, Workspace
from kdrift_nb.sources.helm.preview import differences_of_renders
from kdrift_nb.sources.helm.program import any_program, program_of_version

_PLUGIN = "It is rendered by a plugin, and kdrift-nb runs none, whatever repo is given."

_VARIABLE = re.compile(r"\$(?:\{([^}]*)\}|([0-9$]|[A-Za-z_]\w*))", re.ASCII)

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonnet")
_INNERMOST_CHOICE = re.compile(r"\{([^{}]*)\}")
_HEADER = ("apiVersion", "kind", "metadata")

_REF = re.compile(r"\$([\w-]+)/(.*)")
_FROM_FIRST_GLOB = re.compile(r"[^/]*[*?[].*", re.DOTALL)

_SETTERS = {"namePrefix": "nameprefix", "nameSuffix": "namesuffix", "namespace": "namespace"}
# Of the installation's build options, the others let a repository run programs.
_SAFE_OPTIONS = re.compile(r"--(load[-_]restrictor|reorder)[= ]+(\w+)")
# What Kustomize gets for helm. The charts are in place, and a values schema may refer to any URL.
_HELM = b"""#!/bin/sh
case "$1" in
  version) exec "$KDRIFT_HELM" "$@" ;;
  template) exec "$KDRIFT_HELM" "$@" --skip-schema-validation ;;
esac
echo "The chart is not in the commit, and names no repository." >&2
exit 1
"""


class RepoServer(NamedTuple):
    """What an Application is rendered with, before or after a merge."""

    workspace: Workspace
    site: Site
    settings: Installation
    downloads: Downloads


class Job(NamedTuple):
    """One source of an Application, ready to be rendered."""

    export: Export
    folder: Path
    source: Json  # With the overrides that the folder holds.
    name: str  # The Application's.
    namespace: str  # Its destination's.
    variables: dict[str, str]  # Argo CD's build environment.
    server: RepoServer
    export_of_ref: Callable[[str], Export]  # Of the source that has this `ref`.

    def expanded(self, text: Any) -> str:
        """`$$` is a dollar sign, and a variable that is not set is empty."""
        variables = self.variables | {"$": "$"}
        return _VARIABLE.sub(lambda found: variables.get(found[1] or found[2], ""), str(text))


def _render_directory(job: Job) -> Rendered:
    """An Application's folder of plain manifests."""
    settings = job.source.get("directory") or {}
    job.export.check_is_whole(job.folder, recurse=bool(settings.get("recurse")))
    files = files_below(job.folder) if settings.get("recurse") else sorted(job.folder.iterdir())
    contents = {}
    for file in files:
        if not (
            file.name.endswith(_SUFFIXES)
            and file.is_file()
            and _is_chosen(file.relative_to(job.folder).as_posix(), settings)
        ):
            continue
        if file.suffix == ".jsonnet":
            raise NotRenderable(
                f"{job.export.name_of(file)} is jsonnet, which kdrift-nb does not run, whatever repo is given."
            )
        contents[file] = file.read_bytes()
    named = {job.export.name_of(file): content for file, content in contents.items()}
    rendered = job.server.workspace.renders.of(
        digest_of(named), lambda: Rendered([body for name, data in named.items() for body in _objects_in(data, name)])
    )
    return rendered._replace(files=job.export.by_origin(contents))


def _render_helm(job: Job) -> Rendered:
    """An Application's chart, with its value files, inline values and parameters."""
    settings, cluster = job.source.get("helm") or {}, job.server.site.capabilities()
    files = _ValueFiles(job)
    flags = [*files.value_flags(settings), "--values=-", *_parameters(job, settings, files)]
    if not settings.get("skipCrds"):
        flags.append("--include-crds")
    inline = settings.get("valuesObject")  # It replaces `values`: the two do not merge.
    release = TemplateRequest(
        name=settings.get("releaseName") or job.name,
        namespace=settings.get("namespace") or job.namespace or "default",
        capabilities=Capabilities(
            kube_version=settings.get("kubeVersion") or re.split("[-+]", cluster.kube_version)[0],
            api_versions=settings.get("apiVersions") or cluster.api_versions,
        ),
        major_version=job.server.settings.helm_version,
        flags=flags,
        beside=files.beside,
        skips_schema=bool(settings.get("skipSchemaValidation")),
        stdin=str(settings.get("values") or "").encode() if inline is None else yaml_safe_json(inline),
    )
    found = job.server.workspace.charts.render(job.export, job.folder, release, job.server.downloads)
    return found._replace(objects=[*found.crds, *found.objects], crds=(), files={**found.files, **files.read})


def _render_kustomize(job: Job) -> Rendered:
    """An Application's kustomization, with its overrides as `kustomize edit` writes them."""
    export, overrides = job.export, job.source.get("kustomize") or {}
    name, file = export.name_of(job.folder), kustomization_in(job.folder)
    if not file:
        raise KdriftError(f"The Application has kustomize settings, and {name} has no kustomization.yaml.")
    inputs = Inputs(export, job.server.downloads, has_helm="--enable-helm" in job.server.settings.build_options)
    inputs.add(".", job.folder)
    inputs.add_entries(overrides.get("patches"), job.folder)
    components = [
        one
        for one in overrides.get("components") or ()
        if inputs.add(one, job.folder).exists() or not overrides.get("ignoreMissingComponents")
    ]
    edits, layout = list(_edits(job, overrides, components)), inputs.layout()
    options = _SAFE_OPTIONS.findall(job.server.settings.build_options)
    flags = [f"--{option.replace('_', '-')}={value}" for option, value in options]

    def build() -> Rendered:
        with layout.written(name) as copy:
            folder = copy.root / name
            for edit in edits:
                _kustomize(copy, folder, "edit", *edit)
            if overrides.get("patches"):
                _add_patches(folder / file.name, overrides["patches"])
            if inputs.has_charts:
                return _build_with_helm(job, copy, folder, flags)
            return Rendered(objects_of(_kustomize(copy, folder, "build", *flags, "."), f"The build of {name}"))

    key = (layout.digest, repr((name, edits, flags, overrides.get("patches"), inputs.has_charts)))
    return job.server.workspace.renders.of(key, build)._replace(files=layout.read)


_RENDERERS = {"helm": _render_helm, "kustomize": _render_kustomize, "directory": _render_directory}


def instance_name(application: Application) -> str:
    """What its marks call it."""
    _, namespace, name = application.ref
    return name if application.status.get("controllerNamespace") in (None, "", namespace) else f"{namespace}_{name}"


def is_by_plugin(application: Application, checkouts: list[Checkout]) -> bool:
    types = (application.status.get("sourceType"), *(application.status.get("sourceTypes") or ()))
    return "Plugin" in types or any("plugin" in checkout.source for checkout in checkouts)


def render(application: Application, checkouts: list[Checkout], server: RepoServer) -> Rendered:
    if is_by_plugin(application, checkouts):
        raise NotRenderable(_PLUGIN)
    repositories = server.workspace.repositories

    def export_of_ref(name: str) -> Export:
        for checkout in checkouts:
            if checkout.source.get("ref") == name:
                return checkout.export(repositories, server.downloads)
        raise KdriftError(f"A value file names ${name}, and no source has that ref.")

    parts = []
    for checkout in checkouts:
        if checkout.source.get("ref") and checkout.is_in_git and not checkout.source.get("path"):
            continue  # It only holds value files.
        export = checkout.export(repositories, server.downloads)
        folder = export.folder("." if checkout.source.get("chart") else checkout.source.get("path") or ".")
        job = Job(
            export=export,
            folder=folder,
            source=_with_overrides(checkout.source, export, folder, instance_name(application)),
            name=application.ref.name,
            namespace=dig(application.spec, "destination", "namespace") or "",
            variables=_variables(
                application, checkout, export.commit if checkout.is_in_git else checkout.chart.version
            ),
            server=server,
            export_of_ref=export_of_ref,
        )
        try:
            parts.append(_renderer(job)(job))
        except (AttributeError, KeyError, TypeError):
            if job.source == checkout.source:  # The Application's own settings are at fault.
                raise
            raise KdriftError(
                f"An .argocd-source file in {export.name_of(folder)} has a setting of the wrong type."
            ) from None
    return Rendered.joined(parts)


def _with_overrides(source: Json, export: Export, folder: Path, name: str) -> Json:
    """These files win over the Application's own settings. Image updaters write them."""
    for file in (folder / ".argocd-source.yaml", folder / f".argocd-source-{name}.yaml"):
        for patch, _ in parse_documents(file.read_bytes(), export.name_of(file)) if file.is_file() else ():
            if not isinstance(patch, dict):
                raise KdriftError(f"{export.name_of(file)} is not a map of settings.")
            source = merge_patches.apply_json_merge(source, patch)
    return source


def _renderer(job: Job) -> Callable[[Job], Rendered]:
    if "plugin" in job.source:
        raise NotRenderable(_PLUGIN)
    for key, renderer in _RENDERERS.items():
        if any(scalars(job.source.get(key))):
            return renderer
    if kustomization_in(job.folder):
        return _render_kustomize
    return _render_helm if (job.folder / "Chart.yaml").is_file() else _render_directory


def _variables(application: Application, checkout: Checkout, commit: str) -> dict[str, str]:
    found = {
        "NAME": instance_name(application),
        "NAMESPACE": dig(application.spec, "destination", "namespace"),
        "PROJECT_NAME": application.spec.get("project"),
        "REVISION": commit,
        "REVISION_SHORT": commit[:7],
        "REVISION_SHORT_8": commit[:8],
        "SOURCE_REPO_URL": checkout.url,
        "SOURCE_PATH": checkout.source.get("path"),
        "SOURCE_TARGET_REVISION": checkout.source.get("targetRevision"),
    }
    return {f"ARGOCD_APP_{name}": value or "" for name, value in found.items()}


def _is_chosen(path: str, settings: Json) -> bool:
    include, exclude = settings.get("include"), settings.get("exclude")
    return (not include or _matches(path, include)) and not (exclude and _matches(path, exclude))


def _matches(path: str, glob: str) -> bool:
    """`*` crosses `/`, and `{a,b}` is either."""
    if choice := _INNERMOST_CHOICE.search(glob):
        start, end = glob[: choice.start()], glob[choice.end() :]
        return any(_matches(path, start + alternative + end) for alternative in choice[1].split(","))
    return fnmatchcase(path, glob)


def _objects_in(data: bytes, name: str) -> Iterator[Json]:
    """Argo CD passes over a whole file that it cannot read, unless that has the three keys of an object."""
    if b"+argocd:skip-file-rendering" in data:
        return
    check_is_no_stand_in(data, name)  # Its repo-server may have the real content.
    try:
        yield from objects_of(data, name)
    except KdriftError:
        if all(re.search(rf'{key}"?:', as_text(data, name)) for key in _HEADER):
            raise


class _ValueFiles:
    """Gives helm each file under a name that is the same in every commit."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.beside: dict[str, bytes] = {}
        self.read: dict[str, bytes] = {}  # Those from a clone, by their paths there.

    def value_flags(self, settings: Json) -> Iterator[str]:
        """A file that is named keeps its position, so a glob passes over it."""
        texts = settings.get("valueFiles") or ()
        found = [self._matches(text) for text in texts]
        seen = {key for text, files in zip(texts, found, strict=True) if not glob.has_magic(text) for key in files}
        for text, files in zip(texts, found, strict=True):
            if not files and not settings.get("ignoreMissingValueFiles"):
                raise KdriftError(f"The commit has no value file {text!r}.")
            yield from (
                f"--values={name}" for key, name in files.items() if key not in seen or not glob.has_magic(text)
            )
            seen |= files.keys()

    def only_match(self, text: str) -> str | None:
        names = list(self._matches(text).values())
        return names[0] if len(names) == 1 else None

    def _matches(self, text: str) -> dict[object, str]:
        """From the chart's folder, with `/` from the repository's root, or with `$REF/` from another source's root."""
        job = self._job
        export, start = job.export, job.folder
        if (ref := _REF.fullmatch(text)) and ref[1] not in job.variables:
            export, text = job.export_of_ref(ref[1]), f"/{ref[2]}"
        text = job.expanded(text)
        if "://" in text:
            return {text: self._name("fetched", job.server.downloads.file(text))}
        if text.startswith("/"):
            start, text = export.root, text.lstrip("/")
        names = [text]
        if glob.has_magic(text):
            export.resolved(_FROM_FIRST_GLOB.sub("", text), start)  # This writes the folder that the glob searches.
        if not export.resolved(text, start).is_file():
            names = sorted(glob.glob(text, root_dir=start, recursive=True))  # noqa: PTH207 (Path.glob refuses some)
        contents = {file: file.read_bytes() for name in names if (file := export.resolved(name, start)).is_file()}
        self.read |= export.by_origin(contents)
        return {file: self._name(file.name, content) for file, content in contents.items()}

    def _name(self, own: str, content: bytes) -> str:
        name = f"{len(self.beside) + 1}-{re.sub(r'[^A-Za-z0-9.-]', '_', own)}"
        self.beside[name] = content
        return f"../{name}"


def _parameters(job: Job, settings: Json, files: _ValueFiles) -> Iterator[str]:
    for parameter in settings.get("parameters") or ():
        flag = "--set-string" if parameter.get("forceString") else "--set"
        yield f"{flag}={parameter.get('name')}={_escaped(job.expanded(parameter.get('value') or ''))}"
    for parameter in settings.get("fileParameters") or ():
        name, file = str(parameter.get("name")), files.only_match(str(parameter.get("path")))
        if not file or re.search("[,=]", name):  # With those, a name could bring in another file.
            raise KdriftError(f"The file parameter {name!r} names no file of the commit.")
        yield f"--set-file={name}={file}"


def _escaped(value: str) -> str:
    """A comma is part of the value, except in a list such as `{a,b}`."""
    return value if value.startswith("{") and value.endswith("}") else re.sub(r"(?<!\\),", r"\\,", value)


def _edits(job: Job, overrides: Json, components: list[str]) -> Iterator[list[str]]:
    for key, setter in _SETTERS.items():
        if overrides.get(key):
            yield ["set", setter, "--", overrides[key]]
    if images := overrides.get("images"):
        yield ["set", "image", "--", *map(job.expanded, images)]
    if replicas := overrides.get("replicas"):
        yield ["set", "replicas", "--", *(f"{one['name']}={one['count']}" for one in replicas)]
    if labels := overrides.get("commonLabels"):
        switches = {
            "forceCommonLabels": "--force",
            "labelWithoutSelector": "--without-selector",
            "labelIncludeTemplates": "--include-templates",
        }
        flags = [flag for key, flag in switches.items() if overrides.get(key)]
        yield ["add", "label", *flags, "--", *(f"{key}:{job.expanded(value)}" for key, value in labels.items())]
    if annotations := overrides.get("commonAnnotations"):
        flags = ["--force"] if overrides.get("forceCommonAnnotations") else []
        expanded = job.expanded if overrides.get("commonAnnotationsEnvsubst") else str
        yield ["add", "annotation", *flags, "--", *(f"{key}:{expanded(value)}" for key, value in annotations.items())]
    if components:
        yield ["add", "component", "--", *components]


def _add_patches(file: Path, patches: list[Json]) -> None:
    fields: Json = next((value for value, _ in parse_documents(file.read_bytes(), file.name)), {})
    file.write_bytes(yaml_safe_json(fields | {"patches": [*(fields.get("patches") or ()), *patches]}))


def _build_with_helm(job: Job, export: Export, folder: Path, flags: list[str]) -> Rendered:
    """It builds twice, to find the values that a chart draws anew."""
    major, wrapper = job.server.settings.helm_version, export.root.parent / "helm"
    wrapper.write_bytes(_HELM)
    wrapper.chmod(0o700)
    env = isolated_helm() | {"KDRIFT_HELM": (program_of_version(major) if major else None) or any_program()}
    arguments = ["build", *flags, "--enable-helm", f"--helm-command={wrapper}", "."]
    first, second = (
        objects_of(_kustomize(export, folder, *arguments, env=env), f"The build of {export.name_of(folder)}")
        for _ in range(2)
    )
    return Rendered(first, differences_of_renders(first, second, ""))


def _kustomize(export: Export, folder: Path, *arguments: str, env: Mapping[str, str | None] = {}) -> bytes:
    return run_renderer(
        ["kustomize", *arguments],
        what=f"Building {export.name_of(folder)}",
        install="Put kustomize on PATH.",
        env={**env, **OFFLINE},
        folder=folder,
        scrub=export.scrub,
    )
