"""etcd, kube-apiserver and kube-controller-manager on loopback, in a temporary folder."""

import contextlib
import ipaddress
import json
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from kdrift_nb.errors import KdriftError
from kdrift_nb.model.values import Json, yaml_safe_json
from kdrift_nb.sandbox.tools import find_tools
from kdrift_nb.sandbox.watchdog import watchdog

if TYPE_CHECKING:
    from kubernetes.client import ApiClient

_CONTEXT = "sandbox"
_GROUPS = {"admin": "system:masters", "auditor": "system:masters", "viewer": "viewers"}
_ROLE_ACCOUNTS = ("day-shift", "night-shift")
_GROUPS |= dict.fromkeys(_ROLE_ACCOUNTS, "system:masters")
_LOG_FLAGS = ("--audit-policy-file=audit-policy.json", "--audit-log-path=audit.log")
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {  # As in the clouds' logs, a body tells which field a patch touched. Secrets' stay out of the log.
            "level": "Request",
            "users": list(_ROLE_ACCOUNTS),
            "verbs": ["patch"],
            "resources": [{"group": "apps"}, {"group": "", "resources": ["configmaps", "services"]}],
        },
        {
            "level": "Metadata",
            "users": ["admin", *_ROLE_ACCOUNTS],
            "verbs": ["create", "update", "patch", "delete", "deletecollection"],
        },
    ],
}


def free_ports(count: int) -> list[int]:
    """Different loopback ports that are free. Each is held until all are chosen."""
    ports = []
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            ports.append(listener.getsockname()[1])
    return ports


def wait_for(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise KdriftError(f"The sandbox timed out after waiting {seconds:g} s for {what}.")
        time.sleep(0.1)


class Sandbox:
    """A context manager. `viewer` has only the permissions that are bound to it, and the other users have all.

    By default its audit log has the writes of the administrator and the shifts. With no `audit_policy` it keeps none.
    """

    def __init__(
        self, *, controllers: bool = True, server: str | None = None, audit_policy: Json | None = _AUDIT_POLICY
    ) -> None:
        self.tools = find_tools("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm")
        self.tools["kube-apiserver"] = server or self.tools["kube-apiserver"]
        self.tokens = {user: secrets.token_hex(24) for user in _GROUPS}
        self._controllers = controllers
        self._audit_policy = audit_policy
        self._cleanup = contextlib.ExitStack()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        try:
            self.home, self._watch = self._cleanup.enter_context(watchdog("kdrift-sandbox-"))
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _start(self) -> None:
        etcd_port, peer_port, api_port = free_ports(3)
        self.url = f"https://127.0.0.1:{api_port}"
        self.kubeconfig = self.home / "kubeconfig"
        self.audit_log = self.home / "audit.log"
        (self.home / "audit-policy.json").write_text(json.dumps(self._audit_policy))
        self._write_credentials()
        self._link_clients()
        self._http = self._cleanup.enter_context(urllib3.PoolManager(ca_certs=str(self.home / "server.crt"), maxsize=8))
        etcd_url = f"https://127.0.0.1:{etcd_port}"
        self._spawn("etcd", _etcd_flags(etcd_url, peer_url=f"https://127.0.0.1:{peer_port}"))
        self._spawn(
            "kube-apiserver", [*_api_server_flags(api_port, etcd_url), *(_LOG_FLAGS if self._audit_policy else ())]
        )
        wait_for(self._is_ready, "the API server")
        if self._controllers:
            self._spawn("kube-controller-manager", _controller_manager_flags())

    def _write_credentials(self) -> None:
        write_self_signed(self.home / "server", "sandbox.test")
        write_self_signed(self.home / "etcd", "etcd")
        write_self_signed(self.home / "client", "certified")
        # The columns are the token, the user's name, the user's uid and the group.
        rows = [f"{self.tokens[user]},{user},{user},{group}\n" for user, group in _GROUPS.items()]
        (self.home / "tokens.csv").write_text("".join(rows))
        self.kubeconfig.write_text(json.dumps(self.config()))
        self.kubeconfig.chmod(0o600)

    def _link_clients(self) -> None:
        """Puts kubectl and helm in the folder that `environment` adds to PATH."""
        (self.home / "bin").mkdir()
        for name in ("kubectl", "helm"):
            (self.home / "bin" / name).symlink_to(Path(self.tools[name]).absolute())

    def _spawn(self, name: str, flags: list[str]) -> None:
        env = {key: value for key, value in self.environment().items() if not key.startswith("ETCD_")}
        with (self.home / f"{name}.log").open("wb") as log:
            command = [self.tools[name], *flags]
            process = subprocess.Popen(
                command, cwd=self.home, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._watch(process.pid)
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
            "current-context": _CONTEXT,
            "clusters": [{"name": _CONTEXT, "cluster": cluster}],
            "users": [{"name": user, "user": {"token": self.tokens[user]}}],
            "contexts": [{"name": _CONTEXT, "context": {"cluster": _CONTEXT, "user": user, "namespace": namespace}}],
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
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, env=self.environment(), text=True, stdin=pipe, stdout=pipe, stderr=pipe
        ) as process:
            self._watch(process.pid)  # Left running, kubectl would make the folder again for its cache.
            try:
                stdout, stderr = process.communicate(stdin)
            finally:
                process.kill()  # It still runs only after an interrupt.
        if process.returncode:
            raise KdriftError(f"In the sandbox, `{' '.join(map(str, command))}` failed:\n{stderr}")
        return stdout

    def client(self) -> "ApiClient":
        """A client of the `kubernetes` package that signs in as the administrator."""
        from kubernetes.client import ApiClient, Configuration

        configuration = Configuration(host=self.url)
        configuration.ssl_ca_cert = str(self.home / "server.crt")
        configuration.proxy = None  # The package would use HTTPS_PROXY for loopback too.
        return ApiClient(configuration, "Authorization", f"Bearer {self.tokens['admin']}")

    def request(self, method: str, path: str, body: Any = None, content_type: str = "application/json") -> Any:
        """Sends one request as the administrator."""
        encoded = None if body is None else yaml_safe_json(body)
        answer = self._send(method, path, encoded, content_type)
        if answer.status >= 300:
            raise KdriftError(f"In the sandbox, {method} {path} got {answer.status}: {answer.data[:500]!r}")
        return answer.json()

    def _send(self, method: str, path: str, body: bytes | None = None, media: str = "") -> urllib3.BaseHTTPResponse:
        headers = {"Authorization": f"Bearer {self.tokens['admin']}", "Content-Type": media}
        return self._http.request(method, self.url + path, body=body, headers=headers, retries=False, timeout=60)


def _etcd_flags(client_url: str, peer_url: str) -> list[str]:
    return [
        "--data-dir=etcd-data",
        "--unsafe-no-fsync",
        f"--listen-client-urls={client_url}",
        f"--advertise-client-urls={client_url}",
        f"--listen-peer-urls={peer_url}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster=default={peer_url}",
        # Clients and peers need a certificate, because other users of the machine can reach loopback.
        "--cert-file=etcd.crt",
        "--key-file=etcd.key",
        "--trusted-ca-file=etcd.crt",
        "--client-cert-auth",
        "--peer-cert-file=etcd.crt",
        "--peer-key-file=etcd.key",
        "--peer-trusted-ca-file=etcd.crt",
        "--peer-client-cert-auth",
    ]


def _api_server_flags(port: int, etcd_url: str) -> list[str]:
    return [
        f"--etcd-servers={etcd_url}",
        "--etcd-cafile=etcd.crt",
        "--etcd-certfile=etcd.crt",
        "--etcd-keyfile=etcd.key",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--client-ca-file=client.crt",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://sandbox.test",
        "--service-account-key-file=server.key",
        "--service-account-signing-key-file=server.key",
        "--disable-admission-plugins=ServiceAccount",
        "--allow-privileged",
        # The Service range is on loopback, and Services resolve through their endpoints, of which there are none.
        # So a webhook or an APIService that names a Service opens no connection.
        "--service-cluster-ip-range=127.96.0.0/16",
        "--endpoint-reconciler-type=none",
        "--enable-aggregator-routing",
    ]


def _controller_manager_flags() -> list[str]:
    return [
        "--kubeconfig=kubeconfig",
        "--secure-port=0",
        "--leader-elect=false",
        "--root-ca-file=server.crt",
        "--service-account-private-key-file=server.key",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
        "--flex-volume-plugin-dir=volume-plugins",
    ]


def write_self_signed(stem: Path, name: str) -> None:
    """Writes STEM.key and a self-signed STEM.crt, which serves for a loopback server or for the user called `name`."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    hosts = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName(name)]
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    stem.with_suffix(".crt").write_bytes(certificate.public_bytes(pem))
    stem.with_suffix(".key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    )
