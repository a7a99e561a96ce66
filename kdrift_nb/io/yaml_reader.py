"""YAML and JSON, read as kubectl reads them. No error quotes the text, which may hold a secret."""

import json
import math
import re
import secrets
from typing import Any

import yaml

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits
from kdrift_nb.io.files import FilePath, as_text, encoding_of, read_bytes
from kdrift_nb.io.yaml_values import TOO_DEEP, Document, OutlineEntry, ValueBuilder, as_sent

_HINTS = [
    (rb"\{\{", "If this is a {{ template }}, render it first"),
    (rb"\xc2\xa0", "There is a no-break space here, as from a web page. Type a plain one"),
    (rb"(?m)^```", "Take out the Markdown fence"),
    (rb"(?m)^ *\t", "Indent with spaces, and no tabs"),
    (rb"(?m)^\.\.\.(\s|$)", "kubectl skips what follows a line of three dots. Start the next document with ---"),
]
_ENCRYPTED = "is encrypted as a whole, with {}. Decrypt it first"
# How a file starts whose real content is elsewhere, or is encrypted. Most of these are valid YAML.
_TEXT_STAND_INS = [
    (r"version https://(git-lfs|hawser)\.github\.com/spec/", "is a Git LFS pointer. Fetch its content: `git lfs pull`"),
    (r"\$ANSIBLE_VAULT;", _ENCRYPTED.format("Ansible Vault")),
    (r"-----BEGIN AGE ENCRYPTED FILE-----", _ENCRYPTED.format("age")),
    (r"-----BEGIN PGP MESSAGE-----", _ENCRYPTED.format("PGP")),
    (r"U2FsdGVkX1", _ENCRYPTED.format("OpenSSL or transcrypt")),
]
_BINARY_STAND_INS = [
    (rb"\0GITCRYPT\0", _ENCRYPTED.format("git-crypt")),
    (rb"age-encryption\.org/v", _ENCRYPTED.format("age")),
    # The tag of a packet with a session key, one or two bytes of length, and the packet's version.
    (rb"(?s)[\x84\x85\x8c\xc1\xc3].{1,2}[\x03-\x06]", _ENCRYPTED.format("PGP")),
    (rb"Salted__", _ENCRYPTED.format("OpenSSL")),
]
_START_BYTES = 1024
_NOT_BLANK = re.compile(r"\S")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")

# The dashes come first and the test for the start of a line second, which lets the search skip ahead to them.
_SEPARATOR = re.compile(r"---(?<![^\n]---)[^\S\r\n]*(?:#[^\r\n]*)?(?=[\r\n]|\Z)")
_ONLY_LIBYAML_REFUSES = ("found unknown escape character", "found unexpected ':'")
_ESCAPED_BACKSLASH_OR_QUOTE = re.compile(rb"\\[\\']")
_COLON_BEFORE_FLOW_END = re.compile(rb":(?=[,\]}])")


def read_documents(path: FilePath) -> list[Document]:
    return parse_file(read_bytes(path), str(path))


def parse_file(data: bytes, name: str) -> list[Document]:
    """As `parse_documents`, for a user's file. It refuses a Git LFS pointer, and a file that is encrypted whole."""
    check_is_no_stand_in(data, name)
    documents = parse_documents(data, name)
    if any(_is_sops_envelope(value) for value, _ in documents):
        raise KdriftError(f"{name} {_ENCRYPTED.format('SOPS')}.")
    return documents


def check_is_no_stand_in(data: bytes, name: str) -> None:
    start = data[:_START_BYTES].decode(encoding_of(data), errors="replace").lstrip()
    problems = [problem for pattern, problem in _BINARY_STAND_INS if re.match(pattern, data)]
    problems += (problem for pattern, problem in _TEXT_STAND_INS if re.match(pattern, start))
    if problems:
        raise KdriftError(f"{name} {problems[0]}.")


def _is_sops_envelope(value: Any) -> bool:
    """SOPS puts a file that it takes for binary under the one key `data`."""
    return isinstance(value, dict) and value.keys() == {"data", "sops"} and isinstance(value["data"], str)


def parse_documents(data: bytes, name: str, outline: list[OutlineEntry] | None = None) -> list[Document]:
    """The documents that are not empty. `name` is what errors call the text.

    With `outline`, YAML may not repeat a key, and the list gets the lines of its top-level keys and of their items.
    """
    text = documents_text(data, name)
    if not text.lstrip().startswith(("{", "//")):
        return _parse_yaml(text, name, outline)
    try:
        return _parse_json(text, name)
    except json.JSONDecodeError as error:
        problem = error.msg.lower().removesuffix(" at")
        if text.startswith(("//", "/*"), error.pos):
            problem = "it allows no comments. Take this one out"
        json_error = _error_at(name, error.lineno, f"this is not valid JSON: {problem}")
    try:
        return _parse_yaml(text, name, outline)  # YAML in flow style starts with a brace too.
    except KdriftError:
        if name.endswith((".yaml", ".yml")):
            raise
        raise json_error from None


def _error_at(name: str, line: int, problem: str) -> KdriftError:
    return KdriftError(f"{name}, line {line}: {problem}.")


def documents_text(data: bytes, name: str) -> str:
    """Files that were concatenated keep their byte order marks, which kubectl passes over in each document."""
    text = as_text(data, name)
    return re.sub("(?m)^\ufeff+", "", text) if "\ufeff" in text else text


def _parse_json(text: str, name: str) -> list[Document]:
    """Reads JSON values that follow one another."""
    decoder = json.JSONDecoder()
    documents = []
    line = 1
    start = end = 0  # The bounds of the latest value.
    while next_value := _NOT_BLANK.search(text, end):
        line += text.count("\n", start, next_value.start())
        start = next_value.start()
        try:
            value, end = decoder.raw_decode(text, start)
            if value is not None:
                documents.append(Document(_as_go_reads(value, 0), line))
        except json.JSONDecodeError:
            raise
        except RecursionError:
            raise _error_at(name, line, TOO_DEEP) from None
        except (ValueError, OverflowError):
            raise _error_at(name, line, "this document has a number that JSON cannot carry") from None
    return documents


def _as_go_reads(value: Any, depth: int) -> Any:
    """Replaces lone surrogates and converts numbers, as Go's JSON reader does."""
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


def _parse_yaml(text: str, name: str, outline: list[OutlineEntry] | None) -> list[Document]:
    data = as_kubectl_splits(text).encode(errors="replace")
    builder = ValueBuilder(yaml.CSafeLoader(data).get_event, outline)
    try:
        try:
            return builder.documents()
        except yaml.MarkedYAMLError as error:
            if not _go_may_read(error):
                raise
        if outline is not None:
            outline.clear()
        builder = ValueBuilder(LenientParser(data).get_event, outline)
        return builder.documents()
    except yaml.MarkedYAMLError as error:
        line = _line_of_error(error) or builder.line()
        # libyaml's problems are fixed phrases that quote nothing from the text.
        raise _error_at(name, line, f"this is not valid YAML: {error.problem}. {_hint_for(data, line)}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise _error_at(name, line, "YAML allows no control characters. Remove or escape it") from None
    except UnicodeError:
        raise _error_at(name, builder.line(), "a tag or an escape here is not valid text") from None
    except ValueError as error:
        raise _error_at(name, builder.line(), str(error)) from None


def _line_of_error(error: yaml.MarkedYAMLError) -> int | None:
    """An unfinished token, such as an open quote, is reported where it starts. A tab is reported where it stands."""
    is_unfinished = "while scanning" in (error.context or "") and "tab" not in str(error.problem)
    if is_unfinished and error.context_mark:
        return error.context_mark.line + 1
    if error.problem_mark:
        return error.problem_mark.line + 1
    return None


def _hint_for(data: bytes, line: int) -> str:
    """Looks for a common mistake in this line and the one before it."""
    first = max(line - 1, 1)
    nearby = b"\n".join(data.splitlines()[first - 1 : line])
    for pattern, hint in _HINTS:
        if re.search(pattern, nearby):
            return hint
    return "Check the quotes and the indentation"


def as_kubectl_splits(text: str) -> str:
    """The text with bare separators, and the line ends that kubectl's parser gets.

    This cannot wait for an error: libyaml takes `---# Source: a.yaml` for a key, and joins the documents around it.

    kubectl cuts a file into documents with `YAMLReader` (k8s.io/apimachinery, pkg/util/yaml/decoder.go), and parses
    each with Go's port of libyaml.

    No line is added or removed, so line numbers hold.
    """
    if "\r" in text:
        text = text.replace("\r\r\n", "\r\n")  # kubectl drops one CR from each line, so this is one line break.
    if not text.endswith("\n"):
        text += "\n"  # A block of text at the end of the file keeps this line break.
    return _SEPARATOR.sub("---", text)


def _go_may_read(error: yaml.MarkedYAMLError) -> bool:
    """Whether `LenientParser` may read what libyaml refused with this error."""
    return error.problem in _ONLY_LIBYAML_REFUSES


class LenientParser:
    r"""Also reads `"it\'s"`, and an unquoted value that ends in a colon, as in `[scp, file, host:]`.

    Only a parser knows what kind of scalar such characters are in. So they are masked with random words in the whole
    text, and put back in each scalar.
    """

    def __init__(self, data: bytes) -> None:
        self._backslash = f"x{secrets.token_hex(8)}"
        self._padding = f"x{secrets.token_hex(8)}"
        data = _ESCAPED_BACKSLASH_OR_QUOTE.sub(self._masked_escape, data)
        data = _COLON_BEFORE_FLOW_END.sub(f":{self._padding}".encode(), data)
        self._parser = yaml.CSafeLoader(data)

    def _masked_escape(self, found: re.Match[bytes]) -> bytes:
        return f"{self._backslash}'".encode() if found[0] == b"\\'" else found[0]

    def get_event(self) -> Any:
        event: Any = self._parser.get_event()
        if type(event) is yaml.ScalarEvent:
            backslash = "" if event.style == '"' else "\\"  # It starts an escape only in double quotes.
            event.value = event.value.replace(self._backslash, backslash).replace(self._padding, "")
        return event
