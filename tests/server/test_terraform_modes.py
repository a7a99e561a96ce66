"""Plans that errored, that only refresh, or that leave resources out, made by the real Terraform and OpenTofu."""

from types import SimpleNamespace

import pytest

import kdrift_nb as kd
from tests.harness import drift, everything_shown, records, verdicts, warned
from tests.helm import SETTINGS, VALUES, use_helm
from tests.terraform import audit_of, plan, prepare

OBJECTS = """
variable "size" { default = 1 }
resource "kubernetes_config_map_v1" "typed" {
  for_each = toset(["typed", "typed-gone"])
  metadata {
    name      = each.key
    namespace = "$NS"
  }
  data = { heat = "low", key = sensitive("marked-in-the-state") }
  lifecycle {
    precondition {
      condition     = var.size < 5
      error_message = "Too large."
    }
  }
}
resource "kubernetes_manifest" "whole" {
  for_each = toset(["whole", "whole-gone"])
  manifest = {
    apiVersion = "v1", kind = "ConfigMap", metadata = { name = each.key, namespace = "$NS" }, data = { mode = "a" }
  }
}
resource "kubernetes_labels" "part" {
  api_version = "v1"
  kind        = "ConfigMap"
  metadata {
    name      = "shared"
    namespace = "$NS"
  }
  labels = { team = "a" }
}
"""
RELEASE = """
resource "helm_release" "it" {
  name      = "app"
  namespace = "$NS"
  chart     = "./chart"
}
"""
ONE_OBJECT = """
variable "wanted" { default = 1 }
resource "kubernetes_config_map_v1" "it" {
  count = var.wanted
  metadata {
    name      = "it"
    namespace = "$NS"
  }
}
"""


@pytest.fixture(scope="module", params=["terraform", "tofu"])
def plans(request, shared_space):
    found = SimpleNamespace()
    with shared_space() as space:
        space.write("main.tf", OBJECTS)
        space.sh("kubectl create configmap shared")
        prepare(space, request.param)
        found.unchanged, found.unchanged_refresh = plan(space), plan(space, "-refresh-only")
        found.targeted = plan(space, "-target=kubernetes_labels.part")
        space.write("new.tf", 'resource "terraform_data" "new" {}')
        found.targeted_but_for_a_new_one = plan(
            space,
            "-target=kubernetes_labels.part -target=kubernetes_manifest.whole -target=kubernetes_config_map_v1.typed",
        )
        found.destroying = plan(space, "-destroy")
        space.sh("rm new.tf; ! $TF plan -var size=9 -out=plan.bin; $TF show -json plan.bin > plan.json")
        found.errored = audit_of("plan.json")
        space.patch("cm/typed", {"data": {"heat": "high", "key": "marked-and-set-by-hand"}})
        space.patch("cm/whole", {"data": {"mode": "b"}})
        space.sh("kubectl label --overwrite cm/shared team=b; kubectl delete cm typed-gone whole-gone")
        found.refresh, found.state = plan(space, "-refresh-only"), audit_of("terraform.tfstate")
    return found


def test_an_errored_plan_passes_no_gate(plans):
    assert "Planning stopped at an error" in plans.errored.resources.loc["source/plan.json", "error"]
    with pytest.raises(kd.DriftError):
        plans.errored.check(fail_on="delete")


@pytest.mark.parametrize("name", ["unchanged", "unchanged_refresh"])
def test_a_plan_that_finds_nothing_is_clean(plans, name):
    audit = getattr(plans, name)
    assert list(audit.resources["status"]) == ["in-sync"] * 5
    assert audit.warnings.empty


def test_a_refresh_only_plan_shows_the_edits_and_the_deletions(plans):
    assert drift(plans.refresh, "declared", "live") == {
        ".": (None, None),
        "data.heat": ("low", "high"),
        "data.key": ("(secret)", "(secret)"),
        "data.mode": ("a", "b"),
        "metadata.labels.team": ("a", "b"),
    }
    missing = {name for name, (status, _) in verdicts(plans.refresh).items() if status == "missing"}
    assert missing == {"typed-gone", "whole-gone"}


def test_a_refresh_only_plan_says_what_the_saved_state_says(plans):
    assert records(plans.refresh.resources) == records(plans.state.resources)
    assert records(plans.refresh.drift) == records(plans.state.drift)


def test_a_refresh_only_plan_keeps_marked_values_hidden(plans, tmp_path):
    assert "marked-" not in everything_shown(plans.refresh, tmp_path)


@pytest.mark.parametrize("name", ["targeted", "targeted_but_for_a_new_one"])
def test_a_targeted_plan_says_that_it_is_incomplete(plans, name):
    audit = getattr(plans, name)
    [warning] = warned(audit, "not-compared")
    assert "plan.json is incomplete" in warning["message"]
    assert len(audit.resources) == 5


def test_a_plan_to_destroy_is_not_incomplete(plans):
    assert not warned(plans.destroying, "not-compared")


def test_a_plan_that_drops_what_is_gone_is_no_refresh_only_plan(space):
    space.write("main.tf", ONE_OBJECT)
    prepare(space)
    space.sh("kubectl delete cm it")
    assert verdicts(plan(space, "-refresh-only")) == {"it": ("missing", "create")}
    for flags in ("-var wanted=0", "-destroy"):
        assert "it" not in verdicts(plan(space, flags)), flags


@pytest.fixture
def release(space, monkeypatch):
    use_helm(3, space)
    monkeypatch.setenv("PATH", space.env["PATH"])
    space.chart("chart", [SETTINGS], VALUES)
    space.write("main.tf", RELEASE)
    prepare(space, provider="helm")


def test_a_refresh_only_plan_shows_a_release_that_was_upgraded_or_uninstalled(space, release):
    space.sh("helm upgrade app ./chart --set size=l")
    audit = plan(space, "-refresh-only")
    assert drift(audit, "declared", "live", "origin") == {"data.size": ("s", "l", "cluster")}
    assert "the state has revision 1" in warned(audit, "release-state")[0]["message"]
    space.sh("helm uninstall app")
    assert list(plan(space, "-refresh-only").resources["status"]) == ["missing"]


def test_a_local_chart_with_a_link_that_leads_outside_is_not_rendered(space, release, tmp_path):
    space.write("private.txt", "not-for-the-report")
    (space.folder / "chart/note.txt").symlink_to("../private.txt")
    space.write("chart/templates/more.yaml", [SETTINGS | {"data": {"note": "{{ .Files.Get `note.txt` }}"}}])
    audit = plan(space, "-replace=helm_release.it")
    assert "A link leads out of the chart chart" in audit.resources["error"].dropna().item()
    assert "not-for-the-report" not in everything_shown(audit, tmp_path)
