"""The requests that an audit can make: GET, dry-runs, and reviews of its own user and permissions."""

import logging
import random
import re
import ssl
import threading
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import orjson
import urllib3
from urllib3 import BaseHTTPResponse

from kdrift_nb.cluster.connections import Connections
from kdrift_nb.cluster.credentials import Credential, Credentials
from kdrift_nb.cluster.kubeconfig import Context
from kdrift_nb.deployers.merge_patches import Patch
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.markers import SECRET
from kdrift_nb.model.values import Json, dig, yaml_safe_json

logger = logging.getLogger(__name__)

TRIES = 5
FIRST_PAUSE = 0.2
_RENEWALS = 2
_CONNECT_SECONDS = 5
_RETRIED_STATUSES = (429, 500, 502, 503, 504)
_READYZ = "/readyz"
_GROUP_PATH = re.compile(r"(/openapi/v3)?/apis/[^/]")
_WITHHELD = "No credentials were sent, since the connection is plain HTTP. Give the server an https URL"
_JSON = "application/json"
_HEADERS = {"Accept": _JSON, "Accept-Encoding": "gzip", "User-Agent": "kdrift-nb"}
_MISFIT = re.compile(
    r"failed to create (typed|manager for existing)|failed to convert|failed to merge|duplicate entries"
    r"|does not contain declared merge key|The order in patch list"
)
_WEBHOOK_FAILURE = re.compile(r"failed calling webhook|admission webhook")

_LONGEST_RETRY_AFTER = 60
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')
_FAILED_CHECK = re.compile(rb"^\[-\]([\w/.-]+) failed", re.MULTILINE)
_ESCAPE = re.compile(r"\\(.)")


@dataclass(slots=True)
class Answer:
    status: int
    body: Json
    warnings: tuple[str, ...] = ()
    retry_after: float = 0  # How many seconds the server asks us to wait.

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def message(self) -> str:
        return str(self.body.get("message") or f"HTTP {self.status}")

    @property
    def is_misfit(self) -> bool:
        """Whether this 500 says that the object does not fit its schema. Trying again would not change that."""
        return self.status == 500 and _MISFIT.search(self.message) is not None

    @property
    def is_webhook_failure(self) -> bool:
        return self.status == 500 and _WEBHOOK_FAILURE.search(self.message) is not None

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}" if self.body.get("message") else self.message


@dataclass(frozen=True, slots=True)
class _NoAnswer:
    """The outcome of a try that got no complete answer."""

    reason: str

    def __str__(self) -> str:
        return self.reason


@dataclass(frozen=True, slots=True, repr=False)
class _Request:
    method: str
    path: str
    query: dict[str, Any] | None = None
    body: bytes | None = None
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def target(self) -> str:
        return f"{self.path}?{urlencode(self.query)}" if self.query else self.path

    def __str__(self) -> str:
        """The request as logs and errors name it: without its query, headers or body."""
        return f"{self.method} {self.path.partition('?')[0]}"


class Transport:
    """Raises `Unreadable` if one request keeps failing, and `KdriftError` if every request will fail."""

    def __init__(self, context: Context, timeout: float, concurrency: int) -> None:
        self._context_name = context.name
        self._connections = Connections(context, concurrency + 1)
        self._credentials = Credentials(context)
        self._timeout = urllib3.Timeout(connect=min(timeout, _CONNECT_SECONDS), read=timeout)
        self._closed = threading.Event()
        self._why_closed = "The audit was stopped."
        self._reachability_lock = threading.Lock()
        self._answered_at = 0.0

    def close(self) -> None:
        self._closed.set()
        self._connections.close()

    def secrets(self) -> list[str | bytes]:
        """The credentials that it has used so far, which an object or a message may repeat."""
        return self._credentials.secrets()

    def get(self, path: str, query: dict[str, Any] | None = None, accept: str = _JSON) -> Answer:
        return self._request(_Request("GET", path, query, headers={"Accept": accept}))

    def dry_run_apply(self, path: str, body: Json, manager: str) -> Answer:
        # To validate, the server would parse the body a second time, only to look for keys that are given twice.
        query = {"fieldManager": manager, "force": "true", "fieldValidation": "Ignore"}
        return self._dry_run("PATCH", path, query, yaml_safe_json(body), "application/apply-patch+yaml")

    def dry_run_patch(self, path: str, operations: list[Json]) -> Answer:
        return self._dry_run("PATCH", path, {}, orjson.dumps(operations), "application/json-patch+json")

    def dry_run_merge(self, path: str, patch: Patch, manager: str) -> Answer:
        return self._dry_run("PATCH", path, {"fieldManager": manager}, orjson.dumps(patch.body), patch.type)

    def dry_run_create(self, collection: str, body: Json) -> Answer:
        return self._dry_run("POST", collection, {}, orjson.dumps(body), _JSON)

    def may(self, **attributes: str) -> bool | None:
        """Whether the user has a permission, or None if the server does not say. The review stores nothing."""
        status = self._review(
            "authorization.k8s.io/v1", "SelfSubjectAccessReview", spec={"resourceAttributes": attributes}
        )
        return None if status is None else bool(status.get("allowed"))

    def user(self) -> Json | None:
        """Who the server takes the user for, or None if it does not say. This review stores nothing either."""
        user: Json | None = dig(self._review("authentication.k8s.io/v1", "SelfSubjectReview"), "userInfo")
        return user

    def _review(self, api_version: str, kind: str, **content: Json) -> Json | None:
        path, review = f"/apis/{api_version}/{kind.lower()}s", {"apiVersion": api_version, "kind": kind, **content}
        try:
            answer = self._request(_Request("POST", path, body=orjson.dumps(review), headers={"Content-Type": _JSON}))
        except Unreadable:
            return None
        return (answer.body.get("status") or {}) if answer.ok else None

    def version(self) -> Answer:
        """Any answer shows that the cluster is reachable. If there is none, the audit ends."""
        try:
            return self._send_with_retries(_Request("GET", "/version"))
        except Unreadable as error:
            raise self._end_audit(
                f"Cannot reach the cluster of context {self._context_name!r} at {self._connections.url}: {error} "
                "Check the context, the network and any VPN."
            ) from None

    def require_ready(self) -> None:
        """Ends the audit if the server is not ready. One that is starting lists its API groups without the CRDs.

        A gateway may refuse the path or not know it. That says nothing about the server, and the audit goes on.
        """
        try:
            self._request(_Request("GET", _READYZ, headers={"Accept": "*/*"}))
        except Unreadable as error:
            raise self._end_audit(
                f"The API server of context {self._context_name!r} is not ready: {error} Audit again when it is."
            ) from None

    def _dry_run(self, method: str, path: str, query: dict[str, str], body: bytes, content_type: str) -> Answer:
        return self._request(_Request(method, path, {"dryRun": "All", **query}, body, {"Content-Type": content_type}))

    def _request(self, request: _Request) -> Answer:
        try:
            return self._send_with_retries(request)
        except Unreadable:
            self._end_audit_if_unreachable()
            raise

    def _end_audit_if_unreachable(self) -> None:
        with self._reachability_lock:
            if time.monotonic() - self._answered_at > FIRST_PAUSE:  # A recent answer is proof enough.
                self.version()

    def _send_with_retries(self, request: _Request) -> Answer:
        rejected: Credential | None = None
        failures = 0
        rejections = 0
        while True:
            if self._closed.is_set():
                raise KdriftError(self._why_closed)
            credential = self._credentials.current(rejected)
            outcome = self._send(request, credential)
            if isinstance(outcome, Answer):
                if outcome.status == 401 and request.path != _READYZ:
                    rejections += 1
                    rejected = self._after_rejection(request, credential, rejections)
                    continue
                if not _is_worth_retrying(request, outcome):
                    self._answered_at = time.monotonic()
                    return outcome
            failures += 1
            if failures == TRIES:
                return _after_last_try(request, outcome)
            pause = _pause_after(outcome, failures)
            logger.debug("%s: try %d of %d failed. Retrying in %.2f s.", request, failures, TRIES, pause)
            self._closed.wait(pause)

    def _after_rejection(self, request: _Request, credential: Credential, rejections: int) -> Credential | None:
        """Returns the credential if it needs renewing. Raises if this 401 was the last try.

        An aggregated API answers 401 when it does not trust the API server, whoever the user is.
        """
        is_last = rejections > _RENEWALS
        if _GROUP_PATH.match(request.path) and self._server_accepts(credential):
            if is_last:
                raise Unreadable(
                    f"{request} got 401 Unauthorized, although the API server accepts the credentials. "
                    "Check the APIService of this group."
                )
            return None
        if is_last:
            advice = _WITHHELD if self._credentials.are_withheld else "Log in again, or check the kubeconfig"
            raise self._end_audit(
                f"The cluster of context {self._context_name!r} rejected the credentials (401 Unauthorized). {advice}."
            )
        return credential

    def _server_accepts(self, credential: Credential) -> bool:
        """The API server answers /api itself, and never passes it on."""
        outcome = self._send(_Request("GET", "/api"), credential)
        return isinstance(outcome, Answer) and (outcome.ok or outcome.status == 403)

    def _send(self, request: _Request, credential: Credential) -> Answer | _NoAnswer:
        headers = credential.headers.copy()
        headers.update(_HEADERS | request.headers)
        try:
            response = self._connections.send(
                credential.certificate,
                request.method,
                request.target,
                body=request.body,
                headers=headers,
                redirect=False,
                retries=False,
                timeout=self._timeout,
            )
        except urllib3.exceptions.HTTPError as error:
            logger.debug("%s: no answer (%s).", request, type(error).__name__)  # Its text may quote the reply.
            return self._explain(error)
        logger.debug("%s: HTTP %d.", request, response.status)
        return self._read(request, response, credential)

    def _read(
        self, request: _Request, response: urllib3.BaseHTTPResponse, credential: Credential
    ) -> Answer | _NoAnswer:
        body = _health(response) if request.path == _READYZ else _json_object(response)
        if response.status >= 300:
            body = _without_token(body or {}, credential.headers.get("Authorization", ""))
            if response.status == 403 and self._credentials.are_withheld:
                body["message"] = f"{body.get('message') or 'Forbidden'}. {_WITHHELD}"
        if body is not None:
            return Answer(response.status, body, warnings(response), _retry_after(response))
        if _is_cut_off(response):
            return _NoAnswer("the reply was cut off, or is not JSON")
        raise self._end_audit(
            f"The answer to {request} is not JSON (its Content-Type is {_content_type(response)}). "
            f"Is {self._connections.url} an API server, or a login page in front of one?"
        )

    def _explain(self, error: urllib3.exceptions.HTTPError) -> _NoAnswer:
        """Says why there was no answer. An untrusted certificate ends the audit, since no retry can fix it."""
        cause = _root_cause(error)
        if isinstance(cause, ssl.SSLCertVerificationError | urllib3.util.ssl_match_hostname.CertificateError):
            peer = "the proxy" if isinstance(error, urllib3.exceptions.ProxyError) else self._connections.url
            raise self._end_audit(
                f"The certificate of {peer} is not trusted: {cause}. "
                f"Check certificate-authority and tls-server-name in context {self._context_name!r}."
            ) from None
        if isinstance(error, urllib3.exceptions.ReadTimeoutError):
            return _NoAnswer(f"timed out, with no complete answer in {self._timeout.read_timeout:g} s")
        detail = getattr(cause, "strerror", None) or cause
        if isinstance(error, urllib3.exceptions.ProxyError):
            return _NoAnswer(f"the proxy failed ({detail})")
        return _NoAnswer(f"the connection failed ({detail})")

    def _end_audit(self, message: str) -> KdriftError:
        """Stops every thread, and returns the error to raise. All threads get the first message."""
        if not self._closed.is_set():
            self._why_closed = message
            self.close()
        return KdriftError(self._why_closed)


def _is_worth_retrying(request: _Request, answer: Answer) -> bool:
    if request.path == _READYZ and answer.status >= 500:
        return True
    return answer.status in _RETRIED_STATUSES and not answer.is_misfit


def _after_last_try(request: _Request, outcome: Answer | _NoAnswer) -> Answer:
    """A webhook that stays down would refuse a real apply too, so that is an answer. Any other failure raises."""
    if isinstance(outcome, Answer) and outcome.is_webhook_failure:
        return outcome
    raise Unreadable(f"{request} failed {TRIES} times: {outcome}.")


def _pause_after(outcome: Answer | _NoAnswer, failures: int) -> float:
    """Exponential backoff with jitter, or the server's Retry-After if that is longer."""
    backoff: float = FIRST_PAUSE * 2 ** (failures - 1) * random.uniform(0.8, 1.2)
    if isinstance(outcome, Answer):
        return max(backoff, outcome.retry_after)
    return backoff


def _json_object(response: BaseHTTPResponse) -> Json | None:
    """The body, or None if it is not a JSON object."""
    try:
        decoded = orjson.loads(response.data)
    except ValueError:
        return None
    return decoded if isinstance(decoded, dict) else None


def _health(response: BaseHTTPResponse) -> Json:
    """The plain text of /readyz as a Status, whose message names the checks that failed."""
    failed = b", ".join(_FAILED_CHECK.findall(response.data)).decode()
    return {"message": f"these checks failed: {failed}"} if failed else {}


def _content_type(response: BaseHTTPResponse) -> str:
    return response.headers.get("Content-Type", "none")


def _is_cut_off(response: BaseHTTPResponse) -> bool:
    """Whether a body that cannot be decoded looks like the start of a JSON object."""
    return "json" in _content_type(response) and (not response.data or response.data.startswith(b"{"))


def _without_token(status: Json, authorization: str) -> Json:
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


def _retry_after(response: BaseHTTPResponse) -> int:
    """The seconds in the Retry-After header, up to a limit. It is 0 if the header is absent or holds a date."""
    seconds = response.headers.get("Retry-After", "")
    if not seconds.isdecimal():
        return 0
    return min(int(seconds), _LONGEST_RETRY_AFTER)


def _root_cause(error: BaseException) -> BaseException:
    """The innermost error. urllib3 wraps an error as an argument of another, or as its cause."""
    for argument in error.args:
        if isinstance(argument, BaseException):
            return _root_cause(argument)
    if error.__cause__ is not None:
        return _root_cause(error.__cause__)
    return error
