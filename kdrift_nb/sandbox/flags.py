"""The command-line flags of the sandbox's servers. File names are relative to the sandbox's folder."""


def etcd_flags(client_url: str, peer_url: str) -> list[str]:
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


def api_server_flags(port: int, etcd_url: str) -> list[str]:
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


def controller_manager_flags() -> list[str]:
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
