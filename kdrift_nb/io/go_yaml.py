"""Syntax that kubectl and Helm read, and libyaml does not. No line is added or removed, so line numbers hold.

kubectl cuts a file into documents with `YAMLReader` (k8s.io/apimachinery, pkg/util/yaml/decoder.go), and parses each
with Go's port of libyaml.
"""

import re
import secrets
from typing import Any

import yaml

# The dashes come first and the test for the start of a line second, which lets the search skip ahead to them.
_SEPARATOR = re.compile(r"---(?<![^\n]---)[^\S\r\n]*(?:#[^\r\n]*)?(?=[\r\n]|\Z)")
_ONLY_LIBYAML_REFUSES = ("found unknown escape character", "found unexpected ':'")
_ESCAPED_BACKSLASH_OR_QUOTE = re.compile(rb"\\[\\']")
_COLON_BEFORE_FLOW_END = re.compile(rb":(?=[,\]}])")


def as_kubectl_splits(text: str) -> str:
    """The text with bare separators, and the line ends that kubectl's parser gets.

    This cannot wait for an error: libyaml takes `---# Source: a.yaml` for a key, and joins the documents around it.
    """
    if "\r" in text:
        text = text.replace("\r\r\n", "\r\n")  # kubectl drops one CR from each line, so this is one line break.
    if not text.endswith("\n"):
        text += "\n"  # A block of text at the end of the file keeps this line break.
    return _SEPARATOR.sub("---", text)


def go_may_read(error: yaml.MarkedYAMLError) -> bool:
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
