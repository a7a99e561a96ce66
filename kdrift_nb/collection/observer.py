"""Reads one object and its dry-run, both of one resourceVersion."""

from collections import Counter

import orjson

from kdrift_nb.analysis.classify import Comparison
from kdrift_nb.analysis.edits import edits_for, patch
from kdrift_nb.analysis.managers import read_managers
from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Discovery, Served
from kdrift_nb.cluster.transport import TRIES, Answer, Transport
from kdrift_nb.collection.bodies import to_send
from kdrift_nb.collection.listing import Listed
from kdrift_nb.collection.permissions import Rights
from kdrift_nb.collection.replacement import impact_facts as stakes
from kdrift_nb.collection.replacement.probes import Prober
from kdrift_nb.collection.targets import Target, as_declared, comparable, stripped
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io import limits
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.paths import Trail
from kdrift_nb.model.records import Intent, Outcome, Record, Refusal
from kdrift_nb.model.values import UNKNOWN, Json, dig
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.model import Node

_GIVE_UP_AFTER = 24  # Lasting faults in a row on one kind, after which its other objects are not tried.
_ENTRY_KEYS = ("manager", "operation", "subresource", "time", "fieldsV1")


class Observer:
    def __init__(self, transport: Transport, discovery: Discovery, compare: str) -> None:
        self._transport = transport
        self._discovery = discovery
        self._compare = compare
        self._rights = Rights(transport)
        self._faults: Counter[Served] = Counter()
        self._last_fault: dict[Served, str] = {}

    def observe(self, target: Target, node: Node, listed: Listed | None) -> None:
        """Fills in the target's record."""
        record, served = target.record, target.served
        if served is None:
            return
        try:
            if listed and listed.error:
                record.error = listed.error
            elif self._faults[served] >= _GIVE_UP_AFTER:
                record.error = f"Not tried, as requests for this kind keep failing. {self._last_fault[served]}"
            else:
                self._observe(target, served, node, listed)
                self._faults[served] = 0
        except objects.Refused as error:
            record.error = str(error)
        except Unreadable as error:
            record.error = self._last_fault[served] = str(error)
            self._faults[served] += 1
        except (orjson.JSONEncodeError, RecursionError):
            record.error = f"The live object's nesting is deeper than the limit of {limits.DEPTH} levels."

    def _read(self, record: Record, served: Served) -> Json | None:
        live, record.deprecations = objects.get(self._transport, served, record.ref.namespace, record.ref.name)
        return live

    def _observe(self, target: Target, served: Served, node: Node, listed: Listed | None) -> None:
        record = target.record
        if listed:
            live, record.deprecations = orjson.loads(listed.text or b"null"), listed.warnings
        else:
            live = self._read(record, served)
        _take_live(record, live)
        if record.intent is not Intent.DECLARED:
            return
        if self._compare != "local":
            live, answer, body = self._dry_run(target, served, node, live)
            if answer.ok:
                record.dry_run = stripped(answer.body) if live else {}  # A create's answer differs on every run.
                if not live or not (removal := self._refused_removal(record, served, node)):
                    return
                record.dry_run, answer = None, removal
            self._refused(record, served, node, live, answer, body)
        if live and not record.error:
            record.at_stake = stakes.gather(self._transport, self._discovery, record, node)

    def _dry_run(
        self, target: Target, served: Served, node: Node, live: Json | None
    ) -> tuple[Json | None, Answer, Json]:
        record = target.record
        for attempt in range(TRIES):
            body = to_send(target.body, record.deploy.tool, live, node)
            manager = read_managers(record, node)[1].name or "kdrift-nb"
            answer = self._transport.dry_run_apply(served.url(*record.ref[1:]), body, manager)
            if answer.ok and not isinstance(answer.body.get("metadata"), dict):
                raise Unreadable("The answer to its dry-run is not an object.")
            if answer.ok and _version(answer.body if answer.status == 200 else None) == _version(live):
                return live, answer, body
            if not answer.ok and (answer.status == 403 or live is None) and answer.status != 409:
                return live, answer, body
            before, live = live, self._read(record, served)
            _take_live(record, live)
            # An object whose status changes all the time never holds still, but the rest of it does.
            is_steady = before and live and stripped(before) == stripped(live)
            if is_steady and (answer.status != 409 if not answer.ok else answer.status == 200 and attempt):
                return live, answer, body
        if not answer.ok:
            return live, answer, body
        raise objects.Refused(f"It changed between its read and its dry-run {TRIES} times in a row.")

    def _refused_removal(self, record: Record, served: Served, node: Node) -> Answer | None:
        """The dry-run keeps what a deployer that patches would remove, and the server may refuse just that."""
        before, now = record.previous or record.applied, record.declared or {}
        if before is None or all(value == now.get(key) for key, value in before.items() if key != "metadata"):
            return None
        comparison = Comparison(record, node, Rules(), Trail())
        written = [finding for finding in comparison.findings if finding.applies and finding.leaf.declared != UNKNOWN]
        if not any(finding.leaf.dry_run == finding.leaf.live for finding in written):
            return None
        operations = patch(comparison, edits_for(comparison, written))
        answer = self._transport.dry_run_patch(served.url(*record.ref[1:]), operations)
        return None if answer.ok else answer

    def _refused(
        self, record: Record, served: Served, node: Node, live: Json | None, answer: Answer, body: Json
    ) -> None:
        lacks_rights = self._rights.are_lacking(answer, "patch", served, record.ref) or (
            live is None and self._rights.are_lacking(answer, "create", served, record.ref)
        )
        if live is None:  # It is missing whatever the server says, and its namespace may be yet to come.
            if not lacks_rights and answer.status != 404:
                record.refusal = Refusal(Outcome.REJECTED, answer.message)
        elif self._compare == "server":
            record.error = f'The server gave no dry-run, and compare="server" rules out the local comparison. {answer}'
        elif lacks_rights:
            record.refusal = Refusal(
                Outcome.FORBIDDEN, f"Compared locally, since a dry-run needs patch: {answer.message}"
            )
        else:
            record.refusal = Prober(self._transport, self._rights, served, record, node, live).explain(answer, body)


def _version(live: Json | None) -> str | None:
    return None if live is None else str(live["metadata"].get("resourceVersion"))


def _take_live(record: Record, live: Json | None) -> None:
    record.live, record.managed, record.applied = None, [], None
    if live is None:
        return
    metadata = live["metadata"]
    if record.intent is not Intent.DECLARED:
        policy = {
            key: value for key, value in (metadata.get("annotations") or {}).items() if key == "helm.sh/resource-policy"
        }
        record.live = {"metadata": {"annotations": policy}}
        return
    record.live = stripped(live)
    for entry in metadata.get("managedFields") or ():
        (entry.get("fieldsV1") or {}).pop("f:status", None)
        record.managed.append({key: entry[key] for key in _ENTRY_KEYS if key in entry})
    if text := dig(metadata, "annotations", LAST_APPLIED):
        try:
            [(applied, _)] = parse_documents(text.encode(), LAST_APPLIED)
            record.applied = comparable(as_declared(applied, record.ref), record.ref)
        except (KdriftError, ValueError, TypeError, KeyError, AttributeError):
            record.applied = None  # Anybody can write the annotation. A broken one tells nothing.
