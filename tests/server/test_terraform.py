"""States and plans made by the real Terraform, OpenTofu and providers.

Terraform is slow, so each fixture plays one history and collects its audits, and the tests read those.
"""

from types import SimpleNamespace

import pytest

import kdrift_nb as kd
from tests.harness import drift, everything_shown, loaded, row, verdicts, warned
from tests.terraform import audit_of, plan, prepare

WITH_A_MODULE = """
variable "key" {
  default   = "marked-sensitive"
  sensitive = true
}
module "team" {
  source   = "./team"
  for_each = toset(["a"])
  key      = var.key
}
resource "kubernetes_service_account_v1" "typed" {
  count = 2
  metadata {
    name      = "typed-${count.index}"
    namespace = "$NS"
  }
}
"""
MODULE = """
variable "key" {}
resource "kubernetes_manifest" "it" {
  computed_fields = ["data.tuned"]
  manifest = {
    apiVersion = "v1", kind = "ConfigMap", metadata = { name = "it", namespace = "$NS" }
    data = { key = var.key, mode = "a", tuned = "1" }
  }
}
"""
WITH_STEPS = """
variable "step" { default = "one" }
resource "terraform_data" "stamp" { input = var.step }
resource "kubernetes_manifest" "it" {
  for_each = { fixed = "x", stamped = terraform_data.stamp.output }
  manifest = {
    apiVersion = "v1", kind = "ConfigMap", data = { stamp = each.value }
    metadata = { name = each.key, namespace = "$NS", labels = { team = "a" } }
  }
}
resource "kubernetes_manifest" "named" {
  manifest = { apiVersion = "v1", kind = "ServiceAccount", metadata = { name = var.step, namespace = "$NS" } }
}
"""


@pytest.fixture(scope="module", params=["terraform", "tofu"])
def edited(request, shared_space):
    """A manifest in a module was edited by hand, and a typed resource was deleted."""
    with shared_space() as space:
        space.write("main.tf", WITH_A_MODULE)
        space.write("team/main.tf", MODULE)
        prepare(space, request.param, modules=["team"])
        space.patch("cm/it", {"data": {"mode": "b", "tuned": "2", "key": "set-by-hand"}})
        space.sh("kubectl delete sa typed-1; $TF show -json > shown.json")
        return SimpleNamespace(
            audits={"state": audit_of("terraform.tfstate"), "shown state": audit_of("shown.json"), "plan": plan(space)},
            next_apply=space.sh("$TF apply -auto-approve", check=False),
            binary_plan=space.folder / "plan.bin",
        )


@pytest.fixture(params=["state", "shown state", "plan"])
def audit(request, edited):
    """A state, its JSON and a plan must all say the same."""
    return edited.audits[request.param]


def test_each_resource_has_its_status(audit):
    statuses = {name: status for name, (status, _) in verdicts(audit).items()}
    assert statuses == {"it": "drifted", "typed-0": "in-sync", "typed-1": "missing"}


def test_hand_edits_are_drift(audit):
    assert drift(audit, "live") == {"data.key": "(secret)", "data.mode": "b", ".": None}


def test_computed_fields_are_ignored(audit):
    assert row(audit, "data.tuned")["ignored_as"] == "computed"


def test_a_resource_is_declared_at_its_address(audit):
    assert audit.resources["declared_in"].iloc[0] == 'module.team["a"].kubernetes_manifest.it'


def test_the_conflict_of_the_next_apply_is_foreseen(audit, edited):
    assert "conflict" in edited.next_apply.stderr
    [warning] = warned(audit, "apply-conflict")
    assert warning["path"] == "data.key"
    assert "data.mode" in warning["message"]


def test_a_sensitive_field_is_hidden_on_both_sides(audit, tmp_path):
    shown = everything_shown(audit, tmp_path)
    assert "marked-sensitive" not in shown
    assert "set-by-hand" not in shown


def test_a_binary_plan_gets_advice(edited):
    with pytest.raises(kd.KdriftError, match="show -json"):
        loaded(kd.terraform(edited.binary_plan))


@pytest.fixture(scope="module")
def relabelled(shared_space):
    """A label was edited by hand. The next step renames one object, and gives another a value not yet known."""
    with shared_space() as space:
        space.write("main.tf", WITH_STEPS)
        prepare(space)
        space.sh("kubectl label cm/fixed --overwrite team=b")
        return SimpleNamespace(
            state=audit_of("."),
            terraforms_own_plan=space.sh("$TF plan -detailed-exitcode", check=False),
            next_step=plan(space, "-var step=two"),
        )


def test_a_label_that_terraform_overlooks_is_not_reverted(relabelled):
    assert relabelled.terraforms_own_plan.returncode == 0
    assert [warning["path"] for warning in warned(relabelled.state, "not-reverted")] == ["metadata.labels.team"]


def test_a_plan_gives_each_resource_its_action(relabelled):
    assert verdicts(relabelled.next_step) == {
        "fixed": ("drifted", "none"),
        "stamped": ("in-sync", "update"),
        "one": ("orphaned", "delete"),
        "two": ("missing", "create"),
    }


def test_a_value_that_is_known_after_apply_is_computed(relabelled):
    assert relabelled.next_step.select(name="stamped", path="data.stamp")["ignored_as"].tolist() == ["computed"]
