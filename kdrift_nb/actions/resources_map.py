"""Objects as JSON text, like the `resources` attribute of Terraform's helm_release."""

from typing import Any

from kdrift_nb.analysis.bookkeeping import is_mark_in_effect
from kdrift_nb.analysis.classify import FieldFindings
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.json_patch import Edit, edits_for, patched
from kdrift_nb.analysis.verdict import Verdict
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.markers import CHANGED_SECRET, SECRET, is_digest, shown, with_changes_noted
from kdrift_nb.model.paths import FieldPath, Mark, is_list_key
from kdrift_nb.model.records import Intent, Record
from kdrift_nb.model.values import Json, scalars, to_json
from kdrift_nb.model.vocabulary import Action, Ignored
from kdrift_nb.redaction.secret_objects import as_stored
from kdrift_nb.results.result import Result


def resources_map(result: Result, side: str) -> dict[str, str]:
    if side not in ("live", "dry_run"):
        raise KdriftError(f"side is 'live' or 'dry_run', not {side!r}.")
    found = {}
    for record, verdict in result.judged(result.refs):
        body = _body(record, verdict, side)
        if body is not None:
            ref = record.ref
            found[f"{ref.gvk.group_kind}/{ref.gvk.version}/{ref.namespace}/{ref.name}"] = shown(to_json(body))
    return dict(sorted(found.items()))


def _body(record: Record, verdict: Verdict, side: str) -> Any:
    """The object on this side, or None where it is not there."""
    if verdict.comparison:
        return _compared_body(verdict.comparison, side)
    if record.intent is Intent.DROPPED and record.live and (side == "live" or verdict.action is Action.NONE):
        return _identity(record.ref)  # The snapshot keeps no more of an object that is not compared.
    if side == "dry_run" and record.declared:
        return _masked(as_stored(record.declared) if record.ref.gvk.is_secret else record.declared, None)
    return None


def _identity(ref: Ref) -> Json:
    metadata = {"name": ref.name}
    if ref.namespace:
        metadata["namespace"] = ref.namespace
    return {"apiVersion": ref.gvk.api_version, "kind": ref.gvk.kind, "metadata": metadata}


def _is_left_out(finding: Finding) -> bool:
    """Whether the field could differ between two runs on an unchanged cluster."""
    manager = finding.manager
    if manager and (manager.subresource or manager.name == "kube-controller-manager"):
        return True
    # What admission adds can differ on every dry-run.
    if finding.ignored is Ignored.CONTROLLER and finding.leaf.dry_run not in (None, finding.leaf.live):
        return True
    return is_mark_in_effect(finding.leaf, manager)


def _removal(path: FieldPath) -> Edit:
    """A list element cannot be without its key, so removing the key removes the element."""
    if is_list_key(path):
        return Edit(path[:-1], None)
    return Edit(path, None)


def _compared_body(comparison: FieldFindings, side: str) -> Any:
    record = comparison.subject.record
    removals = []
    written = []
    for finding in comparison.findings:
        path = finding.leaf.trail.path
        if _is_left_out(finding):
            if path[-1] is not Mark.ORDER:
                removals.append(_removal(path))
        elif finding.is_written:
            written.append(finding)
    live = _with_removals(comparison, record.live or {}, removals)
    if side == "live" or not written:
        return _masked(live, live)
    if comparison.subject.has_dry_run:
        # The dry-run has the writes already, but for a patch's removals where it was a server-side apply.
        written = [finding for finding in written if finding.leaf.dry_run == finding.leaf.live]
    applied = patched(comparison.subject, record.dry_run or record.live or {}, edits_for(comparison, written))
    return _masked(_with_removals(comparison, applied, removals), live)


def _with_removals(comparison: FieldFindings, body: Json, removals: list[Edit]) -> Any:
    parents = {edit.path[:length] for edit in removals for length in range(len(edit.path))}
    return _without_emptied_maps(patched(comparison.subject, body, removals), (), parents)


def _without_emptied_maps(value: Any, path: FieldPath, parents: set[FieldPath]) -> Any:
    """Drops each map that held only removed fields. `parents` has every path above a removed field."""
    if not isinstance(value, dict) or path not in parents:
        return value
    kept = {}
    for key, item in value.items():
        child_path = (*path, key)
        child = _without_emptied_maps(item, child_path, parents)
        is_emptied = child_path in parents and next(scalars(child), None) is None
        if not is_emptied:
            kept[key] = child
    return kept


def _masked(value: Any, live: Any) -> Any:
    """Digests differ from run to run, so each becomes a mask that says only whether the secret is the live one."""
    if isinstance(value, dict):
        live_members = live if isinstance(live, dict) else {}
        return {key: _masked(item, live_members.get(key)) for key, item in value.items()}
    if isinstance(value, list):
        live_members = dict(enumerate(live)) if isinstance(live, list) else {}
        return [_masked(item, live_members.get(position)) for position, item in enumerate(value)]
    if not is_digest(value):
        return with_changes_noted(value, live)
    return SECRET if live is None or live == value else CHANGED_SECRET
