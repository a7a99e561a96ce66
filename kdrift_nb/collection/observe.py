"""What collection does for one object: read it, dry-run it, probe a refusal, and look up what is at stake."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import orjson

from kdrift_nb.analysis.classify import preview_apply
from kdrift_nb.analysis.defaults import REPLICAS
from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.analysis.ownership import management_of
from kdrift_nb.cluster import access
from kdrift_nb.cluster.access import ClusterAccess
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Answer, Transport
from kdrift_nb.collection import create_conflicts
from kdrift_nb.collection.dry_run import DryRun, body_as_sent, send_dry_run
from kdrift_nb.collection.live import Listed, Live, stripped, with_live
from kdrift_nb.collection.probes import (
    as_replaced,
    causes_of,
    explain_refusal,
    requires_an_unknown_value,
)
from kdrift_nb.collection.pruning import Pruning
from kdrift_nb.collection.reuse import Reuse
from kdrift_nb.collection.targets import Target
from kdrift_nb.deployers.base import Method
from kdrift_nb.deployers.registry import deployer_named
from kdrift_nb.errors import Unreadable
from kdrift_nb.io import limits
from kdrift_nb.io.runtime import Once
from kdrift_nb.model.keys import CRD, NAMESPACE, Gvk, Ref
from kdrift_nb.model.markers import ENCRYPTED
from kdrift_nb.model.records import Intent, LiveMetadata, Outcome, Planned, Record, Refusal
from kdrift_nb.model.values import Json, dig, is_same, scalars, to_json
from kdrift_nb.schema.equality import equal
from kdrift_nb.schema.node import Node
from kdrift_nb.schema.openapi import Schemas
from kdrift_nb.snapshot.contents import Receipt

TOO_DEEP = f"The live object's nesting is deeper than the limit of {limits.DEPTH} levels."
_GIVE_UP_AFTER = 24  # Lasting faults in a row on one kind, after which its other objects are not tried.

_HOOK_IS_THERE = (
    "This hook's object is there from an earlier run, and Helm does not delete it first, so creating it fails. "
    "Add before-hook-creation to its helm.sh/hook-delete-policy, or delete it."
)

_HORIZONTAL = Gvk("autoscaling", "v1", "HorizontalPodAutoscaler")
_KEDA = Gvk("keda.sh", "v1alpha1", "ScaledObject")  # It scales to zero itself, and has no autoscaler while paused.

_SUFFIX = "-kdrift-probe"  # The live object has the real name, and the server gives no object with a conflict.
_LONGEST_NAME = 52  # A CronJob's.


class Observed(NamedTuple):
    record: Record
    receipt: Receipt | None = None  # For a dry-run that a second look may reuse.


class Places:
    """The namespaces and the kinds that the sources declare."""

    def __init__(self, targets: Iterable[Target]) -> None:
        self._namespaces, self._kinds, self._uncompared_groups = set(), set(), set()
        records = (target.record for target in targets if target.record.deploy.is_created_if_absent)
        for record in (one for one in records if one.intent is not Intent.DROPPED):
            if record.ref.gvk == NAMESPACE:
                self._namespaces.add(record.ref.name)
            elif record.ref.gvk.kind == CRD.kind and record.declared:
                self._kinds.add((dig(record.declared, "spec", "group"), dig(record.declared, "spec", "names", "kind")))
            elif record.ref.gvk.kind == CRD.kind:
                self._uncompared_groups.add(record.ref.name.partition(".")[2])

    def refusal_for_namespace(self, record: Record) -> Refusal | None:
        """For a record whose namespace is absent."""
        name = record.ref.namespace
        if name in self._namespaces or deployer_named(record.deploy.tool).creates_namespace(record.deploy):
            return None
        return Refusal(Outcome.NO_PLACE, f"Its namespace {name} is not there, and no source of this audit declares it.")

    def refusal_for_kind(self, record: Record) -> Refusal | None:
        """For a record whose kind is not served."""
        gvk = record.ref.gvk
        if (gvk.group, gvk.kind) in self._kinds or gvk.group in self._uncompared_groups:
            return None
        return Refusal(
            Outcome.NO_PLACE, f"The server does not serve {gvk}, and no source of this audit declares its CRD."
        )


class Observer:
    def __init__(
        self,
        cluster: ClusterAccess,
        schemas: Schemas,
        schema_errors: dict[Gvk, str],
        listed: dict[Ref, Listed],
        compare: str,
        reuse: Reuse,
        places: Places,
    ) -> None:
        self._cluster = cluster
        self._schemas = schemas
        self._schema_errors = schema_errors
        self._listed = listed
        self._compare = compare
        self._reuse = reuse
        self._places = places
        self._autoscalers = Autoscalers(cluster)
        self.pruning = Pruning(cluster)
        self._faults_in_a_row: dict[Served, list[str]] = defaultdict(list)

    def observe(self, target: Target) -> Observed:
        """A fault makes the one record an error."""
        record, served = target.record, target.served
        if served is None:
            is_created = record.intent is Intent.DECLARED and not record.error
            return Observed(record.replaced(refusal=self._places.refusal_for_kind(record)) if is_created else record)
        listed, faults = self._listed.pop(record.ref, None), self._faults_in_a_row[served]
        if listed and listed.error:
            return _failed(record, listed.error)
        has_given_up = len(faults) >= _GIVE_UP_AFTER
        try:
            if listed or not has_given_up:
                live = self._read(served, record.ref, listed)
                target = target.fitted_to(live.body)
                record = with_live(target.record, live)  # An error keeps this until its secrets are gathered.
            if has_given_up:
                return _failed(record, f"Not tried, as requests for this kind keep failing. {faults[-1]}")
            if record.intent is Intent.DECLARED and served.gvk in self._schema_errors:
                return _failed(record, self._schema_errors[served.gvk])
            observed = self._steps(record, target.body, served, live)
        except access.Refused as error:
            return _failed(record, str(error))
        except Unreadable as error:
            faults.append(str(error))
            return _failed(record, str(error))
        except (orjson.JSONEncodeError, RecursionError):
            return _failed(target.record, TOO_DEEP)
        self._faults_in_a_row[served] = []
        return observed

    def _read(self, served: Served, ref: Ref, listed: Listed | None) -> Live:
        if listed:
            return Live(orjson.loads(listed.text or b"null"), listed.warnings)
        return Live.read(self._cluster.transport, served, ref)

    def _steps(self, record: Record, body: Json, served: Served, live: Live) -> Observed:
        if served.gvk != record.ref.gvk:  # Only the change brings its version, so the server cannot be asked.
            return Observed(record.replaced(live=record.live and record.live | {"apiVersion": body["apiVersion"]}))
        node, receipt = self._schemas.root(served.gvk), None
        if record.deploy.is_hook:
            return Observed(self._as_hook(record, body, served, node, live))
        is_declared = record.intent is Intent.DECLARED
        is_part_of_nothing = live.body is None and record.deploy.part_managers
        if is_declared and self._compare != "local" and not is_part_of_nothing:
            if reused := self._reuse.earlier_dry_run(record, body, served):
                record, receipt = reused
            else:
                sent = send_dry_run(self._cluster.transport, served, node, body, record, live)
                record, live = self._with_answer(sent, served, node), sent.live
                receipt = self._reuse.receipt_for(record, body, served)
        if is_declared and live.body and not record.error:
            is_scaled = _may_be_scaled(record, served, node)
            if is_scaled:
                record = record.replaced(is_scalable=node.custom, autoscaler=self._autoscalers.of(record))
            if record.dry_run and (is_scaled or not _was_only_applied(record)):
                record = self._with_follow_ups(record, body, served, node, live)
            record = self.pruning.noted(record, node, live.body["metadata"])
        return Observed(record, receipt)

    def _as_hook(self, record: Record, body: Json, served: Served, node: Node, live: Live) -> Record:
        """The server validates a new object before it looks whether the name is taken."""
        record = record.replaced(live=None, metadata=LiveMetadata())
        if live.body and record.deploy.planned is Planned.CREATE:
            return record.replaced(refusal=Refusal(Outcome.REJECTED, _HOOK_IS_THERE))
        if self._compare == "local":
            return record
        absent, management = Live(None, ()), management_of(record, node)
        body = create_conflicts.without_own(body_as_sent(body, absent, node, management), live.body or {"spec": {}})
        answer = self._cluster.transport.dry_run_create(served.url(record.ref.namespace), body)
        if answer.ok or answer.status == 409 or (live.body and create_conflicts.is_own_quota(answer, live.body)):
            return record.replaced(dry_run={})
        return self._with_refusal_to_create(DryRun(record, absent, body, answer, None), served)

    def _with_answer(self, sent: DryRun, served: Served, node: Node) -> Record:
        if not sent.answer.ok:
            return self._with_refusal(sent, served, node)
        if sent.live.body is None:
            return sent.record.replaced(dry_run={})  # The answer to a create differs on every run.
        if sent.result is None:
            return sent.record
        result, live = stripped(sent.result), sent.record.live
        return sent.record.replaced(
            dry_run=live if is_same(result, live) else result, dry_run_is_patch=sent.patch is not None
        )

    def _with_follow_ups(self, record: Record, body: Json, served: Served, node: Node, live: Live) -> Record:
        """The questions that a dry-run which passed leaves open. Every look asks them anew."""
        management = management_of(record, node)
        if management.method is Method.REPLACE:
            whole = body_as_sent(body, live, node, management)
            record = as_replaced(self._cluster, served, node, record, whole)
        return record.replaced(
            confirmed_defaults=_confirm_defaults(self._cluster.transport, served, node, record, body, live)
        )

    def _with_refusal(self, sent: DryRun, served: Served, node: Node) -> Record:
        if sent.live.body is None:
            return self._with_refusal_to_create(sent, served)
        record, answer = sent.record, sent.answer
        may_not_patch = self._cluster.permissions.are_lacking(answer, "patch", served, record.ref)
        if self._compare == "server":
            error = f'The server gave no dry-run, and compare="server" rules out the local comparison. {answer}'
            return record.replaced(error=error)
        if may_not_patch:
            message = f"Compared locally, since a dry-run needs the patch permission: {answer.message}"
            return record.replaced(refusal=Refusal(Outcome.FORBIDDEN, message))
        if sent.patch and not sent.patch.body:
            return record  # The deployer has nothing to change, so it sends no request that could be refused.
        return record.replaced(refusal=explain_refusal(self._cluster, served, node, sent))

    def _with_refusal_to_create(self, sent: DryRun, served: Served) -> Record:
        """It is missing whatever the server says. A refusal is kept only if the deployer would get it too."""
        record, answer, permissions = sent.record, sent.answer, self._cluster.permissions
        if _lacks_namespace(answer):
            if refusal := self._places.refusal_for_namespace(record):
                return record.replaced(refusal=refusal)
            # The server validates an object alike in every namespace. What else it says there does not count.
            own = self._cluster.context.namespace
            namespace = "default" if own == record.ref.namespace else own
            elsewhere = sent.body | {"metadata": sent.body["metadata"] | {"namespace": namespace}}
            answer = self._cluster.transport.dry_run_create(served.url(namespace), elsewhere)
            if answer.ok or answer.status == 409:
                return record.replaced(dry_run={})
            if not (answer.status == 400 or any(cause.field for cause in causes_of(answer))):
                return record
        may_not_ask = any(permissions.are_lacking(answer, verb, served, record.ref) for verb in ("patch", "create"))
        lacks_values = ENCRYPTED in scalars(record.declared) or requires_an_unknown_value(answer, record.declared)
        if may_not_ask or lacks_values or answer.status == 404:
            return record
        return record.replaced(refusal=Refusal(Outcome.REJECTED, answer.message))


def _was_only_applied(record: Record) -> bool:
    """On the server, as it will be next time. No default is then in doubt, and the dry-run is of the real request."""
    is_applied_next = record.deploy.server_side or not record.deploy.options
    return record.metadata.was_only_applied and is_applied_next


def _failed(record: Record, error: str) -> Observed:
    return Observed(record.replaced(error=error))


def _may_be_scaled(record: Record, served: Served, node: Node) -> bool:
    """False for most workloads, whose replicas are as declared, or else the default of 1."""
    if not served.is_scalable:
        return False
    declared, live = dig(record.declared, *REPLICAS), dig(record.live, *REPLICAS)
    return node.custom or live != (1 if declared is None else declared)


class Autoscalers:
    """Lists those of a namespace once, when the first of its workloads asks. One that cannot be listed is not seen.

    The server often records no manager for a scale, so only the autoscaler itself is evidence.
    """

    def __init__(self, cluster: ClusterAccess) -> None:
        self._cluster = cluster
        self._by_workload = Once(self._list)

    def of(self, record: Record) -> str | None:
        """The key of one that names the workload. A HorizontalPodAutoscaler stops at zero, and does not scale there."""
        ref, is_at_zero = record.ref, dig(record.live, *REPLICAS) == 0
        for gvk, body in self._by_workload(ref.namespace).get((ref.gvk.kind, ref.name), ()):
            if not is_at_zero or gvk == _KEDA or dig(body, "spec", "minReplicas") == 0:
                return str(Ref(gvk, ref.namespace, body["metadata"]["name"]))
        return None

    def _list(self, namespace: str) -> dict[tuple[str, str], list[tuple[Gvk, Json]]]:
        """By the kind and the name of their workload."""
        found: dict[tuple[str, str], list[tuple[Gvk, Json]]] = defaultdict(list)
        discovery = self._cluster.discovery
        for gvk in (one for one in (_HORIZONTAL, _KEDA) if namespace and one.group in discovery.versions):
            with contextlib.suppress(Unreadable):
                served = discovery.find_in_any_version(gvk)
                for body in access.list_all(self._cluster.transport, served, namespace) if served else ():
                    target = dig(body, "spec", "scaleTargetRef") or {}
                    found[target.get("kind") or "Deployment", target.get("name", "")].append((gvk, body))
        return found


def _confirm_defaults(
    transport: Transport, served: Served, node: Node, record: Record, declared: Json, live: Live
) -> tuple[str, ...] | None:
    """The paths whose live value a new object would have too. None if there is no doubt, or the server does not say."""
    preview = preview_apply(record, node)
    doubtful = preview.doubtful_defaults
    if not doubtful:
        return None
    name = record.ref.name[: _LONGEST_NAME - len(_SUFFIX)].rstrip(".-") + _SUFFIX
    body = create_conflicts.without_own(body_as_sent(declared, live, node, preview.subject.management), live.body or {})
    body["metadata"]["name"] = name
    answer = transport.dry_run_create(served.url(record.ref.namespace), body)
    if not answer.ok:
        return None
    fresh = orjson.loads(orjson.dumps(answer.body).replace(name.encode(), to_json(record.ref.name)[1:-1].encode()))
    lookup = Lookup()
    return tuple(
        leaf.trail.text
        for leaf in (finding.leaf for finding in doubtful)
        if equal(lookup.value_at(fresh, node, leaf.trail.path, Side.DECLARED), leaf.live, leaf.node)
    )


def _lacks_namespace(answer: Answer) -> bool:
    return answer.status == 404 and dig(answer.body, "details", "kind") == "namespaces"
