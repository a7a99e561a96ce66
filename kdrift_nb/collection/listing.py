"""Reads many objects of one kind by LIST, where that costs less than a GET for each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import orjson

from kdrift_nb.cluster import objects
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import Ref

_FEW = 6  # Fewer objects than this are read by GET.
_WASTE = 10  # A LIST may bring this many objects for each one that is wanted.


@dataclass(slots=True)
class Listed:
    text: bytes | None = None  # The object as JSON, which takes less memory while it waits. None is absent.
    warnings: tuple[str, ...] = ()
    error: str | None = None


def _by_namespace(refs: Iterable[Ref]) -> dict[str, list[Ref]]:
    found = defaultdict(list)
    for ref in refs:
        found[ref.namespace].append(ref)
    return found


def across_cluster(transport: Transport, served: Served, refs: list[Ref]) -> dict[Ref, Listed]:
    spread = len(refs) >= _FEW and len(_by_namespace(refs)) > 2
    return _list(transport, served, "", refs) if spread else {}


def namespaces_to_list(refs: Iterable[Ref]) -> Iterator[list[Ref]]:
    return (group for group in _by_namespace(refs).values() if len(group) >= _FEW)


def in_namespace(transport: Transport, served: Served, refs: list[Ref]) -> dict[Ref, Listed]:
    return _list(transport, served, refs[0].namespace, refs)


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
                    found[ref] = Listed(bytes(memoryview(orjson.dumps(item))), warnings)
            seen += len(page.items)
            if page.has_more and (seen + (page.remaining or 1) > budget or len(found) == len(wanted)):
                return found
    except (objects.Refused, orjson.JSONEncodeError):
        return found
    except Unreadable as error:
        return dict.fromkeys(refs, Listed(error=str(error))) | found
    return dict.fromkeys(refs, Listed(None, warnings)) | found
