"""Hides only the secret parts of a text of several lines, so that the rest still reads as a diff.

Every side of a field is treated alike, and each part gets the digest of its exact text. So two sides are equal after
this if they were equal before, and not otherwise.
"""

from collections.abc import Sequence
from itertools import permutations

from kdrift_nb.model.markers import UNKNOWN, gives_away
from kdrift_nb.model.paths import Element, is_list_key
from kdrift_nb.redaction.digests import Digester
from kdrift_nb.redaction.fields import Field
from kdrift_nb.redaction.finder import SHORT, Finder, Span, occurrences
from kdrift_nb.redaction.recognize import MOST_PARTS, Recognized, joined


def partly_hidden(
    field: Field, recognized: Sequence[Recognized], finders: Sequence[Finder], digester: Digester
) -> dict[str, str] | None:
    """What stands for each side's text. None if the field must be hidden as a whole."""
    if not _can_be_partly_hidden(field):
        return None
    own_spans = {found.text: found.spans for found in recognized}
    parts = {part for found in recognized for part in found.parts}
    if sum(map(len, own_spans.values())) > MOST_PARTS or any(found.parts == [found.text] for found in recognized):
        return None
    hidden, has_known_part = {}, False
    for text in set(field.values):
        spans = joined([*own_spans.get(text, ()), *_repeats(parts, text)])
        known = [finder.spans_in(text, parts) for finder in finders]
        all_spans = joined([*spans, *(span for found in known for span in found or ())])
        if None in known or len(all_spans) > MOST_PARTS:
            return None
        has_known_part |= all_spans != spans
        hidden[text] = digester.with_parts_digested(text, all_spans)
    # Where one side has a Secret's value, another side may have the value that it replaced, which nothing knows.
    if has_known_part and any(gives_away(*pair) for pair in permutations(hidden.values(), 2)):
        return None
    return hidden


def _can_be_partly_hidden(field: Field) -> bool:
    """Base64 has many spellings, and a list's key or a set's element is a part of a path."""
    if field.node.type == "byte" or is_list_key(field.path) or isinstance(field.path[-1], Element):
        return False
    values = [value for value in field.values if value not in ("", UNKNOWN)]
    return all(type(value) is str and "\n" in value.strip() for value in values)


def _repeats(parts: set[str], text: str) -> list[Span]:
    """A secret may stand again where nothing gives it away. Hiding a plain word there would tell what the secret is."""
    telling = (part for part in parts if len(part) >= SHORT and not part.isalpha())
    return [span for part in telling for span in occurrences(part, text)]
