"""Which proxy the environment gives a server. Nothing here opens a connection."""

import pytest
from urllib3.util import parse_url

from kdrift_nb.cluster.kubeconfig import Endpoint
from kdrift_nb.cluster.proxies import proxy_for


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "REQUEST_METHOD"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    monkeypatch.setenv("HTTPS_PROXY", "upper.test:3128")


def proxy_of(server, proxy_url=None):
    proxy = proxy_for(Endpoint(server, proxy_url=proxy_url), parse_url(server))
    return proxy and proxy.host


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("", "api.corp.test", False),
        ("", "127.0.0.1", True),
        ("", "[::1]:6443", True),
        ("corp.test", "corp.test", True),
        ("corp.test", "api.corp.test", True),
        ("corp.test", "notcorp.test", False),
        (".corp.test", "corp.test", False),
        (".corp.test", "api.corp.test", True),
        ("*.corp.test", "api.corp.test", True),
        ("*.corp.test", "corp.test", False),
        ("a , CORP.test ,", "api.Corp.test", True),
        ("bücher.test", "xn--bcher-kva.test", True),
        ("corp.test:443", "api.corp.test", True),
        ("corp.test:443", "api.corp.test:6443", False),
        ("192.0.2.7:6443", "192.0.2.7:6443", True),
        ("192.0.2.7:6443", "192.0.2.7", False),
        ("192.0.2.9/24", "192.0.2.7", True),
        ("192.0.2.0/24", "api.corp.test", False),
        ("192.0.2.0/24", "[2001:db8::1]", False),
        ("2001:db8::/32", "[2001:db8::1]:6443", True),
        ("2001:db8:0::1", "[2001:db8::1]", True),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", True),
        ("a,*", "api.corp.test", True),
        ("a,*", "192.0.2.7", True),
        (":443,.,/,a/99,a..b,[", "api.corp.test", False),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, host, is_direct):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (proxy_of(f"https://{host}") is None) == is_direct


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"https_proxy": "lower.test"}, "upper.test"),
        ({"https_proxy": "lower.test", "HTTPS_PROXY": ""}, "lower.test"),
        ({"no_proxy": "*", "NO_PROXY": "other.test"}, "upper.test"),
        ({"no_proxy": "*"}, None),
    ],
)
def test_upper_case_comes_first(monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert proxy_of("https://api.corp.test") == expected


def test_an_http_server_has_its_own_variable(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "plain.test")
    assert proxy_of("http://api.corp.test") == "plain.test"


def test_proxy_url_wins_over_no_proxy(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    assert proxy_of("https://api.corp.test", "http://own.test") == "own.test"
