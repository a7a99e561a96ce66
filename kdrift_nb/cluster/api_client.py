"""The context of a `kubernetes.client.ApiClient`. The client itself sends nothing."""

import base64
import time
from functools import partial
from typing import Any

from kdrift_nb.cluster.kubeconfig import Context, Endpoint, Extra, Impersonation, Login, Pem, User
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import read_bytes

_EXTRA = "impersonate-extra-"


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
