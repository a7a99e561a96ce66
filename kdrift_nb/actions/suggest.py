"""The narrowest rules that accept some findings."""

import re
from collections import defaultdict

from kdrift_nb.actions.rows import Rows, chosen_findings
from kdrift_nb.analysis.findings import Finding
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.paths import Mark
from kdrift_nb.model.values import Json
from kdrift_nb.results.result import Result
from kdrift_nb.rules.ruleset import Rules


def suggest_rules(result: Result, rows: Rows, reason: str | None = None) -> Rules:
    """One entry for each resource and field manager, so that somebody else's next edit of the field is drift again."""
    entries = []
    for chosen in chosen_findings(result, rows):
        paths_by_manager = defaultdict(list)
        for finding in chosen.findings:
            manager = finding.manager.name if finding.manager else ""
            paths_by_manager[manager].append(_path(finding))
        for manager, paths in sorted(paths_by_manager.items()):
            entry = _selector(result, chosen.record.ref) | {"paths": sorted(paths), "reason": reason}
            if manager:
                entry["managers"] = [_escape_glob(manager)]
            entries.append(entry)
    return Rules(ignore=entries)


def _escape_glob(text: str) -> str:
    return re.sub(r"([*?[])", r"[\1]", text)


def _path(finding: Finding) -> str:
    """The row for a list's order has the list's own path. A rule with that path would also accept the content."""
    trail = finding.leaf.trail
    if Mark.ORDER in trail.path:
        return trail.text + Mark.ORDER.value
    return trail.text


def _selector(result: Result, ref: Ref) -> Json:
    """The keys of an ignore entry that match this object alone."""
    gvk = ref.gvk
    is_ambiguous = any(other.kind.lower() == gvk.kind.lower() and other.group != gvk.group for other in result.kinds)
    selector = {
        "kind": f"{gvk.kind}.{gvk.group}" if is_ambiguous else gvk.kind,
        "namespace": ref.namespace,
        "name": ref.name,
    }
    return {key: _escape_glob(text) for key, text in selector.items() if text}
