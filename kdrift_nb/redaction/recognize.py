"""The secrets that say what they are: private keys, passwords in URLs, and variables that are named as secrets."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from kdrift_nb.model.values import text_of
from kdrift_nb.redaction.finder import inside_base64

_KEY_ARMOUR = ("PRIVATE KEY-----", "PRIVATE KEY BLOCK-----")
_ENCODED_ARMOUR = tuple(form for text in _KEY_ARMOUR for form in inside_base64(text.encode()))
_PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----(.+?)(?:-----END [A-Z0-9 ]+-----|$)", re.DOTALL)
# Digits after the colon that end the host are a port, and @sha256: starts an image's digest.
_URL_PASSWORD = re.compile(r"""://[^/\s:\["]{0,256}:(?![0-9]+[/?#,;'])([^\s"]{1,1024})@(?!sha256:)""")
_QUERY_PASSWORD = re.compile(r"""[?&;][Pp]assword=([^\s&;"]+)""")
_ASSIGNMENT = re.compile(r"""\b([A-Z][A-Z0-9_]*)=["']?([^\s"']+)""")
_NAME_AND_VALUE = re.compile(r"""\bname"?: ?"?([\w.-]+)"?,?\s*"?value"?: ?["']?([^"'\n]+)""")
# Each of the patterns above needs one of these.
_SIGN_IN_TEXT = re.compile("|".join(map(re.escape, ("=", "@", "value", *_KEY_ARMOUR, *_ENCODED_ARMOUR))))
_REFERENCE = re.compile(r"\$[({A-Z]|\{\{|%\(?\w+[%)]|<[\w -]+>$")  # To a value that stands elsewhere.

_UPPER_CASE_NAME = re.compile(r"[A-Z][A-Z0-9_]*")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SECRET_WORD = r"(passw(or)?d|(secret|token|(?<!mon)(?<!tur)(?<!don)key)s?(?![a-z]))"
_SWITCH = re.compile(r"true|false|yes|no|on|off|y|n|enabled?|disabled?|none|null", re.IGNORECASE)
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(ms|[smhdkKMG]|[KMG]i)?")
_PATH = re.compile(r"(\.{0,2}|~)(/[\w.-]+)+/?")

_HINTS = tuple(text.encode() for text in ("PASSW", "SECRET", "TOKEN", "KEY", "assword=", *_ENCODED_ARMOUR))
_NAMES_IN_JSON = re.compile(rb'name\\*"?: ?\\*"?([\w.-]+)')


@lru_cache(maxsize=4096)
def _says_secret(name: str, *, at_its_end: bool = False) -> bool:
    """DB_PASSWORD and apiKey do, and KEYCLOAK_URL does not."""
    pattern = f"{_SECRET_WORD}(?<!s)[0-9_]*$" if at_its_end else _SECRET_WORD
    return re.search(pattern, _WORD_START.sub("_", name).lower()) is not None


def is_secret_variable(name: str, value: Any) -> bool:
    """A switch, a number and a path are not secret. A password may look like a long number, or base64 like a path."""
    text = text_of(value)
    if not text or not _says_secret(name) or _SWITCH.fullmatch(text):
        return False
    if _NUMBER.fullmatch(text):
        return len(text) > 5 and _says_secret(name, at_its_end=True)
    if _PATH.fullmatch(text):
        return not text.islower() and _says_secret(name, at_its_end=True)
    return True


def variable_name(container: Any, key: Any) -> str | None:
    """The name of the variable whose value is at this key: of a name and value pair, or of an upper-case map key."""
    if key == "value":
        name = container.get("name")
        return name if isinstance(name, str) else None
    return key if isinstance(key, str) and _UPPER_CASE_NAME.fullmatch(key) else None


def secrets_in_text(text: str) -> Iterator[str]:
    """The secret parts. Of a private key in base64, that is the whole text."""
    if not _SIGN_IN_TEXT.search(text):
        return
    if any(form in text for form in _ENCODED_ARMOUR):
        yield text
    yield from filter(None, map(str.strip, _PRIVATE_KEY.findall(text)))
    passwords = _URL_PASSWORD.findall(text) + _QUERY_PASSWORD.findall(text)
    for name, value in _ASSIGNMENT.findall(text) + _NAME_AND_VALUE.findall(text):
        if is_secret_variable(name, value):
            passwords.append(value)
    yield from (password for password in passwords if not _REFERENCE.match(password))


def may_be_in(json_text: bytes) -> bool:
    """False only if nothing here would find a secret. It costs much less than looking at each field."""
    if any(hint in json_text for hint in _HINTS) or (b"@" in json_text and b"://" in json_text):
        return True
    return b"value" in json_text and any(_says_secret(name.decode()) for name in _NAMES_IN_JSON.findall(json_text))


def may_be_below(container: Any) -> bool:
    """The same for a map or a list. It is right more often, and costs less than pairing the sides' fields."""
    for key, item in container.items() if type(container) is dict else enumerate(container):
        if type(item) is str:
            if _SIGN_IN_TEXT.search(item) and any(secrets_in_text(item)):
                return True
        elif type(item) in (dict, list) and may_be_below(item):
            return True
        may_be_named = key == "value" or (type(key) is str and key.isupper())
        if may_be_named and (name := variable_name(container, key)) and _says_secret(name):
            return True
    return False


def scrub(message: str, mask: str) -> str:
    for part in sorted(secrets_in_text(message), key=len, reverse=True):
        message = message.replace(part, mask)
    return message
