"""Reads kubeconfig files, and chooses a context as kubectl does: where the cluster is, and how to sign in.

A field that can hold a secret is left out of the repr. That includes URLs, which can hold a password.
"""

import base64
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import FilePath, as_path, read_bytes
from kdrift_nb.io.yaml_reader import read_documents
from kdrift_nb.model.values import Json, dig

_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(repr=False)
class _Merged:
    """The entries of all files by name, as they are written. Only those of the chosen context are parsed."""

    current_context: str = ""
    clusters: dict[str, Json] = field(default_factory=dict)
    users: dict[str, Json] = field(default_factory=dict)
    contexts: dict[str, Json] = field(default_factory=dict)
    user_files: dict[str, Path] = field(default_factory=dict)

    def add(self, document: Json, file: Path) -> None:
        """The first file that sets the current context, or defines a name, wins."""
        if not self.current_context:
            self.current_context = str(document.get("current-context") or "")
        for section, by_name in (("cluster", self.clusters), ("user", self.users), ("context", self.contexts)):
            for entry in document.get(f"{section}s") or ():
                by_name.setdefault(str(entry["name"]), _with_absolute_paths(entry.get(section) or {}, file.parent))
        for name in self.users:
            self.user_files.setdefault(name, file)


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


def kubeconfig_files(kubeconfig: FilePath | None) -> tuple[tuple[Path, ...], str]:
    """The files that are there, and the list that names them: the argument, or KUBECONFIG, or the default."""
    if kubeconfig is not None:
        listed = str(as_path(kubeconfig))
        return _explicit_paths(listed), listed
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    return tuple(path for path in _split_paths(listed) if path.exists()), listed


def _split_paths(listed: str) -> tuple[Path, ...]:
    return tuple(as_path(part).absolute() for part in listed.split(os.pathsep) if part)


def _explicit_paths(listed: str) -> tuple[Path, ...]:
    """One file, whose path may hold a colon. If there is no such file, it may be a list like KUBECONFIG."""
    parts = _split_paths(listed)
    if not os.access(listed, os.F_OK) and any(os.access(part, os.F_OK) for part in parts):
        return parts
    return (Path(listed).absolute(),)


def context_from_files(files: tuple[Path, ...], name: str | None, listed: str) -> Context:
    """`listed` is how errors name the files."""
    merged = _merge(files)
    name = name or merged.current_context
    if name not in merged.contexts:
        problem = f"has no context {name!r}" if name else "has no current context"
        known = ", ".join(sorted(merged.contexts)) or "none"
        raise KdriftError(f"The kubeconfig {listed} {problem}. Name one of its contexts: {known}.")
    context = merged.contexts[name]
    cluster = merged.clusters.get(str(context.get("cluster")), {})
    if not isinstance(cluster.get("server"), str):
        raise KdriftError(f"The context {name!r} in {listed} names no cluster with a server. Check the kubeconfig.")
    if context.get("user") and str(context["user"]) not in merged.users:
        raise KdriftError(f"The context {name!r} names the user {context['user']!r}, which {listed} does not define.")
    user = merged.users.get(str(context.get("user")), {})
    user_file = merged.user_files.get(str(context.get("user")))
    namespace = str(context.get("namespace") or "default")
    try:
        return Context(name, namespace, files, _parse_cluster(cluster), _parse_user(user, user_file))
    except (AttributeError, TypeError):
        raise KdriftError(
            f"The cluster or user of context {name!r} in {listed} has a value of the wrong type. Check the kubeconfig."
        ) from None


def _merge(files: tuple[Path, ...]) -> _Merged:
    merged = _Merged()
    for file in files:
        documents = read_documents(file)
        if not documents:
            continue
        first = documents[0]
        try:
            merged.add(first.value, file)
        except (AttributeError, KeyError, TypeError):
            raise KdriftError(
                f"{file}, line {first.line}: this is not a kubeconfig. "
                "Its clusters, users and contexts must be lists of named entries."
            ) from None
    return merged


def _with_absolute_paths(entry: Json, folder: Path) -> Json:
    """A relative path starts at the folder of the file that holds it. A bare command is looked up on PATH."""
    changed: Json = {key: str(folder / entry[key]) for key in _FILE_KEYS if entry.get(key)}
    plugin = entry.get("exec") or {}
    if os.sep in plugin.get("command", ""):
        changed["exec"] = plugin | {"command": str(folder / plugin["command"])}
    return entry | changed


def _text(entry: Json, key: str) -> str | None:
    """The value as text, or None if it is absent or empty."""
    return str(entry[key]) if entry.get(key) else None


def _or_empty(value: object) -> str:
    """Go reads a null as an empty string."""
    return "" if value is None else str(value)


def _parse_pem(entry: Json, setting: str) -> Pem:
    return Pem(setting, file=_text(entry, setting), inline=entry.get(f"{setting}-data"))


def _parse_cluster(entry: Json) -> Endpoint:
    exec_config = None
    for extension in entry.get("extensions") or ():
        if dig(extension, "name") == _EXEC_EXTENSION:
            exec_config = extension.get("extension")
    return Endpoint(
        server=entry["server"],
        certificate_authority=_parse_pem(entry, "certificate-authority"),
        tls_server_name=_text(entry, "tls-server-name"),
        insecure_skip_tls_verify=bool(entry.get("insecure-skip-tls-verify")),
        proxy_url=_text(entry, "proxy-url"),
        exec_config=exec_config,
    )


def _parse_user(entry: Json, file: Path | None) -> User:
    return User(
        token=_text(entry, "token") or "",
        token_file=_text(entry, "tokenFile"),
        client_certificate=_parse_pem(entry, "client-certificate"),
        client_key=_parse_pem(entry, "client-key"),
        username=_text(entry, "username"),
        password=_or_empty(entry.get("password")),
        exec_plugin=_parse_exec_plugin(entry.get("exec")),
        auth_provider=_parse_auth_provider(entry.get("auth-provider")),
        impersonation=_parse_impersonation(entry),
        file=file,
    )


def _parse_exec_plugin(entry: Json | None) -> ExecPlugin | None:
    if not entry:
        return None
    try:
        return ExecPlugin(
            command=entry["command"],
            args=tuple(_or_empty(arg) for arg in entry.get("args") or ()),
            env=tuple(Variable(str(item["name"]), _or_empty(item["value"])) for item in entry.get("env") or ()),
            api_version=entry.get("apiVersion"),
            install_hint=_text(entry, "installHint"),
            provide_cluster_info=bool(entry.get("provideClusterInfo")),
        )
    except (KeyError, TypeError):
        return ExecPlugin(command=None)


def _parse_auth_provider(entry: Json | None) -> AuthProvider | None:
    if not entry:
        return None
    return AuthProvider(name=dig(entry, "name"), config=dig(entry, "config"))


def _parse_impersonation(entry: Json) -> Impersonation:
    extra: list[Extra] = []
    for key, values in (entry.get("as-user-extra") or {}).items():
        extra.extend(Extra(key, str(value)) for value in values if value)
    return Impersonation(
        user=_text(entry, "as"),
        uid=_text(entry, "as-uid"),
        groups=tuple(str(group) for group in entry.get("as-groups") or () if group),
        extra=tuple(extra),
    )
