"""Kubeconfig, as kubectl reads it."""

import base64
import contextlib
import shutil
import sys
import warnings

import pytest
import urllib3

import kdrift_nb as kd
from kdrift_nb.cluster import contexts
from tests.certificates import issue, serving
from tests.harness import config_map, everything_shown, verdicts
from tests.proxy import Proxy, SocksProxy, status

CLEAN = {"it": ("in-sync", "none")}


@pytest.fixture
def here(space):
    space.deploy(config_map())
    return space


def plugin(space, *statuses):
    """A credential plugin that gives each status in turn, and then the last. It counts its runs in a file."""
    space.write(
        "plugin.py",
        f"""
        import json, os, pathlib
        assert json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]["cluster"]["server"] and os.environ["GIVEN"]
        runs = pathlib.Path("runs")
        runs.write_text((runs.read_text() if runs.exists() else "") + "x")
        print(json.dumps({{"status": {statuses!r}[:len(runs.read_text())][-1]}}))""",
    )
    entry = {
        "command": sys.executable,
        "args": ["plugin.py"],
        "env": [{"name": "GIVEN", "value": "1"}],
        "provideClusterInfo": True,
    }
    return {"exec": entry | {"apiVersion": "client.authentication.k8s.io/v1"}}


def audit_as(space, cluster=None, user=None):
    """Audits with these entries in place of the auditor's cluster and user."""
    return space.audit(kubeconfig=space.kubeconfig("auditor", cluster, user))


@pytest.fixture
def certified(here):
    """Gives the user of the sandbox's client certificate access, and copies the certificate to the test's folder."""
    here.sh("kubectl create rolebinding c --clusterrole=cluster-admin --user=certified")
    here.wait("kubectl auth can-i get cm --as=certified")
    for name in ("client.crt", "client.key"):
        shutil.copy(here.sandbox.home / name, here.folder)
    return here


def test_an_audit_leaves_the_kubeconfig_as_it_is(here):
    file = here.kubeconfig("auditor")
    before = file.read_bytes()
    here.audit(kubeconfig=file)
    assert file.read_bytes() == before


def test_the_context_gives_the_default_namespace(here):
    config = here.sandbox.config("auditor", here.name)
    config["contexts"].append({"name": "other", "context": config["contexts"][0]["context"] | {"namespace": "there"}})
    here.write("config", [config])
    assert list(here.audit(kubeconfig="config", context="other").resources["namespace"]) == ["there"]


def test_a_client_certificate_in_files_beside_the_kubeconfig(certified, monkeypatch):
    monkeypatch.chdir("/")
    assert verdicts(audit_as(certified, user={"client-certificate": "client.crt", "client-key": "client.key"})) == CLEAN


def test_an_inline_client_certificate(certified):
    user = {
        "client-certificate-data": base64.b64encode((certified.folder / "client.crt").read_bytes()).decode(),
        "client-key-data": base64.b64encode((certified.folder / "client.key").read_bytes()).decode(),
    }
    assert verdicts(audit_as(certified, user=user)) == CLEAN


def test_a_client_certificate_from_a_plugin(certified):
    printed = {
        "clientCertificateData": (certified.folder / "client.crt").read_text(),
        "clientKeyData": (certified.folder / "client.key").read_text(),
    }
    assert verdicts(audit_as(certified, user=plugin(certified, printed))) == CLEAN


def test_a_token_file_and_an_authority_beside_the_kubeconfig(here, monkeypatch):
    here.write("token", here.sandbox.tokens["auditor"] + "\r\n")
    shutil.copy(here.sandbox.home / "server.crt", here.folder)
    monkeypatch.chdir("/")
    cluster = {"server": here.sandbox.url, "certificate-authority": "server.crt"}
    assert verdicts(audit_as(here, cluster, {"tokenFile": "token"})) == CLEAN


@pytest.mark.parametrize("first", [None, "expired", "rejected"])
def test_a_plugin_runs_once_and_again_on_expiry_or_401(space, first):
    space.deploy(*(config_map(f"c{n}") for n in range(10)))
    good = {"token": space.sandbox.tokens["auditor"]}
    earlier = {
        None: [],
        "expired": [good | {"expirationTimestamp": "2001-01-01T00:00:00Z"}],
        "rejected": [{"token": "stale"}],
    }[first]
    audit = space.audit(kubeconfig=space.kubeconfig("auditor", credentials=plugin(space, *earlier, good)))
    audit.check()
    assert (space.folder / "runs").read_text() == "x" * (len(earlier) + 1)
    assert good["token"] not in everything_shown(audit, space.folder)


def test_threads_that_all_get_401_renew_once(space, proxy):
    space.deploy(*(config_map(f"c{n}") for n in range(10)))
    tokens = [space.sandbox.tokens[user] for user in ("viewer", "auditor")]
    proxy.inject(
        "configmaps",
        lambda request: status(401)(request) if tokens[0] in request.headers["Authorization"] else request.forward(),
    )
    user = plugin(space, *({"token": token} for token in tokens))
    space.audit(kubeconfig=space.kubeconfig("auditor", {"server": proxy.url}, user)).check()
    assert (space.folder / "runs").read_text() == "xx"


def test_an_impersonated_user_has_only_their_own_permissions(here):
    user = {"token": here.sandbox.tokens["auditor"], "as": "somebody"}
    assert 'User "somebody"' in audit_as(here, user=user).resources["error"].iloc[0]


def test_impersonated_groups_give_their_permissions(here):
    user = {
        "token": here.sandbox.tokens["auditor"],
        "as": "somebody",
        "as-groups": ["a", "system:masters"],
        "as-user-extra": {"example.com/why": ["audit"]},
    }
    assert verdicts(audit_as(here, user=user)) == CLEAN


def test_proxy_url(here, proxy):
    cluster = here.sandbox.config()["clusters"][0]["cluster"] | {"proxy-url": proxy.url}
    assert verdicts(audit_as(here, cluster)) == CLEAN
    assert proxy.count("^CONNECT") == len(proxy.seen) > 0


def test_an_https_proxy_under_the_kubeconfigs_authority(here):
    with contextlib.closing(Proxy(here.sandbox, tls=serving(here.sandbox.home / "server"))) as proxy:
        cluster = here.sandbox.config()["clusters"][0]["cluster"] | {"proxy-url": proxy.url}
        assert verdicts(audit_as(here, cluster)) == CLEAN
        assert proxy.count("^CONNECT")


def test_an_https_proxy_under_another_authority_ends_the_audit(here):
    with contextlib.closing(Proxy(here.sandbox, tls=serving(here.sandbox.home / "etcd"))) as proxy:
        cluster = here.sandbox.config()["clusters"][0]["cluster"] | {"proxy-url": proxy.url}
        with pytest.raises(kd.KdriftError, match="certificate of the proxy is not trusted"):
            audit_as(here, cluster)


def test_an_escaped_socks_password(here):
    pytest.importorskip("socks")
    with contextlib.closing(SocksProxy(here.sandbox)) as proxy:
        url = f"socks5://m%40e:p%3As%2Fs%25@127.0.0.1:{proxy.server_address[1]}"
        audit_as(here, here.sandbox.config()["clusters"][0]["cluster"] | {"proxy-url": url}).check()
    assert proxy.logins == {(b"m@e", b"p:s/s%")}


def test_an_intermediate_authority(here):
    issue(here.folder / "middle", by=here.sandbox.home / "etcd", is_authority=True)
    issue(here.folder / "leaf", by=here.folder / "middle")
    with contextlib.closing(Proxy(here.sandbox, tls=serving(here.folder / "leaf"))) as front:
        assert verdicts(audit_as(here, {"server": front.url, "certificate-authority": "middle.crt"})) == CLEAN


@pytest.mark.parametrize("code", [401, 403])
def test_a_refusal_over_plain_http_says_that_no_token_was_sent(here, proxy, code):
    """The loopback proxy answers every request itself, so the server's name is never looked up."""
    sent = set()
    proxy.inject(".", lambda request: (sent.add(request.headers["Authorization"]), status(code)(request)))
    with pytest.raises(kd.KdriftError, match="No credentials were sent"):
        audit_as(here, {"server": "http://api.corp.test", "proxy-url": proxy.url})
    assert sent == {None}


def test_an_aggregated_apis_401_does_not_run_the_plugin_again(here, proxy):
    here.declare(here.install({})())
    proxy.inject(f" /apis/{here.group}", status(401))
    audit_as(here, {"server": proxy.url}, plugin(here, {"token": here.sandbox.tokens["auditor"]}))
    assert (here.folder / "runs").read_text() == "x"


def test_a_server_url_with_a_path(here, proxy):
    proxy.prefix = "/k8s/clusters/c-1"
    assert verdicts(audit_as(here, {"server": f"{proxy.url}{proxy.prefix}/"})) == CLEAN
    assert proxy.count(" /k8s/clusters/c-1/[a-z]") == len(proxy.seen)


def test_tls_server_name(here):
    cluster = here.sandbox.config()["clusters"][0]["cluster"] | {"tls-server-name": "sandbox.test"}
    assert verdicts(audit_as(here, cluster)) == CLEAN


@pytest.mark.parametrize(("authority", "name"), [(None, None), ("server.crt", "other.test"), ("etcd.crt", None)])
def test_an_untrusted_certificate_ends_the_audit(here, authority, name):
    cluster = {"server": here.sandbox.url, "tls-server-name": name}
    if authority:
        cluster["certificate-authority"] = str(here.sandbox.home / authority)
    with pytest.raises(kd.KdriftError, match="is not trusted"):
        audit_as(here, cluster)


@pytest.mark.filterwarnings("error::urllib3.exceptions.InsecureRequestWarning")
def test_skipping_tls_verification_gives_no_warning(here):
    assert verdicts(audit_as(here, {"server": here.sandbox.url, "insecure-skip-tls-verify": True})) == CLEAN


def test_skipping_tls_verification_leaves_the_warning_on_for_other_clients(here):
    with warnings.catch_warnings(record=True) as shown, urllib3.PoolManager(cert_reqs="CERT_NONE") as other:
        warnings.simplefilter("always")
        audit_as(here, {"server": here.sandbox.url, "insecure-skip-tls-verify": True})
        other.request("GET", f"{here.sandbox.url}/version")
    assert [warning.category for warning in shown].count(urllib3.exceptions.InsecureRequestWarning) == 1


def test_a_pods_service_account(here, monkeypatch):
    here.write("account/token", here.sandbox.tokens["auditor"])
    here.write("account/namespace", here.name)
    shutil.copy(here.sandbox.home / "server.crt", here.folder / "account/ca.crt")
    monkeypatch.setattr(contexts, "SERVICE_ACCOUNT", here.folder / "account")
    monkeypatch.setenv("KUBECONFIG", "absent")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", here.sandbox.url.rpartition(":")[2])
    assert verdicts(here.audit()) == CLEAN


def test_a_server_that_refuses_connections(here, monkeypatch):
    monkeypatch.setattr("kdrift_nb.cluster.transport.FIRST_PAUSE", 0.001)
    with pytest.raises(kd.KdriftError, match=r"Cannot reach the cluster.*refused"):
        audit_as(here, {"server": here.sandbox.dead_url()})


def test_a_rejected_token_is_not_shown(here):
    with pytest.raises(kd.KdriftError, match="rejected the credentials") as failure:
        audit_as(here, user={"token": "hush"})
    assert "hush" not in str(failure.value)
