"""The secrets that nobody marked: those that a name gives away (names.py), and those that a shape does (shapes.py)."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from kdrift_nb.model.markers import PREFIX
from kdrift_nb.model.values import Json, text_of
from kdrift_nb.redaction import config_text, names, shapes
from kdrift_nb.redaction.names import Secrecy
from kdrift_nb.redaction.search import Span

# A text with more secrets is hidden as a whole, and only so many are looked for elsewhere. Each slows that search.
MOST_PARTS = 500
_MOST_QUOTINGS = 4  # Of JSON inside JSON.
_STRING = re.compile(r'"((?:[^"\\\n]|\\.)*+)"?')
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}

_NAME_KEYS = ("name", "key", "Name", "Key", "header")  # The keys that say what a `value` beside them is.
_SELECTOR_KEYS = ("operator", "effect")  # Beside these, `key` and `value` are a label's or a taint's.
_POINTING_KEYS = ("remoteRef", "secretName", "existingSecret")  # Beside these, a key is one of a Secret's keys.
_SCHEMA_VALUES = ("default", "example")
_SETTING = re.compile(r"[:=][^\n=]")
_FLAG = re.compile(r"--?[A-Za-z][\w.-]*")

_WORD_BYTES = bytes(byte if re.match(rb"[\w.-]", bytes([byte])) else ord(" ") for byte in range(256))
_LONGEST_REMEMBERED, _MOST_REMEMBERED = 80, 2**15
_plain_words: set[bytes] = set()  # Most words recur in many objects.
_ESCAPED_SPACE = re.compile(rb"\\(?:[nrt]|u00..)")
# Most workloads have some of these: a key that is a plain name, a Secret as a volume, and a switch.
_ORDINARY = re.compile(
    rb'"(?:key":"(?=[a-z./_-]{0,24}"|[a-z.-]{1,24}\.io/[a-z-]{1,24}")'
    rb'|secret":\{(?="defaultMode"|"secretName")|automountServiceAccountToken":(?=true|false))'
)


class Recognized(NamedTuple):
    """The secrets in one scalar."""

    text: str
    spans: list[Span]

    @property
    def parts(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]


Places = dict[tuple[int, Any], Recognized]  # By the id of a map or a list, and the key or position in it.


def joined(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap or touch as one."""
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(end, found[-1][1])
        elif start < end:
            found.append((start, end))
    return found


def spans_in(text: str, quotings: int = 0) -> list[Span]:
    if not may_be_in(text.encode(errors="replace")):
        return []
    spans = [*shapes.spans_in(text), *config_text.spans_in(text)]
    if "\\" in text and quotings < _MOST_QUOTINGS:
        for string in _STRING.finditer(text):
            if "\\" in string[1]:
                spans += _spans_in_escaped(string[1], string.start(1), quotings + 1)
    return joined(spans)


def _spans_in_escaped(escaped: str, offset: int, quotings: int) -> Iterator[Span]:
    """A JSON string may hold a whole configuration, with its quotes and line breaks escaped."""
    positions: list[int] = []  # Of each escape, in the plain text.
    savings = [0]  # How much shorter the plain text is, after each escape.

    def plain(escape: re.Match[str]) -> str:
        positions.append(escape.start() - savings[-1])
        savings.append(savings[-1] + len(escape[0]) - 1)
        return chr(int(escape[1], 16)) if escape[1] else _ESCAPED.get(escape[2], escape[2])

    for span in spans_in(_ESCAPE.sub(plain, escaped), quotings):
        start, end = (offset + at + savings[bisect_left(positions, at)] for at in span)
        yield start, end


def secrets_in_text(text: str) -> list[str]:
    return Recognized(text, spans_in(text)).parts


def scrub(message: str, mask: str) -> str:
    for part in sorted(set(secrets_in_text(message)), key=len, reverse=True):
        if part.strip("()") != mask.strip("()"):
            message = message.replace(part, mask)
    return message


def secrets_in_objects(objects: list[Json]) -> Places:
    search = _Search({}, {})
    for body in objects:
        search.visit_map(body, "", in_schema=False)
    return search.places


class _Search(NamedTuple):
    places: Places
    spans_by_text: dict[str, list[Span]]  # The sides of a record have most of their texts in common.

    def visit_map(self, container: Json, parent: str, *, in_schema: bool) -> None:
        """In a CRD's schema, a key is the name of a field, and only a default or an example is a value of it."""
        for key, item in container.items():
            if type(item) is dict:
                is_secrets_data = key == "data" and container.get("kind") == "Secret"
                name = "stringData" if is_secrets_data else key
                is_schema = key == "openAPIV3Schema" or (in_schema and (key not in _SCHEMA_VALUES or "type" in item))
                self.visit_map(item, name, in_schema=is_schema)
                continue
            is_prose = in_schema and key not in _SCHEMA_VALUES
            said = Secrecy.NONE if is_prose else _secrecy_at(container, key, parent)
            if type(item) is list:
                self.visit_list(item, key, said, in_schema=in_schema)
            else:
                self.visit_scalar(container, key, said, is_prose=is_prose)

    def visit_list(self, items: list[Any], name: str, said: Secrecy, *, in_schema: bool) -> None:
        for position, item in enumerate(items):
            if type(item) is dict:
                self.visit_map(item, name if "value" in item else "", in_schema=in_schema)
            elif type(item) is list:
                self.visit_list(item, name, said, in_schema=in_schema)
            else:
                self.visit_scalar(items, position, max(said, _secrecy_of_flag(items, position)), is_prose=in_schema)

    def visit_scalar(self, container: Any, key: Any, said: Secrecy, *, is_prose: bool) -> None:
        value = container[key]
        if value is None or type(value) is bool:
            return
        if not said and (type(value) is not str or (len(value) <= _LONGEST_REMEMBERED and _is_plain(value))):
            return
        text = text_of(value)
        if text.startswith(PREFIX):
            return
        is_file = said is Secrecy.DOUBTFUL and "\n" in text.strip() and _SETTING.search(text)
        if not is_file and names.is_secret(said, text):
            spans = [(0, len(text))]
        elif is_prose:
            spans = joined(shapes.tokens_in(text)) if may_be_in(text.encode()) else []
        else:
            if text not in self.spans_by_text:
                self.spans_by_text[text] = spans_in(text)
            spans = self.spans_by_text[text]
        if spans:
            self.places[id(container), key] = Recognized(text, spans)


@lru_cache(maxsize=16384)
def _is_plain(text: str) -> bool:
    """Most short values recur in many objects. Remembering them saves a third of the time on Argo CD's Deployments."""
    return not spans_in(text)


def _secrecy_at(container: Json, key: str, parent: str) -> Secrecy:
    if key in ("value", "Value", "values") and not any(other in container for other in _SELECTOR_KEYS):
        for other in _NAME_KEYS:
            if isinstance(name := container.get(other), str):
                return max(names.secrecy(name), names.secrecy(key, parent))
    said = names.secrecy(key, parent)
    if said and key.lower().endswith("key"):
        if key == "key" and any(other in container for other in (*_SELECTOR_KEYS, "path")):
            return Secrecy.NONE
        if key == "secretKey" and any(map(container.get, _POINTING_KEYS)):
            return Secrecy.DOUBTFUL
    return said


def _secrecy_of_flag(arguments: list[Any], position: int) -> Secrecy:
    """What the argument before this one says of it."""
    flag, value = arguments[position - 1] if position else None, arguments[position]
    if type(flag) is not str or not _FLAG.fullmatch(flag) or (type(value) is str and _FLAG.match(value)):
        return Secrecy.NONE
    return names.secrecy(flag)


def may_be_in(data: bytes) -> bool:
    """For JSON or any other text. False only if nothing here would find a secret, which costs much less to tell."""
    if (b"@" in data or b"$" in data or b"~" in data) and shapes.SIGN_IN_PUNCTUATION.search(data.decode("latin-1")):
        return True
    data = _ORDINARY.sub(b" ", data)
    if b"\\" in data:
        data += b" " + _ESCAPED_SPACE.sub(b" ", data)
    if len(_plain_words) >= _MOST_REMEMBERED:
        _plain_words.clear()  # Else the words of one large text would keep out all later ones.
    for word in set(data.translate(_WORD_BYTES).split()) - _plain_words:
        if _is_sign(word):
            return True
        if len(word) <= _LONGEST_REMEMBERED and len(_plain_words) < _MOST_REMEMBERED:
            _plain_words.add(word)
    return False


def _is_sign(word: bytes) -> bool:
    if not word.strip(b"0123456789abcdef.-"):
        return False  # Most words that do not recur are numbers, uids and digests.
    text = word.decode()
    return text in ("stringData", "Secret") or bool(shapes.SIGN.search(text) or names.may_say_secret(text))
