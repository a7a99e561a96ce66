"""The objects of one Kustomization: built from a clone, or else as its inventory and its labels name them."""

import base64
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kdrift_nb.deployers.base import FORCE
from kdrift_nb.deployers.flux import (
    DEPLOY_SETTINGS,
    NAME_LABEL,
    Flux,
    inventory_of,
    is_excluded,
    is_kept,
    says,
    without_blank_bundle,
)
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io import programs
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.markers import ENCRYPTED
from kdrift_nb.model.records import Intent
from kdrift_nb.model.values import Json, listed, scalars, to_json, yaml_safe_json
from kdrift_nb.model.vocabulary import Code, Origin
from kdrift_nb.redaction import secret_objects
from kdrift_nb.redaction.messages import scrub_message
from kdrift_nb.sources.base import Desired, Loaded, Reader, ref_of
from kdrift_nb.sources.flux.artifact import Artifact, GitRepository, commit_in
from kdrift_nb.sources.flux.ignore_targets import ignores_for
from kdrift_nb.sources.flux.variables import Variables, names_in, telling
from kdrift_nb.sources.gitops import applications
from kdrift_nb.sources.gitops.applications import (
    Application,
    Fate,
    LoadedApplication,
    Workspace,
    as_deployed,
    reason_of,
    with_ignores,
)
from kdrift_nb.sources.gitops.git import OFFLINE, Export, files_below
from kdrift_nb.sources.gitops.rendering import Inputs, Rendered, kustomization_in, objects_of
from kdrift_nb.sources.gitops.repositories import NotInClone

_FLUX = Flux()
_HASH_SUFFIX = re.compile(r".*-[2456789bcdfghkmt]{10}")

_MASK = b"**SOPS**"  # What flux prints for each value of an encrypted Secret.
_CIPHER_TEXT = b"ENC[AES256_GCM,"


class KustomizationLoader:
    def __init__(self, kustomization: Application, labelled: list[Ref], workspace: Workspace) -> None:
        self._kustomization = kustomization
        self._location = kustomization.location
        self._workspace = workspace
        self._live = workspace.live
        self._applied = commit_in(kustomization.status.get("lastAppliedRevision"))
        self._inventory = {str(ref): ref for ref in map(self._live.placed, inventory_of(kustomization.body))}
        self._left_behind = {str(ref): ref for ref in labelled if str(ref) not in self._inventory}
        self._revision: str | None = None

    def load(self) -> LoadedApplication:
        try:
            return self._from_clone()
        except (KdriftError, OSError) as error:
            if self._revision:
                raise
            return LoadedApplication(self._kustomization, self._from_inventory(error))

    def _from_clone(self) -> LoadedApplication:
        kustomization, repositories = self._kustomization, self._workspace.repositories
        source_ref = kustomization.spec.get("sourceRef") or {}
        if not repositories.has_clones and source_ref.get("kind") == "GitRepository":
            raise NotInClone(f"Give a clone of its GitRepository, {source_ref.get('name')}, as repo (--git-repo).")
        repository = GitRepository.named_by(source_ref, kustomization.ref.namespace, self._workspace)
        if kustomization.fate is not Fate.DELETED:
            self._revision = repositories.previewed(repository.url, self._applied)
        export = repositories.export(repository.url, self._applied, self._revision)
        variables = Variables.of(kustomization, self._workspace)
        rendered = deployed = build(kustomization, Artifact(repository, export), variables)
        problem = Loaded()
        if export.commit != self._applied:
            deployed, problem = as_deployed(
                lambda: build(
                    kustomization, Artifact(repository, repositories.export(repository.url, self._applied)), variables
                )
            )
        hidden = Loaded(secrets=telling(variables.secrets), unaudited=deployed.objects)
        loaded = Loaded.joined([*self._of_build(rendered, deployed), hidden, problem])
        return LoadedApplication(kustomization, loaded, rendered if self._revision else None, deployed)

    def _of_build(self, rendered: Rendered, deployed: Rendered) -> Iterator[Loaded]:
        before = {str(self._live.placed(ref_of(body))): body for body in deployed.objects}
        deploy = DEPLOY_SETTINGS.replaced(options=(FORCE,) if self._kustomization.spec.get("force") else ())
        declared = set()
        for body in rendered.objects:
            ref = self._live.placed(ref_of(body))
            declared.add(str(ref))
            previous = before.get(str(ref)) if str(ref) in self._inventory else None
            sensitive = rendered.sensitive_fields(body) + (deployed.sensitive_fields(previous) if previous else ())
            desired = Desired(
                ref._replace(gvk=ref_of(body).gvk),
                self._location,
                body,
                deploy=deploy,
                previous=previous,
                sensitive=sensitive,
            )
            yield self._declared(desired, body)
        for key, ref in (self._inventory | self._left_behind).items():
            if key not in declared:
                yield self._by_metadata(ref, self._dropped)

    def _declared(self, desired: Desired, body: Json) -> Loaded:
        ref = desired.ref
        if is_excluded(body):
            return Loaded([desired._replace(intent=Intent.LISTED)])
        if self._live.lacks_namespace(ref):
            error = "It names no namespace, and the Kustomization has no targetNamespace, so Flux cannot apply it."
            return Loaded.error(ref._replace(namespace="*"), self._location, error)._replace(unaudited=[body])
        if (
            ENCRYPTED in scalars(body.get("data"))
            and _HASH_SUFFIX.fullmatch(ref.name)
            and str(ref) not in self._inventory
        ):
            raise KdriftError(f"The name of {ref} ends in a hash of encrypted values, which takes the key to work out.")
        if says(body, "ssa", "IfNotPresent"):
            return Loaded([desired._replace(intent=Intent.EXISTS)])
        return with_ignores(desired, ignores_for(self._kustomization.spec.get("ignore"), ref, body))

    def _from_inventory(self, error: KdriftError | OSError) -> Loaded:
        reason, lacks_clone = reason_of(error), isinstance(error, NotInClone)
        why = reason if lacks_clone else f"The row of {self._location} says why repo gave none."

        def named(ref: Ref, metadata: Json | None) -> Loaded:
            if metadata is None:
                return applications.missing_object(ref, self._location, DEPLOY_SETTINGS, Origin.CLUSTER)
            return applications.without_values(ref, self._location, why)

        parts = [self._by_metadata(ref, named) for ref in self._inventory.values()]
        if self._applied:  # Else it has no inventory yet.
            parts += [self._by_metadata(ref, self._dropped) for ref in self._left_behind.values()]
        if not lacks_clone or not self._inventory:
            parts.append(self._kustomization.error(f"It lists no objects. {reason}" if lacks_clone else reason))
        return Loaded.joined(parts)

    def _by_metadata(self, ref: Ref, judge: Callable[[Ref, Json | None], Loaded]) -> Loaded:
        try:
            return judge(ref, self._live.metadata(ref))
        except Unreadable as error:
            return Loaded.error(ref, self._location, str(error))

    def _dropped(self, ref: Ref, metadata: Json | None) -> Loaded:
        """Flux prunes only what its inventory lists, and what still has its labels."""
        mark = _FLUX.mark_on(ref, metadata or {})
        if metadata is None or (mark and str(mark) != self._location.name):
            return Loaded()
        prunes = _FLUX.is_told_to_prune(self._kustomization.body) and str(ref) in self._inventory
        is_pruned = prunes and bool(mark) and not is_kept(metadata)
        return Loaded([applications.orphaned_object(ref, self._location, DEPLOY_SETTINGS, is_pruned=is_pruned)])


def build(kustomization: Application, artifact: Artifact, variables: Variables) -> Rendered:
    """Builds a Kustomization with `flux build`, which then asks no cluster."""
    export = artifact.export
    folder = export.folder(kustomization.spec.get("path") or ".")
    files = sorted(filter(artifact.holds, _inputs(kustomization, artifact, folder)))
    with export.copy(files) as copy:  # flux writes in its path.
        place = copy.place_of(folder, export)
        place.mkdir(parents=True, exist_ok=True)
        objects = _flux_build(kustomization, copy, place, variables.values, variables.secrets)
        sensitive = {}
        if variables.secret_names:
            # With no variables nothing is substituted, and the objects come in the same order.
            unsubstituted = _flux_build(kustomization, copy, place, {}, [])
            for body, raw in zip(objects, unsubstituted, strict=True):
                sensitive[str(ref_of(body))] = variables.secret_paths(raw)
    sent, contents = [_as_sent(body) for body in objects], [file.read_bytes() for file in files]
    texts = [to_json(kustomization.spec), *(content.decode(errors="replace") for content in contents)]
    return Rendered(sent, sensitive=sensitive, ciphers=_ciphers(sent, contents), variables=names_in(texts))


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


def _inputs(kustomization: Application, artifact: Artifact, folder: Path) -> set[Path]:
    inputs = Inputs(artifact.export)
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
    return inputs.files


def _flux_build(
    kustomization: Application, export: Export, folder: Path, values: dict[str, str], secrets: list[str]
) -> list[Json]:
    """The variables go in on standard input. `--dry-run` would pass over `substituteFrom` in silence."""
    _, namespace, name = kustomization.ref
    settings = {
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": name, "namespace": namespace},
        "spec": kustomization.spec | {"postBuild": {"substitute": values}},
    }
    command = ["flux", "build", "kustomization", f"--namespace={namespace}", f"--path={folder}"]
    output = programs.run(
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


class Labelled(NamedTuple):
    """The objects with a Kustomization's labels. Once its inventory has forgotten one, nothing else tells of it."""

    by_mark: dict[str, list[Ref]]
    unlisted: list[str]  # The kinds and groups that could not be listed in every namespace.

    def problems(self, kustomizations: list[Application]) -> Iterator[Loaded]:
        """A Kustomization that prunes leaves only what it was told to keep. Any other leaves all that Git drops."""
        if not self.unlisted:
            return
        reason = f"these cannot be listed in every namespace: {listed(self.unlisted)}."
        yield Loaded.warning(
            Code.NOT_COMPARED, f"Objects that a Kustomization has left behind may be overlooked, as {reason}"
        )
        if names := [one.location.name for one in kustomizations if not one.spec.get("prune")]:
            yield Loaded.source_error(
                "objects left behind by Flux",
                f"With prune off in {listed(names, 3)}, only labels tell of the objects that Git has dropped, and "
                f"{reason} Let the auditor list them.",
            )


def find_labelled(reader: Reader, namespaces: Sequence[str]) -> Labelled:
    """In the whole cluster, or in these namespaces for a user who may not list that."""
    kinds, unlisted = [], []
    for group in reader.groups():
        try:
            kinds += [gvk for gvk in reader.kinds(group) if gvk.kind != "Event"]
        except Unreadable:
            unlisted.append(group)
    by_mark = defaultdict(list)
    for gvk, (items, is_complete) in zip(
        kinds, reader.in_parallel(lambda gvk: _list(reader, gvk, namespaces), kinds), strict=True
    ):
        if not is_complete:
            unlisted.append(gvk.group_kind)
        for metadata in (item["metadata"] for item in items):
            ref = Ref(gvk, metadata.get("namespace") or "", metadata["name"])
            # Controllers copy labels to the objects that they make.
            was_applied = any(
                _FLUX.writes_as(str(entry.get("manager"))) for entry in metadata.get("managedFields") or ()
            )
            if was_applied and (mark := _FLUX.mark_on(ref, metadata)):
                by_mark[str(mark)].append(ref)
    return Labelled(by_mark, sorted(unlisted))


def _list(reader: Reader, gvk: Gvk, namespaces: Sequence[str]) -> tuple[list[Json], bool]:
    """The objects, and whether they are all that there are."""
    try:
        return reader.objects(gvk, "", selector=NAME_LABEL, metadata_only=True), True
    except Unreadable:
        pass
    found = []
    for namespace in namespaces:
        try:
            found += reader.objects(gvk, namespace, selector=NAME_LABEL, metadata_only=True)
        except Unreadable:
            continue
    return found, False
