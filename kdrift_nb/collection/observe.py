"""What collection does for one object: read it, dry-run it, probe a refusal, and look up what is at stake."""

from collections import defaultdict
from typing import NamedTuple

import orjson

from kdrift_nb.analysis.managers import management_of
from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.collection.autoscalers import Autoscalers, may_be_scaled
from kdrift_nb.collection.cluster import ClusterAccess
from kdrift_nb.collection.dry_run import DryRun, body_as_sent, send_dry_run
from kdrift_nb.collection.forms import stripped
from kdrift_nb.collection.fresh_create import confirm_defaults
from kdrift_nb.collection.listing import Listed
from kdrift_nb.collection.live import Live, with_live
from kdrift_nb.collection.places import Places, lacks_namespace
from kdrift_nb.collection.pruning import Pruning
from kdrift_nb.collection.replacement.causes import causes_of, requires_an_unknown_value
from kdrift_nb.collection.replacement.impact_facts import impact_facts
from kdrift_nb.collection.replacement.probes import explain_refusal, refusal_of_replace
from kdrift_nb.collection.second_look import Reuse
from kdrift_nb.collection.targets import Target
from kdrift_nb.deployers.base import Method
from kdrift_nb.errors import Unreadable
from kdrift_nb.io import limits
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.placeholders import ENCRYPTED
from kdrift_nb.model.records import Intent, Outcome, Record, Refusal
from kdrift_nb.model.values import Json, is_same, scalars
from kdrift_nb.schema.model import Node
from kdrift_nb.schema.schemas import Schemas
from kdrift_nb.snapshot.contents import Receipt

TOO_DEEP = f"The live object's nesting is deeper than the limit of {limits.DEPTH} levels."
_GIVE_UP_AFTER = 24  # Lasting faults in a row on one kind, after which its other objects are not tried.


class Observed(NamedTuple):
    record: Record
    receipt: Receipt | None = None  # For a dry-run that a second look may reuse.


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
            return Observed(record._replace(refusal=self._places.refusal_for_kind(record)) if is_created else record)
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
        except objects.Refused as error:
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
        node, receipt = self._schemas.root(served.gvk), None
        is_declared = record.intent is Intent.DECLARED
        is_part_of_nothing = live.body is None and record.deploy.part_managers
        if is_declared and self._compare != "local" and not is_part_of_nothing:
            if reused := self._reuse.earlier_dry_run(record, body, served):
                record, receipt = reused
            else:
                sent = send_dry_run(self._cluster.transport, served, node, body, record, live)
                record, live = self._with_answer(sent, served, node), sent.live
                receipt = self._reuse.receipt_for(record, body, served)
        if not live.body or record.error:
            return Observed(record, receipt)
        if is_declared:
            is_scaled = may_be_scaled(record, served, node)
            if is_scaled:
                record = record._replace(is_scalable=node.custom, autoscaler=self._autoscalers.of(record))
            if record.dry_run and (is_scaled or not _was_only_applied(record)):
                record = self._with_follow_ups(record, body, served, node, live)
            record = self.pruning.noted(record, node, live.body["metadata"])
        return Observed(record._replace(impact_facts=impact_facts(self._cluster, record, node, live.body)), receipt)

    def _with_answer(self, sent: DryRun, served: Served, node: Node) -> Record:
        if not sent.answer.ok:
            return self._with_refusal(sent, served, node)
        if sent.live.body is None:
            return sent.record._replace(dry_run={})  # The answer to a create differs on every run.
        if sent.result is None:
            return sent.record
        result, live = stripped(sent.result), sent.record.live
        return sent.record._replace(
            dry_run=live if is_same(result, live) else result, dry_run_is_patch=sent.patch is not None
        )

    def _with_follow_ups(self, record: Record, body: Json, served: Served, node: Node, live: Live) -> Record:
        """The questions that a dry-run which passed leaves open. Every look asks them anew."""
        management = management_of(record, node)
        if management.method is Method.REPLACE:
            whole = body_as_sent(body, live, node, management)
            record = record._replace(refusal=refusal_of_replace(self._cluster, served, node, record, whole))
        return record._replace(
            confirmed_defaults=confirm_defaults(self._cluster.transport, served, node, record, body, live)
        )

    def _with_refusal(self, sent: DryRun, served: Served, node: Node) -> Record:
        if sent.live.body is None:
            return self._with_refusal_to_create(sent, served)
        record, answer = sent.record, sent.answer
        may_not_patch = self._cluster.permissions.are_lacking(answer, "patch", served, record.ref)
        if self._compare == "server":
            error = f'The server gave no dry-run, and compare="server" rules out the local comparison. {answer}'
            return record._replace(error=error)
        if may_not_patch:
            message = f"Compared locally, since a dry-run needs the patch permission: {answer.message}"
            return record._replace(refusal=Refusal(Outcome.FORBIDDEN, message))
        if sent.patch and not sent.patch.body:
            return record  # The deployer has nothing to change, so it sends no request that could be refused.
        return record._replace(refusal=explain_refusal(self._cluster, served, node, sent))

    def _with_refusal_to_create(self, sent: DryRun, served: Served) -> Record:
        """It is missing whatever the server says. A refusal is kept only if the deployer would get it too."""
        record, answer, permissions = sent.record, sent.answer, self._cluster.permissions
        if lacks_namespace(answer):
            if refusal := self._places.refusal_for_namespace(record):
                return record._replace(refusal=refusal)
            # The server validates an object alike in every namespace. What else it says there does not count.
            own = self._cluster.context.namespace
            namespace = "default" if own == record.ref.namespace else own
            elsewhere = sent.body | {"metadata": sent.body["metadata"] | {"namespace": namespace}}
            answer = self._cluster.transport.dry_run_create(served.url(namespace), elsewhere)
            if answer.ok or answer.status == 409:
                return record._replace(dry_run={})
            if not (answer.status == 400 or any(cause.field for cause in causes_of(answer))):
                return record
        may_not_ask = any(permissions.are_lacking(answer, verb, served, record.ref) for verb in ("patch", "create"))
        lacks_values = ENCRYPTED in scalars(record.declared) or requires_an_unknown_value(answer, record.declared)
        if may_not_ask or lacks_values or answer.status == 404:
            return record
        return record._replace(refusal=Refusal(Outcome.REJECTED, answer.message))


def _was_only_applied(record: Record) -> bool:
    """On the server, as it will be next time. No default is then in doubt, and the dry-run is of the real request."""
    is_applied_next = record.deploy.server_side or not record.deploy.options
    return record.metadata.was_only_applied and is_applied_next


def _failed(record: Record, error: str) -> Observed:
    return Observed(record._replace(error=error))
