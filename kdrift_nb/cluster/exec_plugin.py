"""Runs a kubeconfig's exec plugin, reads the credential that it prints, and hides the secrets in its stderr."""

import base64
import contextlib
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Self
from urllib.parse import quote

from kdrift_nb.cluster.kubeconfig import Context, Endpoint, ExecPlugin, Login
from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.model.markers import SECRET
from kdrift_nb.model.values import Json
from kdrift_nb.redaction.names import is_secret, secrecy

_PUBLIC_NAME = re.compile(r"(^|_)(REGION|PROFILE|ISSUER|URL|DOMAIN|HOST|TENANT_ID|CLIENT_ID)$", re.IGNORECASE)
_SWITCH = re.compile(r"0|1|true|false|yes|no|on|off", re.IGNORECASE)
_SHORTEST_GUESS = 8  # A shorter text that only may be a secret would hide parts of ordinary words.
_TOKEN_LIKE = re.compile(r"[A-Za-z0-9_+=.-]{48,}")
_JWT = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]*")
_URL = re.compile(r"(https?://\S+)")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/]+@")


def run_exec_plugin(plugin: ExecPlugin, context: Context) -> Login:
    what = f"Getting credentials for context {context.name!r}"
    if plugin.command is None:
        raise KdriftError(f"{what} failed: its exec entry needs a command, and env needs names and values.")
    env = {variable.name: variable.value for variable in plugin.env}
    env["KUBERNETES_EXEC_INFO"] = json.dumps(_exec_info(plugin, context.cluster))
    secrets = PluginSecrets.given_to(plugin.args, env)
    with contextlib.closing(Prompt(secrets)) as prompt:
        output = programs.run(
            [plugin.command, *plugin.args],
            what=what,
            install=plugin.install_hint or "Install it, or put it on PATH.",
            env=env,
            scrub=secrets.hide,
            watch=prompt.write,
        )
    login = _parse_output(output)
    if login is None:
        raise KdriftError(
            f"{what} failed: {plugin.command} did not print an ExecCredential with a token or a certificate."
        )
    return login


def _exec_info(plugin: ExecPlugin, cluster: Endpoint) -> Json:
    spec: Json = {"interactive": False}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    return {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}


def _cluster_info(cluster: Endpoint) -> Json:
    settings = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "proxy-url": cluster.proxy_url,
        "certificate-authority-data": base64.b64encode(cluster.certificate_authority.read()).decode(),
    }
    info: Json = {key: value for key, value in settings.items() if value}
    if cluster.exec_config is not None:
        info["config"] = cluster.exec_config
    return info


def _parse_output(output: bytes) -> Login | None:
    """None if the output is not an ExecCredential with a token or a certificate."""
    try:
        status = json.loads(output)["status"]
        token = str(status.get("token") or "")
        certificate = f"{status.get('clientCertificateData') or ''}\n{status.get('clientKeyData') or ''}".strip()
        expiry = status.get("expirationTimestamp")
        expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
        if not token and not certificate:
            return None
        return Login(token, certificate.encode(), expires)
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


class PluginSecrets:
    """Hides secrets in what a credential program writes to its stderr."""

    def __init__(self, values: Iterable[str]) -> None:
        spellings = {spelling for value in values for spelling in _spellings(value) if spelling}
        self._known = sorted(spellings, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, self._known)))

    @classmethod
    def given_to(cls, args: Sequence[str], env: Mapping[str, str]) -> Self:
        """A long value in the plugin's `env` is secret unless its name says otherwise. Elsewhere it must say so."""
        own = [value for name, value in env.items() if _may_be_secret(name, value)]
        named = [value for name, value in (*flags_of(args), *os.environ.items()) if is_secret(secrecy(name), value)]
        return cls([*own, *(value for value in named if len(value) >= _SHORTEST_GUESS)])

    def hide(self, text: str) -> str:
        """For an error, which may be stored."""
        return _TOKEN_LIKE.sub(SECRET, self._hide_certain(text))

    def hide_in_prompt(self, text: str) -> str:
        """The long parameters of a URL stay, since the user must open it to log in."""
        parts = _URL.split(self._hide_certain(text))
        return "".join(part if _URL.fullmatch(part) else _TOKEN_LIKE.sub(SECRET, part) for part in parts)

    def safe_length(self, text: str) -> int:
        """How much of an unfinished text can be shown. The rest may turn out to be the start of a secret."""
        if not self._known:
            return len(text)
        position = 0
        while position < len(text):
            rest = text[position : position + len(self._known[0])]
            if any(secret != rest and secret.startswith(rest) for secret in self._known):
                break
            found = self._pattern.match(text, position)
            position = found.end() if found else position + 1
        return position

    def _hide_certain(self, text: str) -> str:
        if self._known:
            text = self._pattern.sub(SECRET, text)
        return _JWT.sub(SECRET, _URL_PASSWORD.sub(rf"\1{SECRET}@", text))


class Prompt:
    """Passes a plugin's stderr on to ours while it runs, so that the user sees a device code or a login URL."""

    def __init__(self, secrets: PluginSecrets) -> None:
        self._secrets = secrets
        self._held = ""

    def write(self, text: str) -> None:
        text = self._held + text
        length = self._secrets.safe_length(text)
        self._held = text[length:]
        self._show(text[:length])

    def close(self) -> None:
        self._show(self._held)

    def _show(self, text: str) -> None:
        if text and sys.stderr:
            print(self._secrets.hide_in_prompt(text), end="", file=sys.stderr, flush=True)


def _may_be_secret(name: str, value: str) -> bool:
    if secrecy(name):
        return not _SWITCH.fullmatch(value)
    return len(value) >= _SHORTEST_GUESS and not _PUBLIC_NAME.search(name)


def flags_of(args: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The names and values of `--name=value`, `NAME=value` and `--name value`."""
    for arg, following in zip(args, [*args[1:], ""], strict=False):
        name, equals, value = arg.partition("=")
        if equals:
            yield name, value
        elif arg.startswith("-") and not following.startswith("-"):
            yield name, following


def _spellings(value: str) -> list[str]:
    value = value.strip()
    lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= _SHORTEST_GUESS]
    return [value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace"), *lines]
