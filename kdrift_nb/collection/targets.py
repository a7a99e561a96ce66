"""Turns what the sources loaded into one target for each resource key."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

from kdrift_nb.analysis.source_lines import FilePlace
from kdrift_nb.cluster.discovery import Discovery, Served
from kdrift_nb.collection.live import as_declared, comparable
from kdrift_nb.deployers.registry import BY_APPLICATION_KIND, DEPLOYERS
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import CRD, SOURCE, Gvk, Ref
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.model.records import Intent, Notice, Planned, Record, SourceKind
from kdrift_nb.model.values import Json, dig, listed, members
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction import gather
from kdrift_nb.redaction.search import Finder
from kdrift_nb.sources.base import Desired, FailedApplication, Loaded
from kdrift_nb.sources.gitops.applications import title_of

_BULKY_CHARACTERS = 2**18
_FALLBACK = "fallback"
_PRECEDENCE = [
    Intent.LISTED,
    Intent.PLANNED,
    Intent.GONE,
    Intent.ALTERED,
    Intent.EXISTS,
    _FALLBACK,
    Intent.DROPPED,
    Intent.DECLARED,
]
_Definitions = dict[tuple[str, str], Json]  # By group and kind: the spec of a CRD that the sources declare.
_MARK_LABELS = {label for deployer in DEPLOYERS if deployer.is_gitops for label in deployer.mark_labels}


class Target(NamedTuple):
    record: Record  # With the source's side filled in.
    served: Served | None = None  # None where there is nothing to read.
    body: Json = {}  # noqa: RUF012 (never changed). As written, which a Secret's `record.declared` is not.
    sensitive: tuple[FieldPath, ...] = ()
    is_fallback: bool = False
    fit: Callable[[Json], Desired] | None = None
    find_line: Callable[[FieldPath], int | None] | None = None
    find_place: Callable[[], FilePlace | None] | None = None

    @property
    def is_bulky(self) -> bool:
        """Of the kinds that hold whole files, which are those with `data`."""
        values = (value for key in ("data", "stringData", "binaryData") for _, value in members(self.body.get(key)))
        return sum(len(value) for value in values if isinstance(value, str)) > _BULKY_CHARACTERS

    def fitted_to(self, live: Json | None) -> "Target":
        if not (self.fit and live):
            return self
        desired, ref = self.fit(live), self.record.ref
        body = as_declared(desired.body or {}, ref)
        record = self.record.replaced(
            declared=comparable(body, ref),
            previous=desired.previous and comparable(desired.previous, ref),
            deploy=desired.deploy.replaced(planned=self.record.deploy.planned),
        )
        return self._replace(record=record, body=body)


class Plan(NamedTuple):
    targets: list[Target]  # In order of key.
    notices: list[Notice]
    marked_secrets: Sequence[Any]
    # Those of every object that a source has, whether it is compared or not. Each observed record adds its own.
    found_secrets: Finder

    @property
    def refs_to_list(self) -> dict[Served, list[Ref]]:
        """A listed object waits in memory for its turn, so a bulky one is read only then."""
        found = defaultdict(list)
        for target in self.targets:
            if target.served and not target.is_bulky:
                found[target.served].append(target.record.ref)
        return found

    @property
    def kinds_to_compare(self) -> set[Served]:
        """A dropped object's schema tells whether it is a custom resource."""
        return {target.served for target in self.targets if target.served and target.record.intent is not Intent.EXISTS}


def plan_targets(loaded: Loaded, discovery: Discovery, default_namespace: str) -> Plan:
    resolver = _Resolver(discovery, _declared_definitions(loaded.objects), default_namespace)
    objects = _with_parts_joined(loaded.objects, lambda desired: str(resolver.resolve(desired.ref).ref))
    candidates = [_target(desired, resolver) for desired in objects]
    done = set(loaded.done)
    for ref, location, error, is_fallback, unless in loaded.unchecked:
        if unless in done:
            continue
        names_a_kind = ref.gvk != SOURCE and ref.gvk.kind != "*"
        record = Record(resolver.resolve(ref).ref if names_a_kind else ref, location, error=error)
        candidates.append(Target(record, is_fallback=is_fallback))

    by_key: dict[str, list[Target]] = defaultdict(list)
    for target in candidates:
        by_key[str(target.record.ref)].append(target)
    if dropped := {title_of(one.ref) for one in loaded.objects if _is_pruned_application(one)}:
        for key, rivals in by_key.items():  # What a deleted application declares counts only where no other speaks.
            by_key[key] = [one for one in rivals if one.record.location.name not in dropped] or rivals
    targets = {key: _chosen(rivals) for key, rivals in by_key.items()}
    for failure in reversed(loaded.failures):  # Of an application's failures, the first counts.
        targets[str(failure.ref)] = _with_failure(targets.get(str(failure.ref)), failure)
    notices = [*loaded.notices, *(notice for rivals in by_key.values() for notice in _duplicates(rivals))]
    notices += _unseen(sorted({str(ref) for ref in loaded.unseen} - targets.keys()))
    notices += _not_followed(loaded, [target.record for target in targets.values()])
    bodies = [*loaded.unaudited, *(body for one in loaded.objects for body in (one.body, one.previous) if body)]
    found_secrets = Finder()
    for body in bodies:
        found_secrets.add(gather.of_declared(body))
    return Plan([targets[key] for key in sorted(targets)], notices, loaded.secrets, found_secrets)


def _chosen(rivals: list[Target]) -> Target:
    """Of the targets with one key, the one of highest rank counts, and of equal ones the last."""
    if len(rivals) == 1:
        return rivals[0]
    winner = max(reversed(rivals), key=_rank)
    if winner.record.location.kind is SourceKind.RELEASE:  # A HelmRelease's preview knows more than its record.
        winner = next((one for one in rivals if _is_dropped_by_its_application(one.record, winner.record)), winner)
    deleting = [target for target in rivals if _is_planned(target, Planned.DELETE)]
    creating = [target for target in rivals if _is_planned(target, Planned.CREATE, Planned.ADOPT, Planned.REPLACE)]
    if deleting and creating:
        record = creating[-1].record
        winner = creating[-1]._replace(record=record.replaced(deploy=record.deploy.replaced(planned=Planned.REPLACE)))
    elif deleting and not winner.record.error:
        winner = deleting[-1]  # The plan deletes it, whoever else declares it.
    record = _among_applications(winner.record, [one.record for one in rivals if not one.is_fallback])
    return winner._replace(record=record, sensitive=tuple(path for target in rivals for path in target.sensitive))


def _is_pruned_application(desired: Desired) -> bool:
    return desired.is_pruned and desired.ref.gvk.group_kind in BY_APPLICATION_KIND


def _among_applications(record: Record, rivals: list[Record]) -> Record:
    """Each application deploys by itself. So one may prune what another declares, and two may undo each other."""
    if record.location.kind is not SourceKind.APPLICATION or not record.declared:
        return record
    deploy = record.deploy
    for other in (one for one in rivals if one.location.kind is SourceKind.APPLICATION):
        if other.location == record.location:
            continue
        if other.intent is Intent.DROPPED and other.deploy.planned is not Planned.ABANDON:
            deploy = deploy.replaced(dropped_by=(other.deploy.tool or "", other.location.name))
        elif other.declared and _without_marks(other.declared) != _without_marks(record.declared):
            deploy = deploy.replaced(rival=other.location.name)
    return record.replaced(deploy=deploy)


def _without_marks(body: Json) -> Json:
    labels = {key: value for key, value in members(body["metadata"].get("labels")) if key not in _MARK_LABELS}
    return body | {"apiVersion": None, "metadata": body["metadata"] | {"labels": labels}}


def _is_dropped_by_its_application(record: Record, of_release: Record) -> bool:
    is_dropped = record.intent is Intent.DROPPED and record.deploy.tool == of_release.deploy.tool
    return is_dropped and record.location.kind is SourceKind.APPLICATION


def _with_failure(target: Target | None, failure: FailedApplication) -> Target:
    """An error says more than the failure does, and so does a deletion."""
    if target and (target.record.error or target.record.intent is Intent.DROPPED):
        return target
    if target and target.record.intent is Intent.DECLARED:
        return target._replace(record=target.record.replaced(failure=failure.why))
    return Target(Record(failure.ref, failure.location, Intent.ALTERED, failure=failure.why))


def _is_planned(target: Target, *actions: Planned) -> bool:
    return target.record.deploy.planned in actions and target.record.intent is not Intent.LISTED


def _rank(target: Target) -> int:
    is_fallback = target.is_fallback and target.record.intent is Intent.DECLARED
    return _PRECEDENCE.index(_FALLBACK if is_fallback else target.record.intent)


def _duplicates(rivals: list[Target]) -> Iterator[Notice]:
    records = [
        one.record for one in rivals if one.record.intent is Intent.DECLARED and one.body and not one.is_fallback
    ]
    for earlier, later in pairwise(records):
        kinds = {earlier.location.kind, later.location.kind}
        is_one_release = kinds == {SourceKind.RELEASE, SourceKind.APPLICATION}  # A HelmRelease, and Flux's record.
        is_one_application = kinds == {SourceKind.APPLICATION} and earlier.location == later.location  # In two sources.
        if (is_one_release or is_one_application) and earlier.declared == later.declared:
            continue
        message = f"It is defined in {earlier.location} and again in {later.location}. The last counts."
        yield Notice(str(later.ref), None, Code.DUPLICATE_RESOURCE, message)


def _unseen(keys: list[str]) -> list[Notice]:
    if not keys:
        return []
    count = "1 object was" if len(keys) == 1 else f"{len(keys):,} objects were"
    examples = ", ".join(keys[:3]) + (" and others" if len(keys) > 3 else "")
    message = f"{count} applied on the server, which leaves no last-applied-configuration to compare with: {examples}."
    return [Notice(None, None, Code.NOT_COMPARED, message)]


def _not_followed(loaded: Loaded, records: list[Record]) -> Iterator[Notice]:
    """An application that is as declared says nothing of what it deploys."""
    followed = set(map(str, loaded.applications))
    for deployer in (one for one in DEPLOYERS if one.application_kinds):
        declared = (one.ref for one in records if one.intent is Intent.DECLARED and not one.error)
        keys = {str(ref) for ref in declared if ref.gvk.group_kind in deployer.application_kinds}
        if keys := keys - followed:
            message = (
                f"What {deployer.title} deploys for {listed(sorted(keys), 3)} is not audited. "
                f"Add the source kd.{deployer.tool} (--{deployer.tool})."
            )
            yield Notice(None, None, Code.NOT_COMPARED, message)


def _declared_definitions(objects: Iterable[Desired]) -> _Definitions:
    found = {}
    for desired in objects:
        if desired.ref.gvk.kind == CRD.kind and (spec := dig(desired.body, "spec")):
            group, kind = dig(spec, "group"), dig(spec, "names", "kind")
            if isinstance(group, str) and isinstance(kind, str):
                found[group, kind] = spec
    return found


class _Resolved(NamedTuple):
    ref: Ref  # With the namespace that the kind's scope gives it.
    served: Served | None  # In any version, if the wanted one is not served.
    error: str | None  # Why the kind could not be looked up.


class _Resolver(NamedTuple):
    discovery: Discovery
    definitions: _Definitions
    default_namespace: str

    def resolve(self, ref: Ref) -> _Resolved:
        gvk, served, error = ref.gvk, None, None
        try:
            served = self.discovery.find(gvk) or self.discovery.find_in_any_version(gvk)
        except Unreadable as unreadable:
            error = str(unreadable)
        if served:
            is_namespaced = served.namespaced
        elif spec := self.definitions.get((gvk.group, gvk.kind)):
            is_namespaced = spec.get("scope") != "Cluster"
        else:
            is_namespaced = not gvk.kind.startswith("Cluster")
        namespace = (ref.namespace or self.default_namespace) if is_namespaced else ""
        return _Resolved(Ref(gvk, namespace, ref.name), served, error)

    def kind_problem(self, gvk: Gvk, served: Served | None) -> str | None:
        if served and served.gvk != gvk and not self._gains_version(gvk):
            return f"The server does not serve {gvk}. It serves {served.gvk}: update the source."
        if not served and "." not in gvk.group:  # No CRD can bring it, since a CRD's group has a dot.
            return f"The server does not serve {gvk}. Check its apiVersion and kind."
        return None

    def _gains_version(self, gvk: Gvk) -> bool:
        """Whether a declared CRD serves this version, in which an object is the same as in any other."""
        spec = self.definitions.get((gvk.group, gvk.kind))
        served = (dig(one, "name") for _, one in members(dig(spec, "versions")) if dig(one, "served"))
        return gvk.version in served and dig(spec, "conversion", "strategy") != "Webhook"


def _target(desired: Desired, resolver: _Resolver) -> Target:
    if desired.ref.gvk == SOURCE:
        return Target(Record(desired.ref, desired.location, desired.intent, desired.deploy))
    ref, served, error = resolver.resolve(desired.ref)
    intent = desired.intent
    if served and intent is not Intent.DECLARED:
        ref = ref._replace(gvk=served.gvk)  # Any version tells whether the object is there.
    record = Record(ref, desired.location, intent, desired.deploy)
    body = as_declared(desired.body, ref) if desired.body else {}
    error = error or resolver.kind_problem(ref.gvk, served) or _name_problem(desired, ref)
    if error and intent is not Intent.LISTED:
        return Target(record.failed(error), None, body, desired.sensitive, desired.is_fallback)

    if intent is Intent.DECLARED:
        record = record.replaced(declared=comparable(body, ref))
    if desired.previous and intent in (Intent.DECLARED, Intent.EXISTS):
        record = record.replaced(previous=comparable(desired.previous, ref))
    is_read = intent in (Intent.DECLARED, Intent.EXISTS, Intent.DROPPED)
    served = served if is_read else None
    return Target(
        record, served, body, desired.sensitive, desired.is_fallback, desired.fit, desired.find_line, desired.find_place
    )


def _name_problem(desired: Desired, ref: Ref) -> str | None:
    if desired.body and not desired.body["metadata"].get("name"):
        return "It has generateName and no name, so no live object can be matched to it."
    is_impossible = any(part in (".", "..") or set(part) & set("/%") for part in (ref.namespace, ref.name))
    if is_impossible and desired.intent is not Intent.PLANNED:
        return "No object can have this name or namespace: they cannot be . or .., nor hold / or %."
    return None


def _with_parts_joined(objects: Sequence[Desired], key_of: Callable[[Desired], str]) -> Sequence[Desired]:
    """Where a source declares the whole object too, the parts are laid on that."""
    parts: dict[str, list[Desired]] = defaultdict(list)
    others = []
    for desired in objects:
        if desired.deploy.part_managers and desired.intent is Intent.DECLARED:
            parts[key_of(desired)].append(desired)
        else:
            others.append(desired)
    if not parts:
        return objects
    joined = {key: reduce(_both_parts, group)._replace(is_fallback=True) for key, group in parts.items()}
    found = list(joined.values())  # First, since of two that rank alike the last counts.
    for desired in others:
        part = joined.get(key_of(desired)) if desired.intent is Intent.DECLARED else None
        found.append(_with_part(desired, part) if part else desired)
    return found


def _both_parts(one: Desired, other: Desired) -> Desired:
    first, second = one.deploy, other.deploy
    deploy = second.replaced(
        part_managers=tuple(dict.fromkeys((*(first.part_managers or ()), *(second.part_managers or ())))),
        forces=first.forces if first.forces == second.forces else None,
        planned=first.planned if first.planned is second.planned else None,
    )
    names = dict.fromkeys((one.location.name, other.location.name))
    return _with_part(one, other)._replace(deploy=deploy, location=one.location.replaced(name=", ".join(names)))


def _with_part(whole: Desired, part: Desired) -> Desired:
    previous = whole.previous
    if previous or whole.deploy.part_managers:
        previous = _merged(previous, _without_identity(part.previous) if previous else part.previous)
    return whole._replace(
        body=_merged(whole.body, _without_identity(part.body)),
        previous=previous,
        fit=whole.fit and partial(_fit_with_part, whole.fit, part),
    )


def _fit_with_part(fit: Callable[[Json], Desired], part: Desired, live: Json) -> Desired:
    return _with_part(fit(live), part)


def _without_identity(body: Json | None) -> Json | None:
    """A part may name another version of the kind."""
    return body and {key: value for key, value in body.items() if key not in ("apiVersion", "kind")}


def _merged(one: Any, other: Any) -> Any:
    """Maps merge by key, and the elements of a list by their names."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one | {key: _merged(one.get(key), value) for key, value in other.items()}
    if isinstance(one, list) and isinstance(other, list):
        by_name = {dig(item, "name"): item for item in other if dig(item, "name")}
        found = [_merged(item, by_name.get(dig(item, "name"))) for item in one]
        names = {dig(item, "name") for item in one} - {None}
        return found + [item for item in other if dig(item, "name") not in names and item not in one]
    return one if other is None else other
