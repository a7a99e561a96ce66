"""One live object and its source, with what every rule needs to know of them."""

from functools import cached_property

from kdrift_nb.analysis.findings import Leaf
from kdrift_nb.analysis.lookup import Lookup
from kdrift_nb.analysis.next_request import PatchModel, sends_a_patch
from kdrift_nb.analysis.ownership import Role, management_of, owns_absent_fields, role_of
from kdrift_nb.analysis.walk import leaves
from kdrift_nb.model.paths import FieldPath, Trail
from kdrift_nb.model.records import Manager, Record, Refreshed, status_writers
from kdrift_nb.model.values import dig
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.node import Node
from kdrift_nb.schema.unknown_fields import without_unknown


class Subject:
    """It is judged by the server's dry-run where the record has one, and otherwise locally.

    Without a dry-run, an undeclared field in an atomic list is taken for a default. `doubt_defaults` takes it for a
    change, which suits a caller that can put each change to the server.
    """

    def __init__(self, record: Record, node: Node, rules: Rules, root: Trail, *, doubt_defaults: bool = False) -> None:
        self.record = record
        self.node = node
        self.rules = rules
        self.root = root
        self.doubt_defaults = doubt_defaults
        self.has_dry_run = record.dry_run is not None
        self.is_refreshed = record.deploy.refreshed is Refreshed.DECLARED
        self.lookup = Lookup()
        self.management = management_of(record, node)
        self.reason_to_pass_over = self.management.deployer.reason_to_pass_over(record)
        # Under a schema that the change itself declares, it proves nothing that a field is live.
        self.declared, self.unknown_fields = without_unknown(record.declared, None if record.fit else record.live, node)

    def role_of(self, manager: Manager) -> Role:
        wrote_status = manager.name in self._status_writers
        return role_of(manager, self.record.ref, self.management.name, self.rules, wrote_status=wrote_status)

    def is_person(self, manager: Manager | None) -> bool:
        return manager is not None and self.role_of(manager) is Role.PERSON

    def is_edit_by_hand(self, leaf: Leaf, manager: Manager | None) -> bool:
        """Whether managedFields alone shows that the live value is not the deployer's, and no controller's either."""
        if manager is None or self._was_applied_since(leaf, manager):
            return False
        role = self.role_of(manager)
        return role is Role.PERSON or (role is Role.UNKNOWN and self.management.name is not None)

    def _was_applied_since(self, leaf: Leaf, manager: Manager) -> bool:
        """A server-side apply of stringData overwrites a Secret's key, and leaves it with its earlier manager."""
        path = leaf.trail.path
        return self.is_secret_data(path) and any(
            own.is_deployer
            and (own.time or "") > (manager.time or "")
            and dig(own.fields, "f:stringData", f"f:{path[-1]}") is not None
            for own in self.management.managers
        )

    def is_secret_data(self, path: FieldPath) -> bool:
        return self.record.ref.gvk.is_secret and path[:1] == ("data",)

    @cached_property
    def _status_writers(self) -> set[str]:
        return status_writers(self.record.metadata.managers)

    @cached_property
    def patch(self) -> PatchModel | None:
        """None unless the deployer sends a patch."""
        if not sends_a_patch(self.management, self.node) or not isinstance(dig(self.declared, "metadata"), dict):
            return None
        return PatchModel(self.declared, self.record, self.node, self.management)

    @cached_property
    def writer_in_other_version(self) -> Manager | None:
        """The newest manager that wrote through another API version, and owns fields that this version lacks."""
        version = self.record.ref.gvk.api_version
        for manager in self.management.managers:
            is_foreign = manager.api_version not in (None, version) and not manager.subresource
            if is_foreign and owns_absent_fields(manager.fields, self.record.live):
                return manager
        return None

    @cached_property
    def refused_paths(self) -> set[str]:
        """The paths whose change the server refused."""
        return {path for path, _ in self.record.refusal.triggers} if self.record.refusal else set()

    @cached_property
    def last_applied_paths(self) -> set[FieldPath]:
        sides = (self.record.metadata.last_applied, None, None, None)
        return {leaf.trail.path for leaf in leaves(sides, self.node, [], self.root)}
