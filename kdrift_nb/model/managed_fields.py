"""The entries of an object's managedFields."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from kdrift_nb.model.values import Json, dig

# The server's name for whoever wrote an object while it kept no managedFields. The first apply brings this entry.
UNRECORDED = "before-first-apply"


class Manager(NamedTuple):
    """One entry: a field manager, and the fields that it owns."""

    name: str
    is_apply: bool  # It wrote by server-side apply.
    subresource: str
    time: str | None
    api_version: str | None
    fields: Json  # The fieldsV1 tree.
    wrote_status: bool = False  # For a kind with no status subresource too.
    is_deployer: bool = False  # Decided by the analysis, and not stored.

    @classmethod
    def of(cls, entry: Json) -> Self:
        """From an entry as the server gives it. An audit does not look at status."""
        fields = {key: tree for key, tree in (entry.get("fieldsV1") or {}).items() if key != "f:status"}
        return cls(
            name=entry.get("manager") or "unknown",
            is_apply=entry.get("operation") == "Apply",
            subresource=entry.get("subresource") or "",
            time=entry.get("time"),
            api_version=entry.get("apiVersion"),
            fields=fields,
            wrote_status=bool(dig(entry, "fieldsV1", "f:status")),
        )

    def owns_annotation(self, key: str) -> bool:
        return dig(self.fields, "f:metadata", "f:annotations", f"f:{key}") is not None


def status_writers(managers: Iterable[Manager]) -> set[str]:
    """Their names. A write to the status subresource has an entry of its own, beside the manager's ordinary one."""
    return {manager.name for manager in managers if manager.wrote_status or manager.subresource == "status"}
