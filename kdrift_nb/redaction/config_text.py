"""Finds the values that a text gives under a secret's name.

The text may be YAML, JSON, TOML, INI, properties, XML, HCL, a script, a command line or a connection string. It is
often a template or a fragment, and nothing says which format it has. So it is not parsed: each name is found, and the
characters around the name say where its value ends. Parsers also give no positions, which hiding a part needs.
"""

import re
from collections.abc import Iterator

from kdrift_nb.redaction import names
from kdrift_nb.redaction.names import Secrecy
from kdrift_nb.redaction.search import Span

_LONGEST_READ_TWICE = 200  # A value that is no secret is searched for other names, if it is short.

_NAME = re.compile(
    r"""(?P<lead>^[ \t]*+(?:[-#;][ \t]++){0,4}+(?:export[ \t]++)?["']?)?"""
    r"(?<![\w.-])(?P<name>[\w.-]++(?:(?<=[a-z])/[\w.-]++(?=[\"']?:\s))?)"
    r"""(?P<sign>["']?\]?[ \t]*+(?::=|=>|=(?![=~])|:(?![:/]))[ \t]*+"""  # name = value
    r"""|>|["'],\s*+|["']?\n[ \t]*+- """  # <name>value, and the next element of a list
    r"|[ \t]++(?:\\\n\s*+)?)?",  # name value
    re.MULTILINE,
)
_QUOTED = re.compile(
    r'''"""(.*?)(?:"""|\Z)|\'\'\'(.*?)(?:\'\'\'|\Z)|"((?:[^"\\]|\\.)*+)"|'((?:[^']|'')*+)'|<!\[CDATA\[(.*?)(?:\]\]>|\Z)'''
    r"|<<-?~?[A-Z]++\n(.*?)(?:\n[ \t]*+[A-Z]++(?=\n|\Z)|\Z)",
    re.DOTALL,
)
_LIST = re.compile(r"\[([^\[\]{}]*+)\](?=[\s,;}]|\Z)")
_MAP = re.compile(r"""\{(?:[\s"'}]|[\w.-]++ ?[:=]|\Z)|\[\s*+[\[{]""")
_ANCHOR_AND_TAG = re.compile(r"(?:(?:&[\w-]++|!!\w++)(?: ++|(?=\n))){0,2}")
_YAML_REFERENCE = re.compile(r"\*[A-Za-z_-]++(?:\s|\Z)|![A-Za-z]++ ")
_BLOCK_HEADER = re.compile(r"(?:[|>][-+0-9]{0,2})?[ \t]*+(?:(?<= )#[^\n]*+)?\r?(?=\n|\Z)")
_ENTRY = re.compile(r"""(?:- ++)?["']?[^\s"':]++["']?:(?:\s|\Z)|[#{\[]""")
_NEXT_LINE = re.compile(r"(?:[ \t\r]*+\n)++([ \t]*+)([^\n]++)")
_REST_OF_LINE = re.compile(r"(?:\\\r?\n|(?! # )[^\r\n])*+")
_TEMPLATE = r"\{\{[^{}\n]*+\}\}|\$\([^()\n]*+\)|<%[^<>\n]*+>"
_WORD = re.compile(rf"(?:{_TEMPLATE}|\\ |\S)*+")
_UP_TO = {
    "&": re.compile(rf"""(?:{_TEMPLATE}|[^\s&"])*+"""),
    ";": re.compile(r"""[^;\n"]*+"""),
    "<": re.compile(r"[^<]*+"),
    "}": re.compile(r"[^}\n]*+"),
}
_NEXT_PROPERTY = re.compile(r"[^;=\n]{1,200}+;[A-Za-z][A-Za-z ]{0,40}+=")  # Of an ADO.NET connection string.
_GLUED = re.compile(r"""[A-Za-z0-9]|"'"|\\'""")  # A shell joins this to the quoted text before it.
_COMMAND = re.compile(r" (?:[-/$&|\\]|\S*[=/])|^\S*;")
_END_OF_DIRECTIVE = re.compile(r"""["']?;?[ \t]*+(?:#[^\n]*+)?\r?(?:\n|\Z)""")
_SETTER = re.compile(r"(?:^|\n)[ \t]*+(?:\w*[_-]header|ENV|ARG|[Ss]et\w*|[Hh]eader|.*\blogin \S++)[ \t]++\$?\Z")
_SCHEME = re.compile(r"(?:Bearer|Basic|Token|ApiKey|Digest|Negotiate|Splunk|SSWS|Bot) ++", re.IGNORECASE)

_PAIR_NAME = r"""(?<![\w.-])(?:[Nn]ame|[Kk]ey)["']? ?[:=>] *+["']?(?P<name>[\w./\\-]{1,200}+)["']?"""
_PAIRS = [
    re.compile(pattern)
    for pattern in (
        rf"""{_PAIR_NAME}(?:</\w++>)?,?\s*+(?:\w++: \w++\s++)?[<"']?[Vv]alue["']? ?(?P<sign>[:=>]) *+""",
        r"""\b(?:name|key)=["'](?P<name>[\w.-]{1,200}+)["'](?P<sign>>)""",
        r"""\bvariable "(?P<name>[\w-]{1,200}+)" \{[^{}]{0,300}?\bdefault *+(?P<sign>=) *+""",
        rf"""[-{{] ?["']?value["']?(?P<sign>:) *+(?=[^\n]{{1,200}}?(?:,\s*+|\n *+)["']?{_PAIR_NAME})""",
    )
]


def spans_in(text: str) -> Iterator[Span]:
    yield from _named_values(text)
    if "alue" in text or "name=" in text or "key=" in text or "variable" in text:
        yield from _paired_values(text)


def _named_values(text: str) -> Iterator[Span]:
    parents: list[tuple[int, str]] = []  # The YAML keys above this line, each with its column.
    position = 0
    while found := _NAME.search(text, position):
        name, sign, lead = found["name"], found["sign"], found["lead"]
        position = found.end("name")
        if sign is None or len(name) > names.LONGEST_NAME:
            continue
        parent = ""
        if lead is not None and ":" in sign:
            column = len(lead.rstrip("\"'"))
            while parents and parents[-1][0] >= column:
                parents.pop()
            parent = parents[-1][1] if parents else ""
            parents.append((column, name))
        if not (said := names.secrecy(name, parent)):
            continue
        said, (start, end) = _value_after(found, said)
        start = _after_scheme(text, start, end)
        if names.is_secret(said, text[start:end]):
            yield start, end
            position = end
        elif end - start > _LONGEST_READ_TWICE:
            position = end


def _paired_values(text: str) -> Iterator[Span]:
    """Where the name is a value too, as in a container's variables and in XML's <property name= value=>."""
    for pattern in _PAIRS:
        position = 0
        while found := pattern.search(text, position):
            position = found.end()
            if not (said := names.secrecy(found["name"])):
                continue
            before_sign = text[max(0, found.start("sign") - 200) : found.start("sign")].rpartition("\n")[2]
            if found["sign"] == ">":
                start, end = _element_text(text, position)
            elif before_sign.lstrip(" -") == "value":
                start, end = _yaml_value(text, position, len(before_sign) - len("value"))
            else:
                start, end = _inline_value(text, position)
            start, position = _after_scheme(text, start, end), max(position, end)
            if names.is_secret(said, text[start:end]):
                yield start, end


def _value_after(found: re.Match[str], said: Secrecy) -> tuple[Secrecy, Span]:
    """Where the value of a name is. A place where prose could have the name too lessens what the name says."""
    text, name, lead, start = found.string, found["name"], found["lead"], found.end()
    sign, nothing = found["sign"].strip("\"'] \t"), (Secrecy.NONE, (start, start))
    before = text[max(0, found.start("name") - 80) : found.start("name")]
    if sign == ">":
        return (said, _element_text(text, start)) if re.search(r"<(\w+:)?\Z", before) else nothing
    if name.startswith("-") and not sign.startswith(("=", ":")):
        return nothing if text.startswith(("-", '"-', "'-"), start) else (said, _inline_value(text, start))
    if sign.startswith((",", "\n")):
        return (said, _inline_value(text, start)) if before.endswith(("('", '("', "( '")) else nothing
    if not sign or sign.startswith("\\"):
        return _directive(found, said, before)
    if before.endswith("${"):  # A default, as in ${PASSWORD:-x}.
        return (
            nothing
            if text.startswith(("?", "+"), start)
            else (said, _up_to("}", text, start + text.startswith("-", start)))
        )
    is_quoted = found["sign"].startswith(('"', "'"))
    if not is_quoted and _ends_a_prompt(text, start, before):
        return nothing
    if sign == ":":
        if found["sign"] == ":" and text[start : start + 1].strip():  # As in an image or an ARN.
            is_setting = (lead is not None and "\n" in text) or name.lower().startswith(("x-", "authorization"))
            if not is_setting:
                return nothing
        if lead is not None and (is_quoted or not lead.endswith(('"', "'"))):
            return said, _yaml_value(text, start, len(lead.rstrip("\"'")))
        if not (is_quoted or before.rstrip().endswith(("{", ",", '"', "'")) or name.lower() == "authorization"):
            said = min(said, Secrecy.DOUBTFUL)
        return said, _inline_value(text, start)
    if before.endswith(("?", "&", "&amp;")):
        return said, _up_to("&", text, start)
    if (before.endswith(";") or _NEXT_PROPERTY.match(text, start)) and not text.startswith(('"', "'", "{"), start):
        return said, _up_to(";", text, start)
    if lead is None or lead.endswith(('"', "'")) != is_quoted:
        return said, _inline_value(text, start)
    return said, _setting_value(text, start, is_tight=found["sign"] == "=")


def _ends_a_prompt(text: str, start: int, before: str) -> bool:
    """Whether the quote after a name closes a string, as in `read -p "Password: " answer`, and opens none."""
    quote, following = text[start : start + 1], text[start + 1 : start + 2]
    return quote in ('"', "'") and following in " \n)" and before.rpartition("\n")[2].count(quote) % 2 == 1


def _directive(found: re.Match[str], said: Secrecy, before: str) -> tuple[Secrecy, Span]:
    """A name and a value with only space between, as in `requirepass x` and SQL's PASSWORD 'x'."""
    text, name = found.string, found["name"]
    start, end = span = _inline_value(text, found.end())
    if name.upper() == "PASSWORD" and text[start - 1] == "'":
        return said, span
    is_last = _END_OF_DIRECTIVE.match(text, end) is not None
    is_first = found["lead"] is not None and "#" not in found["lead"]
    if is_last and (is_first or _SETTER.search(before)):
        is_sentence = name.istitle() and name.isalpha() and name != "Authorization"
        if is_sentence and name == "Secret" and "/" in text[start:end]:  # A message names an object.
            return Secrecy.NONE, span
        return (Secrecy.DOUBTFUL if is_sentence else said), span
    may_be_value = (is_last or name == "password") and not name.istitle() and text[start - 1] != '"'
    is_telling = may_be_value and said is Secrecy.CERTAIN
    return (Secrecy.DOUBTFUL if is_telling else Secrecy.NONE), span


def _after_scheme(text: str, start: int, end: int) -> int:
    scheme = _SCHEME.match(text, start, end)
    return scheme.end() if scheme else start


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _up_to(stop: str, text: str, start: int) -> Span:
    return start, _end_of(_UP_TO[stop], text, start)


def _trimmed(text: str, start: int, end: int, marks: str = "") -> Span:
    return start, start + len(text[start:end].rstrip(f" \t\r\n{marks}"))


def _enclosed(text: str, start: int) -> Span | None:
    """A value in quotes or brackets. A map has no value of its own, and its keys are found in their turn."""
    if _MAP.match(text, start):
        return start, start
    found = _QUOTED.match(text, start) or _LIST.match(text, start)
    if found and _GLUED.match(text, found.end()):
        return start, _end_of(_WORD, text, found.end())
    return found.span(found.lastindex or 0) if found else None


def _element_text(text: str, start: int) -> Span:
    if text.startswith("<![CDATA[", start):
        return _enclosed(text, start) or (start, start)
    start, end = _up_to("<", text, start)
    return _trimmed(text, end - len(text[start:end].lstrip()), end) if text.startswith("</", end) else (end, end)


def _inline_value(text: str, start: int) -> Span:
    if span := _enclosed(text, start):
        return span
    end = _end_of(_WORD, text, _after_scheme(text, start, len(text)))
    word = text[start:end]
    if comma := re.search(r""",["']""", word):  # The next member of a JSON object.
        end = start + comma.start()
    closers = "".join(closer for opener, closer in ("{}", "[]", "()") if opener not in word)
    return _trimmed(text, start, end, f",;\"'{closers}")


def _setting_value(text: str, start: int, *, is_tight: bool) -> Span:
    """After `name=` at the start of a line. The value goes on to the line's end, unless a command follows it."""
    if span := _enclosed(text, start):
        return span
    end = _end_of(_REST_OF_LINE, text, start)
    if is_tight and _COMMAND.search(text[start : min(end, start + _LONGEST_READ_TWICE)]):
        return _inline_value(text, start)
    return _trimmed(text, start, end, ";")


def _yaml_value(text: str, start: int, column: int) -> Span:
    """After a key in this column: the rest of the line, and the lines below that are indented further."""
    start = _end_of(_ANCHOR_AND_TAG, text, start)
    if _YAML_REFERENCE.match(text, start):
        return start, start
    if span := _enclosed(text, start):
        return span
    if header := _BLOCK_HEADER.match(text, start):
        first = _NEXT_LINE.match(text, header.end())
        is_block = text.startswith(("|", ">"), start)
        if not first or (not is_block and _ENTRY.match(first[2])):
            return start, start
        is_list = not is_block and first[2].startswith("- ")
        if len(first[1]) + is_list <= column:
            return start, start
        start, end = first.start(2) + 2 * is_list, first.end()
    else:
        is_block = is_list = False
        end = _end_of(_REST_OF_LINE, text, start)
    while line := _NEXT_LINE.match(text, end):
        is_inside = len(line[1]) + (is_list and line[2].startswith("- ")) > column
        if not is_inside or (not is_block and _ENTRY.match(line[2])):
            break
        end = line.end()
    return _trimmed(text, start, end, ",")
