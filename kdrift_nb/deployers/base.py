"""The questions that an audit asks about a deployer."""

import re
from collections.abc import Callable, Collection, Sequence
from enum import Enum, auto
from typing import ClassVar, NamedTuple

from kdrift_nb.deployers.merge_patches import Patch
from kdrift_nb.deployers.people import is_control_plane, is_persons_tool
from kdrift_nb.model.inventory_items import Holder, InventoryItem, KnownReleases, StoredRevision
from kdrift_nb.model.keys import LAST_APPLIED, Ref
from kdrift_nb.model.paths import Trail
from kdrift_nb.model.records import DeploySettings, Manager, Record
from kdrift_nb.model.values import Json
from kdrift_nb.schema.node import Node

CREATE_NAMESPACE = "CreateNamespace=true"  # Among a record's `options`, as Argo CD spells it.
FORCE = "force"  # Among them too: spec.force of a Kustomization, or the force of a Helm upgrade.
CONFLICT_OR_INVALID = (409, 422)  # The statuses of an answer after which a forced apply deletes the object.


class Method(Enum):
    """How a deployer changes an object that is there."""

    APPLY = auto()  # It merges what it declares into the object.
    REPLACE = auto()  # It sends the whole object, as kubectl replace does.
    RECREATE = auto()  # It deletes the object and creates it again.


class Cascade(NamedTuple):
    """What a tool deletes when one of its applications is deleted."""

    takes: Callable[[Ref, Json], bool] = lambda ref, metadata: False  # By a live object's metadata.
    namespaces: Collection[str] = ()  # Where those objects are. An empty name stands for the whole cluster.
    is_elsewhere: bool = False  # They are in another cluster, or may be.


class Deployer:
    """The answers here hold for a tool of which nothing is known: it is taken to work as kubectl apply does."""

    tool: ClassVar[str | None] = None  # Its name in a snapshot.
    title: ClassVar[str | None] = None  # What an inventory calls it. One with no title keeps no track of its objects.
    manager_pattern: ClassVar[str | None] = None  # A regular expression for the field managers that it writes as.
    is_gitops: ClassVar[bool] = False  # It keeps deploying by itself, whoever applies by hand in between.
    application_kinds: ClassVar[tuple[str, ...]] = ()  # Of the objects that tell it what to deploy.
    prunes: ClassVar[bool] = False  # It keeps a list of its objects, and can delete those that the source drops.
    skips_unchanged: ClassVar[bool] = False  # It sends no request for an object in which it has nothing to change.
    # Its marks: the labels, annotations and finalizers that it puts on objects.
    mark_labels: ClassVar[tuple[str, ...]] = ()
    mark_annotations: ClassVar[tuple[str, ...]] = ()
    mark_finalizers: ClassVar[tuple[str, ...]] = ()
    passing_finalizers: ClassVar[tuple[str, ...]] = ()  # It sends these with an object, and then takes them off again.
    marks_selectors: ClassVar[bool] = False  # It puts its labels in selectors and Pod templates too.
    # The annotation in which it keeps a copy of what it last sent.
    copy_annotation: ClassVar[str | None] = LAST_APPLIED
    hook_annotations: ClassVar[tuple[str, ...]] = ()  # They make an object a hook or a test, which may be absent.
    # The annotations of a live object that `keeps_when_dropped` reads.
    retention_annotations: ClassVar[tuple[str, ...]] = ()

    def writes_as(self, manager: str) -> bool:
        return self.manager_pattern is not None and re.fullmatch(self.manager_pattern, manager) is not None

    def operates(self, manager: str, ref: Ref) -> bool:
        """Whether this manager is the tool at work on one of its own objects, as any operator is."""
        return False

    def own_entries(self, managers: Sequence[Manager], settings: DeploySettings) -> list[Manager] | None:
        """Its entries in managedFields, first the one that it writes as. None leaves them to be inferred."""
        if not settings.manager:
            return None
        named = [manager for manager in managers if manager.name == settings.manager]
        return [manager for manager in named if manager.is_apply] or named

    def method(self, record: Record) -> Method:
        return Method.APPLY

    def takes_over(self, manager: Manager, record: Record) -> bool:
        """Whether its server-side apply first makes this manager's fields its own, and so removes undeclared ones."""
        return False

    def writes_computed_fields(self, settings: DeploySettings) -> bool:
        """Whether it still sends the declared value of a field that it is told to ignore."""
        return True

    def reason_to_pass_over(self, record: Record) -> str | None:
        """Why it sends nothing at all for this object."""
        left_alone = record.deploy.left_alone
        return left_alone.why if left_alone and not (left_alone.is_created and record.live is None) else None

    def overwrote(self, label: str, live: object, manager: str | None) -> bool:
        """Whether a label that the source declares has this live value because the tool wrote its mark over it."""
        return False

    def body_to_send(self, declared: Json, live: Json | None, node: Node) -> Json:
        """The object as the tool sends it. The marks that the live object has are already in `declared`."""
        return declared

    def own_patch(self, original: Json | None, body: Json, node: Node, settings: DeploySettings) -> Patch | None:
        """The patch that it sends in place of the three-way one. `original` is what it last deployed, if known."""
        return None

    def forces(self, settings: DeploySettings, manager: str | None) -> bool | None:
        """Whether its server-side apply takes fields from other managers. None is not known."""
        return settings.forces

    def creates_namespace(self, settings: DeploySettings) -> bool:
        """Whether it is told to create an object's namespace, where that is absent."""
        return CREATE_NAMESPACE in (settings.options or ())

    def refuses_unknown_fields(self, node: Node, *, server_side: bool) -> bool:
        """Whether a field that the schema lacks makes it fail. Otherwise that field is dropped."""
        return True

    def replaces_when_refused(self, record: Record) -> bool | None:
        """Whether it deletes the object upon the record's refusal, and then creates it. None is not known."""
        return False

    def restores(self, record: Record) -> bool:
        """Whether it creates the old object again, once it has deleted that and the new one is refused."""
        return False

    def recreates_unchanged(self, settings: DeploySettings) -> bool:
        """For the method RECREATE: whether that also goes for an object in which nothing differs."""
        return False

    def reason_to_skip(self, record: Record, trail: Trail) -> str | None:
        """Why it sends nothing for an edited field, given that the source has not changed that field."""
        return None

    def reason_for_patch(self, patch: Patch) -> str:
        """Why its patch does not undo every edit."""
        return "A strategic merge patch tells the elements of a list apart by one key alone"

    def keeps_when_dropped(self, live: Json) -> bool:
        """Whether it leaves this object in the cluster once the source drops it."""
        return False

    def orphans_dependants(self, settings: DeploySettings) -> bool:
        """Whether its deletions tell the garbage collector to leave what the object owns."""
        return False

    def why_deletions_are_unseen(self) -> str:
        """For an audit of files whose objects it prunes."""
        return (
            f"{self.title} deletes the objects that are taken out of the files, and files do not say which those are. "
            f"In place of the files, audit the commit with --{self.tool}, --git-repo and --revision."
        )

    def is_told_to_prune(self, application: Json) -> bool:
        """For an object of one of its `application_kinds`."""
        return True

    def members_of(self, application: Json) -> list[Ref]:
        """The objects that such an application says it has deployed in this cluster."""
        return []

    def cascade_of(self, application: Json) -> Cascade:
        return Cascade()

    def marks_of(self, application: Json) -> tuple[Holder, ...]:
        """What `mark_on` may give for the objects of such an application."""
        return ()

    def mark_on(self, ref: Ref, metadata: Json) -> Holder | None:
        """The release or the like that its marks on a live object name."""
        return None

    def revision_in(self, ref: Ref, metadata: Json) -> StoredRevision | None:
        """For an object in which it records a release."""
        return None

    def claim_to(self, item: InventoryItem, maker: str | None, releases: KnownReleases) -> str | None:
        """What of this tool has an object that no source declares, if anything does. It is the `claimed_by` column."""
        holder = self.holder_of(item, maker)
        return str(holder) if holder else None

    def holder_of(self, item: InventoryItem, maker: str | None) -> Holder | None:
        """What the object's marks name, where they can be trusted, or else the tool if that made the object.

        People and controllers copy marks to other objects, so a mark counts where the tool wrote the object, or where
        a program did that may embed the tool or have restored a backup.
        """
        marked = item.marks.get(self.tool or "")
        if marked and any(self.writes_as(writer.name) for writer in item.writers):
            return marked
        if marked and maker and not (item.owner or is_persons_tool(maker) or is_control_plane(maker)):
            return marked
        is_its_own = maker is not None and self.writes_as(maker) and not self.operates(maker, item.ref)
        return Holder(self.title) if self.title and is_its_own else None
