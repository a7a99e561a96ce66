"""A kubernetes_manifest resource."""

from kdrift_nb.deployers.terraform import Terraform
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.paths import parse_path
from kdrift_nb.model.records import DeploySettings, Intent, Planned
from kdrift_nb.model.values import Json, dig, of_type
from kdrift_nb.sources.base import Desired, Loaded
from kdrift_nb.sources.objects import header_problem
from kdrift_nb.sources.terraform.files import Instance, decoding


def load_manifest(instance: Instance) -> Loaded:
    with decoding(instance.file):
        deploy = _settings(instance)
    before, after = dig(instance.before, "manifest"), dig(instance.after, "manifest")
    dropped = []
    if before and not header_problem(before) and (instance.is_deleted or _identity(before) != _identity(after)):
        deleting = deploy._replace(planned=Planned.DELETE)
        dropped.append(Desired.of(before, instance.location, intent=Intent.DROPPED, deploy=deleting))
    if instance.is_created:
        deploy = deploy._replace(planned=Planned.CREATE, planned_because=instance.replaced_because)
    if instance.after is None:
        return Loaded(dropped)
    if header_problem(after) or UNKNOWN in (after["apiVersion"], *_identity(after)):
        error = "The file does not say which object this is: it is known only after apply, or was only imported."
        return Loaded.source_error(instance.address, error)._replace(objects=dropped)
    sensitive = tuple(path[1:] for path in instance.sensitive if path[:1] == ("manifest",))
    previous = None if header_problem(before) or _identity(before) != _identity(after) else before
    return Loaded(
        [*dropped, Desired.of(after, instance.location, deploy=deploy, previous=previous, sensitive=sensitive)]
    )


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


def _identity(body: Json | None) -> list[object]:
    return [dig(body, "kind"), dig(body, "metadata", "namespace"), dig(body, "metadata", "name")]
