"""States and plans made by the real Terraform, OpenTofu and providers."""

import json

import pytest

import kdrift_nb as kd
from kdrift_nb.sandbox.tools import fetch
from tests.harness import config_map, drift, everything_shown, row, verdicts, warned

PROVIDERS = """
terraform {
  required_providers {
    %s = { source = "%s/hashicorp/%s" }
  }
}
"""


def prepare(space, program="terraform", provider="kubernetes", modules=()):
    tools = fetch("terraform", "terraform-provider-kubernetes 3.1.*", "terraform-provider-helm 3.1.*")
    binary = tools / "bin/terraform" if program == "terraform" else fetch("opentofu") / "bin/tofu"
    space.env |= {"CHECKPOINT_DISABLE": "1", "KUBE_CONFIG_PATH": space.env["KUBECONFIG"], "TF": str(binary)}
    [origin] = (tools / "plugins").iterdir()  # Spelled out, since OpenTofu has another default.
    for folder in (".", *modules):
        space.write(f"{folder}/providers.tf", PROVIDERS % (provider, origin.name, provider))
    space.sh(f"$TF init -plugin-dir={tools}/plugins && $TF apply -auto-approve")


def audit_of(path):
    return kd.collect(kd.terraform(path)).audit()


def plan(space, flags=""):
    space.sh(f"$TF plan -out=plan.bin {flags} && $TF show -json plan.bin > plan.json")
    return audit_of("plan.json")


@pytest.mark.parametrize("program", ["terraform", "tofu"])
def test_a_state_its_json_and_a_plan_agree(space, program):
    space.write(
        "main.tf",
        """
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
        }""",
    )
    space.write(
        "team/main.tf",
        """
        variable "key" {}
        resource "kubernetes_manifest" "it" {
          computed_fields = ["data.tuned"]
          manifest = {
            apiVersion = "v1", kind = "ConfigMap", metadata = { name = "it", namespace = "$NS" }
            data = { key = var.key, mode = "a", tuned = "1" }
          }
        }""",
    )
    prepare(space, program, modules=["team"])
    space.patch("cm/it", {"data": {"mode": "b", "tuned": "2", "key": "set-by-hand"}})
    space.sh("kubectl delete sa typed-1; $TF show -json > shown.json")
    for audit in (audit_of("terraform.tfstate"), audit_of("shown.json"), plan(space)):
        assert {name: found[0] for name, found in verdicts(audit).items()} == {
            "it": "drifted",
            "typed-0": "untracked",
            "typed-1": "missing",
        }
        assert drift(audit, "live") == {"data.key": "(secret)", "data.mode": "b", ".": None}
        assert row(audit, "data.tuned")["ignored_as"] == "computed"
        assert audit.resources["declared_in"].iloc[0] == 'module.team["a"].kubernetes_manifest.it'
        assert "data.mode" in [warning["path"] for warning in warned(audit, "apply-conflict")]
        shown = everything_shown(audit, space.folder)
        assert "marked-sensitive" not in shown
        assert "set-by-hand" not in shown
    assert "conflict" in space.sh("$TF apply -auto-approve", check=False).stderr
    with pytest.raises(kd.KdriftError, match="show -json"):
        audit_of("plan.bin")


def test_a_plan_with_unknown_values_a_rename_and_an_overlooked_label(space):
    space.write(
        "main.tf",
        """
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
        }""",
    )
    prepare(space)
    space.sh("kubectl label cm/fixed --overwrite team=b")
    assert [warning["path"] for warning in warned(audit_of("."), "not-reverted")] == ["metadata.labels.team"]
    assert space.sh("$TF plan -detailed-exitcode", check=False).returncode == 0
    audit = plan(space, "-var step=two")
    assert verdicts(audit) == {
        "fixed": ("drifted", "none"),
        "stamped": ("in-sync", "update"),
        "one": ("orphaned", "delete"),
        "two": ("missing", "create"),
    }
    assert audit.select(name="stamped", path="data.stamp")["ignored_as"].tolist() == ["computed"]


@pytest.mark.parametrize("program", ["terraform", "tofu"])
def test_a_helm_release(space, program):
    space.chart("chart", [config_map(tag="{{ .Values.tag }}", url="x://{{ .Values.key }}/{{ .Values.db.pass }}")])
    space.write(
        "main.tf",
        """
        variable "tag" { default = "7" }
        resource "helm_release" "it" {
          name          = "app"
          namespace     = "$NS"
          chart         = "./chart"
          values        = [sensitive(yamlencode({ db = { pass = "from-values-text" } })), "big: 12345678"]
          set = [
            { name = "tag", value = var.tag }, { name = "list", value = "{a,b}" }, { name = "a\\\\.b", value = "True" },
          ]
          set_sensitive = [{ name = "key", value = "from-set-sensitive" }]
        }""",
    )
    prepare(space, program, "helm")
    audit = audit_of("terraform.tfstate")
    audit.check()
    assert audit.warnings.empty
    assert audit.resources["deployer"].iloc[0].startswith("terraform-provider-helm")
    shown = everything_shown(audit, space.folder)
    assert "from-values-text" not in shown
    assert "from-set-sensitive" not in shown
    assert "The plan changes" in warned(plan(space, "-var tag=8"), "release-state")[0]["message"]
    assert verdicts(plan(space, "-destroy")) == {"it": ("orphaned", "delete")}
    space.sh("helm upgrade app ./chart --reuse-values --set tag=9")
    assert "revision 2 is deployed" in warned(audit_of("."), "release-state")[0]["message"]
    space.sh("$TF apply -refresh-only -auto-approve")
    assert "differ from the state's at tag" in warned(audit_of("."), "release-state")[0]["message"]
    space.sh("helm uninstall app")
    assert list(audit_of(".").resources["status"]) == ["missing"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"version": 3, "lineage": "x"}, "state version 3"),
        ({"format_version": "2.0"}, "format version 2.0"),
        ({"version": 3, "backend": {}}, "state pull"),
        ({"encrypted_data": "x"}, "encrypted"),
        ({"version": 4, "lineage": "x", "resources": [{}]}, "damaged"),
        (config_map(), "neither"),
    ],
)
def test_other_files_get_a_clear_error(space, content, words):
    space.write("state.json", json.dumps(content))
    with pytest.raises(kd.KdriftError, match=f"state.json.*{words}"):
        audit_of("state.json")
