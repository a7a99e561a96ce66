"""Where an audit connects: by a kubeconfig, by a Pod's service account, or as a `kubernetes` client is set up.

The `kubernetes` package supplies the settings of the last two, and sends nothing. It is imported on first use, since
that takes half a second. Its kubeconfig loader is not used: with several files it takes the last one's current context
where kubectl takes the first, it ignores impersonation, and it goes on with no credentials when a plugin fails.
"""

import base64
import logging
import os
import time
from functools import partial
from pathlib import Path
from typing import Any

from kdrift_nb.cluster.kubeconfig import (
    Context,
    Endpoint,
    Extra,
    Impersonation,
    Login,
    Pem,
    User,
    context_from_files,
    kubeconfig_files,
)
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import FilePath, read_bytes

logger = logging.getLogger(__name__)

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_EXTRA = "impersonate-extra-"


def choose_context(kubeconfig: FilePath | None, name: str | None) -> Context:
    """The context of this name, or the current one. With no kubeconfig file, a Pod uses its service account."""
    files, listed = kubeconfig_files(kubeconfig)
    if files:
        context = context_from_files(files, name, listed)
    elif name is None and os.environ.get("KUBERNETES_SERVICE_HOST") and (SERVICE_ACCOUNT / "token").exists():
        context = _context_of_pod()
    else:
        raise KdriftError(f"There is no kubeconfig at {listed}. Set KUBECONFIG, or name a kubeconfig file.")
    logger.debug("Using the context %r, with the default namespace %r.", context.name, context.namespace)
    return context


def _context_of_pod() -> Context:
    from kubernetes.client import ApiClient, Configuration
    from kubernetes.config import ConfigException
    from kubernetes.config.incluster_config import InClusterConfigLoader

    configuration, namespace_file = Configuration(), SERVICE_ACCOUNT / "namespace"
    try:
        InClusterConfigLoader(str(SERVICE_ACCOUNT / "token"), str(SERVICE_ACCOUNT / "ca.crt")).load_and_set(
            configuration
        )
    except (ConfigException, OSError) as error:
        raise KdriftError(f"Cannot sign in with the Pod's service account. {error}") from None
    return Context(
        name="in-cluster",
        namespace=namespace_file.read_text(encoding="utf-8").strip() if namespace_file.exists() else "default",
        files=(),
        cluster=Endpoint(server=str(configuration.host), certificate_authority=_authority(configuration)),
        user=User(log_in=partial(_log_in, ApiClient(configuration))),
    )


def context_of_client(client: Any) -> Context:
    if not (hasattr(client, "configuration") and hasattr(client, "default_headers")):
        raise KdriftError(
            f"client is a kubernetes.client.ApiClient, not a {type(client).__name__}. "
            "An API such as CoreV1Api has one as .api_client."
        )
    configuration = client.configuration
    if configuration.host == "http://localhost":  # The library's placeholder.
        raise KdriftError("The client names no server. Load a configuration before you make it, or set its host.")
    cluster = Endpoint(
        server=str(configuration.host),
        certificate_authority=_authority(configuration),
        tls_server_name=configuration.tls_server_name,
        insecure_skip_tls_verify=not configuration.verify_ssl,
        proxy_url=configuration.proxy,
    )
    user = User(log_in=partial(_log_in, client), impersonation=_impersonation(_default_headers(client)))
    return Context("client", "default", (), cluster, user, is_of_client=True)


def _authority(configuration: Any) -> Pem:
    text = getattr(configuration, "ca_cert_data", None)  # Version 35 has no such setting.
    inline = base64.b64encode(text.encode() if isinstance(text, str) else text).decode() if text else None
    return Pem("certificate-authority", file=configuration.ssl_ca_cert, inline=inline)


def _default_headers(client: Any) -> dict[str, str]:
    return {name.lower(): value for name, value in client.default_headers.items()}


def _impersonation(headers: dict[str, str]) -> Impersonation:
    group = headers.get("impersonate-group")
    return Impersonation(
        user=headers.get("impersonate-user"),
        uid=headers.get("impersonate-uid"),
        groups=(group,) if group else (),
        extra=tuple(
            Extra(name.removeprefix(_EXTRA), text) for name, text in headers.items() if name.startswith(_EXTRA)
        ),
    )


def _log_in(client: Any) -> Login:
    """It expires at once, since the client's refresh hook is meant to run before each request."""
    configuration = client.configuration
    try:
        settings = configuration.auth_settings()
    except Exception as error:  # The hook is the user's own code, and its message may hold a credential.
        raise KdriftError(f"The client could not refresh its credentials: {type(error).__name__}.") from None
    values = [setting["value"] for setting in settings.values()]
    authorization = next(filter(None, values), _default_headers(client).get("authorization", ""))
    scheme, _, token = authorization.strip().partition(" ")
    if authorization and scheme.lower() != "bearer":
        raise KdriftError('The client\'s API key does not start with "Bearer ". Add that, or set api_key_prefix.')
    files = filter(None, (configuration.cert_file, configuration.key_file))
    return Login(token, b"\n".join(map(read_bytes, files)).strip(), expires=time.time())
