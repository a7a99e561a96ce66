"""`kd.terraform`: the Kubernetes objects and Helm releases in a Terraform or OpenTofu state or plan."""

from dataclasses import dataclass
from pathlib import Path

from kdrift_nb.io.files import FilePath, as_path
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded, Reader, Source
from kdrift_nb.sources.terraform import files
from kdrift_nb.sources.terraform.helm_release import load_helm_releases
from kdrift_nb.sources.terraform.manifest import load_manifest
from kdrift_nb.sources.terraform.manifest_texts import load_kubectl_manifest, load_kustomization_resource
from kdrift_nb.sources.terraform.typed.load import load_typed

_WITH_A_MANIFEST = {
    "kubernetes_manifest": load_manifest,
    "kubectl_manifest": load_kubectl_manifest,
    "kustomization_resource": load_kustomization_resource,
}


def terraform(path: FilePath, *, enable_resources: bool = True, root: FilePath | None = None) -> Source:
    """A state file, or what `terraform show -json` prints of a state or a plan. It needs no terraform program.

    `root` is the folder that Terraform ran in, where the paths of local charts start. By default it is the file's.

    >>> import kdrift_nb as kd
    >>> source = kd.terraform("plan.json")  # Nothing is read until kd.collect(source).
    """
    return _TerraformSource(as_path(path), None if root is None else as_path(root), enable_resources=enable_resources)


@dataclass(frozen=True)
class _TerraformSource(Source):
    path: Path
    root: Path | None

    @property
    def label(self) -> str:
        return str(self.path)

    def load(self, reader: Reader) -> Loaded:
        file = self.path / "terraform.tfstate" if self.path.is_dir() else self.path
        content = files.read(file)
        parts = [Loaded(secrets=content.secrets), _what_is_left_out(content, file)]
        releases, typed = [], []
        for instance in content.instances:
            if load := _WITH_A_MANIFEST.get(instance.type):
                parts.append(load(instance))
            elif instance.type == "helm_release":
                releases.append(instance)
            elif instance.type.startswith("kubernetes_"):
                typed.append(instance)
            elif instance.type.startswith(("kubectl_", "kustomization_")) and instance.type != "kubectl_server_version":
                parts.append(Loaded.source_error(instance.address, f"kdrift-nb cannot read a {instance.type}."))
        parts += [load_typed(typed, reader), load_helm_releases(releases, reader, self.root or file.parent)]
        return Loaded.joined(parts)


def _what_is_left_out(content: files.Content, file: Path) -> Loaded:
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
