"""Judges each leaf of one live object: does it differ, is that drift, and where did it come from."""

from dataclasses import dataclass
from typing import Any

from kdrift_nb.analysis import walk
from kdrift_nb.analysis.bookkeeping import is_stamp
from kdrift_nb.analysis.managers import CLIENT_SIDE, CONTROL_PLANE, Entry, is_person, read_managers
from kdrift_nb.analysis.walk import Leaf
from kdrift_nb.model.paths import Path, Trail
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import UNKNOWN
from kdrift_nb.model.vocabulary import Change, Ignored, Origin
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.schema.model import OPAQUE, Node, Shape, Zero
from kdrift_nb.schema.spelling import equal
from kdrift_nb.schema.unknown import without_unknown

_NO_VALUE = (None, UNKNOWN)
_SAME = Change.SAME  # Looking a member up takes as long as judging most leaves.
_DELETION = ("metadata", "deletionTimestamp")


@dataclass(slots=True)
class Finding:
    leaf: Leaf
    change: Change
    holder: Entry | None
    ignored: Ignored | None = None
    origin: Origin | None = None
    applies: bool = False  # The deployer's next apply would write it.

    @property
    def is_drift(self) -> bool:
        return self.change is not Change.SAME and self.ignored is None


class Comparison:
    """One live object against its source: by the server's dry-run where the record has one, else locally.

    Without a dry-run, an undeclared field in an atomic list is taken for a default. `doubt_defaults` takes it for a
    change, which suits a caller that can put each change to the server.
    """

    def __init__(self, record: Record, node: Node, rules: Rules, root: Trail, *, doubt_defaults: bool = False) -> None:
        self.record = record
        self.node = node
        self.rules = rules
        self.doubt_defaults = doubt_defaults
        self.on_server = record.dry_run is not None
        self.entries, self.deployer = read_managers(record, node)
        self.declared, self.unknown_fields = without_unknown(record.declared, record.live, node)
        self._root = root
        self._guilty = {path for path, _ in record.refusal.triggers} if record.refusal else set()
        self._hand_applied: set[Path] | None = None
        sides = (self.declared, record.dry_run, record.live, self.deployer.previous)
        self.findings = [self._judge(leaf) for leaf in walk.leaves(sides, node, self.entries, root)]

    def _judge(self, leaf: Leaf) -> Finding:
        declared, live, holders = leaf.declared, leaf.live, leaf.holders
        holder = (holders[0][0] if len(holders) == 1 else self._holder(leaf)) if holders else None
        if type(live) is str and live == (leaf.dry_run if self.on_server else declared) and declared not in _NO_VALUE:
            return Finding(leaf, _SAME, holder)  # Most are.
        if declared is None:
            return self._undeclared(leaf, holder)
        if declared == UNKNOWN:
            change = Change.MISSING if live is None else Change.CHANGED
            return Finding(leaf, change, holder, Ignored.COMPUTED, Origin.SOURCE, applies=True)
        if equal(leaf.dry_run, live, leaf.node) if self.on_server else self._would_store(leaf, holder):
            return Finding(leaf, Change.SAME, holder)
        change = Change.MISSING if live is None else Change.CHANGED
        return self._difference(leaf, change, holder, self._automatic(holder), applies=True)

    @staticmethod
    def _holder(leaf: Leaf) -> Entry:
        """Of several: a declared field is the deployer's, and any other is whoever else's keeps it there."""
        deploys = leaf.declared is not None
        return next((entry for entry, _ in leaf.holders if entry.deploys == deploys), leaf.holders[0][0])

    def _would_store(self, leaf: Leaf, holder: Entry | None) -> bool:
        """Whether the server, given the declared value, would store the live one."""
        if equal(leaf.declared, leaf.live, leaf.node):
            return True
        if leaf.declared:
            return False
        if leaf.live is None:
            if leaf.node.zero is Zero.FILLED and leaf.default and leaf.above & walk.IN_MISSING:
                return False
            # Removing a field takes it from all its managers, so a zero that is still held was never stored.
            if holder and holder.applies and not leaf.above & walk.HELD_WHOLE:
                return True
            return leaf.node.zero is not Zero.KEPT and not self._is_map_value(leaf)
        if leaf.node.zero is not Zero.FILLED:
            return False
        if leaf.default:
            return equal(leaf.default, leaf.live, leaf.node)
        return not leaf.previous and not self._by_person(holder)

    @staticmethod
    def _is_map_value(leaf: Leaf) -> bool:
        return bool(leaf.above & walk.IN_MAP) and leaf.node.shape is not Shape.ANY

    def _undeclared(self, leaf: Leaf, holder: Entry | None) -> Finding:
        live, path = leaf.live, leaf.trail.path
        if live is None:  # Only the dry-run has it.
            ignored = None if leaf.above & walk.IN_MISSING else Ignored.CONTROLLER
            return self._difference(leaf, Change.MISSING, holder, ignored, applies=True)
        kept = self.on_server and equal(leaf.dry_run, live, leaf.node)
        if self.on_server and not kept and leaf.dry_run is not None:
            wanted = self._by_person(holder) or self._was_declared(leaf, holder)
            ignored = self._automatic(holder) if wanted else Ignored.CONTROLLER
            return self._difference(leaf, Change.CHANGED, holder, ignored, applies=True)
        if is_stamp(path) or path == _DELETION:
            return self._difference(leaf, Change.EXTRA, holder, None, applies=False)
        if leaf.default is not None and (kept or not self.on_server) and equal(leaf.default, live, leaf.node):
            return Finding(leaf, Change.SAME, holder)
        if self._removed(leaf, holder, kept):
            return self._difference(leaf, Change.EXTRA, holder, self._automatic(holder), applies=True)
        # With no schema a list only seems atomic, and the server may keep an element that somebody added.
        if leaf.above & walk.IN_DECLARED_LIST and not (leaf.node is OPAQUE and leaf.above & walk.IN_EXTRA_ELEMENT):
            return Finding(leaf, Change.SAME, holder)
        if holder is None or holder.deploys:
            # No apply takes a key that came as stringData out of a Secret's data, and none there is a default.
            if self.record.ref.gvk.is_secret and len(path) == 2 and path[0] == "data":
                return self._difference(leaf, Change.EXTRA, holder, None, applies=False)
            return Finding(leaf, Change.SAME, holder)
        by_hand = self._by_person(holder) and not self._is_default_of_client_side_apply(leaf, holder)
        ignored = self._automatic(holder) if by_hand else Ignored.CONTROLLER
        return self._difference(leaf, Change.EXTRA, holder, ignored, applies=False)

    def _was_declared(self, leaf: Leaf, holder: Entry | None) -> bool:
        if self.deployer.server_side:
            return holder is not None and holder.deploys and holder.applies
        return leaf.previous is not None

    def _removed(self, leaf: Leaf, holder: Entry | None, kept: bool) -> bool:
        """Whether the deployer's next apply would take away a live field that the source does not declare."""
        above = leaf.above
        if not self.deployer.server_side and self.deployer.previous is not None:
            if self.record.ref.gvk.is_secret and leaf.trail.path[0] == "data" and holder is None:
                return False
            if above & walk.IN_DECLARED_LIST and kept:
                return False
            if (leaf.previous is not None and self._is_stored(leaf)) or above & walk.IN_DROPPED:
                return True
            if above & walk.IN_DECLARED_MAP and not above & walk.IN_DECLARED_LIST:
                return False  # A patch merges into the map that a server-side apply would overwrite.
        if self.on_server:
            return not kept
        if above & (walk.IN_DECLARED_LIST | walk.IN_DECLARED_MAP):
            # The annotation is written with the list, so what the deployer holds beyond it is the server's doing.
            if holder and holder.deploys and self.record.applied and self.deployer.previous is self.record.applied:
                return False
            # Defaults are struct fields, and a LimitRange's amounts. Another writer's version of a list is in doubt.
            if above & walk.IN_EXTRA_ELEMENT or (above & walk.IN_MAP and leaf.node.type != "quantity"):
                return True
            if self.doubt_defaults or leaf.trail.text in self._guilty:
                return True
            return leaf.previous is not None or (holder is not None and not holder.deploys)
        return self._was_declared(leaf, holder) and self.deployer.server_side

    @staticmethod
    def _is_stored(leaf: Leaf) -> bool:
        """Whether the last-deployed value was more than a way to say "not set"."""
        return bool(leaf.previous) or leaf.node.zero is not Zero.FILLED

    def _by_person(self, holder: Entry | None) -> bool:
        return holder is not None and not holder.deploys and is_person(holder.manager, self.rules.people)

    def _is_default_of_client_side_apply(self, leaf: Leaf, holder: Entry) -> bool:
        """An object that kubectl once applied, and another tool now deploys, has its defaults under kubectl's name."""
        if holder.manager != CLIENT_SIDE or self.record.applied is None or leaf.above & walk.IN_MAP:
            return False
        if self._hand_applied is None:
            found = walk.leaves((self.record.applied, None, None, None), self.node, [], self._root)
            self._hand_applied = {other.trail.path for other in found}
        return leaf.trail.path not in self._hand_applied

    def _automatic(self, holder: Entry | None) -> Ignored | None:
        """The two exceptions to "whoever wrote it"."""
        if holder is None:
            return None
        if holder.subresource and (self.rules.subresources == "all" or not self._by_person(holder)):
            return Ignored.SUBRESOURCE
        return Ignored.CONTROLLER if holder.manager in CONTROL_PLANE else None

    def _difference(
        self, leaf: Leaf, change: Change, holder: Entry | None, ignored: Ignored | None, *, applies: bool
    ) -> Finding:
        manager = holder.manager if holder else None
        if is_stamp(leaf.trail.path, declared=leaf.declared is not None, live=leaf.live, manager=manager):
            ignored, applies = Ignored.BOOKKEEPING, False
        return Finding(leaf, change, holder, ignored, self._origin(leaf, holder), applies)

    def _origin(self, leaf: Leaf, holder: Entry | None) -> Origin:
        if leaf.trail.path == _DELETION:
            return Origin.CLUSTER
        if self.deployer.previous is None:
            if holder is None or not (holder.deploys or self.deployer.name or self._by_person(holder)):
                return Origin.UNKNOWN
            return Origin.SOURCE if holder.deploys else Origin.CLUSTER
        previous: Any = leaf.previous
        if leaf.live is None:
            if leaf.declared is None:  # A default of something missing, whose declared fields tell the origin.
                return Origin.UNKNOWN
            never_stored = previous is None or (not previous and leaf.node.zero is not Zero.KEPT)
            return Origin.SOURCE if never_stored and previous != leaf.declared else Origin.CLUSTER
        if equal(previous, leaf.live, leaf.node):
            return Origin.SOURCE
        # Live is a default, or admission's version of what was deployed, unless somebody else wrote it.
        untouched = holder.deploys if holder else not previous
        moved = leaf.above & walk.IN_DROPPED or not equal(previous, leaf.declared, leaf.node)
        return Origin.SOURCE if untouched and moved else Origin.CLUSTER
