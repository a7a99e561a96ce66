"""What a resource's before and after mean for the one object that it stands for."""

from collections.abc import Iterator
from typing import NamedTuple

from kdrift_nb.model.keys import SOURCE, Ref
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.records import DeploySettings, Intent, Planned
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.base import Desired, Loaded
from kdrift_nb.sources.objects import header_problem
from kdrift_nb.sources.terraform.files import Instance


class PlannedChange(NamedTuple):
    instance: Instance
    before: Json | None  # The manifest in `instance.earlier`.
    after: Json | str | None  # It may be UNKNOWN.
    deploy: DeploySettings
    sensitive: tuple[FieldPath, ...] = ()
    creation: Planned = Planned.CREATE
    deletion: Planned = Planned.DELETE

    def loaded(self) -> Loaded:
        instance = self.instance
        dropped = Loaded(list(self._dropped()))
        if instance.after is None:
            return dropped
        if not _is_known(self.after):
            return Loaded.joined([dropped, Loaded([self._not_yet_known()])])
        if not isinstance(self.after, dict) or header_problem(self.after):
            error = "The file does not say which object this is. It may have been imported, and never applied."
            return Loaded.joined([dropped, Loaded.source_error(instance.address, error)])
        deploy = self.deploy
        if instance.is_created:
            deploy = deploy._replace(planned=self.creation, planned_because=instance.replaced_because)
        previous = self.before if _identity(self.before) == _identity(self.after) else None
        declared = Desired.of(self.after, instance.location, deploy=deploy, previous=previous, sensitive=self.sensitive)
        return Loaded.joined([dropped, Loaded([declared])])

    def _dropped(self) -> Iterator[Desired]:
        instance = self.instance
        if not instance.before or not self.before or header_problem(self.before):
            return
        is_renamed = _is_known(self.after) and _identity(self.before) != _identity(self.after)
        if instance.is_deleted or is_renamed:
            deploy = self.deploy._replace(planned=self.deletion if instance.is_deleted else Planned.ABANDON)
            yield Desired.of(self.before, instance.location, intent=Intent.DROPPED, deploy=deploy)

    def _not_yet_known(self) -> Desired:
        instance = self.instance
        if self.before and not instance.is_created and not header_problem(self.before):
            return Desired.of(self.before, instance.location, intent=Intent.EXISTS, deploy=self.deploy)
        return Desired(Ref(SOURCE, "", instance.address), instance.location, intent=Intent.PLANNED, deploy=self.deploy)


def _is_known(body: object) -> bool:
    """Whether it is known before apply which object this is."""
    return UNKNOWN not in (body, dig(body, "apiVersion"), dig(body, "metadata"), *_identity(body))


def _identity(body: object) -> list[object]:
    return [dig(body, "kind"), dig(body, "metadata", "namespace"), dig(body, "metadata", "name")]
