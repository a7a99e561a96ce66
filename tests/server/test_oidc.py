"""An OIDC auth-provider, with the real kubectl and an issuer that accepts each refresh token once."""

import base64
import contextlib
import json
import subprocess
import sys
import time
from urllib.parse import parse_qs

import pytest

import kdrift_nb as kd
from tests.certificates import serving
from tests.harness import config_map
from tests.proxy import Proxy, status

JSON = {"Content-Type": "application/json"}


def id_token(seconds_left):
    claims = json.dumps({"exp": int(time.time()) + seconds_left}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


class Issuer:
    """Issues tokens, and stands in front of the sandbox, where it exchanges a valid one for the auditor's."""

    def __init__(self, space, front):
        self.space = space
        self.front = front
        self.valid = id_token(3600)
        self.refreshes = 0
        discovery = json.dumps({"token_endpoint": f"{front.url}/token"}).encode()
        front.inject("/.well-known/", lambda request: request.answer(200, discovery, JSON))
        front.inject("^POST /token", self.refresh)
        front.inject(".", self.exchange)

    def refresh(self, request):
        given = parse_qs(request.body.decode())["refresh_token"][0]
        if given != f"refresh-{self.refreshes}":
            request.answer(400, json.dumps({"error": "invalid_grant", "error_description": given}).encode(), JSON)
            return
        self.refreshes += 1
        tokens = {"access_token": "unused", "id_token": self.valid, "refresh_token": f"refresh-{self.refreshes}"}
        request.answer(200, json.dumps(tokens).encode(), JSON)

    def exchange(self, request):
        if request.headers["Authorization"] != f"Bearer {self.valid}":
            status(401)(request)
            return
        request.headers.replace_header("Authorization", f"Bearer {self.space.sandbox.tokens['auditor']}")
        request.forward()

    def kubeconfig(self, changes=()):
        """Has an expired token and no client secret."""
        authority = str(self.space.sandbox.home / "server.crt")
        config = {
            "idp-issuer-url": self.front.url,
            "idp-certificate-authority": authority,
            "client-id": "kubernetes",
            "id-token": id_token(-60),
            "refresh-token": "refresh-0",
        }
        user = {"auth-provider": {"name": "oidc", "config": config | dict(changes)}}
        return self.space.kubeconfig("auditor", {"server": self.front.url, "certificate-authority": authority}, user)


@pytest.fixture
def issuer(space):
    space.deploy(config_map())
    with contextlib.closing(Proxy(space.sandbox, tls=serving(space.sandbox.home / "server"))) as front:
        yield Issuer(space, front)


def test_a_valid_token_is_used_as_it_is(space, issuer):
    issuer.valid = id_token(120)
    space.audit(kubeconfig=issuer.kubeconfig({"id-token": issuer.valid})).check()
    assert issuer.refreshes == 0


def test_kubectl_is_still_logged_in_after_a_refresh(space, issuer):
    file = issuer.kubeconfig()
    space.audit(kubeconfig=file).check()
    space.sh(f"""
        kubectl --kubeconfig={file} config set-credentials auditor --auth-provider-arg=id-token={id_token(-60)}
        kubectl --kubeconfig={file} get cm/it""")
    assert issuer.refreshes == 2


def test_a_refresh_is_saved_in_the_file_that_defines_the_user(space, issuer, monkeypatch):
    file = issuer.kubeconfig()
    space.write("first", [{"apiVersion": "v1", "kind": "Config"}])
    monkeypatch.setenv("KUBECONFIG", f"first:{file}:{file}")
    space.audit().check()
    assert "refresh-1" in file.read_text()


def test_a_refresh_is_saved_in_a_path_with_a_colon(space, issuer):
    file = issuer.kubeconfig().rename(space.folder / "prod:eu")
    space.audit(kubeconfig=file).check()
    assert "refresh-1" in file.read_text()


def test_processes_that_share_a_user_refresh_once(issuer):
    script = """if True:
        import sys
        from kdrift_nb.cluster.credentials import Credentials
        from kdrift_nb.cluster.contexts import choose_context
        context = choose_context(sys.argv[1], None)
        print(flush=True)
        sys.stdin.read()
        Credentials(context)"""
    command = [sys.executable, "-c", script, issuer.kubeconfig()]
    workers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)]
    for worker in workers:
        worker.stdout.readline()
        worker.stdout.close()
    for worker in workers:
        worker.stdin.close()
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    assert issuer.front.count("^POST /token") == 1


def test_an_issuer_that_is_not_trusted_is_asked_nothing(space, issuer):
    file = issuer.kubeconfig({"idp-certificate-authority": str(space.sandbox.home / "etcd.crt")})
    with pytest.raises(kd.KdriftError, match="certificate"):
        space.audit(kubeconfig=file)
    assert issuer.front.seen == []


def test_a_refused_refresh_token_is_not_shown(space, issuer):
    with pytest.raises(kd.KdriftError, match="invalid_grant") as failure:
        space.audit(kubeconfig=issuer.kubeconfig({"refresh-token": "hush"}))
    assert "hush" not in str(failure.value)
