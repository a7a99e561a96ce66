"""Reading a kubeconfig and getting its credentials. Nothing here opens a connection."""

import json
import os
import traceback
from pathlib import Path

import pytest

from kdrift_nb import KdriftError
from kdrift_nb.cluster.connections import Connections
from kdrift_nb.cluster.contexts import choose_context
from kdrift_nb.cluster.credentials import Credentials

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
        Connections(context, size=1).send(Credentials(context).current().certificate, "GET", "/")
    assert "hush" not in str(failure.value)


def test_a_malformed_plugin_is_not_needed_beside_a_token():
    context = context_with(user={"token": "given", "exec": {"args": []}})
    assert Credentials(context).current().headers["Authorization"] == "Bearer given"


def test_an_explicit_path_may_hold_a_colon():
    write("prod")
    assert choose_context(write("prod:eu", name="whole"), None).name == "whole"


def test_an_explicit_list_of_files(two_files):
    assert choose_context(os.pathsep.join(["a", "b"]), "second").namespace == "elsewhere"


def test_an_absent_path_with_a_colon_is_named_whole():
    with pytest.raises(KdriftError, match=r"Cannot read .*prod:eu"):
        choose_context("prod:eu", None)


def test_a_null_password_is_empty():
    assert context_with(user={"username": "me", "password": None}).user.password == ""


@pytest.mark.parametrize(
    "user",
    [
        {"token": "hush"},
        {"username": "me", "password": "hush"},
        {"exec": {"command": "no-such-plugin"}},
        {"auth-provider": {"name": "oidc"}},
    ],
)
def test_no_credential_is_fetched_for_plain_http(user):
    context = context_with(cluster={"server": "http://api.corp.test"}, user=user)
    assert "Authorization" not in Credentials(context).current().headers


@pytest.mark.parametrize(
    ("server", "proxy", "is_sent"),
    [
        ("http://127.0.0.1:8001", None, True),
        ("http://LOCALHOST", None, True),
        ("http://[::1]", None, True),
        ("http://127.0.0.1", "http://127.0.0.1:3128", True),
        ("https://api.corp.test", "http://proxy.corp.test", True),
        ("HTTP://api.corp.test", None, False),
        ("http://127.0.0.1.corp.test", None, False),
        ("http://127.0.0.1", "http://proxy.corp.test", False),
        ("http://127.0.0.1", "socks5://proxy.corp.test", False),
        ("http://api.corp.test", "https://127.0.0.1:3128", False),
    ],
)
def test_where_a_token_may_go(server, proxy, is_sent):
    context = context_with(cluster={"server": server, "proxy-url": proxy}, user={"token": "hush"})
    assert ("Authorization" in Credentials(context).current().headers) == is_sent


@pytest.mark.parametrize(
    ("name", "config", "words"),
    [
        ("oidc", {"id-token": "hush"}, "no refresh-token"),
        ("oidc", {"refresh-token": "hush", "idp-issuer-url": "http://login.corp.test"}, "not an https URL"),
        ("oidc", {"refresh-token": "hush", "idp-issuer-url": SERVER}, "needs the program kubectl"),
        ("gcp", {"access-token": "hush"}, "exec plugin"),
    ],
)
def test_an_auth_provider_that_cannot_give_a_token(name, config, words, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(KdriftError, match=words) as failure:
        Credentials(context_with(user={"auth-provider": {"name": name, "config": config}}))
    assert "hush" not in str(failure.value)


def test_a_refresh_token_is_not_spent_if_the_next_cannot_be_saved(monkeypatch):
    config = {"refresh-token": "hush", "idp-issuer-url": SERVER}
    context = context_with(user={"auth-provider": {"name": "oidc", "config": config}})
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # No file mode stops root.
    with pytest.raises(KdriftError, match="config is read-only"):
        Credentials(context)
