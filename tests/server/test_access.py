"""Permissions, policies and admission."""

import base64
import contextlib
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.harness import MAIN, config_map, drift, obj, row, verdicts, warned, workload


@pytest.fixture
def edited(space):
    space.deploy(config_map(a="1", b="1"))
    space.patch("cm/it", {"data": {"a": "2"}})
    return space


def test_a_reader_gets_the_local_comparison(edited):
    audit = edited.audit(kubeconfig=edited.allow("get", "configmaps"))
    assert drift(audit, "declared", "dry_run", "live") == {"data.a": ('"1"', None, '"2"')}
    assert list(audit.warnings["code"]) == ["dry-run-forbidden"]


def test_compare_server_makes_that_an_error(edited):
    audit = edited.audit(kubeconfig=edited.allow("get", "configmaps"), compare="server")
    assert verdicts(audit) == {"it": ("error", "unknown")}


def test_compare_local_sends_no_dry_run(edited):
    assert list(drift(edited.audit(compare="local"))) == ["data.a"]
    assert not [line for line in edited.requests() if "dryRun" in line]


def test_a_forbidden_kind_is_an_error_and_stops_nothing(edited):
    edited.declare(config_map(a="2", b="1"), obj("Secret", "closed"))
    audit = edited.audit(kubeconfig=edited.allow("get,patch", "configmaps"))
    assert verdicts(audit) == {"it": ("in-sync", "none"), "closed": ("error", "unknown")}
    assert "forbidden" in audit.resources["error"].iloc[1]


def test_get_without_list_is_enough_for_many_objects(space):
    space.deploy(*(config_map(f"c{n}") for n in range(8)))
    audit = space.audit(kubeconfig=space.allow("get,patch", "configmaps"))
    assert set(audit.resources["status"]) == {"in-sync"}


def test_a_policy_that_answers_403_is_not_a_lack_of_rights(edited):
    edited.policy("configmaps", "object.data.a != '1'", reason="Forbidden", message="no ones here")
    audit = edited.audit()
    assert verdicts(audit) == {"it": ("drifted", "unknown")}
    assert list(audit.warnings["code"]) == ["dry-run-rejected"]
    assert "no ones here" in audit.warnings["message"][0]


def test_granting_more_than_one_holds_is_a_lack_of_rights(space):
    rules = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]
    space.deploy(obj("Role", api="rbac.authorization.k8s.io/v1", rules=rules))
    space.patch("role/it", {"rules": []})
    audit = space.audit(kubeconfig=space.allow("get,patch", "roles"))
    assert verdicts(audit) == {"it": ("drifted", "update")}
    assert warned(audit, "dry-run-forbidden")


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        uid = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]["uid"]
        patch = [
            {"op": "add", "path": "/metadata/labels", "value": {"seen": str(time.time_ns())}},
            {"op": "add", "path": "/spec/template/spec/containers/0/image", "value": "cache/app:1"},
        ]
        response = {
            "uid": uid,
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
        }
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(
            json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).encode()
        )


@contextlib.contextmanager
def webhook(space):
    home = space.sandbox.home
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(home / "server.crt", home / "server.key")
    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hook = {
            "name": "stamp.test.example",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode((home / "server.crt").read_bytes()).decode(),
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
            "rules": [
                {"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["*"], "resources": ["deployments"]}
            ],
        }
        space.provide(obj("MutatingWebhookConfiguration", "$NS", "admissionregistration.k8s.io/v1", webhooks=[hook]))
        try:
            space.wait("kubectl create deploy x --image=x --dry-run=server -o json | grep cache/")
            yield
        finally:
            space.sh("kubectl delete -f other.json")
            server.shutdown()


@pytest.fixture(scope="module")
def mutated(shared_space):
    """An audit under a webhook that rewrites the image, and stamps a label with a new value each time."""
    with shared_space() as space, webhook(space):
        space.deploy(workload())
        return space.audit()


def test_what_admission_writes_is_not_drift(mutated):
    assert verdicts(mutated)["it"][0] == "in-sync"


def test_a_declared_value_that_admission_rewrites_is_the_same(mutated):
    assert row(mutated, f"{MAIN}.image")["change"] == "same"


def test_a_stamp_of_admission_is_ignored_as_a_controllers(mutated):
    assert row(mutated, "metadata.labels.seen")["ignored_as"] == "controller"


def test_resources_map_leaves_out_the_stamps_of_admission(mutated):
    assert mutated.resources_map("live") == mutated.resources_map("dry_run")
