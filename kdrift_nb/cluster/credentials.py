"""The user's credentials: fetched once, shared between threads, and renewed on expiry or a 401."""

import base64
import contextlib
import json
import logging
import math
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import urllib3

from kdrift_nb.cluster.exec_plugin import PluginSecrets, flags_of, run_exec_plugin
from kdrift_nb.cluster.kubeconfig import AuthProvider, Context, Impersonation, Login, context_from_files
from kdrift_nb.cluster.proxies import is_private_url, may_send_credentials
from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.io.files import as_text, locked, read_bytes, real_path
from kdrift_nb.model.values import dig
from kdrift_nb.redaction.names import is_secret, secrecy
from kdrift_nb.redaction.recognize import secrets_in_text

logger = logging.getLogger(__name__)

_TOKEN_FILE_SECONDS = 60  # The kubelet rotates a projected token on disk, so the file is read again after this long.

_EARLY_SECONDS = 10  # kubectl takes a token for expired this long before it is.
_refresh_lock = threading.Lock()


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
        token = as_text(read_bytes(user.token_file), user.token_file)
        return Login(token, certificate, expires=time.time() + _TOKEN_FILE_SECONDS)
    if user.token:
        return Login(user.token, certificate)
    if user.auth_provider:
        return _log_in_with_provider(user.auth_provider, context, certificate)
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


def _log_in_with_provider(provider: AuthProvider, context: Context, certificate: bytes) -> Login:
    """Gets the ID token of a kubeconfig's OpenID Connect auth-provider.

    A refresh is left to kubectl. An issuer may accept each refresh token only once, so whoever spends it must save the
    next one in the kubeconfig.
    """
    if provider.name != "oidc":
        raise KdriftError(
            f"Context {context.name!r} uses the auth-provider {provider.name!r}. As in kubectl since 1.26, only oidc "
            "is supported. Use your provider's exec plugin, such as gke-gcloud-auth-plugin or kubelogin."
        )
    token = _setting(context, "id-token")
    if not _is_fresh(token):
        token = _refreshed_token(context)
    return Login(token, certificate, _expiry(token) - _EARLY_SECONDS)


def _setting(context: Context, key: str) -> str:
    provider = context.user.auth_provider
    return str(dig(provider.config, key) or "") if provider else ""


def _expiry(token: str) -> float:
    """The token's `exp` claim, or 0 if it has none or is not a JWT."""
    try:
        _, claims, _ = token.split(".")
        return float(json.loads(base64.urlsafe_b64decode(claims + "=="))["exp"])
    except (ValueError, KeyError, TypeError):
        return 0


def _is_fresh(token: str) -> bool:
    return _expiry(token) - _EARLY_SECONDS > time.time()


def _refreshed_token(context: Context) -> str:
    file = context.user.file
    if file is None or not all(path.is_file() or path.is_char_device() for path in context.files):
        raise _cannot_refresh(context, "its kubeconfig is not a file in which a new one can be saved")
    with _one_at_a_time(context.files):
        context = _read_again(context)  # Another audit or kubectl may have refreshed it by now.
        if _is_fresh(_setting(context, "id-token")):
            return _setting(context, "id-token")
        _check_refresh_is_safe(context, file)
        failure = _cannot_refresh(context, "kubectl saved no new one")
        try:
            _run_kubectl(context)
        except KdriftError as error:
            failure = error  # It also fails if the refresh worked and the cluster is down.
        token = _setting(_read_again(context), "id-token")
    if _expiry(token) <= time.time():
        raise failure
    return token


def _read_again(context: Context) -> Context:
    return context_from_files(context.files, context.name, os.pathsep.join(map(str, context.files)))


@contextlib.contextmanager
def _one_at_a_time(files: tuple[Path, ...]) -> Iterator[None]:
    """A fleet's contexts often share a user, and an issuer may end the session if a refresh token comes twice."""
    with _refresh_lock, contextlib.ExitStack() as stack:
        for folder in sorted({real_path(file).parent for file in files}):  # In one order, so there is no deadlock.
            stack.enter_context(locked(folder))
        yield


def _check_refresh_is_safe(context: Context, file: Path) -> None:
    if not _setting(context, "refresh-token"):
        raise _cannot_refresh(context, "it has no refresh-token")
    if not is_private_url(_setting(context, "idp-issuer-url")):
        raise _cannot_refresh(context, "its idp-issuer-url is not an https URL")
    # kubectl spends the refresh token first. Then it makes a lock file beside each kubeconfig, and saves.
    for path in (file, *(listed.parent for listed in context.files)):
        if not os.access(path, os.W_OK):
            raise _cannot_refresh(context, f"a new one could not be saved, since {path} is read-only")


def _run_kubectl(context: Context) -> None:
    """Any request makes kubectl refresh the token and save it. This one only reads the server's version."""
    command = ["kubectl", "version", f"--context={context.name}"]
    if len(context.files) == 1:
        command.append(f"--kubeconfig={context.files[0]}")  # KUBECONFIG cannot hold a path with a colon.
    secrets = PluginSecrets(_setting(context, key) for key in ("id-token", "refresh-token", "client-secret"))
    programs.run(
        command,
        what=f"Refreshing the expired OIDC token of context {context.name!r}",
        install="Put kubectl on PATH, or log in again.",
        env={"KUBECONFIG": os.pathsep.join(map(str, context.files))},
        scrub=secrets.hide,
    )


def _cannot_refresh(context: Context, reason: str) -> KdriftError:
    return KdriftError(f"Context {context.name!r} has no valid OIDC id-token, and {reason}. Log in again.")
