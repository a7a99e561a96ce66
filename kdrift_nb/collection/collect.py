"""`collect`: load the sources, read the live objects, dry-run and probe them, and redact."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

from kdrift_nb.cluster.access import ClusterAccess
from kdrift_nb.cluster.api_client import context_of_client
from kdrift_nb.cluster.discovery import fetch_schemas
from kdrift_nb.cluster.kubeconfig import Context, choose_context
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.collection.live import list_where_cheaper
from kdrift_nb.collection.observe import Observer, Places
from kdrift_nb.collection.reader import ClusterReader
from kdrift_nb.collection.redact import Unredacted, redacted_contents
from kdrift_nb.collection.reuse import Reuse, read_conditions
from kdrift_nb.collection.targets import Target, plan_targets
from kdrift_nb.collection.workers import consume_in_parallel, workers
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import FilePath
from kdrift_nb.io.progress import progress_bar
from kdrift_nb.io.runtime import garbage_collection_paused
from kdrift_nb.model.inventory_items import Inventory
from kdrift_nb.model.paths import FieldPath, parse_path
from kdrift_nb.redaction.digests import Digester
from kdrift_nb.snapshot.archive import load
from kdrift_nb.snapshot.provenance import Provenance, remember
from kdrift_nb.snapshot.snapshot import Snapshot
from kdrift_nb.sources.base import Loaded, Reader, Source, optional_text
from kdrift_nb.sources.sops import without_cipher_text

_log = logging.getLogger(__name__)


def collect(
    *sources: Source,
    context: str | None = None,
    kubeconfig: FilePath | None = None,
    schema: Literal["auto", "v3", "legacy"] = "auto",
    compare: Literal["auto", "server", "local"] = "auto",
    timeout: float = 30,
    concurrency: int = 32,
    sensitive_fields: Iterable[str] = (),
    digest_key: str | bytes | None = None,
    progress: bool = True,
    client: Any = None,
    previous: Snapshot | FilePath | None = None,
) -> Snapshot:
    """Reads the sources' objects from a cluster and dry-runs them. It never writes, and it keeps no secret.

    Parameters
    ----------
    context, kubeconfig : as for kubectl. The context's namespace is the default one.
    schema : "auto" falls back from OpenAPI v3 to CRDs and OpenAPI v2 on a 404; "v3" never does; "legacy" always.
    compare : with no dry-run to be had, "auto" compares locally and "server" gives an error. "local" sends none.
    timeout : seconds to wait for each whole reply.
    concurrency : requests in flight.
    sensitive_fields : paths whose values are secret, wherever else they appear.
    digest_key : makes secrets comparable between processes. Keep it as you keep the secrets.
    client : a `kubernetes.client.ApiClient` whose server and credentials to use, in place of a kubeconfig.
    previous : an earlier snapshot, or its file. Those of its dry-runs that still hold are not sent again.

    >>> import kdrift_nb as kd
    >>> kd.collect(kd.manifests("deploy/"), kd.helm("shop"), kubeconfig="absent")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    kdrift_nb.errors.KdriftError: Cannot read ...
    """
    check_sources(sources)
    _check_options(schema, compare, timeout, concurrency, digest_key)
    patterns = tuple(map(parse_path, texts(sensitive_fields, "sensitive_fields")))
    if client is not None and (context or kubeconfig):
        raise KdriftError("Give a client, or a context and a kubeconfig, but not both.")
    options = _Options(schema, compare, timeout, concurrency, patterns, digest_key, progress)
    return _collect_from(sources, kubeconfig, optional_text(context, "context"), client, options, _opened(previous))


def _opened(previous: Snapshot | FilePath | None) -> Snapshot | None:
    if not isinstance(previous, Snapshot | str | os.PathLike | None):
        raise KdriftError(
            f"previous is a Snapshot or its file, not a {type(previous).__name__}. An audit has .snapshot."
        )
    return load(previous) if isinstance(previous, str | os.PathLike) else previous


@dataclass(frozen=True, repr=False)
class _Options:
    schema: str
    compare: str
    timeout: float
    concurrency: int
    patterns: tuple[FieldPath, ...]
    digest_key: str | bytes | None
    progress: bool


def _collect_from(
    sources: tuple[Source, ...],
    kubeconfig: FilePath | None,
    context: str | None,
    client: Any,
    options: _Options,
    previous: Snapshot | None,
) -> Snapshot:
    chosen = choose_context(kubeconfig, context) if client is None else context_of_client(client)
    # By its name, so that a later `kubectl config use-context` does not lead to another cluster.
    same_context = chosen.name if chosen.files else None
    again = partial(_collect_from, sources, kubeconfig, same_context, client, replace(options, progress=False))
    return remember(_collect(sources, chosen, options, previous), Provenance(again))


def _collect(sources: tuple[Source, ...], chosen: Context, options: _Options, previous: Snapshot | None) -> Snapshot:
    schema, concurrency, patterns = options.schema, options.concurrency, options.patterns
    taken_at = datetime.now(UTC)
    transport = Transport(chosen, options.timeout, concurrency)
    with workers(transport, concurrency) as pool, progress_bar(options.progress) as report, garbage_collection_paused():
        cluster = ClusterAccess(chosen, transport)
        loaded = _load(sources, ClusterReader(cluster, schema, pool))
        plan, inventory = plan_targets(loaded, cluster.discovery, chosen.namespace), _joined(loaded.inventories)
        del loaded  # Each object is freed once it is observed.
        kinds = {target.served.gvk for target in plan.targets if target.served}
        if inventory:
            kinds |= {item.ref.gvk for item in inventory.items}
        _log.debug("The sources name %d resources.", len(plan.targets))

        fetching = pool.submit(fetch_schemas, transport, plan.kinds_to_compare, schema)
        reading = pool.submit(read_conditions, cluster, () if options.compare == "local" else plan.kinds_to_compare)
        identifying = pool.submit(cluster.identity)
        digester = Digester(options.digest_key)
        listed = list_where_cheaper(transport, pool, plan.refs_to_list)
        schemas, schema_errors = fetching.result()
        reuse = Reuse(
            cluster, reading.result().with_schemas(schemas), previous.contents if previous else None, digester
        )
        places = Places(plan.targets)

        def observed_by(observer: Observer, targets: list[Target]) -> dict[str, Unredacted]:
            def observe(target: Target) -> Unredacted:
                return Unredacted.of(observer.observe(target), target, schemas, patterns, plan.found_secrets)

            keys = [str(target.record.ref) for target in targets]
            found = consume_in_parallel(observe, targets, pool, concurrency, report, lambda target: target.is_bulky)
            return dict(zip(keys, found, strict=True))

        observer = Observer(cluster, schemas, schema_errors, listed, options.compare, reuse, places)
        by_key = observed_by(observer, plan.targets)
        if dropped := observer.pruning.dropped_members(by_key):  # Only the live objects told of these.
            served = {target.served for target in dropped if target.served}
            kinds |= {one.gvk for one in served}
            schemas = schemas.joined(fetch_schemas(transport, served, schema)[0])
            by_key |= observed_by(Observer(cluster, schemas, {}, {}, options.compare, reuse, places), dropped)
        observed = [by_key[key] for key in sorted(by_key)]
        credentials = [*transport.secrets(), options.digest_key]
        contents = redacted_contents(observed, plan, schemas, patterns, digester, credentials)
        contents = replace(contents, cluster=identifying.result(), inventory=inventory, plurals=cluster.plurals(kinds))
        return Snapshot(chosen.name, cluster.version, taken_at, contents)


def _joined(inventories: Sequence[Inventory]) -> Inventory | None:
    items = {str(item.ref): item for inventory in inventories for item in inventory.items}
    namespaces = sorted({namespace for inventory in inventories for namespace in inventory.namespaces})
    return Inventory(tuple(items[key] for key in sorted(items)), tuple(namespaces)) if inventories else None


def _load(sources: Iterable[Source], reader: Reader) -> Loaded:
    parts = []
    for source in sources:
        loaded = without_cipher_text(source.load(reader))
        if not (loaded.objects or loaded.unchecked or loaded.inventories):
            loaded = Loaded.joined([loaded, source.when_empty(reader)])
        parts.append(loaded if source.enable_resources else loaded.only_listed())
    return Loaded.joined(parts)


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
