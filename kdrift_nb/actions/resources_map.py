"""Objects as JSON text, like the `resources` attribute of Terraform's helm_release."""

from typing import Any

from kdrift_nb.actions.revisit import verdicts
from kdrift_nb.analysis.bookkeeping import is_stamp
from kdrift_nb.analysis.classify import Comparison, Finding
from kdrift_nb.analysis.edits import Edit, edits_for, patched
from kdrift_nb.audit import Audit
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.paths import Mark, Path, is_list_key
from kdrift_nb.model.records import Intent, Record
from kdrift_nb.model.values import SECRET, Json, is_digest, scalars, to_json
from kdrift_nb.model.vocabulary import Action, Ignored

_CHANGED_SECRET = "(secret, changed)"


def resources_map(audit: Audit, side: str) -> dict[str, str]:
    if side not in ("live", "dry_run"):
        raise KdriftError(f"side is 'live' or 'dry_run', not {side!r}.")
    found = {}
    for record, verdict in verdicts(audit):
        if verdict.comparison:
            body: Json | None = _side(verdict.comparison, side)
        elif record.intent is Intent.DROPPED and record.live and (side == "live" or verdict.action is Action.NONE):
            body = _identity(record)  # The snapshot keeps no more of an object that is not compared.
        else:
            body = _masked(record.declared, None) if side == "dry_run" and not record.error else None
        if body is not None:
            gvk, namespace, name = record.ref
            found[f"{gvk.group_kind}/{gvk.version}/{namespace}/{name}"] = to_json(body)
    return dict(sorted(found.items()))


def _identity(record: Record) -> Json:
    gvk, namespace, name = record.ref
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": gvk.api_version, "kind": gvk.kind, "metadata": metadata}


def _is_left_out(finding: Finding) -> bool:
    holder, leaf = finding.holder, finding.leaf
    if holder and (holder.subresource or holder.manager == "kube-controller-manager"):
        return True
    if finding.ignored is Ignored.CONTROLLER and finding.applies:  # Admission's stamp differs on every dry-run.
        return True
    return is_stamp(
        leaf.trail.path, declared=leaf.declared is not None, live=leaf.live, manager=holder.manager if holder else None
    )


def _removal(path: Path) -> Edit:
    return Edit(path[:-1] if is_list_key(path) else path, None)


def _side(comparison: Comparison, side: str) -> Json:
    record = comparison.record
    left_out = [f for f in comparison.findings if f.leaf.trail.path[-1] is not Mark.ORDER and _is_left_out(f)]
    removals = [_removal(finding.leaf.trail.path) for finding in left_out]
    emptied = {edit.path[:length] for edit in removals for length in range(len(edit.path))}
    live = _without_emptied(patched(comparison, record.live or {}, removals), (), emptied)
    written = [f for f in comparison.findings if f.applies and not _is_left_out(f)]
    if side == "live" or not written:
        return dict(_masked(live, live))
    # The dry-run keeps what a deployer that patches would remove, and without one the edits stand in for it.
    edits = edits_for(comparison, (f for f in written if not comparison.on_server or f.leaf.dry_run == f.leaf.live))
    wanted = patched(comparison, patched(comparison, record.dry_run or record.live or {}, edits), removals)
    return dict(_masked(_without_emptied(wanted, (), emptied), live))


def _without_emptied(value: Any, path: Path, emptied: set[Path]) -> Any:
    """A map that held only what is left out goes too."""
    if not isinstance(value, dict) or path not in emptied:
        return value
    below = {key: _without_emptied(item, (*path, key), emptied) for key, item in value.items()}
    return {key: item for key, item in below.items() if (*path, key) not in emptied or any(True for _ in scalars(item))}


def _masked(value: Any, live: Any) -> Any:
    """Digests differ from run to run. The mask says only whether the secret is the live one."""
    if isinstance(value, dict):
        return {key: _masked(item, live.get(key) if isinstance(live, dict) else None) for key, item in value.items()}
    if isinstance(value, list):
        others = dict(enumerate(live if isinstance(live, list) else ()))
        return [_masked(item, others.get(position)) for position, item in enumerate(value)]
    return (SECRET if live in (None, value) else _CHANGED_SECRET) if is_digest(value) else value
