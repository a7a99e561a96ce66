"""Reads NO_PROXY as Go does: https://pkg.go.dev/golang.org/x/net/http/httpproxy#Config."""

import contextlib
import ipaddress
import re

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_HOST_AND_PORT = re.compile(r"(\[.*\]|[^:]*):([^:]*)")


def is_exempt(host: str, port: int, no_proxy: str) -> bool:
    """Whether an entry of the list names this host, which is then reached without the proxy."""
    return any(_matches(entry.strip(), host.lower(), port) for entry in no_proxy.lower().split(","))


def address_of(host: str) -> _Address | None:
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
    address = address_of(host)
    if "/" in entry:
        return address is not None and _is_in_range(address, entry)
    if with_port := _HOST_AND_PORT.fullmatch(entry):
        entry, only_port = with_port.groups()
        if only_port not in ("", str(port)):
            return False
    if address is not None:
        return address == address_of(entry)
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
