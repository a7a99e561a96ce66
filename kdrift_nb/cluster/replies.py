"""Reads the parts of an HTTP reply, and the cause of a failed one."""

import re

import orjson
from urllib3 import BaseHTTPResponse

from kdrift_nb.model.markers import SECRET
from kdrift_nb.model.values import Json

_LONGEST_RETRY_AFTER = 60
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')
_FAILED_CHECK = re.compile(rb"^\[-\]([\w/.-]+) failed", re.MULTILINE)
_ESCAPE = re.compile(r"\\(.)")


def json_object(response: BaseHTTPResponse) -> Json | None:
    """The body, or None if it is not a JSON object."""
    try:
        decoded = orjson.loads(response.data)
    except ValueError:
        return None
    return decoded if isinstance(decoded, dict) else None


def health(response: BaseHTTPResponse) -> Json:
    """The plain text of /readyz as a Status, whose message names the checks that failed."""
    failed = b", ".join(_FAILED_CHECK.findall(response.data)).decode()
    return {"message": f"these checks failed: {failed}"} if failed else {}


def content_type(response: BaseHTTPResponse) -> str:
    return response.headers.get("Content-Type", "none")


def is_cut_off(response: BaseHTTPResponse) -> bool:
    """Whether a body that cannot be decoded looks like the start of a JSON object."""
    return "json" in content_type(response) and (not response.data or response.data.startswith(b"{"))


def without_token(status: Json, authorization: str) -> Json:
    """Hides the token in an error's message. A gateway may repeat the Authorization header there."""
    _, _, token = authorization.partition(" ")
    if not token:
        return status
    message = str(status.get("message") or "")
    return status | {"message": message.replace(token, SECRET)}


def warnings(response: BaseHTTPResponse) -> tuple[str, ...]:
    """The texts of the Warning headers, which look like `299 - "text"`."""
    quoted = _WARNING.findall(response.headers.get("Warning", ""))
    return tuple(_ESCAPE.sub(r"\1", text) for text in quoted)


def retry_after(response: BaseHTTPResponse) -> int:
    """The seconds in the Retry-After header, up to a limit. It is 0 if the header is absent or holds a date."""
    seconds = response.headers.get("Retry-After", "")
    if not seconds.isdecimal():
        return 0
    return min(int(seconds), _LONGEST_RETRY_AFTER)


def root_cause(error: BaseException) -> BaseException:
    """The innermost error. urllib3 wraps an error as an argument of another, or as its cause."""
    for argument in error.args:
        if isinstance(argument, BaseException):
            return root_cause(argument)
    if error.__cause__ is not None:
        return root_cause(error.__cause__)
    return error
