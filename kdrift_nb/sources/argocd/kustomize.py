"""An Application's kustomization, with its overrides as `kustomize edit` writes them."""

import re
from collections.abc import Iterator
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.values import Json, yaml_safe_json
from kdrift_nb.sources.argocd.job import Job
from kdrift_nb.sources.gitops.export import Export
from kdrift_nb.sources.gitops.git import OFFLINE
from kdrift_nb.sources.gitops.kustomization import Inputs, kustomization_in
from kdrift_nb.sources.gitops.rendered import Rendered, objects_of

_SETTERS = {"namePrefix": "nameprefix", "nameSuffix": "namesuffix", "namespace": "namespace"}
# Of the installation's build options, the others let a repository run programs or fetch charts.
_SAFE_OPTIONS = re.compile(r"--(load[-_]restrictor|reorder)[= ]+(\w+)")


def render_kustomize(job: Job) -> Rendered:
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
