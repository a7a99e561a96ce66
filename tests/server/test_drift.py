"""What counts as drift. Each story is told to a real server, and judged with its dry-run and without."""

import json
from dataclasses import dataclass, field

import pytest

import kdrift_nb as kd
from tests.harness import (
    APPLY,
    MAIN,
    POD,
    config_map,
    crd,
    drift,
    job,
    obj,
    row,
    service,
    template,
    verdicts,
    warned,
    workload,
)

CLIENT_SIDE = "kubectl apply -f"
CONTAINER = "/spec/template/spec/containers/0"
RBAC = "rbac.authorization.k8s.io/v1"
both_ways = pytest.mark.parametrize("compare", ["server", "local"])


def patch(target, body, flags=""):
    return (
        f"kubectl patch {target} --type={'json' if isinstance(body, list) else 'merge'} {flags} -p '{json.dumps(body)}'"
    )


def remove(target, pointer):
    return patch(target, [{"op": "remove", "path": pointer}])


def env(*names):
    return {"env": [{"name": name, "value": "1"} for name in names]}


def policy(**rule):
    return obj("NetworkPolicy", api="networking.k8s.io/v1", spec={"podSelector": {}, "ingress": [rule]})


@dataclass
class Story:
    deployed: dict
    then: str = ""
    drift: dict = field(default_factory=dict)  # Each path's change, manager and origin.
    action: str = "update"
    source: dict | None = None  # Where it has moved on.
    how: str = APPLY
    ignored: dict = field(default_factory=dict)


EMPTIES = workload(
    container={
        "args": [],
        "stdin": False,
        "imagePullPolicy": "",
        "livenessProbe": {"exec": {"command": ["x"]}, "timeoutSeconds": 0},
    },
    pod={"hostPID": False, "nodeSelector": {}, "affinity": None, "hostname": ""},
    minReadySeconds=0,
)
STORIES = {
    "an edited image": Story(
        workload(), "kubectl set image deploy/it main=app:2", {f"{MAIN}.image": ("changed", "kubectl-set", "cluster")}
    ),
    "empty values, applied on the server": Story(EMPTIES, action="none"),
    "empty values, applied by the client": Story(EMPTIES, action="none", how=CLIENT_SIDE),
    "quantities in other spellings": Story(
        workload(container={"resources": {"limits": {"cpu": 0.0001, "memory": "0.5Gi", "ephemeral-storage": 1e9}}}),
        action="none",
    ),
    "allocated service values": Story(
        service(type="NodePort", clusterIP="", ports=[{"port": 80, "nodePort": 0}]), action="none", how=CLIENT_SIDE
    ),
    "a null list key": Story(
        service(ports=[{"port": 80, "protocol": None}], sessionAffinityConfig={}), action="none", how=CLIENT_SIDE
    ),
    "subjects with and without a group": Story(
        obj(
            "RoleBinding",
            api=RBAC,
            roleRef={"kind": "Role", "name": "x"},
            subjects=[{"kind": "User", "name": "u"}, {"kind": "ServiceAccount", "name": "s", "apiGroup": ""}],
        ),
        action="none",
        how=CLIENT_SIDE,
    ),
    "tolerations that admission appends": Story(
        obj("Pod", spec=template(tolerations=[{"key": "a", "operator": "Exists"}])["spec"]),
        action="none",
        how=CLIENT_SIDE,
    ),
    "a job made by kubectl create": Story(job(), action="none", how="kubectl create -f"),
    "a removed false that the server would keep": Story(
        workload(container={"securityContext": {"allowPrivilegeEscalation": False, "runAsUser": 5}}),
        remove("deploy/it", f"{CONTAINER}/securityContext/allowPrivilegeEscalation"),
        {f"{MAIN}.securityContext.allowPrivilegeEscalation": ("missing", None, "cluster")},
        how=CLIENT_SIDE,
    ),
    "a dropped false that was switched on": Story(
        workload(pod={"hostPID": False}),
        """kubectl patch deploy/it -p '{"spec": {"template": {"spec": {"hostPID": true}}}}'""",
        {f"{POD}.hostPID": ("changed", "kubectl-patch", "cluster")},
    ),
    "a removed empty selector": Story(
        policy(**{"from": [{"namespaceSelector": {}, "podSelector": {}}]}),
        remove("networkpolicy/it", "/spec/ingress/0/from/0/namespaceSelector"),
        {"spec.ingress[0].from[0].namespaceSelector": ("missing", "kubectl-patch", "cluster")},
    ),
    "a removed empty text": Story(
        config_map(a="", b="1"), remove("cm/it", "/data/a"), {"data.a": ("missing", None, "unknown")}
    ),
    "an edit beside a default in an atomic list": Story(
        policy(ports=[{"port": 80}]),
        """kubectl patch networkpolicy/it --type=merge -p '{"spec": {"ingress": [{"ports": [{"port": 81}]}]}}'""",
        {"spec.ingress[0].ports[0].port": ("changed", "kubectl-patch", "cluster")},
    ),
    "a label added by hand": Story(
        workload(), "kubectl label deploy/it x=y", {"metadata.labels.x": ("extra", "kubectl-label", "cluster")}, "none"
    ),
    "a label added in k9s": Story(
        workload(),
        "kubectl label deploy/it x=y --field-manager=k9s",
        {"metadata.labels.x": ("extra", "k9s", "cluster")},
        "none",
    ),
    "a label added by a controller": Story(
        workload(),
        "kubectl label deploy/it x=y --field-manager=mesh",
        action="none",
        ignored={"metadata.labels.x": "controller"},
    ),
    "a declared field changed by a controller": Story(
        workload(),
        "kubectl set image deploy/it main=app:2 --field-manager=bot",
        {f"{MAIN}.image": ("changed", "bot", "cluster")},
    ),
    "an argument appended by a controller": Story(
        workload(container={"args": ["a"]}),
        patch("deploy/it", [{"op": "add", "path": f"{CONTAINER}/args/-", "value": "b"}], "--field-manager=bot"),
        {f"{MAIN}.args[1]": ("extra", "bot", "cluster")},
    ),
    "scaled by hand": Story(
        workload(replicas=2),
        "kubectl scale deploy/it --replicas=3",
        {"spec.replicas": ("changed", "kubectl", "cluster")},
    ),
    "scaled to zero, which nobody holds": Story(
        workload(replicas=2), "kubectl scale deploy/it --replicas=0", {"spec.replicas": ("changed", None, "unknown")}
    ),
    "scaled by an autoscaler": Story(
        workload(replicas=2),
        patch("deploy/it", {"spec": {"replicas": 4}}, "--subresource=scale --field-manager=keda"),
        ignored={"spec.replicas": "subresource"},
    ),
    "restarted": Story(
        workload(),
        "kubectl rollout restart deploy/it",
        action="none",
        ignored={'spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]': "bookkeeping"},
    ),
    "a declared instance label changed by hand": Story(
        obj("ServiceAccount", metadata={"labels": {"app.kubernetes.io/instance": "a", "b": "b"}}),
        "kubectl label sa/it --overwrite app.kubernetes.io/instance=c",
        {'metadata.labels["app.kubernetes.io/instance"]': ("changed", "kubectl-label", "cluster")},
    ),
    "variables in another order": Story(
        workload(container=env("A", "B")),
        patch("deploy/it", [{"op": "move", "from": f"{CONTAINER}/env/1", "path": f"{CONTAINER}/env/0"}]),
        {f"{MAIN}.env": ("changed", None, "unknown")},
    ),
    "the source changed and dropped keys": Story(
        config_map(a="1", b="1"),
        "",
        {"data.a": ("changed", "ci", "source"), "data.b": ("extra", "ci", "source")},
        source=config_map(a="2"),
    ),
    "the source dropped every key": Story(
        config_map(a="1"), "", {"data.a": ("extra", "ci", "source")}, source=config_map()
    ),
    "the source dropped a key after a client-side apply": Story(
        config_map(a="1", b="1"),
        "",
        {"data.b": ("extra", "kubectl-client-side-apply", "source")},
        source=config_map(a="1"),
        how=CLIENT_SIDE,
    ),
    "the source dropped a default": Story(workload(replicas=1), action="none", source=workload()),
    "another tool took over from kubectl": Story(workload(), f"{APPLY} app.json", action="none", how=CLIENT_SIDE),
    "a controller applied a key of its own": Story(
        config_map(a="1"),
        f'sed \'s/"a"/"b"/\' app.json | {APPLY} - --field-manager=agent',
        action="none",
        how="kubectl create -f",
        ignored={"data.b": "controller"},
    ),
    "a key left behind in a Secret": Story(
        obj("Secret", stringData={"a": "one", "b": "two"}),
        "",
        {"data.b": ("extra", None, "unknown")},
        "none",
        obj("Secret", stringData={"a": "one"}),
    ),
    "being deleted": Story(
        obj("ConfigMap", metadata={"finalizers": ["test.example/hold"]}),
        "kubectl delete cm/it --wait=false",
        {"metadata.deletionTimestamp": ("extra", None, "cluster")},
        "none",
    ),
    "deleted": Story(config_map(), "kubectl delete cm/it", {".": ("missing", None, "unknown")}, "create"),
}


@pytest.mark.parametrize("story", STORIES.values(), ids=STORIES)
def test_story(space, story):
    space.deploy(story.deployed, how=story.how)
    space.sh(story.then)
    space.declare(story.source or story.deployed)
    for compare in ("server", "local"):
        audit = space.audit(compare=compare)
        assert drift(audit, "change", "manager", "origin") == story.drift, compare
        assert audit.resources[["action", "basis"]].values.tolist() == [[story.action, compare]]
        assert {path: row(audit, path)["ignored_as"] for path in story.ignored} == story.ignored
        assert audit.warnings.empty


@both_ways
def test_a_missing_element_is_drift_at_each_of_its_fields(space, compare):
    space.deploy(workload(container=env("A", "B", "C")))
    space.sh("kubectl set env deploy/it B-")
    found = drift(space.audit(compare=compare), "change", "declared", "live")
    assert found == {
        f'{MAIN}.env[name="B"].name': ("missing", "B", None),
        f'{MAIN}.env[name="B"].value': ("missing", '"1"', None),
    }


@both_ways
def test_the_control_plane_may_fill_a_declared_list(space, compare):
    selector = {"clusterRoleSelectors": [{"matchLabels": {"into": space.name}}]}
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    space.provide(obj("ClusterRole", "$NS-part", RBAC, metadata={"labels": {"into": space.name}}, rules=rules))
    space.deploy(obj("ClusterRole", "$NS", RBAC, aggregationRule=selector, rules=[]))
    space.wait("kubectl get clusterrole $NS -o json | grep pods")
    audit = space.audit(compare=compare)
    audit.check()
    assert row(audit, "rules[0].verbs[0]")["ignored_as"] == "controller"


@both_ways
def test_lists_and_spellings_of_a_custom_resource(space, compare):
    item = {
        "type": "object",
        "required": ["id"],
        "properties": {
            "id": {"type": "integer"},
            "zone": {"type": "string", "default": "a"},
            "on": {"type": "boolean"},
        },
    }
    gizmo = space.install(
        {
            "parts": {
                "type": "array",
                "items": item,
                "x-kubernetes-list-type": "map",
                "x-kubernetes-list-map-keys": ["zone", "id"],
            },
            "tags": {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"},
            "every": {"type": "string"},
            "size": {"x-kubernetes-int-or-string": True},
            "port": {"x-kubernetes-int-or-string": True},
        }
    )
    space.deploy(gizmo(parts=[{"id": 1, "on": False}], tags=["x"], every="90m", size="1Gi", port=80))
    edits = {"parts": [{"id": 1}], "tags": ["y", "x"], "every": "1h30m0s", "size": "1024Mi", "port": "80"}
    space.patch("-f app.json", {"spec": edits})
    assert drift(space.audit(compare=compare), "change") == {
        'spec.parts[id=1,zone="a"].on': "missing",
        'spec.tags[="y"]': "extra",
        "spec.port": "changed",
    }


@both_ways
def test_free_form_fields_are_updates_and_only_a_new_type_warns(space, compare):
    gizmo = space.install({"free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}})
    space.deploy(gizmo(free={"flag": 1, "ratio": 1, "list": [], "shape": "round"}))
    space.declare(gizmo(free={"flag": True, "ratio": 1.5, "list": ["a"], "shape": {"sides": 4}, "new": 1}))
    audit = space.audit(compare=compare)
    assert verdicts(audit) == {"it": ("drifted", "update")}
    assert len(audit.drift) == 5
    assert audit.warnings[["path", "code"]].values.tolist() == [
        ["spec.free.flag", "type-changed"],
        ["spec.free.shape", "type-changed"],
    ]


def test_a_repeated_key_makes_the_list_positional(space):
    space.deploy(workload(container=env("A", "B", "A")), how=CLIENT_SIDE)
    space.patch("deploy/it", [{"op": "replace", "path": f"{CONTAINER}/env/1/value", "value": "2"}])
    audit = space.audit()
    assert drift(audit, "manager") == {f"{MAIN}.env[1].value": "kubectl-patch"}
    assert audit.replacements.empty


def test_unknown_fields_warn_and_the_rest_is_dry_run(space):
    space.deploy(workload())
    space.declare(workload(container={"imag": "x"}, replica=2))
    audit = space.audit(compare="server")
    audit.check()
    assert [warning["path"] for warning in warned(audit, "unknown-field")] == ["spec.replica", f"{MAIN}.imag"]


def test_absent_and_unreadable_objects(space):
    space.deploy(config_map("fine"))
    later = obj("ConfigMap", "later", metadata={"namespace": "not-yet"})
    unnamed = {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "run-"}}
    space.declare(
        config_map("fine"),
        later,
        unnamed,
        job(ttlSecondsAfterFinished=5),
        obj("Gizmo", "custom", f"{space.group}/v1"),
        crd(space.group, {}, scope="Cluster"),
        obj("CronJob", "old", "batch/v1beta1"),
        obj("Configmap", "typo"),
        config_map("a/b"),
    )
    audit = space.audit()
    assert {name: status for name, (status, _) in verdicts(audit).items()} == {
        "fine": "in-sync",
        "later": "missing",
        "custom": "missing",
        f"gizmos.{space.group}": "missing",
        "it": "untracked",
        "run-": "error",
        "old": "error",
        "typo": "error",
        "a/b": "error",
    }
    assert f"gizmo.{space.group}/custom" in audit.resources.index
    assert "It serves batch/v1/CronJob" in audit.resources.loc[f"cronjob.batch/{space.name}/old", "error"]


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


def test_disabled_resources_are_listed_and_not_read(space):
    space.deploy(config_map())
    audit = kd.collect(kd.manifests("app.json", enable_resources=False)).audit()
    assert list(audit.resources["status"]) == ["untracked"]
    assert not [line for line in space.requests() if "configmaps" in line]
    with pytest.raises(kd.DriftError, match="Nothing was compared"):
        audit.check()


def test_people_and_subresources_rules(space):
    space.deploy(workload(replicas=1))
    space.sh("kubectl scale deploy/it --replicas=2; kubectl label deploy/it x=y --field-manager=my-script")
    snapshot = space.audit().snapshot
    assert list(drift(snapshot.audit())) == ["spec.replicas"]
    assert list(drift(snapshot.audit(kd.Rules(people=["my-*"], subresources="all")))) == ["metadata.labels.x"]
