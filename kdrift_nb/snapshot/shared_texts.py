"""Keeps a long text once in a record, although it is in the declared, the dry-run and the live object."""

from collections.abc import Callable
from typing import Any

from kdrift_nb.model.markers import PREFIX
from kdrift_nb.model.values import Json

LONG = 2**16
_KEY = "texts"
_MARKER = f"{PREFIX}text:"


def shared(line: Json) -> Json:
    """With a marker in place of each long text, and a list of those."""
    numbers: dict[str, int] = {}

    def marker_for(text: str) -> str:
        return f"{_MARKER}{numbers.setdefault(text, len(numbers))})" if len(text) >= LONG else text

    marked: Json = _with_texts(line, marker_for)
    return marked | {_KEY: list(numbers)} if numbers else line


def restored(line: Json) -> Json:
    if not (texts := line.pop(_KEY, None)):
        return line
    by_marker = {f"{_MARKER}{number})": text for number, text in enumerate(texts)}
    whole: Json = _with_texts(line, lambda text: by_marker[text] if text.startswith(_MARKER) else text)
    return whole


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
