"""After a refused dry-run: asks the server whether a replacement would help, and which paths force it.

Every probe is a dry-run patch or create. None is a DELETE, whose body can override `?dryRun=All`.
"""

from kdrift_nb.analysis.comparison import preview_apply
from kdrift_nb.analysis.edits import Edit, edits_for
from kdrift_nb.analysis.json_patch import joined, json_patch
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Answer
from kdrift_nb.collection.cluster import ClusterAccess
from kdrift_nb.collection.dry_run import DryRun
from kdrift_nb.collection.replacement import create_conflicts
from kdrift_nb.collection.replacement.bisection import refused_paths
from kdrift_nb.collection.replacement.causes import causes_of
from kdrift_nb.model.placeholders import PLACEHOLDERS
from kdrift_nb.model.records import Outcome, Record, Refusal
from kdrift_nb.model.values import Json, scalars
from kdrift_nb.schema.model import Node

_LEFT_BEHIND = "(The apply keeps an old field that is in the way. An update that removes it passes.)"


def explain_refusal(cluster: ClusterAccess, served: Served, node: Node, sent: DryRun) -> Refusal:
    """The steps are those of docs/replacements.md."""
    probes, refused = _Probes(cluster, served, node, sent.record, sent.body), sent.answer
    rejected = Refusal(Outcome.REJECTED, refused.message)
    if not probes.patch([]).ok:
        return rejected  # Every update is refused.
    overwritten = probes.overwrite()
    if overwritten.ok:
        return rejected if refused.is_misfit else Refusal(Outcome.REJECTED, f"{refused.message} {_LEFT_BEHIND}")
    if obstacle := probes.obstacle_to_creating(refused, sent.live.body or {}):
        return obstacle

    every_edit = edits_for(probes.preview, probes.preview.writes)
    edits = [edit for edit in every_edit if not any(value in PLACEHOLDERS for value in scalars(edit.value))]
    causes = causes_of(refused)
    if refused.is_misfit:  # The server never looked at the change itself.
        causes = causes_of(probes.edit(edits))
    elif all(cause.field for cause in causes | causes_of(overwritten)):
        # Overwriting also drops what the server filled in, and the merge may leave something behind as well.
        causes = {cause: message for cause, message in causes.items() if cause in causes_of(overwritten)}
    if not causes:
        return rejected
    return Refusal(Outcome.REPLACE, refused.message, tuple(sorted(refused_paths(edits, causes, probes.edit).items())))


def refusal_of_replace(
    cluster: ClusterAccess, served: Served, node: Node, record: Record, body: Json
) -> Refusal | None:
    """For a deployer that sends the whole object. That drops what others filled in, such as a claim's volume."""
    answer = _Probes(cluster, served, node, record._replace(dry_run=None), body).overwrite()
    if answer.status != 422:
        return None
    return Refusal(Outcome.REJECTED, f"Its deployer replaces the whole object, which is refused: {answer.message}")


class _Probes:
    def __init__(self, cluster: ClusterAccess, served: Served, node: Node, record: Record, body: Json) -> None:
        """`body` is the object as its deployer sends it."""
        self.cluster = cluster
        self.served = served
        self.body = body
        self.ref = record.ref
        self.preview = preview_apply(record, node, doubt_defaults=True)

    def patch(self, operations: list[Json]) -> Answer:
        return self.cluster.transport.dry_run_patch(self.served.url(self.ref.namespace, self.ref.name), operations)

    def edit(self, edits: list[Edit]) -> Answer:
        return self.patch(json_patch(self.preview.subject, edits))

    def overwrite(self) -> Answer:
        """The live object, with the source's top-level fields in place of its own."""
        keys = [key for key in self.body if key != "metadata"]
        operations = [{"op": "add", "path": joined("", key), "value": self.body[key]} for key in keys]
        elsewhere = [finding for finding in self.preview.writes if finding.leaf.trail.path[0] not in keys]
        return self.patch(operations + json_patch(self.preview.subject, edits_for(self.preview, elsewhere)))

    def obstacle_to_creating(self, refused: Answer, live: Json) -> Refusal | None:
        """Why the source could not be created once the live object is gone."""
        transport, body = self.cluster.transport, self.body
        created = transport.dry_run_create(
            self.served.url(self.ref.namespace), create_conflicts.without_own(body, live)
        )
        if self.cluster.permissions.are_lacking(created, "create", self.served, self.ref):
            note = "(Telling whether a replacement would help needs the create permission.)"
            return Refusal(Outcome.UNPROVEN, f"{refused.message} {note}")
        already_exists = created.status == 409
        # The server checks quotas last, so any other answer says why a new object would be refused too.
        if not (created.ok or already_exists or create_conflicts.is_own_quota(created, live)):
            return Refusal(Outcome.REJECTED, refused.message if refused.is_misfit else created.message)
        if other := create_conflicts.service_with_address(transport, self.served, body, live):
            return Refusal(Outcome.REJECTED, f"{refused.message}. No replacement helps: {other} holds that address.")
        return None
