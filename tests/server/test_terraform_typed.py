"""Typed resources and parts, with the real provider. Each fixture plays one history, and the tests read its audits."""

import json
from types import SimpleNamespace

import pytest

from tests.harness import CONTAINER, MAIN, POD, config_map, drift, everything_shown, obj, verdicts, warned, workload
from tests.terraform import audit_of, plan, prepare

WHOLE = """
variable "image" { default = "app:1" }
variable "revision" { default = 1 }
variable "token" {
  default   = "marked-sensitive"
  sensitive = true
}
resource "kubernetes_deployment_v1" "it" {
  wait_for_rollout = false
  metadata {
    name      = "web"
    namespace = "$NS"
  }
  spec {
    replicas = 0
    selector { match_labels = { app = "it" } }
    template {
      metadata { labels = { app = "it" } }
      spec {
        container {
          name  = "main"
          image = var.image
          env {
            name  = "TOKEN"
            value = var.token
          }
        }
      }
    }
  }
}
resource "kubernetes_config_map_v1" "it" {
  for_each = toset(["edited", "deleted"])
  data     = { mode = "a" }
  metadata {
    name      = each.key
    namespace = "$NS"
  }
}
resource "kubernetes_secret_v1" "it" {
  data_wo          = { login = "write-only-${var.revision}" }
  data_wo_revision = var.revision
  metadata {
    name      = "write-only"
    namespace = "$NS"
  }
}
"""
UNREAD = f"{MAIN}.resizePolicy"  # The provider has no attribute for it.


@pytest.fixture(scope="module")
def whole(shared_space):
    with shared_space() as space:
        space.write("main.tf", WHOLE)
        prepare(space)
        found = SimpleNamespace(fresh=audit_of("."), space=space)
        space.patch("cm/edited", {"data": {"mode": "b", "added": "c"}})
        policy = [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}]
        token = {"op": "replace", "path": f"{CONTAINER}/env/0/value", "value": "set-by-hand"}
        space.patch("deploy/web", [{"op": "add", "path": f"{CONTAINER}/resizePolicy", "value": policy}, token])
        space.sh("kubectl delete cm deleted")
        found.state = audit_of(".")
        found.plan = plan(space, "-var image=app:2 -var revision=2")
        space.sh(
            "cp terraform.tfstate refreshed.tfstate; $TF apply -refresh-only -auto-approve -state=refreshed.tfstate"
        )
        found.refreshed = audit_of("refreshed.tfstate")
        space.sh("$TF apply plan.bin")
        found.live = json.loads(space.sh("kubectl get deploy/web cm/edited -o json"))["items"]
        state = json.loads((space.folder / "terraform.tfstate").read_text())
        state["resources"][0]["instances"][0]["attributes"]["of_a_later_provider"] = "x"
        space.write("later.tfstate", [state])
        found.later = audit_of("later.tfstate")
        return found


def test_write_only_values_are_not_called_clean_in_silence(whole):
    assert drift(whole.fresh) == {}
    assert [row["resource"] for row in warned(whole.fresh, "not-compared")] == [f"secret/{whole.space.name}/write-only"]


def test_a_new_revision_of_write_only_values_is_an_update(whole):
    assert verdicts(whole.state)["write-only"][1] == "none"
    assert verdicts(whole.plan)["write-only"][1] == "update"


@pytest.mark.parametrize("way", ["state", "plan"])
def test_hand_edits_come_from_the_cluster(whole, way):
    origins = drift(getattr(whole, way), "origin")
    assert [origins[path] for path in ("data.mode", "data.added", ".")] == ["cluster"] * 3


def test_a_changed_attribute_comes_from_the_source(whole):
    assert drift(whole.plan, "origin", "declared")[f"{MAIN}.image"] == ("source", "app:2")


def test_an_update_removes_what_the_provider_cannot_read_from_a_spec_that_it_sends_whole(whole):
    web, edited = whole.live
    assert "resizePolicy" not in web["spec"]["template"]["spec"]["containers"][0]
    assert edited["data"] == {"mode": "a"}
    foretold = whole.plan.fields.dropna(subset="dry_run").reset_index()["path"].tolist()
    assert [path for path in foretold if path.startswith((UNREAD, "data.added"))] == []
    assert f"{POD}.dnsPolicy" in foretold


def test_a_hand_edit_that_a_refresh_copied_into_the_state_is_drift(whole):
    assert drift(whole.refreshed, "change", "origin")["data.mode"] == ("changed", "cluster")
    assert "No command for data.mode: A refresh has copied" in whole.refreshed.revert_script()
    messages = {row["resource"]: row["message"] for row in warned(whole.refreshed, "not-compared")}
    assert "plan" in messages[f"configmap/{whole.space.name}/edited"]


@pytest.mark.parametrize("way", ["state", "plan", "refreshed"])
def test_a_marked_attribute_is_hidden_on_both_sides(whole, way, tmp_path):
    shown = everything_shown(getattr(whole, way), tmp_path)
    assert [secret for secret in ("marked-sensitive", "set-by-hand", "write-only-1") if secret in shown] == []


def test_an_attribute_with_no_field_is_reported(whole):
    assert [row["path"] for row in warned(whole.later, "unknown-field")] == ["of_a_later_provider"]


def part(kind, name, **attributes):
    target = {"api_version": "apps/v1" if kind == "Deployment" else "v1", "kind": kind} if kind else {}
    return {"metadata": {"name": name, "namespace": "$NS"}, **target, **attributes}


PARTS = {
    "kubernetes_labels": {
        "a": part("ConfigMap", "shared", labels={"team": "a"}, field_manager="team"),
        "b": part("ConfigMap", "shared", labels={"tier": "a"}, field_manager="tier"),
    },
    "kubernetes_config_map_v1_data": {"it": part(None, "shared", data={"own": "a"})},
    "kubernetes_secret_v1_data": {"it": part(None, "login", data={"own": "part-of-a-secret"})},
    "kubernetes_annotations": {"it": part("Deployment", "web", template_annotations={"note": "a"}, field_manager="n")},
    "kubernetes_env": {"it": part("Deployment", "web", container="main", env=[{"name": "OWN", "value": "a"}])},
}


@pytest.fixture(scope="module")
def parts(shared_space):
    with shared_space() as space:
        web = workload(name="web", replicas=0, container={"env": [{"name": "OTHER", "value": "a"}]})
        space.provide(config_map("shared", other="a"), obj("Secret", "login", stringData={"other": "not-ours"}), web)
        space.write("main.tf.json", [{"resource": PARTS}])
        prepare(space, apply=False)
        found = SimpleNamespace(planned=plan(space))
        space.sh("$TF apply -parallelism=1 plan.bin")
        space.patch("cm/shared", {"data": {"other": "b"}, "metadata": {"labels": {"added": "b"}}})
        found.fresh = audit_of(".")
        found.destroy = plan(space, "-destroy")
        space.sh("kubectl label cm/shared --overwrite tier=b; kubectl set env deploy/web OWN=b OTHER=b")
        found.edited = {"state": audit_of("."), "plan": plan(space)}
        found.next_apply = space.sh("$TF apply plan.bin", check=False)
        space.sh("kubectl delete secret login")
        found.gone = audit_of(".")
        return found


def test_planned_parts_update_their_objects(parts):
    assert set(verdicts(parts.planned).values()) == {("drifted", "update")}
    assert {"metadata.labels.team", "metadata.labels.tier", "data.own"} < set(drift(parts.planned))


def test_the_rest_of_an_object_is_not_compared(parts):
    assert verdicts(parts.fresh) == dict.fromkeys(["shared", "login", "web"], ("in-sync", "none"))


@pytest.mark.parametrize("way", ["state", "plan"])
def test_an_edit_to_a_part_is_drift_and_its_conflict_is_foreseen(parts, way):
    audit = parts.edited[way]
    assert drift(audit, "live") == {"metadata.labels.tier": "b", f'{MAIN}.env[name="OWN"].value': "b"}
    assert "conflict" in parts.next_apply.stderr
    assert {row["path"] for row in warned(audit, "apply-conflict")} == set(drift(audit))


def test_destroying_a_part_deletes_no_object(parts):
    assert {action for _, action in verdicts(parts.destroy).values()} == {"update"}
    assert "data.other" not in drift(parts.destroy)


def test_a_part_of_an_object_that_is_gone_is_not_clean(parts):
    status, action = verdicts(parts.gone)["login"]
    assert status in ("missing", "error")
    assert action != "create"


def test_a_part_of_a_secret_is_hidden(parts, tmp_path):
    shown = everything_shown(parts.planned, tmp_path) + everything_shown(parts.destroy, tmp_path)
    assert [secret for secret in ("part-of-a-secret", "cGFydC1vZi1h", "bm90LW91cnM") if secret in shown] == []


REQUEST = """
resource "kubernetes_token_request_v1" "it" {
  metadata {
    name      = "it"
    namespace = "$NS"
  }
  spec { audiences = ["own"] }
}
"""


def test_a_request_leaves_no_object_to_miss(space, tmp_path):
    space.provide(obj("ServiceAccount"))
    space.write("main.tf", REQUEST)
    prepare(space)
    audit = audit_of(".")
    assert verdicts(audit) == {"it": ("untracked", "unknown")}
    [resource] = json.loads((space.folder / "terraform.tfstate").read_text())["resources"]
    assert resource["instances"][0]["attributes"]["token"][-40:] not in everything_shown(audit, tmp_path)


KEYS = """
variable "more" {
  type    = map(string)
  default = {}
}
resource "kubernetes_config_map_v1" "it" {
  for_each = toset(["untouched", "emptied"])
  data     = merge({ mode = "a" }, var.more)
  metadata {
    name      = each.key
    namespace = "$NS"
  }
}
"""


def test_a_key_that_a_plan_adds_is_the_sources_and_one_that_was_removed_by_hand_is_not(space):
    space.write("main.tf", KEYS)
    prepare(space)
    space.patch("configmap/emptied", {"data": {"mode": None}})
    origins = plan(space, """-var 'more={size="2"}'""").drift["origin"]
    assert origins[f"configmap/{space.name}/untouched", "data.size"] == "source"
    assert origins[f"configmap/{space.name}/emptied", "data.mode"] != "source"
