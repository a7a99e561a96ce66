"""Reading a kubeconfig and getting its credentials. Nothing here opens a connection."""

import json
import os
import traceback
from pathlib import Path

import pytest
from urllib3.util import parse_url

from kdrift_nb import KdriftError
from kdrift_nb.cluster.addresses import proxy_for
from kdrift_nb.cluster.connections import Connections
from kdrift_nb.cluster.credentials import Credentials
from kdrift_nb.cluster.kubeconfig import choose_context
from kdrift_nb.cluster.settings import Cluster

SERVER = "https://127.0.0.1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(file="config", *, name="dev", namespace=None, cluster=None, user=None):
    config = {
        "current-context": name,
        "clusters": [{"name": "it", "cluster": {"server": SERVER} | (cluster or {})}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": name, "context": {"cluster": "it", "user": "it", "namespace": namespace}}],
    }
    Path(file).write_text(json.dumps(config))
    return file


def context_with(**entries):
    return choose_context(write(**entries), None)


@pytest.fixture
def two_files(monkeypatch):
    write("a", name="first", user={"token": "of-a"})
    write("b", name="second", namespace="elsewhere", user={"token": "of-b"})
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["absent", "a", "", "b"]))


def test_the_first_file_sets_the_current_context(two_files):
    assert choose_context(None, None).name == "first"


def test_a_later_file_adds_its_contexts(two_files):
    assert choose_context(None, "second").namespace == "elsewhere"


def test_the_first_file_that_defines_a_name_wins(two_files):
    assert choose_context(None, "second").user.token == "of-a"


def test_an_unknown_context_lists_the_known_ones():
    with pytest.raises(KdriftError, match=r"no context 'prod'.*dev"):
        choose_context(write(), "prod")


def test_a_kubeconfig_that_is_absent():
    with pytest.raises(KdriftError, match=r"Cannot read .*absent"):
        choose_context("absent", None)


def test_a_file_that_is_not_a_kubeconfig_is_not_quoted():
    Path("list").write_text("- hush")
    with pytest.raises(KdriftError, match="not a kubeconfig") as failure:
        choose_context("list", None)
    assert "hush" not in str(failure.value)


def test_no_repr_holds_a_secret():
    cluster = {
        "server": "https://me:hush@127.0.0.1",
        "proxy-url": "http://me:hush@127.0.0.1",
        "extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"key": "hush"}}],
    }
    user = {
        "token": "hush",
        "password": "hush",
        "client-key-data": "hush",
        "exec": {"command": "login", "args": ["hush"], "env": [{"name": "KEY", "value": "hush"}]},
        "auth-provider": {"name": "oidc", "config": {"refresh-token": "hush"}},
    }
    context = context_with(cluster=cluster, user=user)
    assert "hush" not in repr([context, context.cluster, context.user])


@pytest.mark.parametrize(
    ("user", "words"),
    [
        ({"token": "hush\nhush"}, "line break"),
        ({"client-key-data": "hush!x"}, "client-key-data is not base64"),
        ({"as-user-extra": ["hush"]}, "wrong type"),
        ({"exec": {"args": ["hush"]}}, "needs a command"),
        ({"exec": {"command": "sh", "args": ["-c", "echo hush; echo Please log in >&2; exit 3"]}}, "Please log in"),
        ({"exec": {"command": "echo", "args": ["hush"]}}, "did not print an ExecCredential"),
        ({"exec": {"command": "no-such-plugin", "installHint": "Ask the platform team."}}, "Ask the platform team"),
    ],
)
def test_unusable_credentials_are_explained_and_not_shown(user, words):
    with pytest.raises(KdriftError, match=words) as failure:
        Credentials(context_with(user=user))
    assert "hush" not in "".join(traceback.format_exception(failure.value))


def test_a_client_key_that_is_not_pem():
    context = context_with(user={"client-key-data": "hush"})
    with pytest.raises(KdriftError, match="not valid PEM") as failure:
        Connections(context, size=1).pool(Credentials(context).current().certificate)
    assert "hush" not in str(failure.value)


def test_a_malformed_plugin_is_not_needed_beside_a_token():
    context = context_with(user={"token": "given", "exec": {"args": []}})
    assert Credentials(context).current().headers["Authorization"] == "Bearer given"


@pytest.mark.parametrize(
    ("host", "is_proxied"),
    [("api.outside.test", True), ("api.inside.test", False), ("192.0.2.7", False), ("127.0.0.1", False)],
)
def test_which_hosts_use_the_proxy_of_the_environment(monkeypatch, host, is_proxied):
    for name in ("https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", "192.0.2.0/24,.inside.test")
    server = f"https://{host}"
    assert (proxy_for(Cluster(server), parse_url(server)) is not None) == is_proxied
