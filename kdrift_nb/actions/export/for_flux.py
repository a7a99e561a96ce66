"""Rules as the `driftDetection.ignore` of a Flux HelmRelease."""

import re

from kdrift_nb.actions.export.exporter import (
    ANY,
    ExportedItem,
    Exporter,
    GroupKind,
    is_positional,
    json_pointer,
    names_of,
    yaml_list,
)
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.values import Json
from kdrift_nb.results.result import Result

_GLOB_TOKEN = re.compile(r"\[!?.[^\]]*\]|.")  # A character class, or one character.


def write(result: Result) -> str:
    exporter = Exporter(result, "Flux")
    items = []
    for entry, paths in exporter.entries():
        reason = entry.reason
        positional = [path for path in paths if is_positional(path)]
        if positional:
            names = {key: _glob_as_regex(name) for key, name in names_of(entry).items()}
            for kind in exporter.kinds(entry):
                items.append(ExportedItem(_rule(positional, kind, names), reason))
        # A keyed element has its own position in each object, so each object gets its own rule.
        keyed = [path for path in paths if not is_positional(path)]
        for ref, placed in exporter.by_position(entry, keyed).by_object.items():
            names = {"namespace": _escape(ref.namespace), "name": _escape(ref.name)}
            items.append(ExportedItem(_rule(placed, GroupKind(ref.gvk.group, ref.gvk.kind), names), reason))
    exporter.note("Goes under a HelmRelease's spec, where driftDetection.mode is warn or enabled.")
    return exporter.with_notes("driftDetection:\n" + yaml_list("ignore", items, indent="  "))


def _rule(paths: list[FieldPath], kind: GroupKind, names: dict[str, str]) -> Json:
    """The values of a target are regular expressions, which Flux anchors at both ends."""
    target = {}
    if kind.group != ANY:
        # An empty group would match any, so the core group needs an expression.
        target["group"] = _escape(kind.group) or "^$"
    if kind.kind and kind.kind != ANY:
        target["kind"] = kind.kind
    target.update({key: name for key, name in names.items() if name})
    rule: Json = {"paths": [json_pointer(path) for path in paths]}
    if target:
        rule["target"] = target
    return rule


def _escape(text: str) -> str:
    return re.sub(r"([^\w:\n-])", r"\\\1", text, flags=re.ASCII)


def _glob_as_regex(glob: str) -> str:
    return _GLOB_TOKEN.sub(lambda found: _token_as_regex(found[0]), glob)


def _token_as_regex(token: str) -> str:
    if token == "*":
        return ".*"
    if token == "?":
        return "."
    if len(token) > 1:
        return token.replace("[!", "[^", 1)
    return _escape(token)
