"""A shell script that reverts drift. kdrift-nb writes it, and never runs it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kdrift_nb.actions.rows import Chosen, Rows, chosen_findings
from kdrift_nb.analysis.classify import FieldFindings
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.analysis.json_patch import Edit, edits_for, json_patch
from kdrift_nb.analysis.verdict import Verdict
from kdrift_nb.io.runtime import garbage_collection_paused
from kdrift_nb.model.markers import UNKNOWN, holds_secret
from kdrift_nb.model.paths import Element, FieldPath
from kdrift_nb.model.records import Intent, Record
from kdrift_nb.model.values import dig, scalars, yaml_safe_json
from kdrift_nb.model.vocabulary import Action, Ignored, Origin, Status
from kdrift_nb.render.overview import counted
from kdrift_nb.render.safe import bash_word, comment
from kdrift_nb.results.result import Result

_HEADER = """\
#!/usr/bin/env bash
# Written by kdrift-nb. Read it before you run it: it writes to the cluster.
"""
# In a subshell, the script changes no setting of a terminal that it is pasted into, and a part of it runs nothing.
_START, _END = "(\nset -uo pipefail", '[ "$failed" -eq 0 ]\n)'
_OTHER_CONTEXT = "context=${1:-$context}  # If the audit's account may not write, pass a context that may."
_FUNCTION = """\
failed=0

# revert NAMESPACE OBJECT PATCH [DEPLOYER]
# A patch first tests what the audit saw, so it fails, changing nothing, if the object has changed since. Its entry in
# managedFields is then removed, or given to a DEPLOYER that has none, so that the next apply meets no conflict.
revert() {
  local at=(--context="$context" --namespace="$1") last entry
  local find='{{range $n, $e := .metadata.managedFields}}{{if eq $e.manager "kdrift-revert"}}{{$n}}{{end}}{{end}}'
  if printf '%s' "$3" |
    kubectl patch "${at[@]}" --type=json --field-manager=kdrift-revert --patch-file=/dev/stdin -- "$2" &&
    entry=$(kubectl get "${at[@]}" --show-managed-fields --output=go-template="$find" -- "$2"); then
    [ -n "$entry" ] || return 0
    entry=/metadata/managedFields/$entry
    last='{"op":"remove","path":"'$entry'"}'
    [ $# -lt 4 ] || last='{"op":"add","path":"'$entry'/operation","value":"Apply"},
      {"op":"add","path":"'$entry'/manager","value":'$4'}'
    kubectl patch "${at[@]}" --type=json --output=name \\
      --patch='[{"op":"test","path":"'"$entry"'/manager","value":"kdrift-revert"},'"$last]" -- "$2" >/dev/null &&
      return 0
  fi
  printf 'Not finished: %q in %q. Audit it again.\\n' "$2" "$1" >&2
  failed=1
}
"""
_SECRET = "It holds a secret, which the audit does not keep. Deploy the source again, or fix it by hand."
_ACCEPTED = "That would also undo a value that the rules accept. Accept this too, or take the rule out."
_FAILED = "It has failed. Mend the cause, and let its controller try again."
_REFRESHED = "A refresh has copied this edit into the Terraform state. Audit a plan, which has the declared value."
_FROM_SOURCE = "The source has changed, and the cluster has not. Deploy the source, or undo the change there."


class _ScriptPart(NamedTuple):
    """One resource's part of the script."""

    comments: list[str]
    command: str | None = None

    def text(self) -> str:
        lines = [comment(text) for text in self.comments]
        if self.command:
            lines.append(self.command)
        return "\n".join(lines)


def revert_script(result: Result, rows: Rows) -> str:
    with garbage_collection_paused():
        blocks = [_block(chosen) for chosen in chosen_findings(result, rows)]
    body = "\n\n".join(block.text() for block in blocks) or "# There is no drift to put back."
    if not any(block.command for block in blocks):
        return f"{_HEADER}\n{body}\n"
    return f"{_HEADER}{_START}\ncontext={bash_word(result.context)}\n{_OTHER_CONTEXT}\n{_FUNCTION}\n{body}\n\n{_END}\n"


def _block(chosen: Chosen) -> _ScriptPart:
    comments = [str(chosen.record.ref)]
    comparison = chosen.verdict.comparison
    advice = _whole_resource_advice(chosen.record, chosen.verdict)
    if advice or comparison is None:
        return _ScriptPart([*comments, f"  {advice}"])
    skipped: dict[str, list[Finding]] = defaultdict(list)
    edits = []
    accepted = _paths_to_accepted_values(chosen.verdict.findings)
    patchable = []
    for finding in chosen.findings:
        if finding.is_refreshed_edit:
            skipped[_REFRESHED].append(finding)
        elif chosen.record.failure and not finding.leaf.trail.path:
            skipped[_FAILED].append(finding)
        else:
            patchable.append(finding)
    for edit in edits_for(comparison, patchable):
        if reason := _reason_to_skip(edit, accepted):
            skipped[reason].extend(edit.findings)
        else:
            edits.append(edit)
    for reason, findings in skipped.items():
        comments.extend(f"  No command for {finding.leaf.trail.text}: {reason}" for finding in findings)
    for edit in edits:
        comments.extend(f"  {finding.leaf.trail.text}" for finding in edit.findings)
    if (others := sum(finding.is_drift for finding in chosen.verdict.findings) - len(chosen.findings)) > 0:
        comments.append(f"  This is partial. It leaves out {counted(others, 'more drifted field')} of this object.")
    return _ScriptPart(comments, _command(comparison, edits))


def _whole_resource_advice(record: Record, verdict: Verdict) -> str | None:
    """What to do about a resource that no patch can fix."""
    if record.failure and verdict.comparison is None:
        return _FAILED
    if record.intent is Intent.ALTERED:
        return f"Somebody else deployed it. Deploy it again from {record.location}."
    if verdict.status is Status.MISSING:
        return f"It is missing. Deploy it again from {record.location}."
    if verdict.status is Status.UNMANAGED:
        return "Nothing declares it. Add it to a source, accept it with a rule, or find out what uses it and delete it."
    if verdict.status is Status.ORPHANED:
        return "The source drops it. Deploy the source, or declare the object again."
    if dig(record.live, "metadata", "deletionTimestamp"):
        return "It is being deleted, which nothing undoes. Deploy it again once it is gone."
    if verdict.action is Action.REPLACE:
        return f"It needs a replacement ({verdict.impact}) Change the source to match, or plan to delete and create it."
    return None


def _paths_to_accepted_values(findings: Iterable[Finding]) -> set[FieldPath]:
    """The paths at and above each difference that the user's rules accept."""
    paths = (finding.leaf.trail.path for finding in findings if finding.ignored in (Ignored.RULE, Ignored.COMPUTED))
    return {path[:length] for path in paths for length in range(1, len(path) + 1)}


def _reason_to_skip(edit: Edit, accepted: set[FieldPath]) -> str | None:
    if edit.path in accepted:
        return _ACCEPTED
    if holds_secret(edit.value) or any(_is_secret(finding) for finding in edit.findings):
        return _SECRET
    if any(finding.origin is Origin.SOURCE for finding in edit.findings) or UNKNOWN in scalars(edit.value):
        return _FROM_SOURCE
    return None


def _is_secret(finding: Finding) -> bool:
    leaf = finding.leaf
    in_secret_element = any(isinstance(step, Element) and step.is_secret for step in leaf.trail.path)
    return in_secret_element or holds_secret([leaf.declared, leaf.live])


def _command(comparison: FieldFindings, edits: list[Edit]) -> str | None:
    """A call of the script's `revert` function."""
    operations = json_patch(comparison.subject, edits, guarded=True)
    if not operations:
        return None
    gvk, namespace, name = comparison.subject.record.ref
    kind = f"{gvk.kind}.{gvk.version}.{gvk.group}" if gvk.group else gvk.kind
    arguments = [namespace or "default", f"{kind.lower()}/{name}", yaml_safe_json(operations).decode()]
    # If other managers took all of the deployer's fields, it has no managedFields entry left, and gets the patch's.
    management = comparison.subject.management
    if management.name and not any(manager.is_deployer for manager in management.managers):
        arguments.append(yaml_safe_json(management.name).decode())
    return f"revert {' '.join(map(bash_word, arguments))}"
