"""Kubeconfig, as kubectl reads it."""

import base64
import json
import os
import shutil
import sys
import traceback

import pytest
from urllib3.util import parse_url

import kdrift_nb as kd
from kdrift_nb.cluster import kubeconfig
from kdrift_nb.cluster.connections import proxy_for
from tests.harness import config_map, everything_shown, verdicts
from tests.proxy import status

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


def test_of_several_files_the_first_wins(here, monkeypatch):
    first, second = here.sandbox.config("auditor", here.name), here.sandbox.config("viewer", "elsewhere")
    second["contexts"].append({"name": "other", "context": second["contexts"][0]["context"]})
    second["current-context"] = "other"
    second["users"] += first.pop("users")
    here.write("a", [first])
    here.write("b", [second])
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["absent", "a", "", "b"]))
    assert verdicts(here.audit()) == CLEAN
    assert list(here.audit(context="other").resources["namespace"]) == ["elsewhere"]
    assert json.loads((here.folder / "a").read_text()) == first


def test_client_certificates_and_relative_files(here, monkeypatch):
    here.sh("kubectl create rolebinding c --clusterrole=cluster-admin --user=certified")
    here.wait("kubectl auth can-i get cm --as=certified")
    for name in ("client.crt", "client.key", "server.crt"):
        shutil.copy(here.sandbox.home / name, here.folder)
    here.write("token", here.sandbox.tokens["auditor"] + "\r\n")
    certificate, key = ((here.folder / name).read_text() for name in ("client.crt", "client.key"))
    inline = {
        "client-certificate-data": base64.b64encode(certificate.encode()).decode(),
        "client-key-data": base64.b64encode(key.encode()).decode(),
    }
    cluster = {"server": here.sandbox.url, "certificate-authority": "server.crt"}
    assert (
        verdicts(
            here.audit(
                kubeconfig=here.kubeconfig(
                    "auditor", cluster, plugin(here, {"clientCertificateData": certificate, "clientKeyData": key})
                )
            )
        )
        == CLEAN
    )
    monkeypatch.chdir("/")
    for user in ({"client-certificate": "client.crt", "client-key": "client.key"}, inline, {"tokenFile": "token"}):
        assert verdicts(here.audit(kubeconfig=here.kubeconfig("auditor", cluster, user))) == CLEAN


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


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"command": "sh", "args": ["-c", "echo hush; echo Please log in >&2; exit 3"]}, "Please log in"),
        ({"command": "echo", "args": ["hush"]}, "did not print an ExecCredential"),
        ({"command": "no-such-plugin", "installHint": "Ask the platform team."}, "Ask the platform team"),
    ],
)
def test_a_plugin_that_fails(here, entry, words):
    with pytest.raises(kd.KdriftError, match=words) as failure:
        here.audit(kubeconfig=here.kubeconfig("auditor", credentials={"exec": entry}))
    assert "hush" not in "".join(traceback.format_exception(failure.value))


def test_an_oidc_provider_goes_through_the_client_library(here, proxy):
    claims = base64.urlsafe_b64encode(b'{"exp": 99999999999}').decode().rstrip("=")
    token, seen = f"e30.{claims}.c2ln", set()

    def exchange(request):
        seen.add(request.headers["Authorization"])
        request.headers.replace_header("Authorization", f"Bearer {here.sandbox.tokens['auditor']}")
        request.forward()

    proxy.inject(".", exchange)
    user = {"auth-provider": {"name": "oidc", "config": {"id-token": token}}}
    assert verdicts(here.audit(kubeconfig=here.kubeconfig("auditor", {"server": proxy.url}, user))) == CLEAN
    assert seen == {f"Bearer {token}"}


def test_impersonation(here):
    user = {"token": here.sandbox.tokens["auditor"], "as": "somebody"}
    assert (
        'User "somebody"'
        in here.audit(kubeconfig=here.kubeconfig("auditor", credentials=user)).resources["error"].iloc[0]
    )
    user |= {"as-groups": ["a", "system:masters"], "as-user-extra": {"example.com/why": ["audit"]}}
    assert verdicts(here.audit(kubeconfig=here.kubeconfig("auditor", credentials=user))) == CLEAN


def test_proxy_url_and_a_path_prefix(here, proxy):
    cluster = here.sandbox.config()["clusters"][0]["cluster"] | {"proxy-url": proxy.url}
    assert verdicts(here.audit(kubeconfig=here.kubeconfig("auditor", cluster))) == CLEAN
    assert proxy.count("^CONNECT") == len(proxy.seen) > 0
    proxy.seen.clear()
    proxy.prefix = "/k8s/clusters/c-1"
    assert (
        verdicts(here.audit(kubeconfig=here.kubeconfig("auditor", {"server": f"{proxy.url}{proxy.prefix}/"}))) == CLEAN
    )
    assert proxy.count(" /k8s/clusters/c-1/[a-z]") == len(proxy.seen)


def test_which_proxy_the_environment_gives(monkeypatch):
    for name in ("https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", "192.0.2.0/24,.inside.test")
    hosts = ("api.outside.test", "api.inside.test", "192.0.2.7", "127.0.0.1")
    assert [bool(proxy_for({}, parse_url(f"https://{host}"))) for host in hosts] == [True, False, False, False]


def test_tls(here):
    def audit(**cluster):
        return verdicts(here.audit(kubeconfig=here.kubeconfig("auditor", {"server": here.sandbox.url} | cluster)))

    trusted = {"certificate-authority": str(here.sandbox.home / "server.crt")}
    assert (
        audit(**trusted, **{"tls-server-name": "sandbox.test"}) == audit(**{"insecure-skip-tls-verify": True}) == CLEAN
    )
    for cluster in (
        {},
        trusted | {"tls-server-name": "other.test"},
        {"certificate-authority": str(here.sandbox.home / "etcd.crt")},
    ):
        with pytest.raises(kd.KdriftError, match="is not trusted"):
            audit(**cluster)


def test_a_pods_service_account(here, monkeypatch):
    here.write("account/token", here.sandbox.tokens["auditor"])
    here.write("account/namespace", here.name)
    shutil.copy(here.sandbox.home / "server.crt", here.folder / "account/ca.crt")
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", here.folder / "account")
    monkeypatch.setenv("KUBECONFIG", "absent")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", here.sandbox.url.rpartition(":")[2])
    assert verdicts(here.audit()) == CLEAN


def test_clear_errors(here, monkeypatch):
    monkeypatch.setattr("kdrift_nb.cluster.transport.FIRST_PAUSE", 0.001)
    here.write("list", "- hush")
    for options, words in [
        ({"context": "prod"}, "no context 'prod'.*sandbox"),
        ({"kubeconfig": "absent"}, "Cannot read .*absent"),
        ({"kubeconfig": "list"}, "not a kubeconfig"),
        (
            {"kubeconfig": here.kubeconfig("auditor", {"server": here.sandbox.dead_url()})},
            "Cannot reach the cluster.*refused",
        ),
        ({"kubeconfig": here.kubeconfig("auditor", credentials={"token": "hush"})}, "rejected the credentials"),
        ({"kubeconfig": here.kubeconfig("auditor", credentials={"token": "hush\nhush"})}, "line break"),
        ({"kubeconfig": here.kubeconfig("auditor", credentials={"client-key-data": "hush"})}, "not valid PEM"),
    ]:
        with pytest.raises(kd.KdriftError, match=words) as failure:
            here.audit(**options)
        assert "hush" not in str(failure.value)
