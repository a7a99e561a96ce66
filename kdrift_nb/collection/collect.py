"""`collect`: load the sources, read live, dry-run, redact."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any, Literal

from kdrift_nb.cluster.discovery import Discovery
from kdrift_nb.cluster.kubeconfig import choose_context
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.collection.gathering import Gathering
from kdrift_nb.collection.observer import Observer
from kdrift_nb.collection.reader import ClusterReader
from kdrift_nb.collection.targets import place
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import FilePath
from kdrift_nb.io.garbage_collection import garbage_collection_paused
from kdrift_nb.io.progress import progress_bar
from kdrift_nb.model.paths import parse_path, print_path
from kdrift_nb.model.records import Intent
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction.redactor import Redactor
from kdrift_nb.snapshot.snapshot import Snapshot
from kdrift_nb.sources.base import Loaded, Source, optional_text


def collect(
    *sources: Source,
    context: str | None = None,
    kubeconfig: FilePath | None = None,
    schema: Literal["auto", "v3", "legacy"] = "auto",
    compare: Literal["auto", "server", "local"] = "auto",
    timeout: float = 30,
    concurrency: int = 16,
    sensitive_fields: Iterable[str] = (),
    digest_key: str | bytes | None = None,
    progress: bool = True,
) -> Snapshot:
    """Reads the sources' objects from a cluster and dry-runs them. It never writes, and it keeps no secret.

    Parameters
    ----------
    context, kubeconfig : as for kubectl. The context's namespace is the default one.
    schema : "auto" falls back from OpenAPI v3 to CRDs and OpenAPI v2 on a 404; "v3" never does; "legacy" always.
    compare : where the server gives no dry-run, "auto" compares locally and "server" errs. "local" sends none.
    timeout : seconds to wait for each answer.
    concurrency : requests in flight.
    sensitive_fields : paths whose values are secret, wherever else they appear.
    digest_key : makes the secrets of two snapshots comparable. Keep it as you keep the secrets.
    """
    check_sources(sources)
    _check_options(schema, compare, timeout, concurrency, digest_key)
    patterns = tuple(map(parse_path, texts(sensitive_fields, "sensitive_fields")))
    chosen = choose_context(kubeconfig, optional_text(context, "context"))
    taken_at = datetime.now(UTC)
    transport = Transport(chosen, timeout, concurrency)
    with _workers(transport, concurrency) as pool, progress_bar(progress) as report, garbage_collection_paused():
        version = str(transport.version().body.get("gitVersion", "unknown"))
        discovery = Discovery(transport)
        loaded = _load(sources, ClusterReader(chosen, transport, discovery))
        targets, duplicates = place(loaded.objects, discovery, chosen.namespace)
        loaded.objects.clear()
        redactor = Redactor(digest_key)
        redactor.finder.add(loaded.secrets)
        gathering = Gathering(transport, pool, concurrency, Observer(transport, discovery, compare), redactor, patterns)
        lines, schemas = gathering.gather(targets, schema, report)
    for pattern in sorted(set(patterns) - redactor.matched, key=print_path):
        loaded.warn(Code.UNUSED_RULE, f"sensitive_fields: {print_path(pattern)} matches no field, so it hides nothing.")
    notices = [notice._replace(message=redactor.finder.scrub(notice.message)) for notice in loaded.notices]
    return Snapshot(chosen.name, version, taken_at, lines, schemas, (*notices, *duplicates), redactor.key_id)


def check_sources(sources: tuple[Any, ...]) -> None:
    if not sources or not all(isinstance(source, Source) for source in sources):
        raise KdriftError(
            'Give one or more sources, each on its own: kd.manifests("deploy/"), kd.helm("shop") and so on.'
        )


def _check_options(schema: str, compare: str, timeout: float, concurrency: int, digest_key: object) -> None:
    if schema not in ("auto", "v3", "legacy"):
        raise KdriftError(f"schema is 'auto', 'v3' or 'legacy', not {schema!r}.")
    if compare not in ("auto", "server", "local"):
        raise KdriftError(f"compare is 'auto', 'server' or 'local', not {compare!r}.")
    if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
        raise KdriftError(f"timeout is a number of seconds above 0, not {timeout!r}.")
    if not isinstance(concurrency, int) or concurrency < 1:
        raise KdriftError(f"concurrency is a whole number from 1 up, not {concurrency!r}.")
    if digest_key is not None and not (isinstance(digest_key, str | bytes) and digest_key):
        raise KdriftError("digest_key is text or bytes, and not empty. Leave it out for a random key.")


@contextlib.contextmanager
def _workers(transport: Transport, count: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(count, thread_name_prefix="kdrift")
    try:
        yield pool
    finally:  # After an interrupt too: closing wakes the threads that wait for an answer or a retry.
        pool.shutdown(wait=False, cancel_futures=True)
        transport.close()


def _load(sources: Iterable[Source], reader: ClusterReader) -> Loaded:
    everything = Loaded()
    for source in sources:
        loaded = source.load(reader)
        for desired in loaded.objects if not source.enable_resources else ():
            desired.intent = Intent.LISTED
        everything.objects += loaded.objects
        everything.notices += loaded.notices
        everything.secrets += loaded.secrets
    return everything
