"""The user's credentials: fetched once, shared between threads, and renewed on expiry or a 401."""

import logging
import math
import threading
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import urllib3

from kdrift_nb.cluster.addresses import may_send_credentials
from kdrift_nb.cluster.auth_provider import log_in_with_provider
from kdrift_nb.cluster.exec_plugin import run_exec_plugin
from kdrift_nb.cluster.plugin_secrets import flags_of
from kdrift_nb.cluster.settings import Context, Impersonation, Login
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import read_bytes
from kdrift_nb.redaction.names import is_secret, secrecy
from kdrift_nb.redaction.recognize import secrets_in_text

logger = logging.getLogger(__name__)

_TOKEN_FILE_SECONDS = 60  # The kubelet rotates a projected token on disk, so the file is read again after this long.


@dataclass(frozen=True, repr=False, eq=False)
class Credential:
    """What a request carries to say who sends it."""

    headers: urllib3.HTTPHeaderDict
    certificate: bytes  # A client certificate and its key, in PEM.
    expires: float  # In seconds since the epoch.

    @property
    def secrets(self) -> set[str | bytes]:
        return {self.headers.get("Authorization", "").partition(" ")[2], self.certificate}


class Credentials:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._failure: KdriftError | None = None
        self._current = _fetch(context)
        self._secrets = _configured_secrets(context) | self._current.secrets
        self.are_withheld = context.user.has_credentials and not may_send_credentials(context)

    def current(self, rejected: Credential | None = None) -> Credential:
        """The credential to send. Pass one that got a 401 as `rejected`: it is renewed once for all threads."""
        with self._lock:
            if self._failure:
                raise self._failure
            if self._current is rejected or self._current.expires < time.time():
                logger.debug("Renewing the credentials of context %r.", self._context.name)
                try:
                    self._current = _fetch(self._context)
                except KdriftError as error:
                    self._failure = error  # The other threads get this error, and do not run the plugin again.
                    raise
                self._secrets |= self._current.secrets
            return self._current

    def secrets(self) -> list[str | bytes]:
        """Each token, password and client key that the context has or was given so far, for the audit to hide."""
        with self._lock:
            return [secret for secret in self._secrets if secret]


def _configured_secrets(context: Context) -> set[str | bytes]:
    """Also those that are not sent to the server, such as what an exec plugin signs in with."""
    user = context.user
    named: list[tuple[str, Any]] = []
    if user.auth_provider and isinstance(user.auth_provider.config, dict):
        named += user.auth_provider.config.items()
    if user.exec_plugin:
        named += (*user.exec_plugin.env, *flags_of(user.exec_plugin.args))
    found = {value for name, value in named if isinstance(value, str) and is_secret(secrecy(str(name)), value)}
    in_urls = secrets_in_text(f"{context.cluster.server} {context.cluster.proxy_url}")
    return {user.token, user.password, *found, *in_urls}


def _fetch(context: Context) -> Credential:
    user = context.user
    headers = _impersonation_headers(user.impersonation)
    if not may_send_credentials(context):  # The request goes without, as kubectl's does. `kubectl proxy` needs none.
        return Credential(headers, certificate=b"", expires=math.inf)
    login = _log_in(context)
    token = login.token.strip()
    if token:
        if not (token.isascii() and token.isprintable()):
            raise KdriftError(f"The token of context {context.name!r} has a line break or a stray character.")
        headers["Authorization"] = f"Bearer {token}"
    elif user.username:
        headers.update(urllib3.make_headers(basic_auth=f"{user.username}:{user.password}"))
    return Credential(headers, login.certificate, login.expires)


def _log_in(context: Context) -> Login:
    """Uses the first that the user has of: a token file, a token, an auth-provider, a certificate, an exec plugin."""
    user = context.user
    if user.log_in:
        return user.log_in()
    certificate = (user.client_certificate.read() + b"\n" + user.client_key.read()).strip()
    if user.token_file:
        token = read_bytes(user.token_file).decode("utf-8-sig", "replace")
        return Login(token, certificate, expires=time.time() + _TOKEN_FILE_SECONDS)
    if user.token:
        return Login(user.token, certificate)
    if user.auth_provider:
        return log_in_with_provider(user.auth_provider, context, certificate)
    if user.exec_plugin and not certificate:
        return run_exec_plugin(user.exec_plugin, context)
    return Login(token="", certificate=certificate)


def _impersonation_headers(impersonation: Impersonation) -> urllib3.HTTPHeaderDict:
    headers = urllib3.HTTPHeaderDict()

    def add(name: str, value: str) -> None:
        # Python sends a header as Latin-1, and the server reads its bytes as UTF-8.
        headers.add(name, value.encode().decode("latin-1"))

    if impersonation.user:
        add("Impersonate-User", impersonation.user)
    if impersonation.uid:
        add("Impersonate-Uid", impersonation.uid)
    for group in impersonation.groups:
        add("Impersonate-Group", group)
    for extra in impersonation.extra:
        add(f"Impersonate-Extra-{quote(extra.key, safe='')}", extra.value)
    return headers
