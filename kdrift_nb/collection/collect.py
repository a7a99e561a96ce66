"""One look at a cluster: load the sources, dry-run and probe each live object, follow the consequences, and redact."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from kdrift_nb.cluster.access import ClusterAccess
from kdrift_nb.cluster.discovery import fetch_schemas
from kdrift_nb.cluster.kubeconfig import Context
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.collection.consequences import follow_consequences
from kdrift_nb.collection.live import list_where_cheaper
from kdrift_nb.collection.observe import Observer, Places
from kdrift_nb.collection.reader import ClusterReader
from kdrift_nb.collection.redact import Unredacted, redacted_contents
from kdrift_nb.collection.reuse import Reuse, read_conditions
from kdrift_nb.collection.targets import Target, plan_targets
from kdrift_nb.collection.workers import consume_in_parallel, workers
from kdrift_nb.io.progress import progress_bar
from kdrift_nb.io.runtime import garbage_collection_paused
from kdrift_nb.model.inventory_items import Inventory
from kdrift_nb.model.paths import FieldPath
from kdrift_nb.redaction.digests import Digester
from kdrift_nb.snapshot.contents import Collected
from kdrift_nb.sources.base import Loaded, Reader, Source
from kdrift_nb.sources.sops import without_cipher_text

_log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Options:
    """Those of `kd.collect`, once they are checked."""

    schema: str
    compare: str
    timeout: float
    concurrency: int
    patterns: tuple[FieldPath, ...]
    digest_key: str | bytes | None
    progress: bool


@garbage_collection_paused()
def take_look(sources: tuple[Source, ...], chosen: Context, options: Options, previous: Collected | None) -> Collected:
    schema, concurrency, patterns = options.schema, options.concurrency, options.patterns
    taken_at = datetime.now(UTC)
    transport = Transport(chosen, options.timeout, concurrency)
    with workers(transport, concurrency) as pool, progress_bar(options.progress) as draw:
        cluster = ClusterAccess(chosen, transport)
        reader = ClusterReader(cluster, schema, pool, options.timeout, concurrency, draw)
        loaded = _load(sources, reader)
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
            report = partial(draw, "Auditing")
            found = consume_in_parallel(observe, targets, pool, concurrency, report, lambda target: target.is_bulky)
            return dict(zip(keys, found, strict=True))

        observer = Observer(cluster, schemas, schema_errors, listed, options.compare, reuse, places)
        by_key = observed_by(observer, plan.targets)
        if dropped := observer.pruning.dropped_members(by_key):  # Only the live objects told of these.
            served = {target.served for target in dropped if target.served}
            kinds |= {one.gvk for one in served}
            schemas = schemas.joined(fetch_schemas(transport, served, schema)[0])
            by_key |= observed_by(Observer(cluster, schemas, {}, {}, options.compare, reuse, places), dropped)
        schemas = follow_consequences(by_key, schemas, cluster, pool)
        observed = [by_key[key] for key in sorted(by_key)]
        credentials = [*transport.secrets(), *reader.other_credentials, options.digest_key]
        contents = redacted_contents(observed, plan, schemas, patterns, digester, credentials, inventory)
        contents = replace(contents, cluster=identifying.result(), plurals=cluster.plurals(kinds))
        return Collected(chosen.name, cluster.version, taken_at, contents)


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
