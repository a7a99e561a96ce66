"""The requests that an audit can make: GET, three kinds of dry-run, and a review of its own rights."""

import random
import re
import ssl
import threading
import time
import warnings
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import orjson
import urllib3

from kdrift_nb.cluster.connections import Connections
from kdrift_nb.cluster.credentials import Credential, Credentials
from kdrift_nb.cluster.kubeconfig import Context
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.values import SECRET, Json, dig, yaml_safe_json

TRIES = 5
FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 60
_PASSING = (429, 500, 502, 503, 504)
_JSON = "application/json"
# The 500s that are the server's answer to this very object, and no fault.
_MISFIT = re.compile(
    r"failed to create (typed|manager for existing)|failed to convert|failed to merge|duplicate entries"
)
_WEBHOOK_DOWN = re.compile(r"failed calling webhook|admission webhook")
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


@dataclass(slots=True)
class Answer:
    status: int
    body: Json
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def message(self) -> str:
        return str(self.body.get("message") or f"HTTP {self.status}")

    @property
    def is_misfit(self) -> bool:
        return self.status == 500 and _MISFIT.search(self.message) is not None

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}" if self.body.get("message") else self.message


class _Lost(Exception):
    """One try got no whole answer."""


class Transport:
    """Raises `Unreadable` where one request keeps failing, and `KdriftError` where all of them will."""

    def __init__(self, context: Context, timeout: float, concurrency: int) -> None:
        self._name = context.name
        self._connections = Connections(context, concurrency + 1)
        self._credentials = Credentials(context)
        self._timeout = urllib3.Timeout(connect=min(timeout, 5), read=timeout)
        self._seconds = timeout
        self._closed = threading.Event()
        self._ended = "The audit was stopped."
        self._checking = threading.Lock()
        self._answered_at = 0.0
        if context.cluster.get("insecure-skip-tls-verify"):  # The user's choice, which kubectl does not remark on.
            warnings.filterwarnings("ignore", category=urllib3.exceptions.InsecureRequestWarning)

    def close(self) -> None:
        self._closed.set()
        self._connections.close()

    def get(self, path: str, query: dict[str, Any] | None = None, accept: str = _JSON) -> Answer:
        return self._request("GET", f"{path}?{urlencode(query)}" if query else path, None, {"Accept": accept})

    def dry_run_apply(self, path: str, body: Json, manager: str) -> Answer:
        query = {"fieldManager": manager, "force": "true"}
        return self._dry_run("PATCH", path, query, yaml_safe_json(body), "application/apply-patch+yaml")

    def dry_run_patch(self, path: str, operations: list[Json]) -> Answer:
        return self._dry_run("PATCH", path, {}, orjson.dumps(operations), "application/json-patch+json")

    def dry_run_create(self, collection: str, body: Json) -> Answer:
        return self._dry_run("POST", collection, {}, orjson.dumps(body), _JSON)

    def may(self, **attributes: str) -> bool | None:
        """Whether the user has a right, or None where the server does not say. The review stores nothing."""
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview"}
        body = orjson.dumps(review | {"spec": {"resourceAttributes": attributes}})
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        try:
            answer = self._request("POST", path, body, {"Content-Type": _JSON})
        except Unreadable:
            return None
        return bool(dig(answer.body, "status", "allowed")) if answer.ok else None

    def version(self) -> Answer:
        """Any answer shows that the cluster is there. With none, the audit ends."""
        try:
            return self._tried("GET", "/version", None, {})
        except Unreadable as error:
            raise self._end(
                f"Cannot reach the cluster of context {self._name!r} at {self._connections.url}: {error} "
                "Check the context, the network and any VPN."
            ) from None

    def _dry_run(self, method: str, path: str, query: dict[str, str], body: bytes, content_type: str) -> Answer:
        target = f"{path}?{urlencode({'dryRun': 'All', **query})}"
        return self._request(method, target, body, {"Content-Type": content_type})

    def _request(self, method: str, target: str, body: bytes | None, headers: dict[str, str]) -> Answer:
        try:
            return self._tried(method, target, body, headers)
        except Unreadable:
            with self._checking:
                if time.monotonic() - self._answered_at > FIRST_PAUSE:
                    self.version()
            raise

    def _tried(self, method: str, target: str, body: bytes | None, headers: dict[str, str]) -> Answer:
        rejected: Credential | None = None
        attempt = renewals = 0
        while True:
            if self._closed.is_set():
                raise KdriftError(self._ended)
            credential = self._credentials.current(rejected)
            answer, pause, rejected = None, 0.0, None
            try:
                answer, pause = self._send(method, target, body, headers, credential)
                problem = str(answer)
            except _Lost as lost:
                problem = str(lost)
            if answer and answer.status == 401:
                rejected, renewals = credential, renewals + 1
                if renewals > 2:
                    raise self._end(
                        f"The cluster of context {self._name!r} rejected the credentials (401 Unauthorized). "
                        "Log in again, or check the kubeconfig."
                    )
                continue
            if answer and (answer.status not in _PASSING or answer.is_misfit):
                self._answered_at = time.monotonic()
                return answer
            if (attempt := attempt + 1) == TRIES:
                if answer and answer.status == 500 and _WEBHOOK_DOWN.search(problem):
                    return answer
                raise Unreadable(f"{method} {target.partition('?')[0]} failed {TRIES} times: {problem}.")
            self._closed.wait(max(pause, FIRST_PAUSE * 2 ** (attempt - 1) * random.uniform(0.8, 1.2)))

    def _send(
        self, method: str, target: str, body: bytes | None, extra: dict[str, str], credential: Credential
    ) -> tuple[Answer, float]:
        headers = credential.headers.copy()
        headers.update({"Accept": _JSON, "Accept-Encoding": "gzip", "User-Agent": "kdrift-nb", **extra})
        pool, url = self._connections.pool(credential.certificate), self._connections.url + target
        try:
            response = pool.urlopen(
                method, url, body=body, headers=headers, redirect=False, retries=False, timeout=self._timeout
            )
        except urllib3.exceptions.HTTPError as error:
            raise self._explained(error) from None
        try:
            decoded = orjson.loads(response.data)
        except ValueError:
            decoded = None
        if not isinstance(decoded, dict):
            media = response.headers.get("Content-Type", "none")
            if response.status < 300 and "json" in media and response.data[:1] in (b"{", b""):
                raise _Lost("the reply was cut off, or is not JSON")
            if response.status < 300:
                raise self._end(
                    f"The answer to {method} {target.partition('?')[0]} is not JSON (its Content-Type is {media}). "
                    f"Is {self._connections.url} an API server, or a login page in front of one?"
                )
            decoded = {}
        if response.status >= 300 and (token := headers.get("Authorization", "").partition(" ")[2]):
            decoded["message"] = str(decoded.get("message") or "").replace(token, SECRET)
        said = [re.sub(r"\\(.)", r"\1", text) for text in _WARNING.findall(response.headers.get("Warning", ""))]
        after = response.headers.get("Retry-After", "")
        return Answer(response.status, decoded, tuple(said)), min(
            int(after), _LONGEST_PAUSE
        ) if after.isdecimal() else 0

    def _explained(self, error: urllib3.exceptions.HTTPError) -> Exception:
        cause: BaseException = error
        while deeper := next((arg for arg in cause.args if isinstance(arg, BaseException)), cause.__cause__):
            cause = deeper
        if isinstance(cause, ssl.SSLCertVerificationError | urllib3.util.ssl_match_hostname.CertificateError):
            return self._end(
                f"The certificate of {self._connections.url} is not trusted: {cause}. "
                f"Check certificate-authority and tls-server-name in context {self._name!r}."
            )
        if isinstance(error, urllib3.exceptions.ReadTimeoutError):
            return _Lost(f"timed out, with no answer in {self._seconds:g} s")
        way = "the proxy failed" if isinstance(error, urllib3.exceptions.ProxyError) else "the connection failed"
        return _Lost(f"{way} ({getattr(cause, 'strerror', None) or cause})")

    def _end(self, message: str) -> KdriftError:
        """Stops every thread with one message."""
        if not self._closed.is_set():
            self._ended = message
            self.close()
        return KdriftError(self._ended)
