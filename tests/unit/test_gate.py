"""`fail_on` and `baseline`."""

import dataclasses
import json
from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from kdrift_nb.model.records import Intent, Outcome, Refusal
from kdrift_nb.snapshot.contents import ClusterIdentity
from tests.harness import config_map, obj
from tests.unit.handmade import record_of, snapshot_of

pytestmark = pytest.mark.usefixtures("in_a_temporary_folder")
CONDITIONS = ["drift", "new", "cluster", "replace", "delete", "data-loss", "rejected"]


def failing(audit, **gate):
    """The names of the resources that fail. `check` must agree."""
    decided = json.loads(audit.to_json(**gate))["gate"]
    if decided["passed"]:
        audit.check(**gate)
    else:
        with pytest.raises(kd.DriftError):
            audit.check(**gate)
    return {failure["resource"].split("/")[0].split(".")[0] for failure in decided["failures"]}


def holding(value, **more):
    return snapshot_of(record_of(config_map(a="declared"), config_map(a=value), **more))


@pytest.mark.parametrize(
    ("fail_on", "kinds"),
    [
        ("replace", {"persistentvolumeclaim", "deployment"}),
        ("delete", set()),
        ("data-loss", {"persistentvolumeclaim"}),
        ("rejected", {"service", "deployment", "persistentvolumeclaim"}),
        ("cluster", {"configmap", "deployment", "networkpolicy", "secret"}),
        (["delete", "data-loss"], {"persistentvolumeclaim"}),
        ("delete, data-loss", {"persistentvolumeclaim"}),
    ],
)
def test_each_condition_on_the_demo(demo, fail_on, kinds):
    assert failing(demo, fail_on=fail_on) == kinds


def test_a_deletion():
    audit = snapshot_of(record_of(config_map(), config_map(), intent=Intent.DROPPED).replaced(declared=None)).audit()
    assert (failing(audit, fail_on="delete"), failing(audit, fail_on="data-loss")) == ({"configmap"}, set())


def test_an_impact_that_is_not_known_may_lose_data():
    namespace = record_of(obj("Namespace"), obj("Namespace"), intent=Intent.DROPPED).replaced(declared=None)
    assert failing(snapshot_of(namespace).audit(), fail_on="data-loss") == {"namespace"}


def test_a_rule_hides_no_replacement():
    refusal = Refusal(Outcome.REPLACE, "immutable", (("data.a", "immutable"),))
    audit = holding("other", refusal=refusal).audit(kd.Rules(computed_fields=["data.a"]))
    assert failing(audit, fail_on="replace") == {"configmap"}
    assert [result["ruleId"] for result in json.loads(audit.to_sarif(fail_on="replace"))["runs"][0]["results"]] == [
        "replace"
    ]


@pytest.mark.parametrize(
    ("before", "after", "is_new"),
    [("declared", "x", True), ("x", "y", True), ("x", "x", False), ("x", "declared", False)],
    ids=["appeared", "changed", "persists", "resolved"],
)
def test_what_is_new(before, after, is_new):
    assert bool(failing(holding(after).audit(), fail_on="new", baseline=holding(before))) is is_new


def test_what_the_baseline_could_not_check_may_be_new():
    assert failing(holding("x").audit(), fail_on="new", baseline=holding("x", error="forbidden"))


def test_drift_is_new_once_its_rule_has_expired():
    now = holding("x")
    earlier = dataclasses.replace(now, taken_at=now.taken_at.replace(year=2001, day=1))
    rules = kd.Rules(ignore=[{"kind": "ConfigMap", "paths": ["data.a"], "expires": "2002-01-01"}])
    assert failing(now.audit(rules), fail_on="new", baseline=earlier)


def test_a_secret_under_another_digest_key_fails_and_says_why(demo):
    other_key = dataclasses.replace(
        demo.snapshot, contents=dataclasses.replace(demo.snapshot.contents, digest_key_id="x")
    )
    with pytest.raises(kd.DriftError, match="one digest key"):
        demo.check(fail_on="new", baseline=other_key)


@pytest.mark.parametrize("fail_on", CONDITIONS)
@pytest.mark.parametrize("records", [[], [record_of(config_map(), None, error="forbidden")]], ids=["nothing", "error"])
def test_what_could_not_be_checked_always_fails(fail_on, records):
    snapshot = snapshot_of(*records)
    snapshot.save("it.kdrift")
    with pytest.raises(kd.DriftError):
        snapshot.audit().check(fail_on=fail_on, baseline=snapshot)
    assert main(["audit", "--snapshot", "it.kdrift", "--fail-on", fail_on, "--baseline", "it.kdrift"]) == 2


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ({"fail_on": "new"}, "give an earlier snapshot"),
        ({"fail_on": "replaced"}, "not 'replaced'"),
        ({"fail_on": []}, "is empty"),
        ({"fail_on": None}, "is empty"),
        ({"baseline": "absent.kdrift"}, "Cannot read"),
        ({"baseline": 1}, "A baseline is a snapshot"),
        ({"baseline": snapshot_of(cluster=ClusterIdentity("another uid"))}, "two clusters"),
    ],
)
def test_a_mistake_is_no_pass(gate, words):
    with pytest.raises(kd.KdriftError, match=words):
        kd.demo("deployed").audit().check(**gate)


def test_the_baseline_is_read_before_the_snapshot_is_saved_over_it():
    kd.demo("deployed").save("last.kdrift")
    arguments = ["audit", "--demo", "--fail-on", "new", "--baseline", "last.kdrift", "--save", "last.kdrift"]
    assert (main(arguments), main(arguments)) == (1, 0)


def test_the_project_file_sets_the_gate_and_a_flag_overrides_it():
    kd.demo().save("last.kdrift")
    Path("kdrift.yaml").write_text("demo: drifted\nfail_on: [new, delete]\nbaseline: last.kdrift")
    assert (main(["audit"]), main(["audit", "--fail-on", "replace"])) == (0, 1)


def test_a_first_run_can_save_the_projects_baseline():
    Path("kdrift.yaml").write_text("demo: drifted\nfail_on: new\nbaseline: last.kdrift")
    first = ["audit", "--fail-on", "drift", "--save", "last.kdrift"]
    assert (main(["audit"]), main(first), main(["audit"])) == (2, 1, 0)


def fleet(stage, out):
    return kd.project(demo=stage).fleet(out=out)


def test_a_fleet_takes_the_conditions():
    fleet("drifted", "a").check(fail_on="delete")
    with pytest.raises(kd.DriftError, match="sandbox  persistentvolumeclaim/shop/orders"):
        fleet("drifted", "a").check(fail_on="data-loss")


@pytest.mark.parametrize("form", ["fleet", "folder", "list", "map"])
def test_a_fleet_takes_a_baseline(form):
    earlier, snapshot = fleet("hotfixed", "earlier"), kd.demo("hotfixed")
    baseline = {"fleet": earlier, "folder": "earlier", "list": [snapshot], "map": {"sandbox": snapshot}}[form]
    fleet("hotfixed", "now").check(fail_on="new", baseline=baseline)
    with pytest.raises(kd.DriftError, match="fails on new"):
        fleet("drifted", "now").check(fail_on="new", baseline=baseline)


def test_in_a_context_with_no_baseline_all_drift_is_new():
    with pytest.raises(kd.DriftError, match="fails on new"):
        fleet("hotfixed", "now").check(fail_on="new", baseline={})


def test_a_fleet_is_not_its_own_baseline():
    with pytest.raises(kd.KdriftError, match="has replaced the snapshots"):
        fleet("drifted", "out").check(fail_on="new", baseline="out")
