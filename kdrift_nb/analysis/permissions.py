"""The rights that roles give, who has them by the audited bindings, and what applying changes of that."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from kdrift_nb.model.keys import RBAC, Gvk, Ref
from kdrift_nb.model.markers import shown
from kdrift_nb.model.records import Record
from kdrift_nb.model.rows import PermissionRow
from kdrift_nb.model.values import Json, dig, listed, members
from kdrift_nb.model.vocabulary import Action, RightChange


class _Right(NamedTuple):
    verb: str | None
    group: str | None  # None for a URL that is no resource.
    resource: str | None
    name: str | None  # None is any.


_UNREAD = _Right(None, None, None, None)  # All the rights of a role that is bound, and whose rules the audit lacks.


class _Holders(NamedTuple):
    """The rights and the subjects of each role, before or after the apply."""

    rights: dict[str, set[_Right]]
    subjects: dict[str, set[str]]

    def read(self, ref: Ref, body: Json | None) -> None:
        if ref.gvk.kind.endswith("Role"):
            self.rights[str(ref)] = set(_rights_in(body))
        elif role := _role_of(ref, body):
            place = f" in {ref.namespace}" if ref.namespace and not role.namespace else ""
            self.subjects[str(role)] |= {subject + place for subject in _subjects_of(ref, body)}


def _role_of(binding: Ref, body: Json | None) -> Ref | None:
    kind, name = dig(body, "roleRef", "kind"), shown(str(dig(body, "roleRef", "name")))
    return Ref(Gvk(RBAC, "v1", str(kind)), binding.namespace if kind == "Role" else "", name) if kind else None


def is_binding(gvk: Gvk) -> bool:
    return gvk.group == RBAC and gvk.kind.endswith("Binding")


def binding_text(binding: Ref, body: Json | None) -> str | None:
    """None for any other object."""
    role = _role_of(binding, body) if is_binding(binding.gvk) else None
    subjects = listed(sorted(_subjects_of(binding, body))) or "nobody"
    return f"{role.gvk.kind} {role.name} to {subjects}" if role else None


def role_of_binding(record: Record) -> str | None:
    """The key of the role that the source binds."""
    role = _role_of(record.ref, record.declared)
    return str(role) if role else None


def permission_rows(records: Sequence[tuple[Record, Action]]) -> list[PermissionRow]:
    """`records` are the roles and bindings, each with what applying does to it."""
    before, after = _Holders({}, defaultdict(set)), _Holders({}, defaultdict(set))
    for record, action in records:
        if record.live is not None and not (record.declared or record.live.keys() & {"rules", "roleRef"}):
            continue  # It is only listed.
        if record.live or record.declared:
            before.read(record.ref, record.live)
            after.read(record.ref, _after(record, action))
    roles = sorted({*before.rights, *before.subjects, *after.subjects})
    return [row for role in roles for row in _rows_of(role, before, after)]


def _after(record: Record, action: Action) -> Json | None:
    if action is Action.NONE:
        return record.live
    return None if action is Action.DELETE else record.dry_run or (record.live or {}) | (record.declared or {})


def _subjects_of(binding: Ref, body: Json | None) -> Iterator[str]:
    for _, subject in members(dig(body, "subjects")):
        kind, name = dig(subject, "kind"), dig(subject, "name")
        namespace = f"{dig(subject, 'namespace') or binding.namespace}/" if kind == "ServiceAccount" else ""
        yield shown(f"{kind} {namespace}{name}")


def _rights_in(role: Json | None) -> Iterator[_Right]:
    for _, rule in members(dig(role, "rules")):
        verbs, groups, resources, names, urls = (
            [shown(str(text)) for _, text in members(dig(rule, key))]
            for key in ("verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")
        )
        yield from (
            _Right(verb, group, resource, name or None)
            for verb, group, resource, name in product(verbs, groups, resources, names or [""])
        )
        yield from (_Right(verb, None, url, None) for verb, url in product(verbs, urls))


def _is_granted(right: _Right, rights: set[_Right]) -> bool:
    """As the server's authorizer matches wildcards."""
    resource = right.resource or ""
    if right.group is None:
        groups: Sequence[str | None] = [None]
        resources = [right.resource, *(f"{resource[:end]}*" for end in range(len(resource) + 1))]
    else:
        groups, resources = [right.group, "*"], [resource, "*", f"*/{resource.partition('/')[2]}"]
    return any(_Right(*parts) in rights for parts in product((right.verb, "*"), groups, resources, (right.name, None)))


def _rows_of(role: str, before: _Holders, after: _Holders) -> Iterator[PermissionRow]:
    """A right that stays is still gained by a new subject, and lost by one that is no longer bound."""
    old, new = (side.rights.get(role, {_UNREAD}) for side in (before, after))
    had, have = before.subjects[role], after.subjects[role]
    names = defaultdict(list)
    for right in old | new:
        if not _is_granted(right, old):
            changes = {RightChange.GAINED: have}
        elif not _is_granted(right, new):
            changes = {RightChange.LOST: had}
        else:
            changes = {RightChange.GAINED: have - had, RightChange.LOST: had - have, RightChange.SAME: had & have}
            changes = {change: who for change, who in changes.items() if who} or {RightChange.SAME: set()}
        for change, who in changes.items():
            names[(*right[:3], right.name is None, ", ".join(sorted(who)), change)].append(right.name or "")
    for key in sorted(names, key=lambda key: [str(part or "") for part in (key[1], key[2], key[0], *key[3:])]):
        verb, group, resource, _, subjects, change = key
        yield PermissionRow(
            role, verb, group, resource, ", ".join(sorted(names[key])) or None, subjects or None, change
        )
