"""What a kubeconfig says about one context: where the cluster is, and how to sign in.

A field that can hold a secret is left out of the repr. That includes URLs, which can hold a password.
"""

import base64
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import read_bytes
from kdrift_nb.model.values import Json


@dataclass(frozen=True)
class Pem:
    """A certificate or a key, which a kubeconfig gives inline or as a file. The inline form wins."""

    setting: str  # Its key in the kubeconfig, such as "client-key".
    file: str | None = None
    inline: str | None = field(default=None, repr=False)  # In base64.

    def read(self) -> bytes:
        """The PEM text, which is empty if the kubeconfig gives none."""
        if self.inline:
            try:
                return base64.b64decode(self.inline)
            except (ValueError, TypeError):
                raise KdriftError(f"The kubeconfig's {self.setting}-data is not base64.") from None
        if self.file:
            return read_bytes(self.file)
        return b""


@dataclass(frozen=True)
class Endpoint:
    server: str = field(repr=False)
    certificate_authority: Pem = Pem("certificate-authority")
    tls_server_name: str | None = None
    insecure_skip_tls_verify: bool = False
    proxy_url: str | None = field(default=None, repr=False)
    exec_config: Any = field(default=None, repr=False, hash=False)  # Passed to an exec plugin as it is.


class Variable(NamedTuple):
    """An environment variable."""

    name: str
    value: str


@dataclass(frozen=True)
class ExecPlugin:
    """A program that prints credentials."""

    command: str | None  # None if the entry is malformed. That is an error only when the plugin is needed.
    args: tuple[str, ...] = field(default=(), repr=False)
    env: tuple[Variable, ...] = field(default=(), repr=False)
    api_version: str | None = None
    install_hint: str | None = None
    provide_cluster_info: bool = False


@dataclass(frozen=True)
class AuthProvider:
    """The older way to sign in, which OpenID Connect still uses. Each provider has its own keys in `config`."""

    name: str | None
    config: Json | None = field(default=None, repr=False, hash=False)


class Extra(NamedTuple):
    """One value of `as-user-extra`."""

    key: str
    value: str


@dataclass(frozen=True)
class Impersonation:
    user: str | None = None
    uid: str | None = None
    groups: tuple[str, ...] = ()
    extra: tuple[Extra, ...] = field(default=(), repr=False)


@dataclass(frozen=True, repr=False)
class Login:
    """What proves who the user is: a token, a client certificate, or both."""

    token: str
    certificate: bytes  # A client certificate and its key, in PEM.
    expires: float = math.inf  # In seconds since the epoch.


@dataclass(frozen=True)
class User:
    token: str = field(default="", repr=False)
    token_file: str | None = None
    client_certificate: Pem = Pem("client-certificate")
    client_key: Pem = Pem("client-key")
    username: str | None = None
    password: str = field(default="", repr=False)
    exec_plugin: ExecPlugin | None = None
    auth_provider: AuthProvider | None = None
    impersonation: Impersonation = Impersonation()
    file: Path | None = None  # The kubeconfig file that defines it.
    log_in: Callable[[], Login] | None = field(default=None, repr=False)  # For a user that no kubeconfig defines.

    @property
    def has_credentials(self) -> bool:
        """Whether it has any that a request would carry in a header."""
        return any((self.token, self.token_file, self.username, self.exec_plugin, self.auth_provider, self.log_in))


@dataclass(frozen=True)
class Context:
    name: str
    namespace: str
    files: tuple[Path, ...]  # The kubeconfig files. A Pod that uses its service account has none, nor has a client.
    cluster: Endpoint = field(repr=False)
    user: User = field(repr=False)
    is_of_client: bool = False  # It exists only in this process, so no program can be pointed at it.
