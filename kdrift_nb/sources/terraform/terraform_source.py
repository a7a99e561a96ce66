"""`kd.terraform`: the objects in a Terraform or OpenTofu state or plan, and the resources that hold a manifest."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kdrift_nb.deployers.kubectl import Kubectl
from kdrift_nb.deployers.terraform import KustomizationProvider, Terraform
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import FilePath, as_path
from kdrift_nb.io.programs import program_at
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.paths import FieldPath, parse_path, print_path
from kdrift_nb.model.records import DeploySettings, Intent, Planned
from kdrift_nb.model.values import Json, dig, members, of_type
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded, Reader, Source
from kdrift_nb.sources.terraform import plans
from kdrift_nb.sources.terraform.helm_release import Workplace, listed_releases, load_helm_releases
from kdrift_nb.sources.terraform.plans import Instance, PlannedChange, decoding
from kdrift_nb.sources.terraform.providers import by_cluster
from kdrift_nb.sources.terraform.typed.resources import load_typed


def _load_manifest(instance: Instance) -> Loaded:
    """A kubernetes_manifest resource."""
    with decoding(instance.file):
        deploy = _settings(instance)
    sensitive = tuple(path[1:] for path in instance.sensitive if path[:1] == ("manifest",))
    before, after = dig(instance.earlier, "manifest"), dig(instance.after, "manifest")
    return PlannedChange(instance, before, after, deploy, sensitive).loaded()


def _load_kubectl_manifest(instance: Instance) -> Loaded:
    """https://github.com/gavinbunney/terraform-provider-kubectl/blob/master/kubernetes/resource_kubectl_manifest.go"""
    attributes = instance.attributes
    with decoding(instance.file):
        before, after = (_with_namespace(instance, side) for side in (instance.earlier, instance.after))
        ignored, sensitive = (
            [_path(text, after) for text in attributes.get(key) or ()] for key in ("ignore_fields", "sensitive_fields")
        )
        deploy = DeploySettings(Kubectl.tool, server_side=False, computed_fields=tuple(map(print_path, ignored)))
        if attributes.get("server_side_apply"):
            manager = of_type(str, attributes.get("field_manager") or "kubectl")
            deploy = deploy.replaced(manager=manager, server_side=True, forces=bool(attributes.get("force_conflicts")))
    deletion = Planned.ABANDON if attributes.get("apply_only") else Planned.DELETE
    return PlannedChange(instance, before, after, deploy, tuple(sensitive), Planned.ADOPT, deletion).loaded()


def _load_kustomization_resource(instance: Instance) -> Loaded:
    with decoding(instance.file):
        before, after = (_parsed(instance, dig(side, "manifest")) for side in (instance.earlier, instance.after))
    return PlannedChange(
        instance, before, after, DeploySettings(KustomizationProvider.tool, server_side=False)
    ).loaded()


_RELEASE = "helm_release"
_OF_CLUSTERS = ("kubernetes_", "kubectl_", "kustomization_", _RELEASE)
_NO_OBJECTS = ("kubectl_server_version",)
_WITH_A_MANIFEST = {
    "kubernetes_manifest": _load_manifest,
    "kubectl_manifest": _load_kubectl_manifest,
    "kustomization_resource": _load_kustomization_resource,
}


def terraform(
    path: FilePath,
    *,
    enable_resources: bool = True,
    root: FilePath | None = None,
    providers: Iterable[str] = (),
    post_renderer: FilePath | None = None,
) -> Source:
    """A state file, or what `terraform show -json` prints of a state or a plan. It needs no terraform program.

    Parameters
    ----------
    path : the file, or a folder that has terraform.tfstate.
    root : the folder that Terraform ran in, where the paths of local charts start. By default it is the file's.
    providers : the provider configurations of the audited cluster, as "kubernetes.edge". By default a plan tells.
    post_renderer : the program to run in place of a release's `postrender`, with that block's arguments.
    enable_resources : False only lists the objects, as `untracked`.

    In the folder of the sandbox that `kdrift-nb lab` starts:

    >>> import kdrift_nb as kd
    >>> audit = kd.collect(kd.terraform("terraform/plan.json")).audit()
    >>> audit.resources.loc["deployment.apps/reports/reports", "status"]
    'drifted'
    """
    return _TerraformSource(
        as_path(path),
        None if root is None else as_path(root),
        texts(providers, "providers"),
        None if post_renderer is None else program_at(post_renderer),
        enable_resources=enable_resources,
    )


@dataclass(frozen=True)
class _TerraformSource(Source):
    path: Path
    root: Path | None
    providers: tuple[str, ...]
    post_renderer: str | None

    @property
    def label(self) -> str:
        return str(self.path)

    def load(self, reader: Reader) -> Loaded:
        file = self.path / "terraform.tfstate" if self.path.is_dir() else self.path
        content = plans.read(file)
        instances = [
            one for one in content.instances if one.type.startswith(_OF_CLUSTERS) and one.type not in _NO_OBJECTS
        ]
        own, others, unplaced = by_cluster(instances, content.providers, self.providers, reader)
        parts = [Loaded(secrets=content.secrets), _what_is_left_out(content, file), unplaced]
        parts += [_listed(others, reader), objects := _objects_of(own, reader)]
        releases = [one for one in own if one.type == _RELEASE]
        workplace = Workplace(reader, self.root or file.parent, self.post_renderer)
        return Loaded.joined([*parts, load_helm_releases(releases, workplace, objects.objects)])


def _objects_of(instances: list[Instance], reader: Reader) -> Loaded:
    """Of all but releases."""
    parts, typed = [], []
    for instance in instances:
        if load := _WITH_A_MANIFEST.get(instance.type):
            parts.append(load(instance))
        elif instance.type.startswith("kubernetes_"):
            typed.append(instance)
        elif instance.type != _RELEASE:
            parts.append(Loaded.source_error(instance.address, f"kdrift-nb cannot read a {instance.type}."))
    return Loaded.joined([*parts, load_typed(typed, reader)])


def _listed(instances: list[Instance], reader: Reader) -> Loaded:
    """Those of other clusters. This one may not even have their kinds."""
    loaded = _objects_of(instances, reader)
    releases = listed_releases([one for one in instances if one.type == _RELEASE], reader)
    objects = [one._replace(intent=Intent.LISTED, deploy=DeploySettings()) for one in loaded.objects]
    return Loaded.joined([Loaded(objects, secrets=loaded.secrets, unaudited=loaded.unaudited), releases])


def _what_is_left_out(content: plans.Content, file: Path) -> Loaded:
    if content.is_errored:
        error = (
            "Planning stopped at an error, so this plan lacks resources and cannot be applied. "
            "Mend what `terraform plan` reports, and plan again."
        )
        return Loaded.source_error(str(file), error)
    if content.is_incomplete:
        message = (
            f"The plan in {file} is incomplete, as after -target or with deferred changes. A resource that it leaves "
            "out is compared with the state, and not with the configuration. One that is in no state is not audited."
        )
        return Loaded.warning(Code.NOT_COMPARED, message)
    return Loaded()


def _settings(instance: Instance) -> DeploySettings:
    [manager] = instance.attributes.get("field_manager") or [{}]
    computed = instance.attributes.get("computed_fields")
    for path in computed or ():
        try:
            parse_path(path)
        except KdriftError as malformed:
            raise KdriftError(f"computed_fields of {instance.address}: {malformed}") from None
    return Terraform.manifest_settings(
        manager=of_type(str | None, manager.get("name")),
        forces=bool(manager.get("force_conflicts")),
        computed_fields=None if computed is None else tuple(computed),
    )


def _parsed(instance: Instance, text: str | None) -> Any:
    """The providers read the first document alone."""
    if not text or text == UNKNOWN:
        return text or None
    documents = parse_documents(text.encode(), f"The manifest of {instance.address}")
    return documents[0].value if documents else None


def _with_namespace(instance: Instance, attributes: Json | None) -> Any:
    """The provider's default is `default`, whatever the kubeconfig's context has."""
    body = _parsed(instance, dig(attributes, "yaml_body"))
    if isinstance(metadata := dig(body, "metadata"), dict):
        metadata["namespace"] = dig(attributes, "override_namespace") or metadata.get("namespace") or "default"
    return body


def _path(text: str, value: Any) -> FieldPath:
    """The provider joins keys and positions with dots, and a key may hold dots of its own."""
    if not text:
        return ()
    steps = (step for step, _ in members(value) if f"{text}.".startswith(f"{step}."))
    step = max(steps, key=lambda step: len(str(step)), default=None)
    if step is None:
        return tuple(int(part) if part.isdecimal() else part for part in text.split("."))
    return (step, *_path(text[len(str(step)) + 1 :], value[step]))
