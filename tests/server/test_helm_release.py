"""The helm_release resource, with the real Terraform, OpenTofu and provider."""

from types import SimpleNamespace

import pytest

from tests.harness import config_map, everything_shown, verdicts, warned
from tests.terraform import audit_of, plan, prepare

WITH_A_RELEASE = """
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
}
"""


@pytest.fixture(scope="module", params=["terraform", "tofu"])
def release(request, shared_space):
    """An audit at each stage in the life of a helm_release."""
    stages = SimpleNamespace()
    with shared_space() as space:
        space.chart("chart", [config_map(tag="{{ .Values.tag }}", url="x://{{ .Values.key }}/{{ .Values.db.pass }}")])
        space.write("main.tf", WITH_A_RELEASE)
        prepare(space, request.param, "helm")
        stages.applied = audit_of("terraform.tfstate")
        stages.planned_change = plan(space, "-var tag=8")
        stages.planned_destroy = plan(space, "-destroy")
        space.sh("helm upgrade app ./chart --reuse-values --set tag=9")
        stages.upgraded_by_hand = audit_of(".")
        space.sh("$TF apply -refresh-only -auto-approve")
        stages.refreshed = audit_of(".")
        space.sh("helm uninstall app")
        stages.uninstalled = audit_of(".")
    return stages


def test_a_release_just_applied_is_clean(release):
    release.applied.check()
    assert release.applied.warnings.empty


def test_the_provider_is_the_deployer_of_a_release(release):
    assert release.applied.resources["deployer"].iloc[0].startswith("terraform-provider-helm")


def test_sensitive_values_of_a_release_are_hidden(release, tmp_path):
    shown = everything_shown(release.applied, tmp_path)
    assert "from-values-text" not in shown
    assert "from-set-sensitive" not in shown


def test_a_plan_that_changes_a_release_warns(release):
    assert "The plan changes" in warned(release.planned_change, "release-state")[0]["message"]


def test_a_plan_that_destroys_a_release_deletes_its_objects(release):
    assert verdicts(release.planned_destroy) == {"it": ("orphaned", "delete")}


def test_an_upgrade_outside_terraform_warns(release):
    assert "revision 2 is deployed" in warned(release.upgraded_by_hand, "release-state")[0]["message"]


def test_a_refresh_does_not_hide_that_upgrade(release):
    assert "differ from the state's at tag" in warned(release.refreshed, "release-state")[0]["message"]


def test_an_uninstalled_release_is_missing(release):
    assert list(release.uninstalled.resources["status"]) == ["missing"]
