"""Which URLs an audit may contact: those that the cluster's applications use, and those that the user allows."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import texts

Fetch = bool | str | Sequence[str]
EXCLUDE_IT = "To leave the application out, name it in exclude (--exclude-app)."
# Programs read anything else in different ways, so that a check here could be of another host than they contact.
_URL = re.compile(
    r"(?:(?P<scheme>[a-z][a-z0-9+]*)://)?(?:(?P<user>[^/?#@\\\s]*)@)?(?P<host>\w[\w.-]*|\[[0-9a-f:]+\]|)"
    r"(?::(?P<port>[0-9]*))?(?P<path>/[^?#\\\s]*)?(?P<query>\?[^#\s]*)?",
    re.ASCII | re.IGNORECASE,
)
_SCP = re.compile(r"([\w.-]+@[\w.-]+):(.*)")
_CLIMBS = re.compile(r"(^|/)(\.|%2e){2}(/|$)|%2f|%5c", re.IGNORECASE)
_USUAL_PORTS = {"https": "443", "http": "80", "ssh": "22"}
_IN_A_MESSAGE = re.compile(r"(?<=://)[^/\s\"]*@|(?<=[\w/])\?[\w%-]+=[^\s\"']*")


class NotFetched(KdriftError):
    """The audit may not fetch it, or the fetch failed."""


class Address(NamedTuple):
    """A URL, less its credentials."""

    scheme: str
    host: str
    port: str
    steps: tuple[str, ...]
    query: str

    @classmethod
    def of(cls, url: str) -> Self:
        scp = _SCP.fullmatch(url)
        found = _URL.fullmatch(f"ssh://{scp[1]}/{scp[2]}" if scp else url)
        if not found or _CLIMBS.search(found["path"] or ""):
            raise NotFetched(f"{without_credentials(url)!r} is not a plain URL, so it is not fetched.")
        scheme, port = (found["scheme"] or "").lower(), found["port"] or ""
        steps = tuple(filter(None, (found["path"] or "").removesuffix("/").removesuffix(".git").split("/")))
        return cls(
            scheme, found["host"].lower(), "" if port == _USUAL_PORTS.get(scheme) else port, steps, found["query"] or ""
        )

    def __str__(self) -> str:
        """With no query, which may hold a token."""
        authority = f"{self.host}:{self.port}" if self.port else self.host
        return "/".join((f"{self.scheme}://{authority}", *self.steps))

    @property
    def origin(self) -> "Address":
        return self._replace(steps=(), query="")

    @property
    def parent(self) -> "Address":
        return self._replace(steps=self.steps[:-1], query="")

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "127.0.0.1", "[::1]")

    def starts_with(self, prefix: "Address") -> bool:
        """By whole names. A prefix may leave out the scheme and the port."""
        is_within = all(wanted in ("", own) for wanted, own in zip(prefix[:3], self[:3], strict=True))
        return is_within and self.steps[: len(prefix.steps)] == prefix.steps


def without_credentials(message: str) -> str:
    """A URL may hold a password, and a redirect's query a signature."""
    return _IN_A_MESSAGE.sub("", message)


def prefixes_in(fetch: Any) -> tuple[Address, ...] | None:
    """Of the `fetch` argument. None is for False."""
    if isinstance(fetch, bool):
        return () if fetch else None
    given = texts(fetch, "fetch")
    if not all(re.search(r"[.:]|localhost", text) for text in given):
        raise KdriftError("fetch is true, false, or a list of the starts of URLs, such as oci://ghcr.io/team.")
    return tuple(map(Address.of, given))


class AllowedUrls:
    def __init__(self, prefixes: tuple[Address, ...] | None) -> None:
        self._prefixes = prefixes
        self._in_use: set[Address] = set()
        self._without_tls: set[Address] = set()
        self._refused: list[Callable[[], bool]] = []

    def note(self, address: Address, *, is_insecure: bool = False) -> None:
        """That an application in the cluster uses it."""
        self._in_use.add(address)
        if is_insecure:
            self._without_tls.add(address)

    def check(self, address: Address, schemes: Iterable[str], is_also_known: Callable[[], bool] = bool) -> None:
        if address.scheme not in schemes or not address.host:
            raise NotFetched(f"It needs {address}, and kdrift-nb fetches from no URL of this kind. {EXCLUDE_IT}")
        if self._prefixes is None:
            raise NotFetched(
                f"It needs {address}, and fetching is off. Take out fetch=False or --no-fetch. {EXCLUDE_IT}"
            )

        def is_allowed() -> bool:
            return self._is_among(address, self._in_use) or is_also_known()

        if not is_allowed():
            self._refused.append(is_allowed)
            raise NotFetched(
                f"It needs {address}, which no application in the cluster uses, so that was not contacted. "
                f"If you trust it, allow it with --fetch-from {address}, or in the list of fetch."
            )

    def allows_plain_http(self, address: Address) -> bool:
        """A commit alone cannot make the user's login go to a registry in clear."""
        return self._is_among(address, self._without_tls)

    def _is_among(self, address: Address, known: set[Address]) -> bool:
        """A registry's path stands for the charts in it, as the URL of an index does."""
        is_known = address in known or (address.scheme == "oci" and address.parent in known)
        return is_known or any(map(address.starts_with, self._prefixes or ()))

    @property
    def has_refused(self) -> bool:
        return bool(self._refused)

    def relents(self) -> bool:
        """Whether something that it refused has since turned out to be in use. It says so once."""
        before, self._refused = self._refused, [is_allowed for is_allowed in self._refused if not is_allowed()]
        return len(before) > len(self._refused)
