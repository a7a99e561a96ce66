"""Two live sides, as text, JSON and HTML."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

import pandas as pd

from kdrift_nb.model.vocabulary import Sides
from kdrift_nb.render import review, text
from kdrift_nb.render.json_report import as_json
from kdrift_nb.render.overview import Row, counted, excerpts, grouped, in_path_order, rows_as_dicts
from kdrift_nb.render.safe import Style, Styled
from kdrift_nb.results.result import Result

_VALUE_LENGTH = 80
_MOST_ROWS = 2000  # In HTML.


class Heading(NamedTuple):
    left: str
    right: str
    resources: int  # That either side has.

    @classmethod
    def of(cls, left: Result, right: Result, namespaces: Mapping[str, str], resources: int) -> Self:
        return cls(_name(left, list(namespaces)), _name(right, list(namespaces.values())), resources)


def _name(result: Result, namespaces: list[str]) -> str:
    return ", ".join([result.context, *namespaces, f"{result.taken_at:%Y-%m-%d %H:%M:%S} UTC"])


def headline(frame: pd.DataFrame, heading: Heading) -> str:
    is_unknown = frame["change"] == Sides.UNKNOWN
    differing, unknown = (
        frame[rows].index.get_level_values("resource").nunique() for rows in (~is_unknown, is_unknown)
    )
    total = counted(heading.resources, "resource")
    if not unknown:
        return f"Differences in {differing:,} of {total}" if differing else f"No difference in {total}"
    return f"Differences in {differing:,} of {total}, and {unknown:,} could not be compared in full"


def as_text(frame: pd.DataFrame, heading: Heading, *, in_colour: bool) -> str:
    top = [f"{headline(frame, heading)}.", f"Left: {heading.left}.", f"Right: {heading.right}."]
    found, unread = _split(frame)
    resources = (_resource(*group) for group in grouped(found, "resource").items())
    rest = [Styled("Not read on both sides:", Style.BOLD), *(Styled(f"  {key}") for key in unread)] if unread else []
    return text.joined(map(Styled, top), *resources, rest, in_colour=in_colour) + "\n"


def _split(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The resources of which nothing could be compared are only named, so that they bury no difference."""
    is_unread = (frame["change"] == Sides.UNKNOWN) & (frame.index.get_level_values("path") == ".")
    return in_path_order(frame[~is_unread]), list(frame.index[is_unread].get_level_values("resource"))


def _resource(key: str, rows: list[Row]) -> Iterator[Styled]:
    yield Styled(key, Style.BOLD)
    for row in rows:
        place = "(the whole resource)" if row["path"] == "." else row["path"]
        if diff := review.unified(row["left"], row["right"], ("left", "right")):
            yield Styled(f"  {place}:  [{row['change']}]")
            yield from text.diff_block(diff)
        else:
            values = text.transition(*excerpts(row["left"], row["right"], _VALUE_LENGTH))
            yield Styled(f"  {place}: {values}  [{row['change']}]")


def as_json_text(frame: pd.DataFrame, heading: Heading) -> str:
    return as_json(heading._asdict() | {"differences": rows_as_dicts(frame)})


def as_html(frame: pd.DataFrame, heading: Heading) -> str:
    from kdrift_nb.render import html

    found, unread = _split(frame)
    parts = grouped(found.head(_MOST_ROWS), "resource"), len(found), _MOST_ROWS, unread
    return html.styled(html.macro("frames.compared", headline(frame, heading), heading, *parts))


def as_page(frame: pd.DataFrame, heading: Heading) -> str:
    from kdrift_nb.render import html

    return html.framed(headline(frame, heading), as_html(frame, heading))
