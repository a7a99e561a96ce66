"""Accepting findings: the narrowest rules that quiet them."""

import re
from collections import defaultdict

from kdrift_nb.actions.revisit import chosen_findings
from kdrift_nb.analysis.classify import Finding
from kdrift_nb.audit import Audit, Rows
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.paths import Mark
from kdrift_nb.model.values import Json
from kdrift_nb.rules.ruleset import Rules


def _literal(text: str) -> str:
    return re.sub(r"([*?[])", r"[\1]", text)


def _path(finding: Finding) -> str:
    trail = finding.leaf.trail
    return trail.text + Mark.ORDER.value * (trail.path[-1:] == (Mark.ORDER,))


def _selector(audit: Audit, ref: Ref) -> Json:
    gvk = ref.gvk
    is_ambiguous = any(
        other.kind.lower() == gvk.kind.lower() and other.group != gvk.group for other in audit._frames.kinds
    )
    selector = {
        "kind": f"{gvk.kind}.{gvk.group}" if is_ambiguous else gvk.kind,
        "namespace": ref.namespace,
        "name": ref.name,
    }
    return {key: _literal(text) for key, text in selector.items() if text}


def suggest_rules(audit: Audit, rows: Rows, reason: str | None = None) -> Rules:
    """One entry for each resource and manager, so that somebody else's next edit of the field is drift again."""
    entries = []
    for record, _, findings in chosen_findings(audit, rows):
        by_manager = defaultdict(list)
        for finding in findings:
            by_manager[finding.holder.manager if finding.holder else ""].append(_path(finding))
        for manager, paths in sorted(by_manager.items()):
            managers = {"managers": [_literal(manager)]} if manager else {}
            entries.append(_selector(audit, record.ref) | {"paths": sorted(paths), **managers, "reason": reason})
    return Rules(ignore=entries)
