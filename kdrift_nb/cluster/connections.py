"""Pools of connections to the API server, with TLS and proxies, and a way to cut them all at once."""

import contextlib
import http.client
import io
import socket
import ssl
import tempfile
import threading
import time
import weakref
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import urllib3
from urllib3.util import Url, create_urllib3_context

from kdrift_nb.cluster.kubeconfig import Context, Endpoint
from kdrift_nb.cluster.proxies import proxy_for, server_of
from kdrift_nb.errors import KdriftError


class Connections:
    def __init__(self, context: Context, size: int) -> None:
        server = server_of(context)
        self.url = server._replace(auth=None, query=None, fragment=None).url.rstrip("/")
        self._base_path = (server.path or "").rstrip("/")
        self._cluster = context.cluster
        self._proxy = proxy_for(context.cluster, server)
        self._size = size
        self._lock = threading.Lock()
        self._pools: dict[bytes, tuple[urllib3.PoolManager, urllib3.HTTPConnectionPool]] = {}
        self._sockets = _OpenSockets()

    def send(self, certificate: bytes, method: str, target: str, **options: Any) -> urllib3.BaseHTTPResponse:
        """On a connection that presents this client certificate, which may be empty."""
        with self._lock:
            if certificate not in self._pools:
                manager = self._new_pool(certificate)
                self._pools[certificate] = manager, manager.connection_from_url(self.url)
            manager, pool = self._pools[certificate]
        if self._proxy:
            return manager.urlopen(method, self.url + target, **options)
        # Passing the manager by saves a sixth of a request's time in this process.
        return pool.urlopen(method, self._base_path + target, **options)

    def close(self) -> None:
        """Cuts every connection, which wakes the threads that wait for an answer."""
        self._sockets.shut_down()
        with self._lock:
            for manager, pool in self._pools.values():
                manager.clear()
                pool.close()

    def _new_pool(self, certificate: bytes) -> urllib3.PoolManager:
        options: dict[str, Any] = {"maxsize": self._size}
        if self.url.startswith("https"):
            options["ssl_context"] = _tls_context(self._cluster, certificate)
            if self._cluster.insecure_skip_tls_verify:
                options["cert_reqs"] = ssl.CERT_NONE
            if self._cluster.tls_server_name:
                options["server_hostname"] = self._cluster.tls_server_name
        if self._proxy and self._proxy.scheme == "https":
            # Go checks a proxy against the kubeconfig's authority. One with a public certificate is trusted here too.
            options["proxy_ssl_context"] = _tls_context(self._cluster, certificate)
            options["proxy_ssl_context"].load_default_certs()
        manager = _pool_manager(self._proxy, options)
        manager.pool_classes_by_scheme = {
            scheme: _with_our_connections(pool_class, self._sockets, self._cluster)
            for scheme, pool_class in manager.pool_classes_by_scheme.items()
        }
        return manager


def _pool_manager(proxy: Url | None, options: dict[str, Any]) -> urllib3.PoolManager:
    if proxy is None:
        return urllib3.PoolManager(**options)
    if (proxy.scheme or "").startswith("socks"):
        try:
            from urllib3.contrib.socks import SOCKSProxyManager
        except ImportError:
            raise KdriftError("A SOCKS proxy needs PySocks: pip install PySocks.") from None
        username, _, password = (proxy.auth or "").partition(":")
        url = proxy._replace(scheme="socks5h", auth=None).url  # The proxy resolves host names.
        return SOCKSProxyManager(url, unquote(username) or None, unquote(password) or None, **options)
    if proxy.scheme not in ("http", "https"):
        raise KdriftError("The proxy's URL must start with http, https or socks5.")
    headers = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth)) if proxy.auth else {}
    return urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=headers, **options)


def _tls_context(cluster: Endpoint, certificate: bytes) -> ssl.SSLContext:
    tls = create_urllib3_context(cert_reqs=ssl.CERT_NONE if cluster.insecure_skip_tls_verify else ssl.CERT_REQUIRED)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Many clusters' certificates have no Authority Key Identifier.
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # As in Go, the authority may be an intermediate one.
    authority = cluster.certificate_authority.read()
    try:
        if authority:
            tls.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        else:
            tls.load_default_certs()
        if certificate:
            with tempfile.TemporaryDirectory() as folder:  # The ssl module reads keys only from files.
                file = Path(folder, "client.pem")
                file.write_bytes(certificate)
                tls.load_cert_chain(file, password="")
    except (ssl.SSLError, ValueError):
        raise KdriftError("A certificate or key in the kubeconfig is not valid PEM, or they do not match.") from None
    return tls


class _OpenSockets:
    """Keeps a duplicate of each connection's socket, so that another thread can shut the connection down.

    The socket object itself will not do, because the ssl module takes its descriptor away before the TLS handshake.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._duplicates: weakref.WeakKeyDictionary[object, socket.socket] = weakref.WeakKeyDictionary()

    def track(self, connection: object, descriptor: int) -> None:
        duplicate = socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM)  # A shutdown ignores the family.
        weakref.finalize(connection, duplicate.close)
        with self._lock:
            if connection in self._duplicates:
                self._duplicates[connection].close()
            self._duplicates[connection] = duplicate

    def shut_down(self) -> None:
        with self._lock:
            for duplicate in list(self._duplicates.values()):
                with contextlib.suppress(OSError):  # The server may have hung up already.
                    duplicate.shutdown(socket.SHUT_RDWR)
                duplicate.close()


def _with_our_connections(pool_class: Any, sockets: _OpenSockets, cluster: Endpoint) -> type:
    """A subclass of one of urllib3's pools. The base class varies with the scheme and the kind of proxy."""

    class Connection(pool_class.ConnectionCls):  # type: ignore[misc]
        response_class = ResponseWithDeadline
        _unsent: list[bytes] | None = None

        def request(self, *arguments: Any, **options: Any) -> None:
            """The headers and the body go in one write. Two would wake the server twice, for a tenth more time."""
            pieces: list[bytes] = []
            self._unsent = pieces
            try:
                super().request(*arguments, **options)
            finally:
                self._unsent = None
            self.send(b"".join(pieces))

        def send(self, data: bytes) -> None:
            if self._unsent is None:
                super().send(data)
            else:
                self._unsent.append(data)

        @property
        def sock(self) -> Any:
            return self._tracked_socket

        @sock.setter
        def sock(self, opened: Any) -> None:
            """urllib3 sets this as soon as TCP connects, so a proxy's tunnel and a TLS handshake can be cut too."""
            self._tracked_socket = opened
            if opened is not None:
                sockets.track(self, opened.fileno())

        def connect(self) -> None:
            super().connect()
            if cluster.insecure_skip_tls_verify:
                # The user chose this, and kubectl does not warn of it. urllib3 reads the attribute only to decide on
                # its InsecureRequestWarning. A warnings filter would silence every other client in the process too.
                self.is_verified = True

    return type(pool_class.__name__, (pool_class,), {"ConnectionCls": Connection})


class ResponseWithDeadline(http.client.HTTPResponse):
    """The status line, the headers and the body must all arrive within the time-out that the socket has now.

    By itself a socket's time-out bounds each read, so a trickle would never time out.
    """

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        seconds = sock.gettimeout()
        if seconds is not None:
            self.fp = io.BufferedReader(_DeadlineReader(self.fp.detach(), sock, time.monotonic() + seconds))


class _DeadlineReader(io.RawIOBase):
    def __init__(self, stream: io.RawIOBase, sock: socket.socket, deadline: float) -> None:
        self._stream = stream
        self._socket = sock
        self._deadline = deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        seconds_left = self._deadline - time.monotonic()
        if seconds_left <= 0:
            raise TimeoutError("timed out")
        self._socket.settimeout(seconds_left)
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()
