"""The user's credentials: fetched once, shared between threads, and renewed on expiry or a 401."""

import base64
import json
import math
import re
import threading
import time
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

import urllib3

from kdrift_nb.cluster.kubeconfig import Context
from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.io.files import read_bytes
from kdrift_nb.model.values import SECRET, Json

_TOKEN_FILE_SECONDS = 60  # A projected token is rotated on disk.
_TOKEN_LIKE = re.compile(r"[A-Za-z0-9_+=.-]{48,}")


@dataclass(frozen=True, repr=False, eq=False)
class Credential:
    headers: urllib3.HTTPHeaderDict
    certificate: bytes  # A client certificate and its key, in PEM.
    expires: float


def pem(entry: Json, key: str) -> bytes:
    """A kubeconfig gives each certificate or key inline or as a file."""
    if inline := entry.get(f"{key}-data"):
        try:
            return base64.b64decode(inline)
        except (ValueError, TypeError):
            raise KdriftError(f"The kubeconfig's {key}-data is not base64.") from None
    return read_bytes(entry[key]) if entry.get(key) else b""


class Credentials:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._failure: KdriftError | None = None
        self._current = self._fetch()

    def current(self, rejected: Credential | None = None) -> Credential:
        with self._lock:
            if self._failure is None and (self._current is rejected or self._current.expires < time.time()):
                try:
                    self._current = self._fetch()
                except KdriftError as error:
                    self._failure = error
            if self._failure:
                raise self._failure
            return self._current

    def _fetch(self) -> Credential:
        user, expires = self._context.user, math.inf
        certificate = (pem(user, "client-certificate") + b"\n" + pem(user, "client-key")).strip()
        token = str(user.get("token") or "")
        if user.get("tokenFile"):
            token, expires = (
                read_bytes(user["tokenFile"]).decode("utf-8-sig", "replace"),
                time.time() + _TOKEN_FILE_SECONDS,
            )
        elif user.get("auth-provider") and not token:
            token = self._from_provider()
        elif user.get("exec") and not token and not certificate:
            token, certificate, expires = self._from_plugin(user["exec"])
        headers = _impersonation(user)
        if token := token.strip():
            if not (token.isascii() and token.isprintable()):
                raise KdriftError(f"The token of context {self._context.name!r} has a line break or a stray character.")
            headers["Authorization"] = f"Bearer {token}"
        elif user.get("username"):
            headers.update(urllib3.make_headers(basic_auth=f"{user['username']}:{user.get('password', '')}"))
        return Credential(headers, certificate, expires)

    def _from_plugin(self, plugin: Json) -> tuple[str, bytes, float]:
        what = f"Getting credentials for context {self._context.name!r}"
        try:
            env = {str(item["name"]): str(item["value"]) for item in plugin.get("env") or ()}
            command = [plugin["command"], *map(str, plugin.get("args") or ())]
        except (KeyError, TypeError):
            raise KdriftError(
                f"{what} failed: its exec entry needs a command, and env needs names and values."
            ) from None
        spec: Json = {"interactive": False}
        if plugin.get("provideClusterInfo"):
            spec["cluster"] = self._cluster_info()
        request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
        output = programs.run(
            command,
            what=what,
            install=plugin.get("installHint") or "Install it, or put it on PATH.",
            env=env | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            scrub=lambda words: _TOKEN_LIKE.sub(SECRET, words),
        )
        try:
            status = json.loads(output)["status"]
            certificate = f"{status.get('clientCertificateData', '')}\n{status.get('clientKeyData', '')}".strip()
            stamp = status.get("expirationTimestamp")
            expires = datetime.fromisoformat(stamp).timestamp() if stamp else math.inf
            if status.get("token") or certificate:
                return str(status.get("token") or ""), certificate.encode(), expires
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise KdriftError(f"{what} failed: {command[0]} did not print an ExecCredential with a token or a certificate.")

    def _cluster_info(self) -> Json:
        cluster = self._context.cluster
        keys = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url")
        info = {key: cluster[key] for key in keys if key in cluster}
        if authority := pem(cluster, "certificate-authority"):
            info["certificate-authority-data"] = base64.b64encode(authority).decode()
        for extension in cluster.get("extensions") or ():
            if extension.get("name") == "client.authentication.k8s.io/exec":
                info["config"] = extension.get("extension")
        return info

    def _from_provider(self) -> str:
        """OpenID Connect, which the client library can refresh."""
        from kubernetes import client, config

        document = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": {"server": self._context.cluster["server"]}}],
            "users": [{"name": "it", "user": {"auth-provider": self._context.user["auth-provider"]}}],
        }
        settings = client.Configuration()
        try:
            config.load_kube_config_from_dict(document, client_configuration=settings, persist_config=False)
            return str(next(iter(settings.api_key.values()))).removeprefix("Bearer ")
        except Exception:  # Its errors have no common base, and may quote the token.
            raise KdriftError(
                f"The auth-provider of context {self._context.name!r} gave no token. Log in again with kubectl."
            ) from None


def _impersonation(user: Json) -> urllib3.HTTPHeaderDict:
    pairs = [("User", user.get("as")), ("Uid", user.get("as-uid"))]
    pairs += [("Group", group) for group in user.get("as-groups") or ()]
    for key, values in (user.get("as-user-extra") or {}).items():
        pairs += [(f"Extra-{quote(key, safe='')}", value) for value in values]
    # Headers travel as Latin-1, and the server reads them as UTF-8.
    return urllib3.HTTPHeaderDict([(f"Impersonate-{k}", str(v).encode().decode("latin-1")) for k, v in pairs if v])
