"""The judgement on one leaf."""

from typing import NamedTuple

from kdrift_nb.analysis.leaf import Leaf
from kdrift_nb.model.managed_fields import Manager
from kdrift_nb.model.placeholders import PLACEHOLDERS
from kdrift_nb.model.vocabulary import Change, Ignored, Origin


class Finding(NamedTuple):
    leaf: Leaf
    change: Change
    manager: Manager | None
    why: str | None = None  # The rule that decided. Only a difference has one.
    ignored: Ignored | None = None
    origin: Origin | None = None
    is_written: bool = False  # The deployer's next apply would write it.
    skipped_because: str | None = None  # Why the deployer's next apply leaves a field that it should write.
    is_refreshed_edit: bool = False  # A refresh has overwritten the declared value, so what an apply does is not known.
    user: str | None = None  # Who wrote it, by an audit log.
    written_at: str | None = None

    @property
    def is_drift(self) -> bool:
        return self.change is not Change.SAME and self.ignored is None

    @property
    def is_known_write(self) -> bool:
        """The next apply writes it, and the value is known before then."""
        return self.is_written and self.leaf.declared not in PLACEHOLDERS
