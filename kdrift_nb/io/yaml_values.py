"""Builds values from a YAML parser's events, with kubectl's scalars, merges and anchors, and with line numbers."""

import base64
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import yaml

from kdrift_nb.io import limits
from kdrift_nb.model.values import clone

TOO_DEEP = f"nesting is deeper than the limit of {limits.DEPTH} levels"
_TAG = "tag:yaml.org,2002:"
_RESOLVING_TAGS = {_TAG + name for name in ("int", "float", "bool", "null")}
_CHARACTERS_PER_NODE = 32  # Long text counts as several nodes, for the memory that its copies would take.

_WORDS: dict[str, Any] = {
    **dict.fromkeys(["y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"], True),
    **dict.fromkeys(["n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"], False),
    **dict.fromkeys(["", "~", "null", "Null", "NULL"], None),
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_SIGNED_BINARY = re.compile(r"0b([-+][01]{1,63})")
_UNDERSCORE_BETWEEN_DIGITS = re.compile(r"(?<=[0-9])_(?=[0-9])")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class Document(NamedTuple):
    value: Any
    line: int


class OutlineEntry(NamedTuple):
    """A top-level key, or an item of a list under such a key, and its line."""

    line: int
    value: Any


@dataclass(slots=True)
class _Anchored:
    """The value of an anchor, and how much each alias of it adds to the document."""

    value: Any
    nodes: int
    height: int


class ValueBuilder:
    """Raises the parser's errors, and ValueError for what kubectl or our limits refuse."""

    def __init__(self, next_event: Callable[[], Any], outline: list[OutlineEntry] | None) -> None:
        self.outline = outline
        self.next_event = next_event
        self.event: Any = None
        self.anchors: dict[str, _Anchored] = {}
        self.nodes = 0  # All nodes so far.
        self.expanded = 0  # The nodes that came from aliases.
        self.deepest = 0  # The greatest depth so far, within the anchored value if one is being built.

    def line(self) -> int:
        """The line of the latest value, counting from 1."""
        return _line_of(self.event) if self.event else 1

    def documents(self) -> list[Document]:
        found = []
        while (event := self.next_event()) is not None:
            if type(event) is not yaml.DocumentStartEvent:
                continue
            self.anchors.clear()
            first = self.next_event()
            value = self.value(first, 0)
            if value is None:
                continue
            if self.anchors:
                value = clone(value)  # The aliases of an anchor share one object, and must not change together later.
            found.append(Document(value, _line_of(first)))
        return found

    def value(self, event: Any, depth: int) -> Any:
        self.event = event
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self.alias(event.anchor, depth)
        anchor = event.anchor
        if anchor is not None:  # An anchored value is measured, for the aliases that follow.
            nodes_before = self.nodes
            deepest_before = self.deepest
            self.deepest = depth
        if kind is yaml.ScalarEvent:
            value = event.value
            self.nodes += 1 + len(value) // _CHARACTERS_PER_NODE
            if event.tag:
                value = _tagged(event.tag, value)
            elif not event.style:  # A scalar in quotes or in a block has a style, and is always text.
                value = resolve(value)
        else:
            self.nodes += 1
            self.reach(depth + 1)
            value = self.mapping(depth + 1) if kind is yaml.MappingStartEvent else self.sequence(depth + 1)
        if anchor is not None:
            self.anchors[anchor] = _Anchored(value, nodes=self.nodes - nodes_before, height=self.deepest - depth)
            self.deepest = max(deepest_before, self.deepest)
        return value

    def reach(self, depth: int) -> None:
        if depth > self.deepest:
            if depth > limits.DEPTH:
                raise ValueError(TOO_DEEP)
            self.deepest = depth

    def alias(self, name: str, depth: int) -> Any:
        if name not in self.anchors:
            raise ValueError("this alias names no anchor above it. Put a value that starts with * in quotes")
        anchored = self.anchors[name]
        self.nodes += anchored.nodes
        self.expanded += anchored.nodes
        if self.expanded > limits.EXPANDED_NODES:
            raise ValueError(f"aliases expand past the limit of {limits.EXPANDED_NODES:,} nodes")
        self.reach(depth + anchored.height)
        return anchored.value

    def sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            items.append(self.value(event, depth))
            if self.outline is not None and depth == 2:
                self.outline.append(OutlineEntry(_line_of(event), items[-1]))
        return items

    def mapping(self, depth: int) -> dict[str, Any]:
        found: dict[str, Any] = {}
        merged_keys: set[str] = set()
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            key = self.value(event, depth)
            if type(key) is not str:
                key = _as_key(key)
            if self.outline is not None:
                if key in found and key not in merged_keys:
                    raise ValueError(
                        "this key is given twice, so one value would be lost. A - may be missing before it"
                    )
                if depth == 1:
                    self.outline.append(OutlineEntry(_line_of(event), key))
            value = self.value(self.next_event(), depth)
            if key == "<<" and type(event) is yaml.ScalarEvent and not event.style:
                merged = _merged(value)
                found.update(merged)  # As in kubectl, a merge overrides the keys above it.
                merged_keys.update(merged)
            else:
                found[key] = value
        return found


def _line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _merged(value: Any) -> dict[str, Any]:
    """The keys that `<<: value` brings in. In a list of maps, the first map wins."""
    maps = value if isinstance(value, list) else [value]
    merged: dict[str, Any] = {}
    for item in reversed(maps):
        if not isinstance(item, dict):
            raise ValueError("<< merges a map, or a list of maps")
        merged.update(item)
    return merged


def _tagged(tag: str, text: str) -> Any:
    if tag == _TAG + "binary":
        try:
            return base64.b64decode(text).decode(errors="replace")
        except ValueError:
            raise ValueError("this !!binary value is not base64") from None
    return resolve(text) if tag in _RESOLVING_TAGS else text


def as_sent(number: int | float) -> int | float:
    """A number as Go's JSON carries it: an int64 if it is whole and fits in one, and otherwise a float."""
    if isinstance(number, int):
        is_int64 = -(2**63) <= number < 2**63
    else:
        is_int64 = number.is_integer() and -(2**63) < number < 2**63
    return int(number) if is_int64 else float(number)


@lru_cache(maxsize=4096)
def resolve(text: str) -> Any:
    """The value of an unquoted scalar. If JSON cannot carry it, this raises a ValueError that does not quote it.

    kubectl reads scalars neither as YAML 1.1, as PyYAML does, nor as YAML 1.2.
    """
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError("JSON has no infinity or NaN. Put the value in quotes")
    digits = _UNDERSCORE_BETWEEN_DIGITS.sub("", text) if text[0] == "." else text.replace("_", "")
    if found := _SIGNED_BINARY.fullmatch(digits):
        return int(found[1], 2)
    if found := _INTEGER.fullmatch(digits):
        base = 8 if found["octal"] else 0  # With base 0, Python reads the base from a prefix such as 0x.
        whole = int(digits, base)
        if -(2**63) <= whole < 2**64:
            return as_sent(whole)
    if _FLOAT.fullmatch(digits):
        number = float(digits)
        if math.isfinite(number):
            return as_sent(number)
    return text


def _as_key(value: Any) -> str:
    """The text that a map key becomes. Raises ValueError for one that cannot be a key."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float) and abs(value) < 2**63:
        import numpy  # Slow to import, and only this rare key needs it: kubectl prints it with 32-bit precision.

        return str(numpy.float32(value))
    if isinstance(value, dict | list):
        raise ValueError("a map or a list stands where a key should. If this is a {{ template }}, render it first")
    raise ValueError("this key is null or too large a number. Put it in quotes")
