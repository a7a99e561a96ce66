"""Renders an Application's sources as Argo CD's repo-server does: a folder of manifests, a chart or a kustomization."""

import glob
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from kdrift_nb.deployers import merge_patches
from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.io.files import as_text
from kdrift_nb.io.yaml_reader import check_is_no_stand_in, parse_documents
from kdrift_nb.model.values import Json, dig, scalars, yaml_safe_json
from kdrift_nb.sources.argocd.settings import Checkout, Installation
from kdrift_nb.sources.gitops.applications import Application, Workspace
from kdrift_nb.sources.gitops.git import OFFLINE, Export, files_below
from kdrift_nb.sources.gitops.rendering import (
    Capabilities,
    Inputs,
    Rendered,
    TemplateRequest,
    kustomization_in,
    objects_of,
    render_chart,
)
from kdrift_nb.sources.gitops.repositories import NotRenderable

_PLUGIN = "It is rendered by a plugin, and kdrift-nb runs none, whatever repo is given."

_VARIABLE = re.compile(r"\$(?:\{([^}]*)\}|([0-9$]|[A-Za-z_]\w*))", re.ASCII)

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonnet")
_INNERMOST_CHOICE = re.compile(r"\{([^{}]*)\}")
_HEADER = ("apiVersion", "kind", "metadata")

_REF = re.compile(r"\$([\w-]+)/(.*)")

_SETTERS = {"namePrefix": "nameprefix", "nameSuffix": "namesuffix", "namespace": "namespace"}
# Of the installation's build options, the others let a repository run programs or fetch charts.
_SAFE_OPTIONS = re.compile(r"--(load[-_]restrictor|reorder)[= ]+(\w+)")


class Job(NamedTuple):
    """One source of an Application, ready to be rendered."""

    export: Export
    folder: Path
    source: Json  # With the overrides that the folder holds.
    name: str  # The Application's.
    namespace: str  # Its destination's.
    variables: dict[str, str]  # Argo CD's build environment.
    settings: Installation
    capabilities: Callable[[], Capabilities]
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
    objects: list[Json] = []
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
        objects += _objects_in(file.read_bytes(), job.export.name_of(file))
    return Rendered(objects)


def _render_helm(job: Job) -> Rendered:
    """An Application's chart, with its value files, inline values and parameters."""
    settings, cluster = job.source.get("helm") or {}, job.capabilities()
    flags = [*_value_files(job, settings), "--values=-", *_parameters(job, settings)]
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
        flags=flags,
        stdin=str(settings.get("values") or "").encode() if inline is None else yaml_safe_json(inline),
    )
    return render_chart(job.export, job.folder, release)


def _render_kustomize(job: Job) -> Rendered:
    """An Application's kustomization, with its overrides as `kustomize edit` writes them."""
    export, overrides = job.export, job.source.get("kustomize") or {}
    name, file = export.name_of(job.folder), kustomization_in(job.folder)
    if not file:
        raise KdriftError(f"The Application has kustomize settings, and {name} has no kustomization.yaml.")
    inputs = Inputs(export)
    inputs.add(".", job.folder)
    inputs.add_entries(overrides.get("patches"), job.folder)
    components = [
        one
        for one in overrides.get("components") or ()
        if inputs.add(one, job.folder).exists() or not overrides.get("ignoreMissingComponents")
    ]
    edits = list(_edits(job, overrides, components))
    if not edits and not overrides.get("patches"):
        return _build(job, export, job.folder)
    with export.copy([*inputs.files, *export.links]) as copy:
        folder = copy.place_of(job.folder, export)
        for edit in edits:
            _kustomize(copy, folder, "edit", *edit)
        if overrides.get("patches"):
            _add_patches(folder / file.name, overrides["patches"])
        return _build(job, copy, folder)


_RENDERERS = {"helm": _render_helm, "kustomize": _render_kustomize, "directory": _render_directory}


def instance_name(application: Application) -> str:
    """What its marks call it."""
    _, namespace, name = application.ref
    return name if application.status.get("controllerNamespace") in (None, "", namespace) else f"{namespace}_{name}"


def render(
    application: Application, checkouts: list[Checkout], settings: Installation, workspace: Workspace
) -> Rendered:
    status = application.status
    if "Plugin" in (status.get("sourceType"), *(status.get("sourceTypes") or ())):
        raise NotRenderable(_PLUGIN)
    for checkout in checkouts:
        if "plugin" in checkout.source:
            raise NotRenderable(_PLUGIN)
        if checkout.source.get("chart") or checkout.url.startswith("oci://"):
            raise NotRenderable("It comes from a registry or a Helm repository, which no clone given as repo holds.")

    def export_of_ref(name: str) -> Export:
        for checkout in checkouts:
            if checkout.source.get("ref") == name:
                return checkout.export(workspace.repositories)
        raise KdriftError(f"A value file names ${name}, and no source has that ref.")

    parts = []
    for checkout in checkouts:
        if len(checkouts) > 1 and not checkout.source.get("path"):
            continue  # It only holds value files.
        export = checkout.export(workspace.repositories)
        folder = export.folder(checkout.source.get("path") or ".")
        job = Job(
            export=export,
            folder=folder,
            source=_with_overrides(checkout.source, export, folder, instance_name(application)),
            name=application.ref.name,
            namespace=dig(application.spec, "destination", "namespace") or "",
            variables=_variables(application, checkout, export.commit),
            settings=settings,
            capabilities=workspace.capabilities,
            export_of_ref=export_of_ref,
        )
        try:
            parts.append(_renderer(job)(job))
        except (AttributeError, KeyError, TypeError):
            if job.source == checkout.source:  # The server has checked these.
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


def _value_files(job: Job, settings: Json) -> Iterator[str]:
    for text in settings.get("valueFiles") or ():
        files = _files(job, text)
        if not files and not settings.get("ignoreMissingValueFiles"):
            raise KdriftError(f"The commit has no value file {text!r}.")
        for file in files:
            quoted = str(file).replace('"', '""')
            yield f'--values="{quoted}"'  # Helm reads the flag as a line of CSV.


def _files(job: Job, text: str) -> list[Path]:
    """From the chart's folder, with `/` from the repository's root, or with `$REF/` from another source's root."""
    export, start = job.export, job.folder
    if (ref := _REF.fullmatch(text)) and ref[1] not in job.variables:
        export, text = job.export_of_ref(ref[1]), f"/{ref[2]}"
    text = job.expanded(text)
    if "://" in text:
        raise KdriftError("One of its value files is a URL, and kdrift-nb fetches nothing.")
    if text.startswith("/"):
        start, text = export.root, text.lstrip("/")
    if (file := export.resolved(text, start)).is_file():
        return [file]
    names = sorted(glob.glob(text, root_dir=start, recursive=True))  # noqa: PTH207 (Path.glob refuses some patterns)
    return [file for name in names if (file := export.resolved(name, start)).is_file()]


def _parameters(job: Job, settings: Json) -> Iterator[str]:
    for parameter in settings.get("parameters") or ():
        flag = "--set-string" if parameter.get("forceString") else "--set"
        yield f"{flag}={parameter.get('name')}={_escaped(job.expanded(parameter.get('value') or ''))}"
    for parameter in settings.get("fileParameters") or ():
        name, files = str(parameter.get("name")), _files(job, str(parameter.get("path")))
        if len(files) != 1 or re.search("[,=]", name):  # With those, a name could bring in another file.
            raise KdriftError(f"The file parameter {name!r} names no file of the commit.")
        path = re.sub(r"([\\,])", r"\\\1", str(files[0]))
        yield f"--set-file={name}={path}"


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


def _build(job: Job, export: Export, folder: Path) -> Rendered:
    options = [
        f"--{name.replace('_', '-')}={value}" for name, value in _SAFE_OPTIONS.findall(job.settings.build_options)
    ]
    output = _kustomize(export, folder, "build", *options, ".")
    return Rendered(objects_of(output, f"The build of {export.name_of(folder)}"))


def _kustomize(export: Export, folder: Path, *arguments: str) -> bytes:
    return programs.run(
        ["kustomize", *arguments],
        what=f"Building {export.name_of(folder)}",
        install="Put kustomize on PATH.",
        env=OFFLINE,
        folder=folder,
        scrub=export.scrub,
    )
