"""`collect(client=)`, with the real `kubernetes` client."""

import os

import pytest
from kubernetes import client, config

import kdrift_nb as kd
from tests.harness import config_map, drift, verdicts


@pytest.fixture
def api_client(space, monkeypatch):
    """The auditor's. There is no kubeconfig to fall back on."""
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    return config.new_client_from_config(str(space.kubeconfig("auditor")))


@pytest.fixture
def source(space):
    space.deploy(config_map(a="1"))
    metadata = client.V1ObjectMeta(name="it", namespace=space.name)
    return kd.objects(client.V1ConfigMap(api_version="v1", kind="ConfigMap", metadata=metadata, data={"a": "1"}))


def bare_client(space, **settings):
    configuration = client.Configuration(host=space.sandbox.url)
    configuration.ssl_ca_cert = str(space.sandbox.home / "server.crt")
    for name, value in settings.items():
        setattr(configuration, name, value)
    return client.ApiClient(configuration)


def test_a_model_is_audited_through_a_client(space, api_client, source):
    space.patch("cm/it", {"data": {"a": "2"}})
    audit = kd.collect(source, client=api_client).audit()
    assert drift(audit, "live", "manager") == {"data.a": ('"2"', "kubectl-patch")}
    assert set(audit.resources["basis"]) == {"server"}


def test_an_object_that_the_client_read_is_in_sync(space, api_client, source):
    read = client.CoreV1Api(api_client).read_namespaced_config_map("it", space.name)
    assert kd.collect(kd.objects(read), client=api_client).audit().status == "in-sync"


def test_the_refresh_hook_gives_the_token(space, source):
    def refresh(configuration):
        configuration.api_key = dict.fromkeys(configuration.api_key, f"Bearer {space.sandbox.tokens['auditor']}")

    expired = dict.fromkeys(["authorization", "BearerToken"], "Bearer expired")
    api_client = bare_client(space, api_key=expired, refresh_api_key_hook=refresh)
    assert kd.collect(source, client=api_client).audit().status == "in-sync"


def test_the_clients_impersonation_counts(space, source):
    api_client = config.new_client_from_config(str(space.kubeconfig("admin")))
    api_client.set_default_header("Impersonate-User", "nobody")
    assert verdicts(kd.collect(source, client=api_client).audit())["it"][0] == "error"


def test_a_rejected_token_is_not_shown(space, source):
    keys = dict.fromkeys(["authorization", "BearerToken"], "Bearer not-a-valid-one")
    with pytest.raises(kd.KdriftError, match="credentials") as raised:
        kd.collect(source, client=bare_client(space, api_key=keys))
    assert "not-a-valid-one" not in str(raised.value)


def test_a_preview_never_falls_back_on_the_kubeconfig(space, api_client):
    space.chart("chart", [config_map()])
    with pytest.raises(kd.KdriftError, match="cannot sign in with client="):
        kd.collect(kd.helm("app", space.name, chart="./chart"), client=api_client)


def test_a_client_and_a_context_are_refused(api_client, source):
    with pytest.raises(kd.KdriftError, match="not both"):
        kd.collect(source, client=api_client, context="prod")


def test_an_api_is_no_client(api_client, source):
    with pytest.raises(kd.KdriftError, match=r"\.api_client"):
        kd.collect(source, client=client.CoreV1Api(api_client))
