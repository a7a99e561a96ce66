"""What a HelmRelease gives its chart, and what it does to the chart's output."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.values import Json, scalars, yaml_safe_json
from kdrift_nb.redaction.messages import scrub_message, scrub_quoted
from kdrift_nb.sources.flux.variables import holder_of, holder_ref
from kdrift_nb.sources.gitops.applications import Application, title_of
from kdrift_nb.sources.gitops.git import OFFLINE, temporary_folder
from kdrift_nb.sources.gitops.rendering import objects_of
from kdrift_nb.sources.gitops.workspace import Moment
from kdrift_nb.sources.helm.values import from_documents, merged, with_set

_DEFAULT_KEY = "values.yaml"


def values_of(release: Application, side: Moment) -> Json:
    """The inline values win over `valuesFrom`, but for its entries with a targetPath."""
    found: Json = {}
    targeted = []
    for reference in release.spec.get("valuesFrom") or ():
        ref, key = holder_ref(reference, release.ref.namespace), reference.get("valuesKey") or _DEFAULT_KEY
        holder, name = holder_of(ref, side), f"The key {key} of {title_of(ref)}"
        if holder and holder.doubt:
            raise KdriftError(holder.doubt)
        if not holder or key not in holder.data:
            if not reference.get("optional"):
                raise KdriftError(f"{name} is absent, and it takes values from that.")
        elif reference.get("targetPath"):
            targeted.append((reference, holder.data[key], name))
        else:
            try:
                found = merged(found, from_documents(parse_documents(holder.data[key].encode(), name), name))
            except KdriftError:  # Its message may quote a secret.
                raise KdriftError(f"{name} is not a map of values in YAML.") from None
    found = merged(found, release.spec.get("values") or {})
    for reference, text, name in targeted:
        is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
        value = (
            re.sub(r"[\\,{]", r"\\\g<0>", text)
            if reference.get("literal")
            else text.strip("'\"")
            if is_quoted
            else text
        )
        found = with_set(
            found, f"{reference['targetPath']}={value}", name, as_string=is_quoted or bool(reference.get("literal"))
        )
    return found


def secret_values(release: Application, side: Moment) -> Iterator[Any]:
    """All that it takes from Secrets."""
    for reference in release.spec.get("valuesFrom") or ():
        if reference["kind"] == "Secret" and (holder := holder_of(holder_ref(reference, release.ref.namespace), side)):
            text = holder.data.get(reference.get("valuesKey") or _DEFAULT_KEY, "")
            yield from (text.strip(), text.strip().strip("'\""))
            if not reference.get("targetPath"):
                with contextlib.suppress(KdriftError):  # Then Flux could not use it either.
                    yield from scalars([value for value, _ in parse_documents(text.encode(), reference["name"])])


def post_rendered(objects: Sequence[Json], release: Application, secrets: list[str]) -> list[Json]:
    for renderer in release.spec.get("postRenderers") or ():
        if objects and (settings := renderer.get("kustomize")):
            objects = _kustomized(objects, settings, secrets)
    return [with_own_metadata(body, release, release.spec.get("commonMetadata") or {}) for body in objects]


def with_own_metadata(body: Json, release: Application, common: Json) -> Json:
    """With the labels that name the HelmRelease, which an object of crds/ gets too."""
    metadata = dict(body["metadata"])
    own = {"helm.toolkit.fluxcd.io/name": release.ref.name, "helm.toolkit.fluxcd.io/namespace": release.ref.namespace}
    for section, added in (("labels", (common.get("labels") or {}) | own), ("annotations", common.get("annotations"))):
        if added and isinstance(given := metadata.get(section) or {}, dict):
            metadata[section] = given | added
    return body | {"metadata": metadata}


def _kustomized(objects: Sequence[Json], settings: Json, secrets: list[str]) -> list[Json]:
    """A patch is passed on with no `path`, which could name any file or URL."""
    patches = [{key: one.get(key) for key in ("patch", "target")} for one in settings.get("patches") or ()]
    kustomization = {"resources": ["chart.yaml"], "patches": patches, "images": settings.get("images") or []}
    with temporary_folder() as folder:
        (folder / "chart.yaml").write_bytes(b"\n---\n".join(map(yaml_safe_json, objects)))
        (folder / "kustomization.yaml").write_bytes(yaml_safe_json(kustomization))
        output = programs.run(
            ["kustomize", "build", "."],
            what="Its postRenderers",
            install="Put kustomize on PATH.",
            env=OFFLINE,
            folder=folder,
            scrub=lambda message: scrub_quoted(scrub_message(message.replace(str(folder), "."), secrets)),
        )
    return objects_of(output, "The output of its postRenderers")
