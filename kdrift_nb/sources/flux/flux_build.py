"""Builds a Kustomization with `flux build`, which then asks no cluster."""

import base64
import hashlib
import os
from pathlib import Path
from typing import Any

from kdrift_nb.deployers.flux import without_blank_bundle
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.markers import ENCRYPTED
from kdrift_nb.model.values import Json, dig, scalars, to_json, yaml_safe_json
from kdrift_nb.redaction import secret_objects
from kdrift_nb.redaction.messages import scrub_message
from kdrift_nb.sources.base import ref_of
from kdrift_nb.sources.flux.artifact import TIMING, Artifact
from kdrift_nb.sources.flux.variables import Variables, names_in
from kdrift_nb.sources.gitops.applications import Application
from kdrift_nb.sources.gitops.fetching import Downloads
from kdrift_nb.sources.gitops.git import OFFLINE, Export, files_below
from kdrift_nb.sources.gitops.kustomize_inputs import Inputs, kustomization_in
from kdrift_nb.sources.gitops.rendering import Rendered, Renders, objects_of, run_renderer

_MASK = b"**SOPS**"  # What flux prints for each value of an encrypted Secret.
_CIPHER_TEXT = b"ENC[AES256_GCM,"
_NOT_OF_THE_BUILD = (*TIMING, "prune", "force", "deletionPolicy", "sourceRef", "postBuild", "kubeConfig")


def build(
    kustomization: Application,
    artifact: Artifact,
    variables: Variables,
    downloads: Downloads,
    renders: Renders,
    *,
    is_strict: bool,
) -> Rendered:
    export = artifact.export
    folder = export.folder(kustomization.spec.get("path") or ".")
    layout = _inputs(kustomization, artifact, folder, downloads).layout(artifact.holds)
    spec = {key: value for key, value in kustomization.spec.items() if value and key not in _NOT_OF_THE_BUILD}
    values, contents = variables.values, list(layout.files.values())
    used = names_in([to_json(spec), *(content.decode(errors="replace") for content in contents)])
    if not values and dig(kustomization.spec, "postBuild", "substituteStrategy") == "Always":
        values = {"_": ""}  # An older flux substitutes only where it has a variable.
    flags = ["--strict-substitute"] if is_strict and not used <= values.keys() else []

    def run() -> Rendered:
        with layout.written(export.name_of(folder)) as copy:  # flux writes in its path.
            place, sensitive = copy.root / export.name_of(folder), {}
            objects = _flux_build(
                kustomization.ref, spec | {"postBuild": {"substitute": values}}, copy, place, flags, variables.secrets
            )
            if variables.secret_names & used:
                # With no variables nothing is substituted, and the objects come in the same order.
                unsubstituted = _flux_build(kustomization.ref, spec, copy, place, [], [])
                for body, raw in zip(objects, unsubstituted, strict=True):
                    sensitive[str(ref_of(body))] = variables.secret_paths(raw)
        sent = [_as_sent(body) for body in objects]
        return Rendered(sent, sensitive=sensitive, ciphers=_ciphers(sent, contents), variables=used)

    key = (kustomization.ref, layout.digest, to_json([spec, values, sorted(variables.secret_names), flags]))
    return renders.of(key, run)._replace(files=layout.read)


def _ciphers(objects: list[Json], contents: list[bytes]) -> dict[str, str]:
    """flux prints one mask for every encrypted value, so only the files show that a value has changed."""
    encrypted = [(_names_in(content), content) for content in contents if _CIPHER_TEXT in content]
    found = {}
    for ref in (ref_of(body) for body in objects if ENCRYPTED in scalars(body.get("data"))):
        # A build may put a prefix or a suffix to a name, and a generator's file holds no name.
        own = [content for names, content in encrypted if any(name in ref.name for name in names)]
        own = own or [content for _, content in encrypted]
        own += [content for names, content in encrypted if not names]
        found[str(ref)] = hashlib.sha256(b"".join(sorted(own))).hexdigest()
    return found


def _names_in(content: bytes) -> list[str]:
    try:
        return [ref_of(body).name for body in objects_of(content, "")]
    except KdriftError:
        return []


def _inputs(kustomization: Application, artifact: Artifact, folder: Path, downloads: Downloads) -> Inputs:
    inputs = Inputs(artifact.export, downloads)
    if kustomization_in(folder):
        inputs.add(".", folder)
    else:  # Flux takes every YAML file below, and builds each subfolder that has a kustomization.
        artifact.export.check_is_whole(folder)
        files = [file for file in files_below(folder) if artifact.holds(file)]
        inputs.files.update(file for file in files if file.suffix in (".yaml", ".yml"))
        built = {parent for parent in {file.parent for file in files} if kustomization_in(parent)}
        for subfolder in built:
            if built.isdisjoint(subfolder.parents):
                inputs.add(".", subfolder)
    for component in kustomization.spec.get("components") or ():
        inputs.add(component, folder)
    return inputs


def _flux_build(ref: Ref, spec: Json, export: Export, folder: Path, flags: list[str], secrets: list[str]) -> list[Json]:
    """The variables go in on standard input. `--dry-run` would pass over `substituteFrom` in silence."""
    _, namespace, name = ref
    settings = {
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec,
    }
    command = ["flux", "build", "kustomization", f"--namespace={namespace}", f"--path={folder}", *flags]
    output = run_renderer(
        [*command, "--kustomization-file=/dev/stdin", "--dry-run", "--", name],
        what=f"Building {export.name_of(folder)}",
        install="Put flux on PATH.",
        stdin=yaml_safe_json(settings),
        env=OFFLINE | {"KUBECONFIG": os.devnull},
        folder=export.root,
        scrub=lambda message: export.scrub(scrub_message(message, secrets)),
    )
    return objects_of(output, f"The build of {export.name_of(folder)}")


def _as_sent(body: Json) -> Json:
    """Flux decrypts a Secret, and sends its stringData as data."""
    if not ref_of(body).gvk.is_secret:
        return without_blank_bundle(body)
    stored = secret_objects.as_stored(secret_objects.folded(body))
    if not isinstance(data := stored.get("data"), dict):
        return stored
    if "sops_mac" in data:  # It was generated from an encrypted file of variables.
        data = {key: value for key, value in data.items() if not key.startswith("sops_")}
    return stored | {"data": {key: ENCRYPTED if _is_encrypted(value) else value for key, value in data.items()}}


def _is_encrypted(value: Any) -> bool:
    try:
        decoded = base64.b64decode(str(value))
    except ValueError:
        decoded = b""
    return _MASK in str(value).encode() + decoded or _CIPHER_TEXT in decoded
