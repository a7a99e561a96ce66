"""A loopback proxy in front of the sandbox, for injecting faults."""

import contextlib
import json
import re
import select
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer

import urllib3


def status(code, message="injected", headers=None, **more):
    """A fault that answers with a Kubernetes Status."""
    body = json.dumps({"kind": "Status", "code": code, "message": message, **more}).encode()
    return lambda request: request.answer(code, body, {"Content-Type": "application/json", **(headers or {})})


def page(code):
    """A fault that answers with an HTML page, as a gateway does."""
    return lambda request: request.answer(code, b"<html>Sign in</html>", {"Content-Type": "text/html"})


def drop(request):
    request.close_connection = True


def silence(request):
    select.select([request.connection], [], [], 20)
    drop(request)


def cut(request):
    request.forward(keep=0.5)


def cut_with_no_length(request):
    request.forward(keep=0.5, with_length=False)


def forward(request):
    request.forward()


def after(action, fault=forward):
    """A fault that first calls `action`, and then handles the request."""

    def handle(request):
        action()
        fault(request)

    return handle


def tunnel(near, port):
    """Copies bytes both ways between a connection and a loopback port."""
    with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(OSError):
        other = {far: near, near: far}
        while True:
            ready, _, _ = select.select(list(other), [], [], 20)
            data = ready[0].recv(65536) if ready else b""
            if not data:
                break
            other[ready[0]].sendall(data)


@dataclass
class Injection:
    pattern: str
    fault: Callable
    times_left: int


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_one(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with contextlib.suppress(ConnectionError):
            self.server.choose(f"{self.command} {self.path}")(self)

    do_GET = do_PATCH = do_POST = handle_one

    def do_CONNECT(self):
        """Tunnels to the sandbox, whatever is asked for."""
        self.server.seen.append(f"CONNECT {self.path}")
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        tunnel(self.connection, self.server.upstream.port)
        drop(self)

    def forward(self, keep=1, with_length=True):
        path = self.path.removeprefix(self.server.prefix)
        headers = {key: value for key, value in self.headers.items() if key not in ("Host", "Accept-Encoding")}
        reply = self.server.upstream.urlopen(self.command, path, self.body or None, headers, redirect=False)
        kept = {key: value for key, value in reply.headers.items() if key in ("Content-Type", "Warning")}
        self.answer(reply.status, reply.data, kept, keep, with_length)

    def answer(self, code, body, headers, keep=1, with_length=True):
        self.send_response_only(code)
        for name, value in headers.items():
            self.send_header(name, value)
        if with_length:
            self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[: int(len(body) * keep)])
        self.close_connection = keep < 1


class Proxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, sandbox, tls=None):
        super().__init__(("127.0.0.1", 0), Request)
        self.upstream = urllib3.connection_from_url(sandbox.url, ca_certs=str(sandbox.home / "server.crt"), maxsize=20)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.prefix = ""  # A path that is taken off each request before it is forwarded.
        self.faults = []
        self.seen = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def inject(self, pattern, fault, times=10**6):
        """Lets `fault` handle the requests whose `METHOD PATH` matches. The earliest injection wins."""
        self.faults.append(Injection(pattern, fault, times))

    def choose(self, line):
        with self._lock:
            self.seen.append(line)
            for injection in self.faults:
                if injection.times_left and re.search(injection.pattern, line):
                    injection.times_left -= 1
                    return injection.fault
        return forward

    def count(self, pattern):
        return sum(1 for line in self.seen if re.search(pattern, line))

    def handle_error(self, request, client_address):
        """Clients hang up in these tests."""

    def close(self):
        self.shutdown()
        self.server_close()


class SocksRequest(StreamRequestHandler):
    def handle(self):
        """Asks for a password, and tunnels to the sandbox whatever IPv4 address is asked for."""
        self.rfile.read(1)
        self.counted()
        self.wfile.write(b"\x05\x02")
        self.rfile.read(1)
        self.server.logins.add((self.counted(), self.counted()))
        self.wfile.write(b"\x01\x00")
        self.rfile.read(10)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        tunnel(self.connection, self.server.upstream_port)

    def counted(self):
        return self.rfile.read(self.rfile.read(1)[0])


class SocksProxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, sandbox):
        super().__init__(("127.0.0.1", 0), SocksRequest)
        self.upstream_port = urllib3.util.parse_url(sandbox.url).port
        self.logins = set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
