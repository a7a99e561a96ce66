"""Colour for a terminal."""

import os
from enum import Enum
from typing import NamedTuple, TextIO

from kdrift_nb.render.safe import one_line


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
