"""After a refused dry-run: asks the server whether a replacement would help, and which paths force it.

Every probe is a dry-run patch or create. None is a DELETE, whose body can override `?dryRun=All`.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain, groupby, takewhile
from typing import Any, NamedTuple

from kdrift_nb.analysis.classify import preview_apply
from kdrift_nb.analysis.json_patch import Edit, edits_for, joined, json_patch
from kdrift_nb.analysis.replacements import triggers
from kdrift_nb.cluster.access import ClusterAccess
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Answer
from kdrift_nb.collection import create_conflicts
from kdrift_nb.collection.dry_run import DryRun
from kdrift_nb.collection.live import stripped
from kdrift_nb.model.markers import PLACEHOLDERS, UNKNOWN
from kdrift_nb.model.paths import FieldPath, Mark, print_path
from kdrift_nb.model.records import Outcome, Record, Refusal
from kdrift_nb.model.values import Json, dig, members, scalars
from kdrift_nb.schema.node import Node

_LEFT_BEHIND = "(The apply keeps an old field that is in the way. An update that removes it passes.)"

SEARCH_PROBES = 48  # For one object.


def explain_refusal(cluster: ClusterAccess, served: Served, node: Node, sent: DryRun) -> Refusal:
    """The steps are those of docs/replacements.md."""
    probes, refused, live = _Probes(cluster, served, node, sent.record, sent.body), sent.answer, sent.live.body or {}
    obstacle_to_creating = cache(partial(probes.obstacle_to_creating, refused, live))
    refusal = _why_refused(probes, refused, obstacle_to_creating).replaced(status=refused.status)
    subject = probes.preview.subject
    as_met = sent.record.replaced(refusal=refusal.replaced(message=refused.message))
    deletes = subject.management.deployer.replaces_when_refused(as_met) and not subject.reason_to_pass_over
    if refusal.outcome is Outcome.REPLACE or not deletes:
        return refusal
    # Its deployer deletes it without asking why it was refused.
    if (obstacle := obstacle_to_creating()) and obstacle.outcome is Outcome.REJECTED:
        return obstacle.replaced(outcome=Outcome.DELETES, status=refused.status)
    if obstacle and triggers(probes.preview):
        return refusal  # The schema or the catalog names the paths.
    return Refusal(Outcome.REPLACE, refused.message, ((".", refusal.message),), refused.status)


def _why_refused(probes: "_Probes", refused: Answer, obstacle_to_creating: Callable[[], Refusal | None]) -> Refusal:
    rejected = Refusal(Outcome.REJECTED, refused.message)
    if not probes.patch([]).ok:
        return rejected  # Every update is refused.
    overwritten = probes.overwrite()
    if overwritten.ok:
        return rejected if refused.is_misfit else Refusal(Outcome.REJECTED, f"{refused.message} {_LEFT_BEHIND}")
    if obstacle := obstacle_to_creating():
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
    return Refusal(Outcome.REPLACE, refused.message, tuple(sorted(_refused_paths(edits, causes, probes.edit).items())))


def as_replaced(cluster: ClusterAccess, served: Served, node: Node, record: Record, body: Json) -> Record:
    """For a deployer that sends the whole object. That drops what others filled in, such as a claim's volume."""
    answer = _Probes(cluster, served, node, record.replaced(dry_run=None), body).overwrite()
    if answer.ok:
        return record.replaced(dry_run=stripped(answer.body))
    message = f"Its deployer replaces the whole object, which is refused: {answer.message}"
    return record.replaced(refusal=Refusal(Outcome.REJECTED, message) if answer.status == 422 else None)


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


class Cause(NamedTuple):
    field: str  # Empty for an admission policy, which names no field.
    reason: str  # For a policy, its whole message.


Causes = dict[Cause, str]  # Each with the server's message.


def causes_of(answer: Answer) -> Causes:
    if answer.ok:
        return {}
    found = {}
    for cause in dig(answer.body, "details", "causes") or [{}]:
        if name := cause.get("field"):
            found[Cause(name, cause.get("reason", ""))] = f"{name}: {cause.get('message')}".removeprefix("<nil>: ")
        else:
            found[Cause("", answer.message)] = answer.message
    return found


def requires_an_unknown_value(answer: Answer, declared: Any) -> bool:
    """Whether the server misses a field that the dry-run left out, since its value is known only after apply."""
    required = (cause.field for cause in causes_of(answer) if cause.reason == "FieldValueRequired")
    return not set(_unknown_keys(declared)).isdisjoint(field.rpartition(".")[2] for field in required)


def _unknown_keys(value: Any) -> Iterator[str]:
    for key, item in members(value):
        if item == UNKNOWN:
            yield key
        yield from _unknown_keys(item)


def _refused_paths(edits: list[Edit], causes: Causes, probe: Callable[[list[Edit]], Answer]) -> dict[str, str]:
    """Each path that is refused on its own for one of the causes, with the server's message."""
    refused: dict[str, str] = {}
    queue = deque(_halves(edits) if len(edits) > 1 else [[edit] for edit in edits])
    for _ in range(SEARCH_PROBES):
        if not queue:
            break
        group = queue.popleft()
        found = causes_of(probe(group))
        if found and len(group) > 1:
            queue += _halves(group)
        elif shared := [causes[cause] for cause in found if cause in causes]:
            refused |= dict.fromkeys(_paths(group[0]), shared[0])
    # When the probes run out, or no edit is refused alone, the edits still in doubt are named by their common parent.
    in_doubt = list(queue)
    if not in_doubt and not refused:
        in_doubt = [_under_causes(edits, causes)]
    first_message = next(iter(causes.values()))
    return refused | {print_path(_common_parent(group)): first_message for group in in_doubt}


def _paths(edit: Edit) -> list[str]:
    declared = [finding for finding in edit.findings if finding.leaf.declared is not None]
    return [finding.leaf.trail.text for finding in declared or edit.findings]


def _common_parent(edits: list[Edit]) -> FieldPath:
    columns = takewhile(lambda steps: len(set(steps)) == 1, zip(*(edit.path for edit in edits), strict=False))
    return tuple(steps[0] for steps in columns if steps[0] is not Mark.ORDER)


def _halves(edits: list[Edit]) -> list[list[Edit]]:
    """Splits where the paths part, so that the edits of one subtree stay together."""
    depth = len(_common_parent(edits))
    branches = [list(group) for _, group in groupby(edits, lambda edit: edit.path[depth : depth + 1])]
    if len(branches) == 1:
        branches = [[edit] for edit in edits]
    middle = len(branches) // 2
    return [list(chain.from_iterable(half)) for half in (branches[:middle], branches[middle:])]


def _under_causes(edits: list[Edit], causes: Causes) -> list[Edit]:
    fields = tuple(cause.field for cause in causes if cause.field)
    return [edit for edit in edits if print_path(edit.path).startswith(fields)] or edits
