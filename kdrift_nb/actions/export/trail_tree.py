"""The fields of one object as a tree, in which a rule's path finds its fields without trying each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from kdrift_nb.model.paths import Element, FieldPath, Mark, Step, Trail, step_matches


class Branch:
    """The leaves at and below one path."""

    def __init__(
        self, steps: FieldPath = (), positions: tuple[int | None, ...] = (), parent: "Branch | None" = None
    ) -> None:
        self.steps = steps
        self.positions = positions
        self.left = 0  # Of its leaves, those that `remove` has not taken.
        self._parent = parent
        self._children: dict[tuple[Step, int | None], Branch] = {}
        self._by_hint: dict[object, list[Branch]] = defaultdict(list)

    @classmethod
    def of(cls, leaves: Iterable[Trail]) -> "Branch":
        root = cls()
        for leaf in leaves:
            branch = root
            branch.left += 1
            for step, position in zip(leaf.path, leaf.positions, strict=True):
                branch = branch._child(step, position)
                branch.left += 1
        return root

    def _child(self, step: Step, position: int | None) -> "Branch":
        if (step, position) not in self._children:
            child = self._children[step, position] = Branch((*self.steps, step), (*self.positions, position), self)
            for hint in {position, *(step.pairs if isinstance(step, Element) else [step])}:
                self._by_hint[hint].append(child)
        return self._children[step, position]

    def at(self, pattern: FieldPath) -> Iterator["Branch"]:
        """The branches whose path the pattern matches."""
        if not pattern:
            yield self
            return
        wanted = pattern[0]
        hint = wanted.pairs[0] if isinstance(wanted, Element) else wanted
        for child in self._children.values() if wanted is Mark.ANY else self._by_hint.get(hint, ()):
            if step_matches(wanted, child.steps[-1], child.positions[-1]):
                yield from child.at(pattern[1:])

    def remove(self) -> None:
        above = self._parent
        while above:
            above.left -= self.left
            above = above._parent
        self._empty()

    def _empty(self) -> None:
        if self.left:
            self.left = 0
            for child in self._children.values():
                child._empty()
