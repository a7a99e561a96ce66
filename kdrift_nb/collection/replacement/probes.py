"""After a refused dry-run: asks the server whether a replacement would help, and which paths force it.

Every probe is a dry-run patch or create. None is a DELETE, whose body can override `?dryRun=All`.
"""

from collections import deque
from itertools import groupby, takewhile

from kdrift_nb.analysis.classify import Comparison
from kdrift_nb.analysis.edits import Edit, edits_for, patch
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Answer, Transport
from kdrift_nb.collection.permissions import Rights
from kdrift_nb.collection.replacement import create_conflicts as rivals
from kdrift_nb.model.paths import Mark, Path, Trail, print_path
from kdrift_nb.model.records import Outcome, Record, Refusal
from kdrift_nb.model.values import UNKNOWN, Json, dig, scalars
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.model import Node

SEARCH_PROBES = 48  # For one object, beside the three that decide.

_LEFT_BEHIND = "(A server-side apply keeps an old field that is in the way. An update that removes it passes.)"

Causes = dict[tuple[str, str], str]  # (field, reason) to the server's words.


def _causes(answer: Answer) -> Causes:
    """A policy names no field, so its words stand for one."""
    listed = [] if answer.ok else dig(answer.body, "details", "causes") or [{}]
    return {
        (cause["field"], cause.get("reason", "")) if cause.get("field") else ("", answer.message): (
            f"{cause['field']}: {cause.get('message')}".removeprefix("<nil>: ")
            if cause.get("field")
            else answer.message
        )
        for cause in listed
    }


class Prober:
    def __init__(
        self, transport: Transport, rights: Rights, served: Served, record: Record, node: Node, live: Json
    ) -> None:
        self.transport = transport
        self.rights = rights
        self.served = served
        self.record = record
        self.live = live
        self.comparison = Comparison(record, node, Rules(), Trail(), doubt_defaults=True)

    def _patch(self, operations: list[Json]) -> Answer:
        return self.transport.dry_run_patch(self.served.url(*self.record.ref[1:]), operations)

    def _try(self, edits: list[Edit]) -> Answer:
        return self._patch(patch(self.comparison, edits))

    def explain(self, refused: Answer, body: Json) -> Refusal:
        rejected = Refusal(Outcome.REJECTED, refused.message)
        if not self._patch([]).ok:
            return rejected  # Every update is refused.
        overwrite = [{"op": "add", "path": f"/{key}", "value": body[key]} for key in body if key != "metadata"]
        overwritten = self._patch(overwrite + self._metadata_and_removals(body))
        if overwritten.ok:
            return rejected if refused.is_misfit else Refusal(Outcome.REJECTED, f"{refused.message} {_LEFT_BEHIND}")
        findings = (f for f in self.comparison.findings if f.applies and f.leaf.declared != UNKNOWN)
        edits = [edit for edit in edits_for(self.comparison, findings) if UNKNOWN not in scalars(edit.value)]
        causes = _causes(refused)
        if refused.is_misfit:  # The server never looked at the change itself.
            causes = _causes(self._try(edits))
        elif all(field for field, _ in causes | _causes(overwritten)):
            # Overwriting also drops what the server filled in, and the merge may leave something behind as well.
            causes = {cause: words for cause, words in causes.items() if cause in _causes(overwritten)}
        created = self.transport.dry_run_create(
            self.served.url(self.record.ref.namespace), rivals.less_own(body, self.live)
        )
        if self.rights.are_lacking(created, "create", self.served, self.record.ref):
            return Refusal(
                Outcome.UNPROVEN, f"{refused.message} (Telling whether a replacement would help needs create.)"
            )
        if created.status != 409 and not created.ok and not rivals.only_own_quota(created, self.live, body):
            # The server checks quotas last, and its other answers say why not even a new object would do.
            return Refusal(Outcome.REJECTED, refused.message if refused.is_misfit else created.message)
        if holder := rivals.address_holder(self.transport, self.served, body, self.live):
            return Refusal(Outcome.REJECTED, f"{refused.message}. No replacement helps: {holder} holds that address.")
        if not causes:
            return rejected
        return Refusal(Outcome.REPLACE, refused.message, tuple(sorted(self._guilty(edits, causes).items())))

    def _metadata_and_removals(self, body: Json) -> list[Json]:
        """What overwriting the source's top-level fields does not reach."""
        findings = [f for f in self.comparison.findings if f.applies and f.leaf.declared != UNKNOWN]
        beyond = [f for f in findings if f.leaf.trail.path[0] == "metadata" or f.leaf.trail.path[0] not in body]
        return patch(self.comparison, edits_for(self.comparison, beyond))

    def _guilty(self, edits: list[Edit], causes: Causes) -> dict[str, str]:
        """Halves the edits, and passes over each half that the server takes."""
        guilty: dict[str, str] = {}
        first_words = next(iter(causes.values()))
        queue = deque(_halves(edits) if len(edits) > 1 else [edits] * len(edits))
        for _ in range(SEARCH_PROBES):
            if not queue:
                break
            group = queue.popleft()
            found = _causes(self._try(group))
            if found and len(group) > 1:
                queue += _halves(group)
            elif shared := [causes[cause] for cause in found if cause in causes]:
                guilty |= dict.fromkeys(_paths(group[0]), shared[0])
        # Out of probes, or no edit is refused alone: name the least that holds the rest.
        for group in queue or ([] if guilty else [_under_causes(edits, causes)]):
            guilty[print_path(_common(group))] = first_words
        return guilty


def _paths(edit: Edit) -> list[str]:
    declared = [finding for finding in edit.findings if finding.leaf.declared is not None]
    return [finding.leaf.trail.text for finding in declared or edit.findings]


def _common(edits: list[Edit]) -> Path:
    columns = takewhile(lambda steps: len(set(steps)) == 1, zip(*(edit.path for edit in edits), strict=False))
    return tuple(steps[0] for steps in columns if steps[0] is not Mark.ORDER)


def _halves(edits: list[Edit]) -> list[list[Edit]]:
    """Split where the paths part, so that the edits of one subtree stay together."""
    depth = len(_common(edits))
    branches = [list(group) for _, group in groupby(edits, lambda edit: edit.path[depth : depth + 1])]
    branches = branches if len(branches) > 1 else [[edit] for edit in edits]
    middle = len(branches) // 2
    return [[edit for branch in half for edit in branch] for half in (branches[:middle], branches[middle:])]


def _under_causes(edits: list[Edit], causes: Causes) -> list[Edit]:
    fields = tuple(field for field, _ in causes if field)
    return [edit for edit in edits if print_path(edit.path).startswith(fields)] or edits
