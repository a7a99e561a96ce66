"""Resources that hold a manifest as text. The kubectl provider is the real one."""

import json
from types import SimpleNamespace

import pytest

from tests.harness import CLIENT_SIDE, config_map, drift, everything_shown, row, verdicts, warned
from tests.terraform import audit_of, plan, prepare

KUBECTL = """
variable "mode" { default = "a" }
resource "kubectl_manifest" "it" {
  for_each           = { client = false, server = true }
  server_side_apply  = each.value
  apply_only         = each.value
  override_namespace = "$NS"
  ignore_fields      = ["data.tuned.key"]
  sensitive_fields   = ["data.key"]
  yaml_body = yamlencode({
    apiVersion = "v1", kind = "ConfigMap", metadata = { name = each.key }
    data = { mode = var.mode, size = "1", "tuned.key" = "1", key = "a-sensitive-field" }
  })
}
resource "kubectl_manifest" "document" {
  for_each = toset([yamlencode({
    apiVersion = "v1", kind = "Secret", metadata = { name = "login", namespace = "$NS" }
    stringData = { login = "in-the-address" }
  })])
  yaml_body = each.key
}
"""


@pytest.fixture(scope="module")
def kubectl(shared_space):
    with shared_space() as space:
        space.write("main.tf", KUBECTL)
        prepare(space, provider="kubectl")
        found = SimpleNamespace(fresh=audit_of("."))
        space.patch("cm/client", {"data": {"size": "2", "tuned.key": "2"}})
        found.state = audit_of(".")
        found.destroy = plan(space, "-destroy")
        found.plan = plan(space, "-var mode=b")
        space.sh("$TF apply plan.bin")
        found.applied = audit_of(".")
        space.sh("$TF destroy -auto-approve")
        found.left = space.sh("kubectl get cm,secret -o name --field-selector=metadata.name!=kube-root-ca.crt").split()
        return found


def test_what_was_just_applied_is_in_sync(kubectl):
    assert verdicts(kubectl.fresh) == dict.fromkeys(["client", "server", "login"], ("in-sync", "none"))
    assert drift(kubectl.applied) == {}


def test_an_edit_is_drift_unless_ignore_fields_names_it(kubectl):
    assert drift(kubectl.state, "live") == {"data.size": '"2"'}
    assert kubectl.state.select(name="client", path='data["tuned.key"]')["ignored_as"].tolist() == ["computed"]


def test_a_plan_tells_its_own_change_from_the_edit(kubectl):
    assert drift(kubectl.plan, "origin") == {"data.mode": "source", "data.size": "cluster"}


def test_a_destroy_leaves_what_is_apply_only(kubectl):
    actions = {name: action for name, (_, action) in verdicts(kubectl.destroy).items()}
    assert actions == {"client": "delete", "login": "delete", "server": "none"}
    assert kubectl.left == ["configmap/server"]


@pytest.mark.parametrize("way", ["state", "plan", "destroy"])
def test_sensitive_fields_and_documents_in_addresses_are_hidden(kubectl, way, tmp_path):
    shown = everything_shown(getattr(kubectl, way), tmp_path)
    assert [secret for secret in ("a-sensitive-field", "in-the-address") if secret in shown] == []


def test_a_kustomization_resource_is_not_patched_while_its_manifest_stays(space):
    body = config_map(mode="a")
    body["metadata"]["namespace"] = space.name
    space.deploy(body, how=CLIENT_SIDE)
    instance = {"attributes": {"manifest": json.dumps(body)}}
    resource = {"mode": "managed", "type": "kustomization_resource", "name": "it", "instances": [instance]}
    space.write("terraform.tfstate", [{"version": 4, "serial": 1, "resources": [resource]}])
    assert verdicts(audit_of(".")) == {"it": ("in-sync", "none")}

    space.patch("cm/it", {"data": {"mode": "b"}})
    audit = audit_of(".")
    assert row(audit, "data.mode")["live"] == "b"
    assert verdicts(audit) == {"it": ("drifted", "none")}
    assert [warning["path"] for warning in warned(audit, "not-reverted")] == ["data.mode"]
