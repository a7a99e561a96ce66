"""The helm_release resource, with the real Terraform, OpenTofu and provider."""

import contextlib
import json
import re
from types import SimpleNamespace

import pytest

from tests.harness import MAIN, config_map, drift, everything_shown, obj, row, service, verdicts, warned, workload
from tests.helm import chart_repository, use_helm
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
    { name = "c.d", value = "[1, {e: f}]", type = "literal" }, { name = "marked", value = sensitive("from-set") },
  ]
  set_sensitive = [{ name = "key", value = "from-set-sensitive" }]
}
"""
SHOWS_ITS_VALUES = config_map(
    tag="{{ .Values.tag }}", url="x://{{ .Values.key }}/{{ .Values.db.pass }}", marked="{{ .Values.marked }}"
)


@pytest.fixture(scope="module")
def helm_3_space(shared_space):
    """`shared_space`, with the Helm that the provider is built on."""

    @contextlib.contextmanager
    def open_space():
        with shared_space() as space, pytest.MonkeyPatch.context() as monkeypatch:
            use_helm(3, space)
            monkeypatch.setenv("PATH", space.env["PATH"])
            yield space

    return open_space


@pytest.fixture(scope="module", params=["terraform", "tofu"])
def release(request, helm_3_space):
    """An audit at each stage in the life of a helm_release."""
    stages = SimpleNamespace()
    with helm_3_space() as space:
        space.chart("chart", [SHOWS_ITS_VALUES])
        space.write("main.tf", WITH_A_RELEASE)
        prepare(space, request.param, "helm")
        stages.applied = audit_of("terraform.tfstate")
        stages.planned_change = plan(space, "-var tag=8")
        stages.planned_destroy = plan(space, "-destroy")
        space.sh("helm upgrade app ./chart --reuse-values --set tag=9")
        stages.upgraded_by_hand = audit_of(".")
        space.sh("$TF apply -refresh-only -auto-approve")
        stages.refreshed = audit_of(".")
        stages.changed_by_both = plan(space, "-var tag=8")
        space.sh("mv chart elsewhere")
        stages.without_its_chart, stages.plan_without_its_chart = audit_of("."), audit_of("plan.json")
        space.sh("mv elsewhere chart; helm uninstall app")
        stages.uninstalled, stages.planned_again = audit_of("."), plan(space)
    return stages


def test_a_release_just_applied_is_clean(release):
    release.applied.check()
    assert release.applied.warnings.empty


def test_the_provider_is_the_deployer_of_a_release(release):
    assert release.applied.resources["deployer"].iloc[0].startswith("terraform-provider-helm")


def test_sensitive_values_are_hidden_at_every_stage(release, tmp_path):
    for audit in vars(release).values():
        assert not re.search("from-values|from-set", everything_shown(audit, tmp_path))


def test_a_planned_change_is_previewed(release):
    assert drift(release.planned_change, "declared", "origin") == {"data.tag": ('"8"', "source")}


def test_a_plan_that_destroys_a_release_deletes_its_objects(release):
    assert verdicts(release.planned_destroy) == {"it": ("orphaned", "delete")}


@pytest.mark.parametrize(("stage", "words"), [("upgraded_by_hand", "revision 2 is"), ("refreshed", "state's at tag")])
def test_an_upgrade_outside_terraform_is_drift(release, stage, words):
    audit = getattr(release, stage)
    assert drift(audit, "declared", "live", "origin") == {"data.tag": ('"7"', '"9"', "cluster")}
    assert words in warned(audit, "release-state")[0]["message"]


def test_a_plan_over_such_an_upgrade_does_not_blame_the_source(release):
    assert drift(release.changed_by_both, "origin") == {"data.tag": "unknown"}


def test_without_its_chart_such_an_upgrade_is_drift_at_the_releases_row(release):
    assert verdicts(release.without_its_chart)["sh.helm.release.v1.app"] == ("drifted", "unknown")


def test_a_planned_change_without_its_chart_is_an_error(release):
    assert "./chart is not found" in release.plan_without_its_chart.resources["error"].dropna().item()


@pytest.mark.parametrize("stage", ["uninstalled", "planned_again"])
def test_a_release_that_was_uninstalled_by_hand_is_missing(release, stage):
    audit = getattr(release, stage)
    assert list(audit.resources["status"]) == ["missing"]
    assert drift(audit, "origin") == {".": "cluster"}


STEPS = """
variable "name" { default = "app" }
variable "chart" { default = "./one" }
variable "repository" { default = null }
variable "release" { default = null }
variable "values" { default = ["{size: s, deep: {a: 1, b: 1}}"] }
variable "set" { default = [] }
variable "reuse" { default = false }
resource "helm_release" "it" {
  name         = var.name
  namespace    = "$NS"
  chart        = var.chart
  repository   = var.repository
  version      = var.release
  wait         = false
  values       = var.values
  set          = var.set
  set_list     = length(var.set) > 0 ? [{ name = "list", value = ["x", "2"] }] : []
  reuse_values = var.reuse
}
"""
ALL_VALUES = config_map(values="{{ toString .Values }}", version="{{ .Chart.Version }}")
NAMED = config_map("{{ .Release.Name }}-own", key="a")
SET = [
    {"name": "deep.b", "value": "12345678", "type": "auto"},
    {"name": "text", "value": "007,also=true", "type": "string"},
    {"name": "odd.name", "value": "{k: [1]}", "type": "literal"},
]


def with_policy(name, policy):
    return obj("ServiceAccount", name, metadata={"annotations": {"helm.sh/resource-policy": policy}})


def previewed_and_applied(space, **variables):
    """The audit of a plan, and what applying that plan did."""

    def uids():
        listed = json.loads(space.sh("kubectl get cm,sa,deploy,svc -l app.kubernetes.io/managed-by=Helm -o json"))
        return {item["metadata"]["name"]: item["metadata"]["uid"] for item in listed["items"]}

    flags = "-destroy" if variables.pop("destroy", False) else ""
    space.write("step.auto.tfvars.json", [variables])
    preview, before = plan(space, flags), uids()
    space.sh("$TF apply plan.bin")
    return SimpleNamespace(preview=preview, before=before, after=uids(), applied=audit_of("."))


@pytest.fixture(scope="module")
def steps(helm_3_space):
    with helm_3_space() as space:
        image = {"image": "app:{{ .Values.size }}"}
        space.chart("one", [ALL_VALUES, NAMED, workload(name="web", container=image), service("old")], {"from": "one"})
        space.chart("two", [ALL_VALUES, NAMED, workload(name="web", container=image), service("new")], {"from": "two"})
        space.chart("kept", [ALL_VALUES, with_policy("keep", "keep"), with_policy("other", "delete"), NAMED])
        space.write("main.tf", STEPS)
        prepare(space, provider="helm", apply=False)
        found = {
            "install": previewed_and_applied(space),
            "values": previewed_and_applied(space, values=["{size: m, deep: {a: 2}}", "{deep: {c: 3}}"], set=SET),
            "no values": previewed_and_applied(space, values=[]),
            "reuse": previewed_and_applied(space, chart="./two", values=["size: l"], reuse=True),
            "chart": previewed_and_applied(space),
        }
        with chart_repository(space, "two", ["0.2.0", "0.3.0"]) as url:
            found["repository"] = previewed_and_applied(space, chart="demo", repository=url, release="0.2.0")
            found["url"] = previewed_and_applied(space, chart=f"{url}/demo-0.3.0.tgz")
        found["rename"] = previewed_and_applied(space, name="renamed")
        found["policies"] = previewed_and_applied(space, name="renamed", chart="./kept")
        space.sh("kubectl annotate cm/it helm.sh/resource-policy=keep")
        found["destroy"] = previewed_and_applied(space, name="renamed", chart="./kept", destroy=True)
        return found


KEEPING = ["values", "no values", "reuse", "chart", "repository", "url"]


@pytest.mark.parametrize("name", ["install", *KEEPING, "rename", "policies", "destroy"])
def test_the_apply_creates_replaces_and_deletes_what_the_preview_said(steps, name):
    step = steps[name]
    actions = {name: action for name, (_, action) in verdicts(step.preview).items()}
    for name in step.before | step.after:
        if name not in step.after or name not in step.before:
            assert actions[name] == ("delete" if name in step.before else "create"), name
        else:
            assert (actions[name] == "replace") == (step.before[name] != step.after[name]), name
    assert actions.keys() == step.before.keys() | step.after.keys()


@pytest.mark.parametrize("name", ["install", *KEEPING, "rename", "policies"])
def test_the_apply_leaves_the_objects_that_the_preview_showed(steps, name):
    step = steps[name]
    step.applied.check()
    shown, live = step.preview.resources_map("dry_run"), step.applied.resources_map("live")
    assert shown.keys() == live.keys()
    existing = step.preview.resources_map("live")
    for key in shown:
        if key in existing:
            assert shown[key] == live[key]
        else:  # The preview of a new object has no defaults.
            assert json.loads(shown[key]).get("data") == json.loads(live[key]).get("data")


def test_a_new_value_shows_where_the_chart_puts_it(steps):
    assert drift(steps["values"].preview, "declared")[f"{MAIN}.image"] == "app:m"


def test_a_renamed_release_is_replaced_on_the_evidence_of_the_plan(steps):
    assert set(steps["rename"].preview.replacements["evidence"]) == {"plan"}


WRITE_ONLY = """
variable "revision" { default = 1 }
variable "tag" { default = "7" }
resource "terraform_data" "later" { input = var.tag }
resource "helm_release" "it" {
  name            = "app"
  namespace       = "$NS"
  chart           = "./chart"
  values          = ["db: {pass: stated}"]
  set             = [{ name = "tag", value = var.tag == "unknown" ? terraform_data.later.output : var.tag }]
  set_wo          = [{ name = "key", value = "from-write-only" }, { name = "db.pass", value = "from-over-stated" }]
  set_wo_revision = var.revision
}
"""


@pytest.fixture(scope="module")
def write_only(helm_3_space):
    with helm_3_space() as space:
        space.chart("chart", [SHOWS_ITS_VALUES])
        space.write("main.tf", WRITE_ONLY)
        prepare(space, provider="helm")
        stages = SimpleNamespace(
            applied=audit_of("."),
            new_secrets=plan(space, "-var revision=2"),
            unknown=plan(space, "-var tag=unknown"),
            new_tag=plan(space, "-var tag=8"),
        )
        space.sh("$TF apply plan.bin")
        return stages, space.sh("helm get values app")


def test_write_only_values_are_hidden_and_are_no_drift(write_only, tmp_path):
    stages, _ = write_only
    stages.applied.check()
    assert list(drift(stages.new_tag)) == ["data.tag"]
    for audit in vars(stages).values():
        assert not re.search("from-write|from-over", everything_shown(audit, tmp_path))


def test_the_provider_drops_write_only_values_as_the_warning_says(write_only):
    stages, deployed_values = write_only
    assert "unless set_wo_revision rises" in warned(stages.new_tag, "not-compared")[0]["message"]
    assert "from-write-only" not in deployed_values


def test_new_write_only_values_are_untracked(write_only):
    assert verdicts(write_only[0].new_secrets)["sh.helm.release.v1.app"][0] == "untracked"


def test_a_value_that_is_known_after_apply_is_computed(write_only):
    assert row(write_only[0].unknown, "data.tag")["ignored_as"] == "computed"


FORCED = """
variable "tag" { default = "7" }
resource "helm_release" "it" {
  name         = "app"
  namespace    = "$NS"
  chart        = "./chart"
  force_update = true
  set          = [{ name = "tag", value = var.tag }]
}
"""


def test_force_update_removes_what_was_added_by_hand(helm_3_space):
    with helm_3_space() as space:
        space.chart("chart", [config_map(tag="{{ .Values.tag }}"), config_map("notes", a="1")])
        space.write("main.tf", FORCED)
        prepare(space, provider="helm")
        space.patch("configmap/notes", {"data": {"b": "2"}})
        assert verdicts(plan(space, "-var tag=8"))["notes"] == ("drifted", "update")
        space.sh("$TF apply -auto-approve -var tag=8")
        assert space.sh("kubectl get configmap/notes -o jsonpath={.data.b}") == ""
