"""Finds the ignore entries that select a resource, without trying each."""

from collections import defaultdict
from collections.abc import Mapping

from kdrift_nb.model.keys import Ref
from kdrift_nb.rules.entry import IgnoreEntry


class EntryIndex:
    """Accepted findings add up to many entries for one object each, which no other object needs to try."""

    def __init__(self, entries: Mapping[int, IgnoreEntry]) -> None:
        self._entries = entries
        self._by_names: dict[tuple[str | None, str | None], list[int]] = defaultdict(list)
        for number, entry in entries.items():
            self._by_names[literal(entry.namespace), literal(entry.name)].append(number)

    def selecting(self, ref: Ref) -> list[int]:
        """Their numbers. Those that name the object come last."""
        found = []
        for name in (None, ref.name) if self._entries else ():
            near = [*self._by_names.get((None, name), ()), *self._by_names.get((ref.namespace, name), ())]
            found += [number for number in sorted(near) if self._entries[number].selects(ref)]
        return found


def is_glob(text: str) -> bool:
    return any(character in text for character in "*?[")


def literal(glob: str | None) -> str | None:
    """None unless it matches only itself."""
    return glob if glob and not is_glob(glob) else None
