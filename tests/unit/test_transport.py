"""The transport, with no API server behind it."""

import contextlib
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kdrift_nb import KdriftError
from kdrift_nb.cluster.kubeconfig import Context, Endpoint, User
from kdrift_nb.cluster.transport import Transport


def test_the_transport_has_no_way_to_write():
    public = {name for name in vars(Transport) if not name.startswith("_")}
    assert public == {
        "secrets",
        "get",
        "version",
        "require_ready",
        "may",
        "user",
        "close",
        "dry_run_apply",
        "dry_run_patch",
        "dry_run_merge",
        "dry_run_create",
    }


@pytest.mark.parametrize("waits_for", ["reply", "handshake", "tunnel"])
def test_closing_wakes_a_thread_that_waits(waits_for, monkeypatch):
    """The listener accepts the connection and never answers, and the transport's time-outs outlast the test's."""
    monkeypatch.setattr("kdrift_nb.cluster.transport._CONNECT_SECONDS", 600)
    with ThreadPoolExecutor(1) as threads, socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        cluster = {
            "reply": Endpoint(f"http://{address}"),
            "handshake": Endpoint(f"https://{address}"),
            "tunnel": Endpoint(f"https://{address}", proxy_url=f"http://{address}"),
        }[waits_for]
        transport = Transport(Context("silent", "default", (), cluster, User()), timeout=600, concurrency=1)
        waiting = threads.submit(transport.version)
        listener.settimeout(30)
        connection, _ = listener.accept()
        with connection:
            connection.recv(1)
            transport.close()
            with pytest.raises(KdriftError, match="The audit was stopped"):
                waiting.result(timeout=30)


@pytest.mark.parametrize(
    "start",
    [
        b"HTTP/1.1 200 OK\r\nX-Slow: ",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{}",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nffff\r\n",
    ],
    ids=["headers", "body", "body with no length", "chunk"],
)
def test_a_reply_that_trickles_times_out(start, monkeypatch):
    def trickle():
        connection, _ = listener.accept()
        with connection, contextlib.suppress(OSError):
            connection.recv(65536)
            connection.sendall(start)
            for _ in range(500):
                time.sleep(0.01)
                connection.sendall(b" ")

    monkeypatch.setattr("kdrift_nb.cluster.transport.TRIES", 1)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        cluster = Endpoint(f"http://127.0.0.1:{listener.getsockname()[1]}")
        transport = Transport(Context("slow", "default", (), cluster, User()), timeout=0.2, concurrency=1)
        with pytest.raises(KdriftError, match=r"no complete answer in 0\.2 s"):
            transport.version()
