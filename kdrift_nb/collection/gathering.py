"""Takes every target through listing, observation and redaction, on a pool of threads."""

from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import orjson

from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.openapi import fetch_schemas
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.collection import listing
from kdrift_nb.collection.observer import Observer
from kdrift_nb.collection.targets import Target
from kdrift_nb.io import limits
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.paths import Path
from kdrift_nb.model.records import Intent, Record
from kdrift_nb.redaction import secret_objects as secret_kind
from kdrift_nb.redaction.redactor import Redactor
from kdrift_nb.schema.convert import Schemas
from kdrift_nb.snapshot import codec as record_lines


@dataclass(slots=True)
class _Seen:
    """A record that is not redacted yet."""

    gvk: Gvk
    line: bytes
    patterns: tuple[Path, ...]
    secrets: list[Any]  # To look for in every record.
    as_written: list[Any]
    needs_redaction: bool


@dataclass
class Gathering:
    transport: Transport
    pool: ThreadPoolExecutor
    concurrency: int
    observer: Observer
    redactor: Redactor
    patterns: tuple[Path, ...]

    def gather(
        self, targets: list[Target], mode: str, report: Callable[[int, int], None]
    ) -> tuple[tuple[bytes, ...], Schemas]:
        by_kind: dict[Served, list[Ref]] = defaultdict(list)
        for target in targets:
            if target.served:
                by_kind[target.served].append(target.record.ref)
        compared = {target.served for target in targets if target.served and target.record.intent is Intent.DECLARED}
        fetching = self.pool.submit(fetch_schemas, self.transport, compared, mode)
        listed = self._list(by_kind)
        schemas, failures = fetching.result()
        nodes = {gvk: schemas.root(gvk) for gvk in {target.record.ref.gvk for target in targets}}

        def observe(target: Target) -> _Seen:
            record = target.record
            if record.intent is Intent.DECLARED and record.ref.gvk in failures:
                record.error = failures[record.ref.gvk]
            else:
                self.observer.observe(target, nodes[record.ref.gvk], listed.pop(record.ref, None))
            return self._seen(target, schemas)

        seen = self._in_turn(observe, targets, report)
        self.redactor.finder.add(item.secrets for item in seen)
        lines = tuple(self._redacted(item, schemas) for item in seen)
        return lines, Schemas(schemas.kinds, self.redactor.redact_schema(schemas.definitions))

    def _in_turn(
        self, observe: Callable[[Target], _Seen], targets: list[Target], report: Callable[[int, int], None]
    ) -> list[_Seen]:
        """A future for each object would wake this thread for each, at a tenth of the client's time."""
        waiting, total = deque(enumerate(targets)), len(targets)
        targets.clear()  # So that each object is freed once it is text.
        done: dict[int, _Seen] = {}

        def work() -> None:
            while waiting:
                try:
                    position, target = waiting.popleft()
                except IndexError:
                    return
                done[position] = observe(target)

        running = {self.pool.submit(work) for _ in range(min(self.concurrency, total))}
        try:
            while running:
                finished, running = wait(running, timeout=0.1, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                report(len(done), total)
        finally:
            waiting.clear()
        return [done[position] for position in range(total)]

    def _list(self, by_kind: dict[Served, list[Ref]]) -> dict[Ref, listing.Listed]:
        listed: dict[Ref, listing.Listed] = {}
        for found in self.pool.map(lambda item: listing.across_cluster(self.transport, *item), by_kind.items()):
            listed |= found
        rest = [
            (served, group)
            for served, refs in by_kind.items()
            for group in listing.namespaces_to_list(ref for ref in refs if ref not in listed)
        ]
        for found in self.pool.map(lambda item: listing.in_namespace(self.transport, *item), rest):
            listed |= found
        return listed

    def _seen(self, target: Target, schemas: Schemas) -> _Seen:
        record, gvk = target.record, target.record.ref.gvk
        patterns = self.patterns + target.sensitive
        try:
            line = record_lines.encode(record)
            secrets = self.redactor.secrets_in(record, schemas.root(gvk), patterns)
        except (orjson.JSONEncodeError, RecursionError):
            record.error = f"The live object's nesting is deeper than the limit of {limits.DEPTH} levels."
            record = Record(record.ref, record.declared_in, error=record.error)
            line, secrets = record_lines.encode(record), []
        if record.error:  # Nothing is compared, so nothing is kept.
            line = record_lines.encode(
                Record(record.ref, record.declared_in, record.intent, record.deploy, error=record.error)
            )
        has_message = bool(record.error or record.refusal)
        as_written = [*secrets, *(secret_kind.values_of(target.body) if gvk.is_secret else ())] if has_message else []
        return _Seen(gvk, line, patterns, secrets, as_written, bool(gvk.is_secret or secrets or has_message))

    def _redacted(self, seen: _Seen, schemas: Schemas) -> bytes:
        if not seen.needs_redaction and not self.redactor.finder.may_be_in(seen.line):
            return seen.line
        record = record_lines.decode(seen.line)
        self.redactor.redact(record, schemas.root(seen.gvk), seen.patterns, seen.as_written)
        return record_lines.encode(record)
