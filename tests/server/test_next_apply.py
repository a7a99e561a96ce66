"""What the real deployer would do, where that takes more than one object or one story."""

import pytest

import kdrift_nb as kd
from kdrift_nb.sandbox.tools import fetch
from tests.harness import (
    CLIENT_SIDE,
    MAIN,
    config_map,
    crd,
    drift,
    job,
    merged,
    obj,
    service,
    template,
    verdicts,
    warned,
    workload,
)

both_ways = pytest.mark.parametrize("compare", ["server", "local"])
WITH_IMPLIED_DEFAULTS = [
    workload(
        name="pods",
        container={"image": "host:5000/app", "livenessProbe": {"grpc": {"port": 1}}},
        pod={
            "serviceAccountName": "a",
            "volumes": [{"name": "v", "hostPath": {"path": "/v"}}],
            "initContainers": [{"name": "i", "image": f"app@sha256:{'0' * 64}"}],
        },
    ),
    workload("DaemonSet", pod={"serviceAccount": "a"}),
    workload("StatefulSet"),
    obj(
        "Pod",
        spec=template({"resources": {"limits": {"cpu": 1}}, "ports": [{"containerPort": 1}]}, hostNetwork=True)["spec"],
    ),
    obj("ReplicationController", spec={"template": template()}),
    job(),
    merged(job(completionMode="Indexed", completions=2, backoffLimitPerIndex=1), {"metadata": {"name": "indexed"}}),
    obj("CronJob", api="batch/v1", spec={"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job()["spec"]}}),
    obj(
        "HorizontalPodAutoscaler",
        api="autoscaling/v2",
        spec={
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"},
            "maxReplicas": 2,
            "behavior": {},
        },
    ),
    service(type="LoadBalancer", sessionAffinity="ClientIP"),
    obj("NetworkPolicy", api="networking.k8s.io/v1", spec={"podSelector": {}, "egress": [{}]}),
    obj("LimitRange", spec={"limits": [{"type": "PersistentVolumeClaim", "max": {"storage": "1Gi"}}]}),
    crd("$NS.test.example", {}),
]


def role(*resources):
    rules = [{"apiGroups": [resource], "resources": [resource], "verbs": [resource]} for resource in resources]
    return obj("Role", api="rbac.authorization.k8s.io/v1", rules=rules)


@both_ways
def test_implied_defaults_are_no_drift_and_cost_no_request(space, compare):
    space.deploy(*WITH_IMPLIED_DEFAULTS, how=CLIENT_SIDE)
    audit = space.audit(compare=compare)
    assert drift(audit) == {}
    assert [line for line in space.requests() if line.startswith("create ") and "dryRun" in line] == []


def test_the_server_tells_a_default_that_no_table_has(space, monkeypatch):
    monkeypatch.setattr("kdrift_nb.analysis.defaults.implied_default", lambda *_: None)
    space.deploy(workload(), how=CLIENT_SIDE)
    assert (list(drift(space.audit(compare="local"))), drift(space.audit())) == ([f"{MAIN}.imagePullPolicy"], {})


def test_an_untouched_object_costs_one_dry_run(space):
    space.deploy(workload(), service(), obj("Secret", stringData={"k": "v"}), how=CLIENT_SIDE)
    space.audit().check()
    assert sum("dryRun=All" in line for line in space.requests()) == 3


def test_a_last_applied_that_grows_too_large_is_foretold(space):
    space.deploy(config_map(a="1"), how=CLIENT_SIDE)
    space.declare(config_map(a="x" * 300_000))
    assert "Too long" in warned(space.audit(), "dry-run-rejected")[0]["message"]
    assert "Too long" in space.sh(f"{CLIENT_SIDE} app.json", check=False).stderr


def test_a_policy_cannot_refuse_an_apply_that_sends_nothing(space):
    space.deploy(service(), how=CLIENT_SIDE)
    space.policy("services", "object.kind != 'Service'")
    space.sh(f"{CLIENT_SIDE} app.json")
    assert verdicts(space.audit()) == {"it": ("in-sync", "none")}


def test_a_missing_object_that_only_a_create_takes_gets_no_warning(space):
    space.declare(workload(container={"env": [{"name": "A"}, {"name": "A"}]}))
    assert space.audit().warnings.empty


@pytest.mark.parametrize("annotation", ["argocd.argoproj.io/hook", "helm.sh/hook"])
def test_an_absent_hook_is_untracked(space, annotation):
    space.declare(merged(job(), {"metadata": {"annotations": {annotation: "test"}}}))
    assert verdicts(space.audit()) == {"it": ("untracked", "create")}


@both_ways
def test_helm_3_undoes_an_edit_to_a_crd_as_the_audit_says(space, compare):
    helm3 = fetch("kubernetes-helm 3.19.*") / "bin/helm"
    space.chart("chart", [crd(space.group, {}, names={"kind": "Gizmo", "plural": "gizmos", "shortNames": ["a"]})])
    space.sh(f"{helm3} install app ./chart")
    space.patch(f"crd/gizmos.{space.group}", {"spec": {"names": {"shortNames": ["b"]}}})
    action = kd.collect(kd.helm("app"), compare=compare).audit().resources["action"].item()
    space.sh(f"{helm3} upgrade app ./chart")
    assert (action, kd.collect(kd.helm("app")).audit().status) == ("update", "in-sync")


def test_one_cause_gives_one_warning(space):
    space.chart("chart", [config_map(a="1", b="1", c="1")])
    space.sh("helm install app ./chart")
    space.patch("cm/it", {"data": {"a": "2", "b": "2"}})
    [warning] = warned(kd.collect(kd.helm("app")).audit(), "apply-conflict")
    assert (warning["path"], warning["message"].endswith("The same goes for data.b.")) == ("data.a", True)


def test_a_release_that_is_stored_in_another_namespace(space):
    space.chart("chart", [config_map(a="1")])
    space.sh("""
        helm install app ./chart; kubectl create namespace $NS-store
        kubectl get secret -l owner=helm -o json | sed "s/: \\"$NS\\"/: \\"$NS-store\\"/" | kubectl create -f -""")
    assert kd.collect(kd.helm("app", f"{space.name}-store")).audit().status == "in-sync"


@pytest.fixture
def shifted(space):
    """One rule was put first by hand, and one was taken out."""
    space.deploy(role("a", "b", "c", "d", "e", "f"))
    space.patch("role/it", {"rules": role("z", "a", "b", "c", "e", "f")["rules"]})
    return space


@both_ways
def test_aligned_rows_are_reverted(shifted, compare):
    shifted.write("revert.sh", shifted.audit(compare=compare).revert_script())
    shifted.sh("bash revert.sh")
    assert drift(shifted.audit()) == {}


def test_one_aligned_row_is_reverted_alone(shifted):
    audit = shifted.audit()
    shifted.write("revert.sh", audit.revert_script(audit.select(path="rules[3]")))
    shifted.sh("bash revert.sh")
    assert {path.partition(".")[0] for path in drift(shifted.audit())} == {"rules[+0]"}


@pytest.mark.parametrize(("accepted", "left"), [("rules[+0]", "rules[3]"), ("rules[3]", "rules[+0]")])
def test_a_rule_accepts_one_aligned_element(shifted, accepted, left):
    audit = shifted.audit()
    after = audit.snapshot.audit(audit.suggest_rules(audit.select(path=accepted)))
    assert {path.partition(".")[0] for path in drift(after)} == {left}


@pytest.mark.parametrize("tool", ["terraform", "argocd", "flux"])
def test_an_export_says_that_it_cannot_name_an_element_that_only_live_has(shifted, tool):
    assert "Not exported: rules[+0]" in shifted.audit(kd.Rules(["rules[+0]"])).export_rules(tool)


def test_a_secret_in_a_shifted_list_makes_no_other_difference(space):
    space.deploy(
        workload(container={"args": ["a", "b", "--token=hush-hush-hush", "c"]}), config_map(k="hush-hush-hush")
    )
    space.patch("deploy/it", [{"op": "remove", "path": "/spec/template/spec/containers/0/args/0"}])
    assert drift(space.audit(sensitive_fields=["data.k"]), "declared") == {f"{MAIN}.args[0]": "a"}
