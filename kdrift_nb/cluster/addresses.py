"""The URL of the API server, and of the proxy through which it is reached."""

import ipaddress
from urllib.request import getproxies_environment

from urllib3.util import Url, parse_url

from kdrift_nb.cluster.settings import Cluster, Context
from kdrift_nb.errors import KdriftError


def server_of(context: Context) -> Url:
    return _parse(context.cluster.server, default_scheme="https", what=f"server of context {context.name!r}")


def proxy_for(cluster: Cluster, server: Url) -> Url | None:
    """As in Go, the kubeconfig's proxy-url wins over the environment."""
    proxy = cluster.proxy_url or _proxy_from_environment(server)
    if not proxy:
        return None
    return _parse(proxy, default_scheme="http", what="proxy")


def _proxy_from_environment(server: Url) -> str | None:
    """As in Go, the environment's proxy is never used for loopback."""
    if _is_loopback(server.host or ""):
        return None
    proxy = getproxies_environment().get(server.scheme or "")
    if not proxy:
        return None

    from requests.utils import should_bypass_proxies  # Unlike urllib, it understands CIDR ranges in NO_PROXY.

    if should_bypass_proxies(server.url, no_proxy=None):
        return None
    return proxy


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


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
