"""Verdicts that are no story: they need several objects, or the words of a message."""

import re

import pytest

import kdrift_nb as kd
from tests.harness import (
    CLIENT_SIDE,
    CONTAINER,
    MAIN,
    config_map,
    crd,
    drift,
    gizmo,
    job,
    obj,
    records,
    service,
    verdicts,
    warned,
    workload,
)
from tests.stories.story import env


@pytest.fixture(scope="module")
def mixed(shared_space):
    """The resources, by name, of one audit of present, absent and unreadable objects."""
    with shared_space() as space:
        space.deploy(config_map("fine"))
        space.declare(
            config_map("fine"),
            obj("ConfigMap", "later", metadata={"namespace": "not-yet"}),
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "run-"}},
            job(ttlSecondsAfterFinished=5),
            gizmo("custom"),
            crd(space.group, {}, scope="Cluster"),
            obj("CronJob", "old", "batch/v1beta1"),
            obj("Configmap", "typo"),
            config_map("a/b"),
        )
        return {row["name"]: row for row in records(space.audit().resources)}


def test_unreadable_objects_do_not_stop_the_audit_of_the_rest(mixed):
    assert mixed["fine"]["status"] == "in-sync"


def test_an_object_in_an_absent_namespace_is_missing(mixed):
    assert mixed["later"]["status"] == "missing"


def test_an_absent_job_that_deletes_itself_is_untracked(mixed):
    assert mixed["it"]["status"] == "untracked"


def test_an_absent_crd_and_its_object_are_missing(mixed):
    [definition] = [row for row in mixed.values() if row["kind"] == "CustomResourceDefinition"]
    assert (definition["status"], mixed["custom"]["status"]) == ("missing", "missing")


def test_a_declared_crd_gives_its_scope_to_its_objects(mixed):
    assert re.fullmatch(r"gizmo\.[^/]+/custom", mixed["custom"]["resource"])


@pytest.mark.parametrize(
    "name", ["run-", "old", "typo", "a/b"], ids=["generated name", "removed version", "unknown kind", "impossible name"]
)
def test_an_object_that_cannot_be_looked_up_is_an_error(mixed, name):
    assert mixed[name]["status"] == "error"


def test_the_error_for_a_removed_version_names_the_served_one(mixed):
    assert "It serves batch/v1/CronJob" in mixed["old"]["error"]


def test_a_repeated_key_that_the_server_cannot_dry_run_is_no_replacement(space):
    space.deploy(workload(container=env("A", "B", "A")), how=CLIENT_SIDE)
    space.patch("deploy/it", [{"op": "replace", "path": f"{CONTAINER}/env/1/value", "value": "2"}])
    audit = space.audit()
    assert drift(audit, "manager") == {f"{MAIN}.env[1].value": "kubectl-patch"}
    assert audit.replacements.empty


def test_a_missing_object_that_could_not_be_created_warns(space):
    space.declare(service(ports=[{"port": 70000}]))
    audit = space.audit()
    assert verdicts(audit) == {"it": ("missing", "create")}
    assert "70000" in warned(audit, "dry-run-rejected")[0]["message"]


def test_text_that_yaml_would_fold_survives_the_dry_run(space):
    body = config_map(text="\x7f\x85\u2028\ufeff\U0001f680")
    space.sandbox.request("POST", f"/api/v1/namespaces/{space.name}/configmaps", body)
    space.declare(body)
    assert verdicts(space.audit(compare="server")) == {"it": ("in-sync", "none")}


def test_a_deprecated_api_warns(space):
    space.deploy(obj("Endpoints"))
    assert "EndpointSlice" in warned(space.audit(compare="local"), "deprecated-api")[0]["message"]


def test_the_last_of_two_definitions_counts(space):
    space.deploy(config_map(a="2"))
    space.declare(config_map(a="1"), config_map(a="2"))
    audit = space.audit()
    audit.check()
    assert "app.json:1 and again in" in warned(audit, "duplicate-resource")[0]["message"]


@pytest.fixture
def disabled(space):
    space.deploy(config_map())
    return kd.collect(kd.manifests("app.json", enable_resources=False)).audit()


def test_disabled_resources_are_untracked(disabled):
    assert list(disabled.resources["status"]) == ["untracked"]


def test_disabled_resources_are_not_read(space, disabled):
    assert not [line for line in space.requests() if "configmaps" in line]


def test_an_audit_of_only_disabled_resources_fails_its_check(disabled):
    with pytest.raises(kd.DriftError, match="Nothing was compared"):
        disabled.check()
