"""The URL of the API server, and of the proxy through which it is reached."""

import os

from urllib3.util import Url, parse_url

from kdrift_nb.cluster.no_proxy import address_of, is_exempt
from kdrift_nb.cluster.settings import Context, Endpoint
from kdrift_nb.errors import KdriftError


def server_of(context: Context) -> Url:
    return _parse(context.cluster.server, default_scheme="https", what=f"server of context {context.name!r}")


def proxy_for(cluster: Endpoint, server: Url) -> Url | None:
    """As in Go, the kubeconfig's proxy-url wins over the environment."""
    proxy = cluster.proxy_url or _proxy_from_environment(server)
    if not proxy:
        return None
    return _parse(proxy, default_scheme="http", what="proxy")


def may_send_credentials(context: Context) -> bool:
    """Whether a request is encrypted wherever it leaves a machine."""
    server = server_of(context)
    if server.scheme == "https":
        return True
    proxy = proxy_for(context.cluster, server)
    return _is_private(server) and (proxy is None or _is_private(proxy))


def is_private_url(url: str) -> bool:
    """Whether the URL is https, or on loopback."""
    try:
        return _is_private(parse_url(url))
    except ValueError:
        return False


def _is_private(url: Url) -> bool:
    return url.scheme == "https" or _is_loopback(url.host or "")


def _proxy_from_environment(server: Url) -> str | None:
    """As in Go, the environment's proxy is never used for loopback."""
    host = server.host or ""
    is_https = server.scheme == "https"
    port = server.port or (443 if is_https else 80)
    if _is_loopback(host) or is_exempt(host, port, _variable("NO_PROXY")):
        return None
    if is_https:
        return _variable("HTTPS_PROXY")
    if os.environ.get("REQUEST_METHOD"):  # Under CGI, a request's Proxy header sets HTTP_PROXY.
        return None
    return _variable("HTTP_PROXY")


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_loopback(host: str) -> bool:
    address = address_of(host)
    return host == "localhost" if address is None else address.is_loopback


def _parse(url: str, *, default_scheme: str, what: str) -> Url:
    if "://" not in url:
        url = f"{default_scheme}://{url}"
    try:
        parsed = parse_url(url.strip())
    except ValueError:
        parsed = Url()
    if not parsed.host:
        raise KdriftError(f"The {what} is not a URL.")  # The message leaves the URL out, since it may hold a password.
    return parsed
