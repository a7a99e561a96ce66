"""YAML and JSON, read as kubectl reads them. No error quotes the text, which may hold a secret."""

import base64
import json
import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits
from kdrift_nb.io.files import FilePath, read_bytes
from kdrift_nb.io.scalars import as_key, as_sent, resolve
from kdrift_nb.model.values import clone

_TAG = "tag:yaml.org,2002:"
_RESOLVING_TAGS = {_TAG + name for name in ("int", "float", "bool", "null")}
_TOO_DEEP = f"nesting is deeper than the limit of {limits.DEPTH} levels"
_HINTS = [
    (rb"\{\{", "If this is a {{ template }}, render it first"),
    (rb"\xc2\xa0", "There is a no-break space here, as from a web page. Type a plain one"),
    (rb"(?m)^```", "Take out the Markdown fence"),
    (rb"(?m)^ *\t", "Indent with spaces, and no tabs"),
]
_BLANK = re.compile(r"\s*")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class Document(NamedTuple):
    value: Any
    line: int


class Place(NamedTuple):
    line: int
    value: Any


def read_documents(path: FilePath) -> list[Document]:
    return parse_documents(read_bytes(path), str(path))


def parse_documents(data: bytes, name: str, outline: list[Place] | None = None) -> list[Document]:
    """The documents that are not empty. `name` is what errors call the text.

    With `outline`, YAML may not repeat a key, and the list gets the lines of its top-level keys and of their items.
    """
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise _broken(name, line, "this is not UTF-8 text. Save the file as UTF-8") from None
    if "\ufeff" in text:
        text = re.sub("(?m)^\ufeff+", "", text)  # Joined files keep their byte order marks.
    if not text.lstrip().startswith(("{", "//")):
        return _parse_yaml(text, name, outline)
    try:
        return _parse_json(text, name)
    except json.JSONDecodeError as error:
        as_json = _broken(name, error.lineno, f"this is not valid JSON: {error.msg.lower().removesuffix(' at')}")
    try:
        return _parse_yaml(text, name, outline)  # YAML in flow style starts with a brace too.
    except KdriftError as as_yaml:
        raise (as_yaml if name.endswith((".yaml", ".yml")) else as_json) from None


def _broken(name: str, line: int, problem: str) -> KdriftError:
    return KdriftError(f"{name}, line {line}: {problem}.")


def _parse_json(text: str, name: str) -> list[Document]:
    decoder = json.JSONDecoder()
    documents = []
    line, start, end = 1, 0, 0
    while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
        line += text.count("\n", start, blank.end())
        start = blank.end()
        try:
            value, end = decoder.raw_decode(text, start)
            documents.append(Document(_as_go_reads(value, 0), line))
        except json.JSONDecodeError:
            raise
        except RecursionError:
            raise _broken(name, line, _TOO_DEEP) from None
        except (ValueError, OverflowError):
            raise _broken(name, line, "this document has a number that JSON cannot carry") from None
    return [document for document in documents if document.value is not None]


def _as_go_reads(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else _LONE_SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict | list):
        if depth >= limits.DEPTH:
            raise RecursionError
        if isinstance(value, list):
            return [_as_go_reads(item, depth + 1) for item in value]
        return {_as_go_reads(key, 0): _as_go_reads(item, depth + 1) for key, item in value.items()}
    if value is None or isinstance(value, bool):
        return value
    if not math.isfinite(value):
        raise ValueError
    return as_sent(value)


def _parse_yaml(text: str, name: str, outline: list[Place] | None) -> list[Document]:
    # kubectl ends the last line, which matters to a block of text there.
    data = text.encode(errors="replace") + (b"" if text.endswith("\n") else b"\n")
    builder = _Builder(yaml.CSafeLoader(data), outline)
    try:
        return builder.documents()
    except yaml.MarkedYAMLError as error:
        # The problems that libyaml states are fixed phrases, with nothing of the text in them.
        mark, start = error.problem_mark, error.context_mark
        if start and error.context and "while scanning" in error.context and "tab" not in str(error.problem):
            mark = start
        line = mark.line if mark else builder.line()
        near = b"\n".join(data.splitlines()[max(line - 1, 0) : line + 1])
        hint = next((hint for sign, hint in _HINTS if re.search(sign, near)), "Check the quotes and the indentation")
        raise _broken(name, line + 1, f"this is not valid YAML: {error.problem}. {hint}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise _broken(name, line, "YAML allows no control characters. Remove or escape it") from None
    except UnicodeError:
        raise _broken(name, builder.line() + 1, "a tag or an escape here is not valid text") from None
    except ValueError as error:
        raise _broken(name, builder.line() + 1, str(error)) from None


@dataclass(slots=True)
class _Anchored:
    value: Any
    nodes: int
    height: int


class _Builder:
    """Builds values from parser events, which gives kubectl's merges and anchors, and line numbers."""

    def __init__(self, parser: Any, outline: list[Place] | None) -> None:
        self.outline = outline
        self.next_event = parser.get_event
        self.event: Any = None
        self.anchors: dict[str, _Anchored] = {}
        self.nodes = 0
        self.expanded = 0
        self.deepest = 0

    def line(self) -> int:
        return int(self.event.start_mark.line) if self.event else 0

    def documents(self) -> list[Document]:
        found = []
        while (event := self.next_event()) is not None:
            if type(event) is yaml.DocumentStartEvent:
                self.anchors.clear()
                first = self.next_event()
                value = self.value(first, 0)
                if value is not None:
                    # The uses of an anchor share one object until here, and must not change together later.
                    found.append(Document(clone(value) if self.anchors else value, first.start_mark.line + 1))
        return found

    def value(self, event: Any, depth: int) -> Any:
        self.event = event
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self.alias(event.anchor, depth)
        if (anchor := event.anchor) is not None:
            nodes, deepest, self.deepest = self.nodes, self.deepest, depth
        if kind is yaml.ScalarEvent:
            value = event.value
            self.nodes += 1 + len(value) // 32  # Long text counts for the memory that its copies would take.
            if event.tag:
                value = _tagged(event.tag, value)
            elif not event.style:
                value = resolve(value)
        else:
            self.nodes += 1
            self.reach(depth + 1)
            value = self.mapping(depth + 1) if kind is yaml.MappingStartEvent else self.sequence(depth + 1)
        if anchor is not None:
            self.anchors[anchor] = _Anchored(value, self.nodes - nodes, self.deepest - depth)
            self.deepest = max(deepest, self.deepest)
        return value

    def reach(self, depth: int) -> None:
        if depth > self.deepest:
            if depth > limits.DEPTH:
                raise ValueError(_TOO_DEEP)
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
                self.outline.append(Place(event.start_mark.line + 1, items[-1]))
        return items

    def mapping(self, depth: int) -> dict[str, Any]:
        found: dict[str, Any] = {}
        merged_keys: tuple[str, ...] = ()
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            key = self.value(event, depth)
            if type(key) is not str:
                key = as_key(key)
            if self.outline is not None:
                if key in found and key not in merged_keys:
                    raise ValueError("this key is given twice, so one value would be lost. Is a - missing before it?")
                self.outline += [Place(event.start_mark.line + 1, key)] * (depth == 1)
            value = self.value(self.next_event(), depth)
            if key == "<<" and type(event) is yaml.ScalarEvent and not event.style:
                # A merge overrides the keys above it, and the first map of a list of them wins.
                for merged in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise ValueError("<< merges a map, or a list of maps")
                    found.update(merged)
                    merged_keys += tuple(merged) if self.outline is not None else ()
            else:
                found[key] = value
        return found


def _tagged(tag: str, text: str) -> Any:
    if tag == _TAG + "binary":
        try:
            return base64.b64decode(text).decode(errors="replace")
        except ValueError:
            raise ValueError("this !!binary value is not base64") from None
    return resolve(text) if tag in _RESOLVING_TAGS else text
