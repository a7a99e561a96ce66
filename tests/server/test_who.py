"""Each kind of attribution, from the real server's audit log."""

import json
import re
from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from tests.harness import APPLY, MAIN, config_map, drift, everything_shown, obj, warned, workload

BANNER = """patch cm/it -p '{"data": {"%s": "edited"}}'"""
REMOVE = """patch cm/it --type=json -p '[{"op": "remove", "path": "/data/a"}]'"""


def by(space, user, *commands):
    config = space.kubeconfig(f"{user}-shift")
    for command in commands:
        space.sh(f"kubectl --kubeconfig {config} {command}")


def saved_log(space):
    """The server logs a request after it has answered, so a last read shows that the log is complete."""
    by(space, "day", "get cm/end-of-log --ignore-not-found")
    file = space.sandbox.audit_log
    space.wait(f"grep -q $NS/configmaps/end-of-log {file}")
    space.sh(f"grep $NS {file} > audit.log")
    space.forget_requests()
    return "audit.log"


def audited(space, *more):
    log = kd.audit_log(saved_log(space))
    return kd.collect(kd.manifests("app.json"), *more).audit(log=log)


def deploy(space, *objects):
    space.declare(*objects)
    by(space, "day", f"{APPLY.removeprefix('kubectl')} app.json")


def test_each_field_goes_by_its_manager(space):
    deploy(space, workload(replicas=1))
    by(space, "night", "set image deploy/it main=app:2")
    by(space, "day", "scale deploy/it --replicas=3")
    by(space, "night", "--as=somebody --as-group=system:masters label deploy/it a=b")
    assert drift(audited(space), "user") == {
        f"{MAIN}.image": "night-shift",
        "spec.replicas": "day-shift",
        "metadata.labels.a": "night-shift",
    }
    assert kd.audit_log("audit.log")["acting_as"].dropna().tolist() == ["somebody"]


def test_two_users_under_one_manager_are_both_named_newest_first(space):
    deploy(space, config_map(a="1", b="1"))
    by(space, "day", BANNER % "a")
    by(space, "night", BANNER % "b")
    assert set(drift(audited(space), "user").values()) == {"night-shift or day-shift"}


def test_a_dry_run_a_refusal_and_a_later_write_that_changed_nothing_do_not_count(space):
    deploy(space, config_map(a="1"))
    by(space, "night", BANNER % "a" + " --dry-run=server", BANNER % "no/key" + " || true")
    by(space, "day", BANNER % "a")
    space.sh("sleep 2")
    by(space, "night", BANNER % "a")
    assert drift(audited(space), "user") == {"data.a": "day-shift"}


def test_an_earlier_object_of_the_same_name_does_not_count(space):
    deploy(space, config_map(a="1"))
    by(space, "night", BANNER % "a", "delete cm/it")
    deploy(space, config_map(a="1"))
    by(space, "day", BANNER % "a")
    assert drift(audited(space), "user") == {"data.a": "day-shift"}


def test_a_removed_field(space):
    deploy(space, config_map(a="1", b="1"))
    by(space, "night", REMOVE)
    by(space, "day", "label cm/it seen=yes")
    assert drift(audited(space), "user")["data.a"] == "night-shift"


def test_a_removal_that_is_not_in_the_log_is_not_blamed_on_a_later_edit(space):
    space.deploy(config_map(a="1", b="1"))
    space.sh(f"kubectl {REMOVE}; sleep 2")
    by(space, "day", BANNER % "b")
    assert drift(audited(space), "user") == {"data.a": None, "data.b": "day-shift"}


def test_a_scale_to_zero(space):
    deploy(space, workload(replicas=1))
    by(space, "night", "scale deploy/it --replicas=0")
    assert drift(audited(space), "user") == {"spec.replicas": "night-shift"}


@pytest.mark.parametrize("command", ["delete cm/it", "delete --raw /api/v1/namespaces/$NS/configmaps"])
def test_a_deleted_object(space, command):
    deploy(space, config_map(a="1"))
    by(space, "night", command)
    assert drift(audited(space), "user") == {".": "night-shift"}


def test_a_dry_run_of_a_delete_is_not_the_deletion(space):
    deploy(space, config_map(a="1"))
    by(space, "day", "delete cm/it --dry-run=server")
    by(space, "night", "delete cm/it")
    assert drift(audited(space), "user") == {".": "night-shift"}


def test_a_deletion_that_an_apply_undid_is_not_blamed(space):
    deploy(space, config_map(a="1"))
    by(space, "night", "delete cm/it")
    deploy(space, config_map(a="1"))
    space.sh("kubectl delete cm/it")  # The log leaves the administrator out.
    audit = audited(space)
    assert (drift(audit, "user"), len(warned(audit, "outside-log"))) == ({".": None}, 1)


def test_an_unmanaged_object_names_its_creator(space):
    deploy(space, config_map(a="1"))
    by(space, "night", "create serviceaccount stray")
    by(space, "day", "label serviceaccount/stray seen=yes")
    assert drift(audited(space, kd.inventory()), "user") == {".": "night-shift"}


def test_a_custom_kind_is_joined_by_its_plural(space):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {
        "group": space.group,
        "scope": "Namespaced",
        "names": {"kind": "Mouse", "plural": "mice"},
        "versions": [version],
    }
    space.provide(obj("CustomResourceDefinition", f"mice.{space.group}", "apiextensions.k8s.io/v1", spec=spec))
    space.wait(f"kubectl get mice.{space.group} && kubectl get --raw /openapi/v3/apis/{space.group}/v1")
    deploy(space, obj("Mouse", api=f"{space.group}/v1", metadata={"labels": {"kept": "yes"}}))
    by(space, "night", f"label mice.{space.group}/it a=b")
    assert drift(audited(space), "user") == {"metadata.labels.a": "night-shift"}


def test_an_edit_from_before_the_log_is_said_to_be_so(space):
    space.deploy(config_map(a="1"))
    space.sh(f"kubectl {BANNER % 'a'}; sleep 2")
    audit = audited(space)
    [warning] = warned(audit, "outside-log")
    assert (drift(audit, "user", "written_at"), "does not cover" in warning["message"]) == (
        {"data.a": (None, None)},
        True,
    )


def test_a_log_that_names_no_manager_still_joins(space):
    """As GKE's."""
    deploy(space, config_map(a="1"))
    space.sh("sleep 2")
    by(space, "night", BANNER % "a")
    log = kd.audit_log(saved_log(space)).assign(manager=None)
    assert drift(space.audit().snapshot.audit(log=log), "user")["data.a"].startswith("night-shift")


def test_every_view_names_the_user(space):
    deploy(space, config_map(a="1"))
    by(space, "night", BANNER % "a")
    audit = audited(space)
    views = [
        repr(audit),
        audit.to_html(),
        audit.to_markdown(),
        audit.to_json(),
        audit.to_junit(),
        audit.to_sarif(),
        audit.report(),
    ]
    assert ["night-shift" in view for view in views] == [True] * len(views)
    audit.snapshot.save("it.kdrift")
    assert "night-shift" not in everything_shown(kd.load("it.kdrift").audit(), Path())


def test_the_command_limits_the_report_and_not_the_gate(space, capsys):
    deploy(space, config_map(a="1"))
    by(space, "night", BANNER % "a")
    by(space, "day", "label cm/it b=c")
    log = saved_log(space)

    def paths(*flags):
        assert main(["audit", "-f", "app.json", "--audit-log", log, "-o", "json", *flags]) == 1
        return [row["path"] for row in json.loads(capsys.readouterr().out)["drift"]]

    assert (paths("--user", "night-*", "--since", "1h"), paths("--since", "2999-01-01")) == (["data.a"], [])


def with_bodies(file, *bodies):
    """As a log at the level Request has its last patches."""
    events = [json.loads(line) for line in Path(file).read_text().splitlines()]
    patches = [one for one in events if one["verb"] == "patch" and one["user"]["username"].endswith("-shift")]
    for event, body in zip(patches[-len(bodies) :], bodies, strict=True):
        event["requestObject"] = body
    Path(file).write_text("".join(f"{json.dumps(one)}\n" for one in events))
    return kd.audit_log(file)


def test_request_bodies_name_one_user_and_without_them_each_has_a_time(space):
    deploy(space, workload())
    by(space, "night", "set image deploy/it main=app:2", "set env deploy/it A=1")
    by(space, "day", "set env deploy/it B=1")
    file, snapshot = saved_log(space), space.audit().snapshot
    [row] = snapshot.audit(log=kd.audit_log(file)).select(path="**.image", since="1h").itertuples()
    assert str(row.written_at) == "NaT"
    assert re.fullmatch("day-shift at .* UTC, or night-shift (at|between .* and) .* UTC", row.candidates)
    fields = [{"image": "app:2"}, *({"env": [{"name": name, "value": "1"}]} for name in "AB")]
    bodies = ({"spec": {"template": {"spec": {"containers": [{"name": "main"} | one]}}}} for one in fields)
    found = snapshot.audit(log=with_bodies(file, *bodies)).drift
    assert found["user"].tolist() == ["night-shift"] * 2 + ["day-shift"] * 2 + ["night-shift"]
    assert found["written_at"].nunique() == 3


def test_a_later_write_that_changed_nothing_is_not_blamed_for_an_edit_that_the_log_lacks(space):
    deploy(space, config_map(a="1"))
    by(space, "night", BANNER % "a")
    space.sh("sleep 2")
    by(space, "day", BANNER % "a")
    log = kd.audit_log(saved_log(space))
    assert drift(space.audit().snapshot.audit(log=log[log["user"] != "night-shift"]), "user") == {"data.a": None}


def test_a_deletion_that_the_log_names_is_an_edit_in_the_cluster(space):
    deploy(space, config_map(a="1"))
    by(space, "night", "delete cm/it")
    assert drift(audited(space), "user", "origin") == {".": ("night-shift", "cluster")}


def test_a_report_has_no_time_of_the_log(space):
    deploy(space, config_map(a="1"))
    log = kd.audit_log(saved_log(space))
    by(space, "night", BANNER % "a")
    space.forget_requests()
    audit = space.audit().snapshot.audit(log=log)
    assert (len(warned(audit, "outside-log")), "UTC" in audit.report()) == (1, False)
