"""Whether the next apply of a resource fails, and which of the gate's conditions lack their evidence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.analysis.ownership import Management
from kdrift_nb.analysis.replacements import Trigger
from kdrift_nb.deployers.registry import BY_APPLICATION_KIND, deployer_named
from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.records import Fit, Intent, Notice, Outcome, Record, SourceKind
from kdrift_nb.model.values import listed
from kdrift_nb.model.vocabulary import Action, Code, Evidence
from kdrift_nb.rules.fail_on import FailOn
from kdrift_nb.schema.node import Node

NEEDS_A_REPLACEMENT = "it needs a replacement"
_BY_THE_DEPLOYER = (Evidence.PLAN, Evidence.SYNC_OPTION, Evidence.PRUNE)
_DELETIONS = (FailOn.DELETE, FailOn.DATA_LOSS)
_NO_DRY_RUN = "Applying would change it, and the server gave no dry-run of that."
_NEW_RULES = "The CRD that this change declares has rules that only the server can evaluate. Deploy the CRD first."


class Prospect(NamedTuple):
    fails: bool | None  # None is not known.
    why: str | None = None  # Why it fails, or why that is not known although applying would change the object.


class Doubt(NamedTuple):
    """Why a condition of the gate cannot be decided for a resource."""

    condition: FailOn
    why: str


class Foreseen(NamedTuple):
    """What the verdict says of the next apply."""

    action: Action
    management: Management
    triggers: Sequence[Trigger]
    notices: Sequence[Notice]
    unknown_fields: Sequence[FieldPath]


def prospect_of(record: Record, node: Node, foreseen: Foreseen) -> Prospect:
    is_left_out = record.intent is Intent.LISTED or (record.intent is Intent.EXISTS and record.live is not None)
    if record.error or is_left_out or (record.failure and not record.declared):
        return Prospect(None)  # Nothing is known of what is applied, nor was it asked for.
    refusal, deployer = record.refusal, foreseen.management.deployer
    if record.intent in (Intent.DROPPED, Intent.UNMANAGED) or deployer.reason_to_pass_over(record):
        return Prospect(False)
    if refusal and refusal.outcome in (Outcome.REJECTED, Outcome.DELETES, Outcome.NO_PLACE):
        return Prospect(True, refusal.message)
    if unknown := _refused_fields(record, node, foreseen):
        return Prospect(True, f"{record.ref.gvk} has no field {listed(unknown)}, and its deployer is strict.")
    if conflict := next((notice for notice in foreseen.notices if notice.code is Code.APPLY_CONFLICT), None):
        return Prospect(True, f"{conflict.path}: {conflict.message}" if conflict.path else conflict.message)

    is_refused = refusal is not None and refusal.outcome is not Outcome.FORBIDDEN
    is_replaced_anyway = any(trigger.evidence in _BY_THE_DEPLOYER for trigger in foreseen.triggers)
    if (foreseen.triggers or is_refused) and not is_replaced_anyway:
        replaces = deployer.replaces_when_refused(record)
        if replaces is None:
            advice = f"Audit with --{deployer.tool} to learn whether {deployer.title} is told to make it."
            return Prospect(None, f"It needs a replacement. {advice}")
        if not replaces:
            return Prospect(True, refusal.message if refusal and not foreseen.triggers else NEEDS_A_REPLACEMENT)
    if record.fit is Fit.UNTOLD and foreseen.action is not Action.NONE:
        return Prospect(None, _NEW_RULES)
    is_refused_in_place = refusal is not None and refusal.outcome is Outcome.REPLACE
    is_answered = record.dry_run is not None or is_refused_in_place or (record.fit is Fit.FITS and not refusal)
    return Prospect(False) if is_answered or foreseen.action is Action.NONE else Prospect(None, _NO_DRY_RUN)


def _refused_fields(record: Record, node: Node, foreseen: Foreseen) -> list[str]:
    """An unknown field that is in last-applied shows that the deployer is told not to validate."""
    management = foreseen.management
    if not management.deployer.refuses_unknown_fields(node, server_side=management.server_side):
        return []
    applied = None if management.server_side or record.fit else record.metadata.last_applied
    return [
        print_path(path)
        for path in foreseen.unknown_fields
        if Lookup().value_at(applied, node, path, Side.DECLARED) is None
    ]


def doubts_on(record: Record, prospect: Prospect, differences: Sequence[Finding]) -> Iterator[Doubt]:
    if record.deploy.doubt:
        conditions = (FailOn.REPLACE, *_DELETIONS, FailOn.REJECTED, FailOn.RESTART, FailOn.SECURITY)
        yield from (Doubt(one, record.deploy.doubt) for one in conditions)
    elif prospect.fails is None and prospect.why:
        yield Doubt(FailOn.REJECTED, prospect.why)
    if why := _why_deletions_are_unseen(record, differences):
        yield from (Doubt(condition, why) for condition in _DELETIONS)


def _why_deletions_are_unseen(record: Record, differences: Sequence[Finding]) -> str | None:
    """Files do not say what was taken out of them, nor what an application among them deploys."""
    if record.deploy.pruned_by:
        return deployer_named(record.deploy.pruned_by).why_deletions_are_unseen()
    deployer = BY_APPLICATION_KIND.get(record.ref.gvk.group_kind)
    if not deployer or record.location.kind is SourceKind.APPLICATION:
        return None
    if any(finding.is_written and finding.leaf.trail.path[:1] == ("spec",) for finding in differences):
        return f"Its settings change, and what {deployer.title} then deletes is not known from this source."
    return None
