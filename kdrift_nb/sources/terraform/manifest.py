"""A kubernetes_manifest resource."""

from kdrift_nb.deployers.terraform import Terraform
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.paths import parse_path
from kdrift_nb.model.records import DeploySettings
from kdrift_nb.model.values import dig, of_type
from kdrift_nb.sources.base import Loaded
from kdrift_nb.sources.terraform.changes import PlannedChange
from kdrift_nb.sources.terraform.files import Instance, decoding


def load_manifest(instance: Instance) -> Loaded:
    with decoding(instance.file):
        deploy = _settings(instance)
    sensitive = tuple(path[1:] for path in instance.sensitive if path[:1] == ("manifest",))
    before, after = dig(instance.earlier, "manifest"), dig(instance.after, "manifest")
    return PlannedChange(instance, before, after, deploy, sensitive).loaded()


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
