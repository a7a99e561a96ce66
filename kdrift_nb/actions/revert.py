"""A shell script that puts drift back. We write it, and never run it."""

from collections import defaultdict
from collections.abc import Iterator
from shlex import quote

from kdrift_nb.actions.revisit import chosen_findings
from kdrift_nb.analysis.classify import Comparison, Finding
from kdrift_nb.analysis.edits import edits_for, patch
from kdrift_nb.analysis.verdict import Verdict
from kdrift_nb.audit import Audit, Rows
from kdrift_nb.model.paths import Element
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import UNKNOWN, dig, holds_secret, scalars, yaml_safe_json
from kdrift_nb.model.vocabulary import Action, Origin, Status
from kdrift_nb.render.safe import comment

_HEADER = """\
#!/usr/bin/env bash
# Written by kdrift-nb. Read it before you run it: it writes to the cluster.
set -uo pipefail
"""
_FUNCTION = """\
failed=0

# revert NAMESPACE OBJECT PATCH [DEPLOYER]
# A patch first tests what the audit saw, so it fails, changing nothing, on an object that has moved on. Its entry in
# managedFields is then taken out, or given to a DEPLOYER that has none, so that the next apply meets no conflict.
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
_SECRET = "It holds a secret, which the audit does not keep. Deploy the source again, or mend it by hand."
_FROM_SOURCE = "The source has moved, and the cluster has not. Deploy the source, or take the change back there."


def revert_script(audit: Audit, rows: Rows) -> str:
    blocks = [list(_block(*found)) for found in chosen_findings(audit, rows)]
    body = "\n\n".join("\n".join(block) for block in blocks) or "# There is no drift to put back."
    if not any(line.startswith("revert ") for block in blocks for line in block):
        return f"{_HEADER}\n{body}\n"
    return f'{_HEADER}context={quote(audit.snapshot.context)}\n{_FUNCTION}\n{body}\n\nexit "$failed"\n'


def _whole_resource_advice(record: Record, verdict: Verdict) -> str | None:
    if verdict.status is Status.MISSING:
        return f"It is missing. Deploy it again from {record.declared_in}."
    if verdict.status is Status.ORPHANED:
        return "The source drops it. Deploy the source, or declare the object again."
    if dig(record.live, "metadata", "deletionTimestamp"):
        return "It is being deleted, which nothing undoes. Deploy it again once it is gone."
    if verdict.action is Action.REPLACE:
        return f"It needs a replacement ({verdict.impact}) Change the source to match, or plan to delete and create it."
    return None


def _is_hidden(finding: Finding) -> bool:
    leaf = finding.leaf
    in_secret_element = any(isinstance(step, Element) and step.is_secret for step in leaf.trail.path)
    return in_secret_element or holds_secret([leaf.declared, leaf.live])


def _block(record: Record, verdict: Verdict, findings: list[Finding]) -> Iterator[str]:
    yield comment(str(record.ref))
    comparison = verdict.comparison
    if (advice := _whole_resource_advice(record, verdict)) or comparison is None:
        yield comment(f"  {advice}")
        return
    left: dict[str, list[Finding]] = defaultdict(list)
    edits = []
    for edit in edits_for(comparison, findings):
        if holds_secret(edit.value) or any(map(_is_hidden, edit.findings)):
            left[_SECRET] += edit.findings
        elif any(f.origin is Origin.SOURCE for f in edit.findings) or UNKNOWN in scalars(edit.value):
            left[_FROM_SOURCE] += edit.findings
        else:
            edits.append(edit)
    for advice, skipped in left.items():
        yield from (comment(f"  No command for {finding.leaf.trail.text}: {advice}") for finding in skipped)
    yield from (comment(f"  {finding.leaf.trail.text}") for edit in edits for finding in edit.findings)
    if operations := patch(comparison, edits, guarded=True):
        gvk, namespace, name = record.ref
        kind = f"{gvk.kind}.{gvk.version}.{gvk.group}" if gvk.group else gvk.kind
        words = [
            namespace or "default",
            f"{kind.lower()}/{name}",
            yaml_safe_json(operations).decode(),
            *_heir(comparison),
        ]
        yield f"revert {' '.join(map(quote, words))}"


def _heir(comparison: Comparison) -> list[str]:
    """A deployer whose every field was taken has no entry left."""
    name = comparison.deployer.name
    return [yaml_safe_json(name).decode()] if name and not any(entry.deploys for entry in comparison.entries) else []
