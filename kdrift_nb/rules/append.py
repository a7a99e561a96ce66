"""Adds ignore entries to a rules file, and keeps what people wrote in it."""

import json
import re
import textwrap
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import one_or_many
from kdrift_nb.io.files import as_text, encoding_of, locked, read_bytes, real_path, written_atomically
from kdrift_nb.model.values import Json
from kdrift_nb.rules.ruleset import Rules, as_yaml, parse_rules_file

# The key, and then each line up to the last one that is indented or starts with a dash.
_IGNORE_LIST = re.compile(
    r"^(?P<key>ignore:)(?: +\[ *\])?(?P<rest>(?: +#.*| *)\n(?:(?: *(?:#.*)?\n)*(?: +[^#\s].*|-(?: .*)?)\n)*)", re.M
)
_FIRST_DASH = re.compile(r"^( *)-\s", re.M)


def append_entries(path: Path, rules: Rules) -> None:
    """Adds those ignore entries of `rules` that the file lacks. The file is created if it is absent."""
    with locked(real_path(path).parent):
        _append(path, rules)


def _append(path: Path, rules: Rules) -> None:
    data = read_bytes(path) if path.exists() else b""
    present = _parsed(data, path)
    known = set(present.entries)
    entries = [entry.as_dict() for entry in rules.entries if entry not in known]
    if not entries:
        return
    text, encoding = as_text(data, str(path)), encoding_of(data)
    line_end = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n")
    if text and not text.endswith("\n"):
        text += "\n"
    wanted = present + Rules(ignore=entries)
    for edit in (_in_json, _in_ignore_list, _as_new_key, _as_new_document):
        edited = edit(text, entries).replace("\n", line_end).encode(encoding)
        if _reads_as(edited, path, wanted):
            with written_atomically(path) as file:
                file.write(edited)
            return
    raise KdriftError(f"Cannot add to {path} and keep what is in it. Add this by hand:\n{as_yaml({'ignore': entries})}")


def _parsed(data: bytes, path: Path) -> Rules:
    return sum(parse_rules_file(data, str(path), Rules), Rules())


def _reads_as(data: bytes, path: Path, wanted: Rules) -> bool:
    try:
        return _parsed(data, path) == wanted
    except KdriftError:
        return False


def _in_json(text: str, entries: list[Json]) -> str:
    try:
        document = json.loads(text) or {}
    except ValueError:
        return text
    document["ignore"] = [*one_or_many(document.get("ignore") or ()), *entries]
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _in_ignore_list(text: str, entries: list[Json]) -> str:
    lists = list(_IGNORE_LIST.finditer(text))
    if not lists:
        return text
    last = lists[-1]
    dash = _FIRST_DASH.search(last["rest"])
    added = textwrap.indent(as_yaml(entries), dash[1] if dash else "")
    return text[: last.start()] + last["key"] + last["rest"] + added + text[last.end() :]


def _as_new_key(text: str, entries: list[Json]) -> str:
    return text + as_yaml({"ignore": entries})


def _as_new_document(text: str, entries: list[Json]) -> str:
    return _as_new_key(f"{text}---\n", entries)
