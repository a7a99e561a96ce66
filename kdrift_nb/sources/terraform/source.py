"""The Kubernetes objects and Helm releases in a Terraform or OpenTofu state or plan."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io.files import FilePath, as_path
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.paths import parse_path
from kdrift_nb.model.records import Deploy, Intent, Tool
from kdrift_nb.model.values import UNKNOWN, Json, dig
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Desired, Loaded, Reader, Source, header_problem, stub
from kdrift_nb.sources.terraform import files as terraform_files
from kdrift_nb.sources.terraform.files import Instance
from kdrift_nb.sources.terraform.helm_release import add_helm_release

_DEFAULT_COMPUTED = ("metadata.annotations", "metadata.labels")
_TYPED = re.compile(r"kubernetes_(?:default_)?(?P<kind>\w+?)(?:_v[0-9]\w*?)?(?P<part>_data)?")
_UNNAMED = Gvk("", "v1", "Unknown")


def terraform(path: FilePath, *, enable_resources: bool = True) -> Source:
    """A state file, or what `terraform show -json` prints of a state or a plan. It needs no terraform program."""
    return _Terraform(as_path(path), enable_resources=enable_resources)


@dataclass(frozen=True)
class _Terraform(Source):
    path: Path

    def load(self, reader: Reader) -> Loaded:
        file = self.path / "terraform.tfstate" if self.path.is_dir() else self.path
        content = terraform_files.read(file)
        loaded = Loaded(secrets=content.secrets)
        for instance in content.instances:
            try:
                if instance.type == "kubernetes_manifest":
                    loaded.objects += _manifest(instance)
                elif instance.type == "helm_release":
                    add_helm_release(instance, reader, loaded)
                elif instance.type.startswith(("kubernetes_", "kubectl_")):
                    _add_typed(instance, reader, loaded)
            except (KeyError, TypeError, AttributeError):
                raise terraform_files.damaged(file) from None
        if not loaded.objects:
            loaded.warn(Code.SKIPPED_FILE, f"{file} holds no Kubernetes object and no Helm release.")
        return loaded


def _identity(body: Json | None) -> list[object]:
    return [dig(body, "kind"), dig(body, "metadata", "namespace"), dig(body, "metadata", "name")]


def _manifest(instance: Instance) -> Iterator[Desired]:
    attributes = instance.after or instance.before or {}
    before, after = dig(instance.before, "manifest"), dig(instance.after, "manifest")
    [manager] = attributes.get("field_manager") or [{}]
    deploy = Deploy(Tool.TERRAFORM, manager.get("name") or "Terraform", True, bool(manager.get("force_conflicts")))
    if before and not header_problem(before) and _identity(before) != _identity(after):
        yield Desired(before, instance.address, intent=Intent.DROPPED, deploy=deploy)
        before = None
    if instance.after is None:
        return
    if header_problem(after) or UNKNOWN in (after["apiVersion"], *_identity(after)):
        error = "The file does not say which object this is: it is known only after apply, or was only imported."
        yield Desired(stub(_UNNAMED, None, instance.address), instance.address, error=error)
        return
    computed = attributes.get("computed_fields")
    for path in computed or ():
        try:
            parse_path(path)
        except KdriftError as malformed:
            raise KdriftError(f"computed_fields of {instance.address}: {malformed}") from None
    yield Desired(
        after,
        instance.address,
        deploy=deploy,
        previous=before,
        computed=tuple(computed or ()),
        overlooked=_DEFAULT_COMPUTED if computed is None else (),
        sensitive=tuple(path[1:] for path in instance.sensitive if path[:1] == ("manifest",)),
    )


def _add_typed(instance: Instance, reader: Reader, loaded: Loaded) -> None:
    """Its attributes are not a manifest, and a refresh overwrites them, so only its identity is of use."""
    attributes = instance.after or instance.before or {}
    typed = _TYPED.fullmatch(instance.type)
    named = instance.identity if instance.identity and instance.identity.get("kind") else attributes
    if named.get("kind") and named.get("api_version"):
        gvk: Gvk | None = Gvk.of(named["api_version"], named["kind"])
    else:
        gvk = _kind_named(typed["kind"], reader) if typed else None
    if gvk is None or typed is None or not isinstance(attributes.get("metadata"), list):
        loaded.warn(
            Code.SKIPPED_FILE, f"{instance.address} is not audited: {instance.type} names no object to look for."
        )
        return
    before, after = (side and side["metadata"][0] for side in (instance.before, instance.after))
    deploy = Deploy(Tool.TERRAFORM, "HashiCorp")
    # kubernetes_labels and its like write a part of an object, and leave the object when they go.
    is_whole = not typed["part"] and "kind" not in attributes and "_default_" not in instance.type
    is_kept = before and after and all(before.get(key) == after.get(key) for key in ("namespace", "name"))
    if before and is_whole and not is_kept:
        body = stub(gvk, before.get("namespace"), before["name"])
        loaded.objects.append(Desired(body, instance.address, intent=Intent.DROPPED, deploy=deploy))
    if after:
        is_named = after.get("name") not in (None, "", UNKNOWN) and after.get("namespace") != UNKNOWN
        body = stub(gvk, after.get("namespace"), after["name"] if is_named else instance.address)
        intent = Intent.EXISTS if is_named else Intent.PLANNED
        loaded.objects.append(
            Desired(body, instance.address, intent=intent, deploy=deploy, previous=body if is_kept else None)
        )


def _kind_named(snake_case: str, reader: Reader) -> Gvk | None:
    """For states with no resource identity, as OpenTofu and older providers write them."""
    for group in reader.groups():  # Built-in groups come first.
        with contextlib.suppress(Unreadable):
            for gvk in reader.kinds(group):
                if gvk.kind.lower() == snake_case.replace("_", ""):
                    return gvk
    return None
