"""etcd, kube-apiserver and kube-controller-manager on loopback, in a temporary folder."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import urllib3

from kdrift_nb.errors import KdriftError
from kdrift_nb.model.values import Json, yaml_safe_json
from kdrift_nb.sandbox.certificates import write_self_signed
from kdrift_nb.sandbox.tools import find_tools

CONTEXT = "sandbox"
_GROUPS = {"admin": "system:masters", "auditor": "system:masters", "viewer": "viewers"}


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_for(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise KdriftError(f"The sandbox waited {seconds:g} s in vain for {what}.")
        time.sleep(0.1)


class Sandbox:
    """A context manager. `admin` and `auditor` may do anything, and `viewer` only what is bound to it."""

    def __init__(self, *, controllers: bool = True, server: str | None = None, flags: Sequence[str] = ()) -> None:
        self.tools = find_tools("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm")
        self.tools["kube-apiserver"] = server or self.tools["kube-apiserver"]
        self.tokens = {user: secrets.token_hex(24) for user in _GROUPS}
        self._controllers = controllers
        self._flags = flags
        self._cleanup = contextlib.ExitStack()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        try:
            self.home = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kdrift-sandbox-")))
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _start(self) -> None:
        client, peer, port = free_ports(3)
        self.url = f"https://127.0.0.1:{port}"
        for stem, name in (("server", "sandbox.test"), ("etcd", "etcd"), ("client", "certified")):
            write_self_signed(self.home / stem, name)
        (self.home / "tokens.csv").write_text("".join(f"{self.tokens[u]},{u},{u},{g}\n" for u, g in _GROUPS.items()))
        self.kubeconfig = self.home / "kubeconfig"
        self.kubeconfig.write_text(json.dumps(self.config()))
        self.kubeconfig.chmod(0o600)
        self._http = self._cleanup.enter_context(urllib3.PoolManager(ca_certs=str(self.home / "server.crt"), maxsize=8))
        (self.home / "bin").mkdir()
        for name in ("kubectl", "helm"):
            (self.home / "bin" / name).symlink_to(Path(self.tools[name]).absolute())
        # etcd asks for a certificate too: other users of the machine can reach loopback.
        self._spawn("etcd", f"""
            --data-dir=etcd-data --unsafe-no-fsync
            --listen-client-urls=https://127.0.0.1:{client} --advertise-client-urls=https://127.0.0.1:{client}
            --listen-peer-urls=https://127.0.0.1:{peer} --initial-advertise-peer-urls=https://127.0.0.1:{peer}
            --initial-cluster=default=https://127.0.0.1:{peer}
            --cert-file=etcd.crt --key-file=etcd.key --trusted-ca-file=etcd.crt --client-cert-auth
            --peer-cert-file=etcd.crt --peer-key-file=etcd.key --peer-trusted-ca-file=etcd.crt --peer-client-cert-auth
        """.split())  # fmt: skip
        # The service range is on loopback, and services resolve through their (absent) endpoints, so that a
        # webhook or an APIService that names a Service dials nothing.
        self._spawn("kube-apiserver", [*f"""
            --etcd-servers=https://127.0.0.1:{client} --etcd-cafile=etcd.crt --etcd-certfile=etcd.crt
            --etcd-keyfile=etcd.key --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
            --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=client.crt
            --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=https://sandbox.test
            --service-account-key-file=server.key --service-account-signing-key-file=server.key
            --service-cluster-ip-range=127.96.0.0/16 --endpoint-reconciler-type=none --enable-aggregator-routing
            --disable-admission-plugins=ServiceAccount --allow-privileged
        """.split(), *self._flags])  # fmt: skip
        wait_for(self._is_ready, "the API server")
        if self._controllers:
            self._spawn("kube-controller-manager", [
                "--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false", "--root-ca-file=server.crt",
                "--service-account-private-key-file=server.key", "--kube-api-qps=200", "--kube-api-burst=400",
                "--flex-volume-plugin-dir=volume-plugins",
            ])  # fmt: skip

    def _spawn(self, name: str, flags: list[str]) -> None:
        env = {key: value for key, value in self.environment().items() if not key.startswith("ETCD_")}
        with (self.home / f"{name}.log").open("wb") as log:
            command = [self.tools[name], *flags]
            process = subprocess.Popen(
                command, cwd=self.home, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)
        self._processes[name] = process

    def _is_ready(self) -> bool:
        for name, process in self._processes.items():
            if process.poll() is not None:
                log = (self.home / f"{name}.log").read_text(errors="replace")
                raise KdriftError(f"The sandbox's {name} stopped:\n{log[-1500:]}")
        try:
            return all(self._send("GET", path).status == 200 for path in ("/readyz", "/api/v1/namespaces/default"))
        except urllib3.exceptions.HTTPError:
            return False

    def dead_url(self) -> str:
        """A loopback port that the sandbox holds, and on which nothing listens."""
        held = self._cleanup.enter_context(socket.socket())
        held.bind(("127.0.0.1", 0))
        return f"https://127.0.0.1:{held.getsockname()[1]}"

    def config(self, user: str = "admin", namespace: str = "default") -> Json:
        """A kubeconfig with one context."""
        cluster = {"server": self.url, "certificate-authority": str(self.home / "server.crt")}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "clusters": [{"name": CONTEXT, "cluster": cluster}],
            "users": [{"name": user, "user": {"token": self.tokens[user]}}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": user, "namespace": namespace}}],
        }

    def environment(self) -> dict[str, str]:
        """The environment in which kubectl, helm and kdrift-nb see this cluster and no other."""
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("HELM_", "KUBE"))}
        return inherited | {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.home / "kubectl-cache"),
            "PATH": f"{self.home / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        }

    def run(self, *command: str | Path, stdin: str = "") -> str:
        """Runs kubectl or helm as the administrator."""
        done = subprocess.run(command, input=stdin, env=self.environment(), text=True, capture_output=True)
        if done.returncode:
            raise KdriftError(f"In the sandbox, `{' '.join(map(str, command))}` failed:\n{done.stderr}")
        return done.stdout

    def request(self, method: str, path: str, body: Any = None, content_type: str = "application/json") -> Any:
        """Sends one request as the administrator."""
        answer = self._send(method, path, None if body is None else yaml_safe_json(body), content_type)
        if answer.status >= 300:
            raise KdriftError(f"In the sandbox, {method} {path} got {answer.status}: {answer.data[:500]!r}")
        return answer.json()

    def _send(self, method: str, path: str, body: bytes | None = None, media: str = "") -> urllib3.BaseHTTPResponse:
        headers = {"Authorization": f"Bearer {self.tokens['admin']}", "Content-Type": media}
        return self._http.request(method, self.url + path, body=body, headers=headers, retries=False, timeout=60)
