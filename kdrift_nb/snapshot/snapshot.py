"""What one collection saw: immutable, and already redacted."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from kdrift_nb.io.files import FilePath
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.snapshot.contents import Contents

if TYPE_CHECKING:
    from kdrift_nb.api.audit import Audit


@dataclass(frozen=True, repr=False, eq=False)
class Snapshot:
    """Made by `collect` and `load`. Auditing it needs no cluster.

    >>> import kdrift_nb as kd
    >>> kd.demo().context
    'sandbox'
    """

    context: str
    server_version: str
    taken_at: datetime
    contents: Contents  # Not public: it changes between releases.

    def audit(self, rules: Rules | None = None, *, log: Any = None) -> "Audit":
        """Judges every resource under these rules. With `log`, from `kd.audit_log`, it names who wrote each difference.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit(kd.Rules(computed_fields=["spec.replicas"])).status
        'drifted'
        """
        from kdrift_nb.api.audit import Audit

        return Audit(self, rules, log=log)

    def save(self, path: FilePath) -> None:
        """Writes a file for `load`, atomically, that only its owner can read.

        >>> import kdrift_nb as kd
        >>> kd.demo().save("shop.kdrift")
        """
        from kdrift_nb.snapshot.archive import save

        save(self, path)

    def __repr__(self) -> str:
        return (
            f"Snapshot of {self.context!r} (Kubernetes {self.server_version}), {len(self.contents.lines):,} resources, "
            f"taken {self.taken_at:%Y-%m-%d %H:%M:%S} UTC. Call .audit() for the verdict."
        )

    def _repr_html_(self) -> str:
        from kdrift_nb.render.html import plain

        return plain(repr(self))
