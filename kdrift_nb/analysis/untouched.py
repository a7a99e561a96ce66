"""Finds the sections of an object, such as `spec` or `data`, in which no rule of classify.py would find a difference.

Nearly every section is one, and telling that takes a fraction of the time of judging its leaves. Whatever is in doubt
here is left to the rules. A property test holds these answers against the rules, so a new rule that finds a difference
in a field that nobody owns needs its key in `_TELLING_KEYS`.
"""

from typing import Any

from kdrift_nb.analysis.ownership import owners_by_element
from kdrift_nb.analysis.subject import Subject
from kdrift_nb.deployers.base import Method
from kdrift_nb.model.records import Manager
from kdrift_nb.model.values import Json, is_same
from kdrift_nb.schema.equality import equal
from kdrift_nb.schema.lists import element_of
from kdrift_nb.schema.node import Node, Shape

# An undeclared field with such a key may be a difference, although nobody owns it.
_PRIVILEGES = ("hostNetwork", "hostPID", "hostIPC", "privileged", "add", "path")
_TELLING_KEYS = frozenset({"replicas", "serviceAccountName", "serviceAccount", *_PRIVILEGES})


def untouched_sections(subject: Subject) -> set[str]:
    if subject.is_refreshed:  # A refresh copies edits into the declared side.
        return set()
    record, found = subject.record, set()
    for key, live in (record.live or {}).items():
        declared = subject.declared.get(key)
        dry_run = live if record.dry_run is None else record.dry_run.get(key)
        if (dry_run is live or is_same(dry_run, live)) and (
            is_same(declared, live) or (key != "metadata" and _has_only_defaults_added(subject, key, declared, live))
        ):
            found.add(key)
    return found


def _has_only_defaults_added(subject: Subject, key: str, declared: Any, live: Any) -> bool:
    """For a section that only a server-side apply of the deployer has written. That owns exactly what it sent."""
    management = subject.management
    if not management.server_side or management.method is not Method.APPLY or subject.record.is_scalable:
        return False
    owners = [manager for manager in management.managers if f"f:{key}" in manager.fields]
    if len(owners) != 1 or not (owners[0].is_deployer and owners[0].is_apply) or subject.writer_in_other_version:
        return False
    tree = None if subject.node.atomic else owners[0].fields[f"f:{key}"]
    return _is_as_applied(declared, live, subject.node.at(key), owners[0], tree)


def _is_as_applied(declared: Any, live: Any, node: Node, owner: Manager, tree: Json | None) -> bool:
    """`tree` is what the deployer owns here, as fieldsV1. It is None inside a value that is owned as a whole."""
    if type(declared) is dict and type(live) is dict:
        return _has_fields_as_applied(declared, live, node, owner, None if node.atomic else tree)
    if type(declared) is list and type(live) is list:
        is_whole = node.atomic or node.list_type is None
        return _has_elements_as_applied(declared, live, node, owner, None if is_whole else tree)
    return not isinstance(declared, dict | list | None) and equal(declared, live, node)


def _has_fields_as_applied(declared: Json, live: Json, node: Node, owner: Manager, tree: Json | None) -> bool:
    for key, wanted in declared.items():
        found = live.get(key)
        if wanted == found and is_same(wanted, found) and wanted is not None:
            continue
        subtree = None if tree is None else tree.get(f"f:{key}", {})
        if not _is_as_applied(wanted, found, node.at(key), owner, subtree):
            return False
    for key in live.keys() - declared.keys():
        found, child = live[key], node.at(key)
        if tree is None:
            is_default = type(found) is str and found == child.default and not node.custom
        else:
            is_default = f"f:{key}" not in tree
        is_alias = key == "serviceAccount" and found == declared.get("serviceAccountName")
        if not (is_default and (is_alias or _is_ordinary(key, found, node))):
            return False
    return True


def _has_elements_as_applied(
    declared: list[Any], live: list[Any], node: Node, owner: Manager, tree: Json | None
) -> bool:
    keys = [element_of(item, node) for item in live]
    if [element_of(item, node) for item in declared] != keys:
        return False
    subtrees: list[Json | None] = [None] * len(live)
    if tree is not None:
        claims = owners_by_element([(owner, tree)], node)
        if len(set(keys)) < len(keys) or any(len(claims.get(key, ())) != 1 for key in keys):
            return False
        subtrees = [claims[key][0][1] or None for key in keys]
    pairs = zip(declared, live, subtrees, strict=True)
    return all(is_same(one, other) or _is_as_applied(one, other, node.item(), owner, own) for one, other, own in pairs)


def _is_ordinary(key: str, value: Any, parent: Node) -> bool:
    """For an undeclared field, with all below it. A map's key may be a tool's mark, or a key left in a Secret."""
    if key in _TELLING_KEYS or parent.shape is not Shape.STRUCT or not key.isalnum():
        return False
    if isinstance(value, dict):
        return all(_is_ordinary(name, item, parent.at(key)) for name, item in value.items())
    return not isinstance(value, list) or all(isinstance(item, str) for item in value)
