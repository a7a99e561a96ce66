"""The questions that an audit asks about a deployer."""

import re
from collections.abc import Sequence
from typing import ClassVar

from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.model.paths import Trail
from kdrift_nb.model.records import DeploySettings, Record
from kdrift_nb.model.values import Json
from kdrift_nb.schema.model import Node


class Deployer:
    """The answers here hold for a tool of which nothing is known. A subclass overrides those that differ."""

    tool: ClassVar[str | None] = None  # Its name in a snapshot.
    manager_pattern: ClassVar[str | None] = None  # A regular expression for the field managers that it writes as.
    # Its marks: the labels and annotations that it puts on every object.
    mark_labels: ClassVar[tuple[str, ...]] = ()
    mark_annotations: ClassVar[tuple[str, ...]] = ()
    # The annotations of a live object that `keeps_when_dropped` reads.
    retention_annotations: ClassVar[tuple[str, ...]] = ()

    def writes_as(self, manager: str) -> bool:
        return self.manager_pattern is not None and re.fullmatch(self.manager_pattern, manager) is not None

    def own_entries(self, managers: Sequence[Manager], settings: DeploySettings) -> list[Manager] | None:
        """Its entries in managedFields, first the one that it writes as. None leaves them to be inferred."""
        if not settings.manager:
            return None
        named = [manager for manager in managers if manager.name == settings.manager]
        return [manager for manager in named if manager.is_apply] or named

    def overwrote(self, label: str, live: object, manager: str | None) -> bool:
        """Whether a label that the source declares has this live value because the tool wrote its mark over it."""
        return False

    def body_to_send(self, declared: Json, live: Json | None, node: Node) -> Json:
        """The object as the tool sends it."""
        return declared

    def forces(self, settings: DeploySettings) -> bool | None:
        """Whether its server-side apply takes fields from other managers. None is not known."""
        return settings.forces

    def reason_to_skip(self, record: Record, node: Node, trail: Trail) -> str | None:
        """Why its next apply leaves an edited field as it is, given that the source has not changed that field."""
        return None

    def keeps_when_dropped(self, live: Json) -> bool:
        """Whether it leaves this object in the cluster once the source drops it."""
        return False
