"""Will the deployer's next apply work, and will it mend the drift?"""

from collections.abc import Iterator

from kdrift_nb.analysis import walk
from kdrift_nb.analysis.classify import Comparison, Finding
from kdrift_nb.model.keys import CRD
from kdrift_nb.model.paths import Patterns
from kdrift_nb.model.records import Notice, Tool
from kdrift_nb.model.values import UNKNOWN, json_type
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.schema.spelling import equal


def foresee(comparison: Comparison) -> Iterator[Notice]:
    """Warnings on the differences that an apply would write. Clears `applies` on those that it would pass over."""
    key = str(comparison.record.ref)
    for finding in [finding for finding in comparison.findings if finding.applies]:
        leaf = finding.leaf
        if why := _passed_over(comparison, finding):
            finding.applies = False
            yield Notice(key, leaf.trail.text, Code.NOT_REVERTED, f"{why}, so the next apply leaves this as it is.")
        elif rivals := _rivals(comparison, finding):
            message = (
                f"{rivals} holds this field and {comparison.deployer.name} does not force its apply, which will fail."
            )
            yield Notice(key, leaf.trail.text, Code.APPLY_CONFLICT, message)
        if leaf.node.free_form and leaf.declared not in (None, UNKNOWN) and leaf.live is not None:
            before, after = json_type(leaf.live), json_type(leaf.declared)
            if before != after:
                message = f"This free-form field goes from {before} to {after}, which its reader may not expect."
                yield Notice(key, leaf.trail.text, Code.TYPE_CHANGED, message)


def _passed_over(comparison: Comparison, finding: Finding) -> str | None:
    record, leaf = comparison.record, finding.leaf
    if leaf.above & walk.IN_EDITED_LIST or not equal(leaf.previous, leaf.declared, leaf.node):
        return None
    unmerged = comparison.node.custom or record.ref.gvk.kind == CRD.kind
    if record.deploy.tool is Tool.HELM and not comparison.deployer.server_side and unmerged:
        return "Helm 3 patches this kind only where the chart changes"
    if Patterns(record.overlooked).covering(leaf.trail) and record.previous == record.declared:
        return "Terraform takes labels and annotations for computed unless computed_fields is set"
    return None


def _rivals(comparison: Comparison, finding: Finding) -> str:
    leaf = finding.leaf
    if not comparison.deployer.server_side or comparison.record.deploy.forces is not False:
        return ""
    if leaf.declared is None and not leaf.above & (walk.IN_DECLARED_LIST | walk.IN_DECLARED_MAP):
        return ""
    return " and ".join(sorted({entry.manager for entry, _ in leaf.holders if not entry.deploys}))
