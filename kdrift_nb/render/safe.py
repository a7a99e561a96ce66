"""Text for a terminal. Text from a cluster stays text: nothing in it may control the terminal or start a command."""

import itertools
import os
import re
import shlex
from enum import Enum
from typing import NamedTuple, TextIO

_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\xa0\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u206f\ud800-\udfff\ufeff\ufffe\uffff]"
)


def visible(text: str) -> str:
    """Writes control characters as their escapes. Line breaks and tabs stay."""
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def comment(text: str) -> str:
    """One comment line for shell, YAML or HCL."""
    if not text.isprintable():
        text = "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
    return f"# {text}"


def bash_word(text: str) -> str:
    """The text as one word of bash, in printable characters. Others are written as their bytes, for any locale."""
    if text.isprintable():
        return shlex.quote(text)
    parts = []
    for is_printable, characters in itertools.groupby(text, str.isprintable):
        run = "".join(characters)
        if is_printable:
            parts.append(shlex.quote(run))
        else:
            escapes = "".join(f"\\x{byte:02x}" for byte in run.encode(errors="surrogatepass"))
            parts.append(f"$'{escapes}'")
    return "".join(parts)


def cut(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    return f"{text[:length]}... ({len(text) - length:,} more characters)"


class Style(Enum):
    PLAIN = ""
    BOLD = "1"
    FAINT = "2"
    RED = "31"
    GREEN = "32"
    YELLOW = "33"


class Styled(NamedTuple):
    """One line. Its text may come from a cluster, so it is escaped before any colour is added."""

    text: str
    style: Style = Style.PLAIN

    def shown(self, *, in_colour: bool) -> str:
        text = one_line(self.text)
        return f"\x1b[{self.style.value}m{text}\x1b[0m" if in_colour and self.style.value else text


def takes_colour(stream: TextIO) -> bool:
    """It follows the NO_COLOR convention."""
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
