"""A record as one line of JSON: the form that it has in a snapshot, in memory and on disk."""

from collections.abc import Callable
from typing import Any

import msgspec

from kdrift_nb.model.markers import PREFIX
from kdrift_nb.model.paths import parse_path
from kdrift_nb.model.records import Record, Stored
from kdrift_nb.model.values import dig, is_same

_LONG = 2**16
_TEXT_MARKER = f"{PREFIX}text:"


class StoredLine(Stored, frozen=True):
    """A record, with what it repeats kept once."""

    record: Record
    dry_run_is_live: bool = False
    texts: tuple[str, ...] = ()  # Each long text. The record has a marker in each of its places.


_encoder, _decoder = msgspec.json.Encoder(), msgspec.json.Decoder(StoredLine)


def encode(record: Record) -> bytes:
    line = StoredLine(record)
    if record.live and (record.dry_run is record.live or is_same(record.dry_run, record.live)):
        line = StoredLine(record.replaced(dry_run=None), dry_run_is_live=True)
    text = _encoder.encode(line)
    if len(text) >= 2 * _LONG:
        text = _encoder.encode(_with_texts_shared(line))
    return bytes(memoryview(text))  # A copy, without the spare room of the encoder's buffer.


def decode(text: bytes) -> Record:
    """Raises ValueError unless each field has its declared type. For a line from a file, see `check` too."""
    return record_in(_decoder.decode(text))


def record_in(line: StoredLine) -> Record:
    record = line.record
    if line.texts:
        by_marker = {f"{_TEXT_MARKER}{number})": text for number, text in enumerate(line.texts)}
        record = _with_each_text(record, lambda text: by_marker[text] if text.startswith(_TEXT_MARKER) else text)
    return record.replaced(dry_run=record.live) if line.dry_run_is_live else record


def _with_texts_shared(line: StoredLine) -> StoredLine:
    numbers: dict[str, int] = {}

    def marker_for(text: str) -> str:
        return f"{_TEXT_MARKER}{numbers.setdefault(text, len(numbers))})" if len(text) >= _LONG else text

    record = _with_each_text(line.record, marker_for)
    return line.replaced(record=record, texts=tuple(numbers))


def _with_each_text(record: Record, change: Callable[[str], str]) -> Record:
    return msgspec.convert(_changed(msgspec.to_builtins(record), change), Record)


def _changed(value: Any, change: Callable[[str], str]) -> Any:
    """As a closure it would be a cycle, which would hold the texts while the cycle collector is paused."""
    if isinstance(value, dict):
        return {key: _changed(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_changed(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def check(record: Record) -> None:
    """Raises unless the parts that are declared as any JSON or any text have the shape that the analysis relies on."""
    for manager in record.metadata.managers:
        _check_tree(manager.fields)
    for section in ("labels", "annotations"):
        msgspec.convert(dig(record.live, "metadata", section), dict[str, Any] | None)
    for path in (*(record.deploy.computed_fields or ()), *(record.deploy.unstable_fields or ())):
        parse_path(path)


def _check_tree(tree: Any) -> None:
    if type(tree) is not dict:
        raise TypeError("fieldsV1 holds only maps")
    for subtree in tree.values():
        if subtree != {}:
            _check_tree(subtree)
