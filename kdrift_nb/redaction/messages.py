"""Takes secrets out of what a server or a tool says."""

import re
from collections.abc import Iterable
from typing import Any

from kdrift_nb.model.markers import SECRET
from kdrift_nb.redaction import recognize
from kdrift_nb.redaction.search import Finder, texts_of

_REPEATS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"(literal sources? )\[.*\]",  # kustomize, on a generator.
        r"(invalid literal source ).*?(?=, expected key=value|$)",
        r"(invalid utf8 bytes: ).*",
        r"(unknown anchor )'.*?'",  # YAML in Go.
        r"(cannot unmarshal !!\w+ )`.*?`",
        r"(invalid map key: ).*",
        r"(\s)map\[.*\]",  # A whole object, as Go prints it, or as JSON.
        r'(\s)\{.*"(?:data|stringData)".*\}',
        r"(\n *(?:data|stringData):).*",
    )
]


def scrub_message(message: str, values: Iterable[Any]) -> str:
    """For a message about these very values: each line of them goes too, and a short one where it is a word."""
    texts = set(texts_of(values))
    lines = {line.strip() for text in texts if "\n" in text for line in text.splitlines()}
    message = Finder(texts | lines).scrub(message)
    if short := Finder(texts).short_forms():
        words = "|".join(map(re.escape, sorted(short, key=len, reverse=True)))
        message = re.sub(rf"(?<![A-Za-z0-9])({words})(?![A-Za-z0-9])", SECRET, message)
    return recognize.scrub(message, SECRET)


def scrub_quoted(message: str) -> str:
    """For a tool's message about input that we have not seen: takes out the places where it repeats that input."""
    for pattern in _REPEATS:
        message = pattern.sub(rf"\1{SECRET}", message)
    return recognize.scrub(message, SECRET)
