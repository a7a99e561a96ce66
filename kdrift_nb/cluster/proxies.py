"""The URL of the API server, and of the proxy through which it is reached."""

import contextlib
import ipaddress
import os
import re

from urllib3.util import Url, parse_url

from kdrift_nb.cluster.kubeconfig import Context, Endpoint
from kdrift_nb.errors import KdriftError

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_HOST_AND_PORT = re.compile(r"(\[.*\]|[^:]*):([^:]*)")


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
    if _is_loopback(host) or _is_exempt(host, port, _variable("NO_PROXY")):
        return None
    if is_https:
        return _variable("HTTPS_PROXY")
    if os.environ.get("REQUEST_METHOD"):  # Under CGI, a request's Proxy header sets HTTP_PROXY.
        return None
    return _variable("HTTP_PROXY")


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_loopback(host: str) -> bool:
    address = _address_of(host)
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


def _is_exempt(host: str, port: int, no_proxy: str) -> bool:
    """Whether an entry of the list names this host, which is then reached without the proxy.

    It reads NO_PROXY as Go does: https://pkg.go.dev/golang.org/x/net/http/httpproxy#Config.
    """
    return any(_matches(entry.strip(), host.lower(), port) for entry in no_proxy.lower().split(","))


def _address_of(host: str) -> _Address | None:
    """The IP address that the text spells, or None if it is a name."""
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None
    if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address


def _matches(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    address = _address_of(host)
    if "/" in entry:
        return address is not None and _is_in_range(address, entry)
    if with_port := _HOST_AND_PORT.fullmatch(entry):
        entry, only_port = with_port.groups()
        if only_port not in ("", str(port)):
            return False
    if address is not None:
        return address == _address_of(entry)
    return _is_in_domain(host, entry)


def _is_in_range(address: _Address, cidr: str) -> bool:
    try:
        return address in ipaddress.ip_network(cidr, strict=False)
    except ValueError:
        return False


def _is_in_domain(host: str, entry: str) -> bool:
    """`corp.test` names that host and those under it. `.corp.test` and `*.corp.test` name only those under it."""
    domain = entry.removeprefix("*.").removeprefix(".")
    if not domain:
        return False
    names_itself = domain == entry
    with contextlib.suppress(UnicodeError):
        domain = domain.encode("idna").decode()
    return host.endswith(f".{domain}") or (names_itself and host == domain)
