"""Rules as the `ignoreDifferences` of an Argo CD Application."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from kdrift_nb.actions.export.exporter import (
    ANY,
    Branch,
    ExportedItem,
    Exporter,
    is_positional,
    json_pointer,
    names_of,
    yaml_list,
)
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.paths import Element, FieldPath, Mark, is_list_key, print_path
from kdrift_nb.model.values import Json, to_json
from kdrift_nb.results.result import Result
from kdrift_nb.rules.entries import IgnoreEntry, is_glob

_WHERE = "Goes under an Application's spec. A sync leaves these fields alone with RespectIgnoreDifferences=true."
_Remaining = dict[Ref, Branch]  # Each manifest's fields, less those that earlier entries ignore.


def write(result: Result) -> str:
    exporter = Exporter(result, "Argo CD")
    items = []
    so_far: _Remaining = {}
    for entry, given in exporter.entries(can_ignore_managers=True):
        paths = [_without_list_key(exporter, path) for path in given]
        ignored = _what_to_ignore(exporter, entry, paths, _emptied(exporter, entry, paths, so_far))
        targets = _targets(exporter, entry)
        if ignored:
            for target in targets:
                items.append(ExportedItem(target | ignored, entry.reason))
    exporter.note(_WHERE)
    return exporter.with_notes(yaml_list("ignoreDifferences", items))


def _what_to_ignore(exporter: Exporter, entry: IgnoreEntry, paths: list[FieldPath], emptied: list[FieldPath]) -> Json:
    ignored = {
        "jsonPointers": [json_pointer(path) for path in paths if path and is_positional(path)],
        "jqPathExpressions": [
            *dict.fromkeys(_jq_path(path) for path in paths if not is_positional(path)),
            *(f"{_jq_path(path)} | select(. == {{}} or . == [])" for path in emptied),
        ],
    }
    if entry.managers and not entry.paths:
        ignored["managedFieldsManagers"] = _managers(exporter, entry.managers)
    elif () in paths:
        exporter.leave_out(entry, "ignoreDifferences cannot name a whole resource")
    return {key: values for key, values in ignored.items() if values}


def _emptied(exporter: Exporter, entry: IgnoreEntry, paths: list[FieldPath], so_far: _Remaining) -> list[FieldPath]:
    """The maps and lists in which a manifest has nothing but what this entry and earlier ones ignore, innermost first.

    Argo CD removes the ignored fields from both sides, in order, and then compares. A map that is left empty in the
    manifest differs from one that is absent in the cluster, so it must be removed too.
    """
    parents = {path[:length] for path in paths for length in range(1, len(path))}
    if not parents:
        return []
    found = set()
    for ref in exporter.matching(entry):
        if ref not in so_far:
            findings = exporter.result.verdict(str(ref)).findings
            so_far[ref] = Branch.of(one.leaf.trail for one in findings if one.leaf.declared is not None)
        for path in filter(None, paths):
            for branch in so_far[ref].at(path):
                branch.remove()
        for parent in parents - {("metadata",)}:  # Its name stays.
            inside = list(so_far[ref].at(parent))
            if inside and not any(branch.left for branch in inside):
                found.add(parent)
    return sorted(found, key=lambda path: (-len(path), print_path(path)))


def _without_list_key(exporter: Exporter, path: FieldPath) -> FieldPath:
    if not is_list_key(path):
        return path
    exporter.note(f"Wider than {print_path(path)}: Argo CD cannot ignore an element's key without the element.")
    return path[:-1]


def _managers(exporter: Exporter, patterns: Sequence[str]) -> list[str]:
    audited = exporter.result.differences["manager"].cat.categories
    managers: list[str] = []
    for pattern in patterns:
        if is_glob(pattern):
            exporter.note(f"Argo CD takes no globs, so {to_json(patterns)} stands for this audit's managers.")
            managers.extend(manager for manager in audited if fnmatchcase(manager, pattern))
        else:
            managers.append(pattern)
    return managers


def _targets(exporter: Exporter, entry: IgnoreEntry) -> list[Json]:
    """The group, kind, namespace and name of each item that the entry becomes."""
    kinds = exporter.kinds(entry)
    names = {key: name for key, name in names_of(entry).items() if name != ANY}
    if not any(is_glob(name) for name in names.values()):
        return [_target(kind.group, kind.kind, names) for kind in kinds]
    exporter.note(f"Argo CD takes no globs, so {to_json(names)} stands for the objects that this audit has.")
    return [
        _target(ref.gvk.group, ref.gvk.kind, {"namespace": ref.namespace, "name": ref.name})
        for ref in exporter.matching(entry)
    ]


def _target(group: str, kind: str, names: dict[str, str]) -> Json:
    return {"group": group, "kind": kind} | {key: name for key, name in names.items() if name}


def _jq_path(path: FieldPath) -> str:
    text = ""
    for step in path:
        if isinstance(step, Element):
            condition = " and ".join(f"{_jq_key(key)} == {value}" for key, value in step.pairs)
            text += f"[]? | select({condition}) | ."
        elif isinstance(step, str) and re.fullmatch(r"[A-Za-z_]\w*", step, re.ASCII):
            text = f"{text.removesuffix('.')}.{step}"
        else:
            subscript = "[]?" if step is Mark.ANY else f"[{to_json(step)}]"
            text = (text or ".") + subscript
    return text.removesuffix(" | .")


def _jq_key(key: str) -> str:
    """The jq expression for one key of a list element."""
    if not key:  # An element of a set is its own key.
        return "."
    if key == "protocol":  # A manifest may leave a port's protocol to its default, and Argo CD filters both sides.
        return '(.protocol // "TCP")'
    return _jq_path((key,))
