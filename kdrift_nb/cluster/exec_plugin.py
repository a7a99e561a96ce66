"""Runs a kubeconfig's exec plugin, and reads the ExecCredential that it prints."""

import base64
import contextlib
import json
import math
from datetime import datetime

from kdrift_nb.cluster.plugin_secrets import PluginSecrets, Prompt
from kdrift_nb.cluster.settings import Context, Endpoint, ExecPlugin, Login
from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.model.values import Json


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
