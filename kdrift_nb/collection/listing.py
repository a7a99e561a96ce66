"""Reads many objects of one kind by LIST, where that costs less than a GET for each."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import orjson

from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.values import compact_json

_FEW = 6  # Fewer objects than this are read by GET.
_WASTE = 10  # A LIST may bring this many objects for each one that is wanted.


class Listed(NamedTuple):
    text: bytes | None = None  # The object as JSON, which takes less memory while it waits. None is absent.
    warnings: tuple[str, ...] = ()
    error: str | None = None


def list_where_cheaper(
    transport: Transport, pool: ThreadPoolExecutor, wanted: dict[Served, list[Ref]]
) -> dict[Ref, Listed]:
    """Lists a kind across the cluster, or else in single namespaces. What it leaves out is to be read by GET."""
    listed: dict[Ref, Listed] = {}
    spread = {served: refs for served, refs in wanted.items() if len(refs) >= _FEW and len(_by_namespace(refs)) > 2}
    for future in [pool.submit(_list, transport, served, "", refs) for served, refs in spread.items()]:
        listed |= future.result()
    futures = []
    for served, refs in wanted.items():
        for namespace, group in _by_namespace(ref for ref in refs if ref not in listed).items():
            if len(group) >= _FEW:
                futures.append(pool.submit(_list, transport, served, namespace, group))
    for future in futures:
        listed |= future.result()
    return listed


def _by_namespace(refs: Iterable[Ref]) -> dict[str, list[Ref]]:
    found = defaultdict(list)
    for ref in refs:
        found[ref.namespace].append(ref)
    return found


def _list(transport: Transport, served: Served, namespace: str, refs: list[Ref]) -> dict[Ref, Listed]:
    """What the LIST settled. Only a whole one shows that an object is absent."""
    wanted, budget = set(refs), _WASTE * len(refs)
    found: dict[Ref, Listed] = {}
    seen, warnings = 0, tuple[str, ...]()
    try:
        for page in objects.pages(transport, served, namespace, limit=min(objects.PAGE, budget)):
            if page.restarted:
                found, seen = {}, 0
            warnings = page.warnings
            for item in page.items:
                ref = Ref(served.gvk, item["metadata"].get("namespace", ""), item["metadata"]["name"])
                if ref in wanted:
                    found[ref] = Listed(compact_json(item), warnings)
            seen += len(page.items)
            if page.has_more and (seen + (page.remaining or 1) > budget or len(found) == len(wanted)):
                return found
    except (objects.Refused, orjson.JSONEncodeError):
        return found
    except Unreadable as error:
        return dict.fromkeys(refs, Listed(error=str(error))) | found
    return dict.fromkeys(refs, Listed(None, warnings)) | found
