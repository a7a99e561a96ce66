"""An item of an inventory as one line of JSON. A key is left out where it has no value."""

import orjson

from kdrift_nb.model.inventory import InventoryItem, ManagerSummary, StoredRevision
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import of_type


def encode_item(item: InventoryItem) -> bytes:
    gvk, namespace, name = item.ref
    line = item._asdict() | {"ref": [gvk.api_version, gvk.kind, namespace, name]}
    return orjson.dumps({key: value for key, value in line.items() if value}, default=list)


def decode_item(text: bytes) -> InventoryItem:
    """Raises TypeError or ValueError unless every part has its type."""
    line = orjson.loads(text)
    api_version, kind, namespace, name = (of_type(str, part) for part in line["ref"])
    return InventoryItem(
        ref=Ref(Gvk.of(api_version, kind), namespace, name),
        created_at=of_type(str | None, line.get("created_at")),
        writers=tuple(_writer(*writer) for writer in line.get("writers", ())),
        owner=of_type(str | None, line.get("owner")),
        marks={tool: of_type(str, release) for tool, release in line.get("marks", {}).items()},
        is_hook=bool(line.get("is_hook")),
        is_add_on=bool(line.get("is_add_on")),
        revision=_revision(*line["revision"]) if "revision" in line else None,
        uid=of_type(str | None, line.get("uid")),
        version=of_type(str | None, line.get("version")),
    )


def _writer(name: str, time: str | None, weight: int, wrote_status: bool = False) -> ManagerSummary:
    return ManagerSummary(of_type(str, name), of_type(str | None, time), of_type(int, weight), bool(wrote_status))


def _revision(release: str, number: int, is_installed: bool) -> StoredRevision:
    return StoredRevision(of_type(str, release), of_type(int, number), bool(is_installed))
