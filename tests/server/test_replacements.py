"""Replacements, by the server's word and without it."""

import copy

import pytest

from kdrift_nb.collection.probes import SEARCH_PROBES
from tests.catalog_proofs import CSI, INDEXED, POD, PROOFS, SEALED, binding, changed, claim, volume
from tests.harness import (
    MAIN,
    config_map,
    crd,
    job,
    merged,
    obj,
    records,
    service,
    template,
    verdicts,
    warned,
    workload,
)


def triggers(audit):
    return {row["path"]: row["evidence"] for row in records(audit.replacements)}


@pytest.mark.parametrize(("before", "path", "value"), PROOFS, ids=[f"{b['kind']} {p}" for b, p, _ in PROOFS])
def test_the_server_agrees_with_the_catalog(space, before, path, value):
    space.deploy(before)
    if before["kind"] == "CustomResourceDefinition":
        space.sh("kubectl wait --for=condition=Established -f app.json")
    space.declare(changed(before, path, value))
    by_server, by_catalog = space.audit(), space.audit(compare="local")
    assert set(triggers(by_server).values()) == {"server"}, records(by_server.warnings)
    assert any(found.startswith(path) for found in triggers(by_server))
    assert triggers(by_catalog) == dict.fromkeys(triggers(by_server), "catalog")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (config_map(a="1"), merged(config_map(a="2"), {"immutable": True})),
        (POD, obj("Pod", spec=template({"image": "app:2"}, activeDeadlineSeconds=4000)["spec"])),
        (
            merged(INDEXED, {"spec": {"parallelism": 3}}),
            merged(INDEXED, {"spec": {"parallelism": 2, "completions": 2}}),
        ),
        (job(suspend=True), merged(job(suspend=True), {"spec": {"template": {"spec": {"nodeSelector": {"a": "b"}}}}})),
        (service(), service(type="NodePort")),
    ],
    ids=["sealed only now", "pod image", "indexed job", "suspended job", "service type"],
)
def test_the_exceptions_in_the_catalog_are_updates(space, before, after):
    space.deploy(before)
    space.declare(after)
    for compare in ("server", "local"):
        assert verdicts(space.audit(compare=compare)) == {"it": ("drifted", "update")}


def test_only_the_guilty_path_is_named(space):
    space.deploy(workload("StatefulSet", serviceName="a"))
    space.declare(
        workload(
            "StatefulSet",
            container={"image": "app:2"},
            serviceName="b",
            updateStrategy={"type": "OnDelete"},
            replicas=0,
        )
    )
    [found] = records(space.audit().replacements)
    assert (found["path"], found["impact"].split(":")[0]) == ("spec.serviceName", "downtime")
    assert "updates to statefulset spec" in found["message"]


def test_one_guilty_path_among_hundreds_takes_few_probes(space):
    space.deploy(obj("Secret", data={f"k{n}": "AA==" for n in range(300)}))
    space.declare(obj("Secret", data={f"k{n}": "AQ==" for n in range(300)}, type="test.example/x"))
    assert triggers(space.audit()) == {"type": "server"}
    assert sum("dryRun" in line for line in space.requests()) <= 8


def test_probes_are_bounded_when_every_path_is_guilty(space):
    before = merged(config_map(**{f"k{n}": "1" for n in range(300)}), {"immutable": True})
    space.deploy(before)
    space.declare(merged(before, {"data": dict.fromkeys(before["data"], "2"), "metadata": {"labels": {"a": "b"}}}))
    assert triggers(space.audit()) == {"data": "server"}
    assert sum("dryRun" in line for line in space.requests()) <= SEARCH_PROBES + 4


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (workload(), workload(selector={"matchLabels": {"app": "other"}}), "does not match template"),
        (workload(), workload(strategy={"type": "Recreate"}), "rollingUpdate"),
        (workload(), workload(replicas="two"), "expected numeric"),
        (job({"env": [{"name": "A"}]}), job({"env": [{"name": "A"}, {"name": "A"}], "image": ""}), "duplicate"),
    ],
    ids=["immutable and wrong", "left behind by the merge", "wrong type", "does not fit"],
)
def test_a_mistake_is_no_replacement(space, before, after, words):
    space.deploy(before)
    space.declare(after)
    audit = space.audit()
    assert verdicts(audit) == {"it": ("drifted", "unknown")}
    assert audit.replacements.empty
    assert words in warned(audit, "dry-run-rejected")[0]["message"]


def test_a_policy_that_pins_a_field_forces_one_and_a_freeze_does_not(space):
    space.deploy(config_map("pinned", a="1", b="1"), config_map("frozen", a="1"))
    space.policy(
        "configmaps", "oldObject == null || (object.metadata.name != 'frozen' && object.data.a == oldObject.data.a)"
    )
    space.declare(config_map("pinned", a="2", b="2"), config_map("frozen", a="2"))
    audit = space.audit()
    assert verdicts(audit) == {"pinned": ("drifted", "replace"), "frozen": ("drifted", "unknown")}
    assert triggers(audit) == {"data.a": "server"}


def test_a_service_does_not_stand_in_its_own_way(space):
    mine = service(type="NodePort", clusterIP="127.96.0.41", ports=[{"port": 80, "nodePort": 30041}])
    space.deploy(mine)
    space.declare(merged(mine, {"spec": {"clusterIP": "127.96.0.42"}}))
    assert space.audit().replacements["impact"].iloc[0].startswith("new-address")


def test_another_service_that_has_the_address_stands_in_the_way(space):
    mine = service(type="NodePort", clusterIP="127.96.0.44", ports=[{"port": 80, "nodePort": 30044}])
    space.provide(service("other", clusterIP="127.96.0.43"))
    space.deploy(mine)
    space.declare(merged(mine, {"spec": {"clusterIP": "127.96.0.43"}}))
    assert f"service/{space.name}/other holds" in warned(space.audit(), "dry-run-rejected")[0]["message"]


@pytest.fixture
def bound_claim(space):
    """A claim of 2Gi, under a quota that has no room for a second one."""
    space.provide(volume(csi=CSI, persistentVolumeReclaimPolicy="Delete"))
    space.deploy(claim())
    space.sh("kubectl create quota disk --hard=requests.storage=3Gi")
    space.wait("kubectl get quota disk -o json | grep 2Gi && kubectl get pvc it | grep Bound")


def test_a_claim_that_fills_its_quota_loses_data(space, bound_claim):
    space.declare(claim(storageClassName="other"))
    assert space.audit().replacements["impact"].iloc[0].startswith("data-loss: reclaim policy Delete erases")


def test_a_claim_that_outgrows_its_quota_is_rejected(space, bound_claim):
    space.declare(claim(size="4Gi", storageClassName="other"))
    assert "exceeded quota" in warned(space.audit(), "dry-run-rejected")[0]["message"]


def test_a_crd_counts_its_objects(space):
    gizmo = space.install({})
    space.provide(gizmo("a"), gizmo("b"))
    space.declare(crd(space.group, {}, scope="Cluster"))
    assert space.audit().replacements["impact"].iloc[0] == "data-loss: deleting the definition deletes its 2 objects."


@pytest.mark.parametrize(
    ("before", "path", "value", "word"),
    [
        (job(), "spec.completions", 2, "rerun"),
        (binding("RoleBinding"), "roleRef", {"name": "edit"}, "access-gap"),
        (SEALED, "data", {"a": "2"}, "brief-absence"),
        (volume(csi=CSI), "spec.volumeMode", "Block", "data-loss"),
        (
            workload(
                "StatefulSet",
                volumeClaimTemplates=[claim()],
                persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"},
            ),
            "spec.serviceName",
            "b",
            "data-loss",
        ),
    ],
)
def test_impact(space, before, path, value, word):
    space.deploy(before)
    space.declare(changed(before, path, value))
    assert space.audit().replacements["impact"].iloc[0].startswith(f"{word}: ")


def test_a_schema_rule_needs_a_value_on_both_sides(space):
    gizmo = space.install({"zone": {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]}})
    space.deploy(gizmo("moved", zone="a"), gizmo("set"))
    space.declare(gizmo("moved", zone="b"), gizmo("set", zone="b"))
    for compare, evidence in (("auto", "server"), ("local", "schema")):
        audit = space.audit(compare=compare)
        assert verdicts(audit) == {"moved": ("drifted", "replace"), "set": ("drifted", "update")}
        assert triggers(audit) == {"spec.zone": evidence}
        assert audit.replacements["impact"].iloc[0].startswith("unknown")


def test_without_the_right_to_create_the_catalog_decides(space):
    space.deploy(job())
    space.declare(job({"image": "app:2"}))
    assert triggers(space.audit(kubeconfig=space.allow("get,patch", "jobs"))) == {f"{MAIN}.image": "catalog"}


def test_a_dropped_field_in_an_atomic_list_is_drift_and_named(space):
    before = workload("StatefulSet", volumeClaimTemplates=[claim()])
    after = copy.deepcopy(before)
    del after["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"]
    space.deploy(before)
    space.declare(after)
    audit = space.audit()
    assert triggers(audit) == {"spec.volumeClaimTemplates[0].spec.storageClassName": "server"}
    assert list(audit.drift.index) == list(audit.replacements.index)


def test_a_removal_that_only_a_patch_would_make_is_tried_too(space):
    def objects(**data):
        return merged(config_map("sealed", **data), {"immutable": True}), config_map("open", **data)

    space.deploy(*objects(a="1", b="1"), how="kubectl apply -f")
    space.declare(*objects(a="1"))
    audit = space.audit()
    assert verdicts(audit) == {"sealed": ("drifted", "replace"), "open": ("drifted", "update")}
    assert triggers(audit) == {"data.b": "server"}
    assert "immutable" in space.sh("kubectl apply -f app.json", check=False).stderr
