"""What matters in a change: its summary, and `restarts` and `permissions` against a real control plane."""

import json
from itertools import product

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from tests.harness import config_map, merged, obj, records, workload

RBAC = "rbac.authorization.k8s.io/v1"
LONG_NAME = f"registry.example/{'team/' * 20}web"


def role(*rules, name="it", kind="Role"):
    return obj(
        kind,
        name,
        RBAC,
        rules=[dict(zip(("verbs", "apiGroups", "resources", "resourceNames"), rule, strict=False)) for rule in rules],
    )


def binding(*users, to="it", kind="Role"):
    subjects = [{"kind": "User", "name": user} for user in users]
    return obj("RoleBinding", to, RBAC, subjects=subjects, roleRef={"kind": kind, "name": to, "apiGroup": RBAC[:-3]})


def definition(words, **more):
    fields = {f"f{number}": {"type": "string", "description": f"{words} {number}"} for number in range(600)}
    spec = {"type": "object", "properties": fields | more}
    versions = [
        {
            "name": "v1",
            "served": True,
            "storage": True,
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
        }
    ]
    spec = {
        "group": "$NS.test.example",
        "scope": "Namespaced",
        "names": {"kind": "Bell", "plural": "bells"},
        "versions": versions,
    }
    return obj("CustomResourceDefinition", "bells.$NS.test.example", "apiextensions.k8s.io/v1", spec=spec)


def with_container(body, **fields):
    body["spec"]["template"]["spec"]["containers"][0].update(fields)
    return body


def chart(space, version, *objects):
    labels = {"metadata": {"labels": {"helm.sh/chart": f"yard-{version}", "app.kubernetes.io/version": version}}}
    space.chart("chart", [merged(body, labels) for body in objects])
    space.write("chart/Chart.yaml", [{"apiVersion": "v2", "name": "yard", "version": version}])


def test_an_upgrade_that_is_mostly_cosmetic_reads_in_a_page(space, capsys):
    def release(version, limit, verbs, **fields):
        web = with_container(workload(), image=f"{LONG_NAME}:{version}", resources={"limits": {"memory": limit}})
        others = [config_map(f"c{number}", a="b") for number in range(80)]
        chart(
            space,
            version,
            web,
            role([verbs, [""], ["secrets"]]),
            binding("deploy"),
            definition(version, **fields),
            *others,
        )

    release("1.0.0", "1Gi", ["get"], old={"type": "string"}, description={"type": "integer", "maximum": 9})
    space.sh("helm install yard chart")
    release("1.1.0", "2Gi", ["get", "list"], fresh={"type": "string"}, description={"type": "integer", "maximum": 5})
    assert main(["audit", "--helm", "yard", "--chart", "chart", "--save", "up.kdrift"]) == 1
    lines = capsys.readouterr().out.splitlines()
    head = "\n".join(lines[:40])
    assert len(lines) <= 60
    for words in ("(yard-1.0.0 -> yard-1.1.0)", "web:1.1.0", "1Gi -> 2Gi", "list on secrets, for User deploy"):
        assert words in head
    for words in ("adds v1 spec.fresh", "removes v1 spec.old", "tightens v1 spec.description", "768 cosmetic changes"):
        assert words in "\n".join(lines)
    audit = kd.load("up.kdrift").audit()
    for report in (audit.to_markdown(), audit.to_html()):
        assert ("list on secrets" in report, "f599" in report) == (True, False)
    assert "f599.description" in audit.to_text(all_rows=True)
    [row] = records(audit.applications)
    assert (row["chart_live"], row["chart"], row["update"], row["restarts"]) == ("yard-1.0.0", "yard-1.1.0", 84, 1)
    assert audit.containers["memory_limit"].tolist() == [2**31, 2**30]
    assert [audit.exit_code(fail_on=word) for word in ("restart", "security", "delete")] == [1, 1, 0]


def test_a_new_object_shows_what_is_in_it_and_a_variable_is_one_line(space):
    chart(space, "1.0.0", workload())
    space.sh("helm install yard chart")
    env = [{"name": "MODE", "value": "fast"}, {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]
    secret = obj("Secret", "s", stringData={"k": "plum-kettle-7741"})
    agent = with_container(workload(name="agent"), image="agent:7", securityContext={"privileged": True})
    chart(
        space,
        "1.0.0",
        with_container(workload(), env=env),
        secret,
        agent,
        binding("deploy", to="admin", kind="ClusterRole"),
    )
    audit = kd.collect(kd.helm("yard", chart="chart")).audit()
    text = audit.to_text()
    assert (text.count("MODE"), text.count('"KEY"'), text.count(": new, action create"), "missing" in text) == (
        1,
        1,
        3,
        False,
    )
    assert "clusterrole/admin: all its rights, for User deploy in" in text
    for report in (text, audit.to_text(all_rows=True), audit.to_markdown(), audit.to_html(), audit.report()):
        assert ("agent:7" in report, "plum-kettle" in report) == (True, False)
    assert audit.drift.query("name == 'agent'")["topic"].item() == "security"


IMAGE = {"template": {"spec": {"containers": [{"name": "main", "image": "app:2"}]}}}
NOTE = {"template": {"metadata": {"annotations": {"checksum": "2"}}}}
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
CHANGES = [
    *(("Deployment", {}, change) for change in (IMAGE, NOTE, {"replicas": 2}, {"minReadySeconds": 1})),
    ("Deployment", {}, IMAGE | {"paused": True}),
    ("Deployment", {"replicas": 0}, IMAGE),
    *(("StatefulSet", first, change) for first in ({}, ON_DELETE) for change in (IMAGE, {"replicas": 2})),
    ("StatefulSet", {"updateStrategy": {"rollingUpdate": {"partition": 1}}}, NOTE),
    *(("DaemonSet", first, change) for first in ({}, ON_DELETE) for change in (NOTE, {"minReadySeconds": 1})),
]


def test_restarts_is_what_the_controllers_do(space):
    """There is no kubelet. The Pods stay pending, so the test says that they are ready, and that they have ended."""

    def objects(is_changed):
        for number, (kind, first, change) in enumerate(CHANGES):
            labels = {"case": f"c{number}"}
            pod = {"containers": [{"name": "main", "image": "app:1"}], "tolerations": [{"operator": "Exists"}]}
            pod |= {"terminationGracePeriodSeconds": 0, "nodeSelector": {"test": space.name}}
            spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
            spec |= first | ({} if kind == "DaemonSet" else {"replicas": first.get("replicas", 1)})
            yield obj(kind, f"c{number}", "apps/v1", spec=merged(spec, change if is_changed else {}))

    def ready_pods():
        url = f"/api/v1/namespaces/{space.name}/pods"
        status = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
        pods = space.sandbox.request("GET", url)["items"]
        for name in (pod["metadata"]["name"] for pod in pods if pod["status"]["phase"] == "Pending"):
            space.sandbox.request("PATCH", f"{url}/{name}/status", status, "application/merge-patch+json")
        return {pod["metadata"]["uid"]: pod["metadata"]["labels"]["case"] for pod in pods}

    def settled(is_done):
        for _ in range(60):
            if is_done(pods := ready_pods()):
                break
            space.sh("sleep 0.5")
        space.sh("sleep 1")
        return ready_pods() if is_done(pods) else {}

    space.provide(obj("Node", space.name, metadata={"labels": {"test": space.name}}))
    try:
        space.deploy(*objects(False))
        before = settled(lambda pods: len(pods) == len(CHANGES) - 1)
        space.declare(*objects(True))
        said = set(space.audit().resources.query("restarts")["name"])
        space.deploy(*objects(True))
        after = settled(lambda pods: said <= {case for uid, case in before.items() if uid not in pods})
    finally:
        space.sh(f"kubectl delete deployments,statefulsets,daemonsets --all; kubectl delete node {space.name}")
    assert said == {case for uid, case in before.items() if uid not in after} == {"c0", "c1", "c6", "c11"}


def test_permissions_are_what_the_authorizer_says(space):
    first = [role([["*"], [""], ["configmaps"]], [["get"], [""], ["secrets"], ["a"]]), binding("stays", "leaves")]
    second = [
        role([["get"], [""], ["configmaps"]], [["get"], [""], ["secrets"], ["a", "b"]]),
        binding("stays", "joins"),
    ]
    dropped = [role([["get"], ["apps"], ["*"]], name="old"), binding("stays", to="old")]
    questions = list(
        product(
            ("stays", "leaves", "joins"),
            ("get", "delete"),
            ("configmaps/", "secrets/a", "secrets/b", "deployments.apps/"),
        )
    )

    def allowed():
        space.sh("sleep 1")
        script = "".join(
            f"kubectl auth can-i {verb} {what.rstrip('/')} --as={user} || true\n" for user, verb, what in questions
        )
        return {one for one, answer in zip(questions, space.sh(script).split(), strict=True) if answer == "yes"}

    def covered(rows):
        return {
            (user, verb, what)
            for (user, verb, what), row in product(questions, records(rows))
            if f"User {user}" in (row["subjects"] or "")
            and row["verb"] in ("*", verb)
            and row["api_group"] == what.partition("/")[0].partition(".")[2]
            and row["api_resource"] in ("*", what.partition("/")[0].partition(".")[0])
            and (not row["names"] or what.partition("/")[2] in row["names"].split(", "))
        }

    chart(space, "1.0.0", *first, *dropped)
    space.sh("helm install yard chart")
    before = allowed()
    chart(space, "1.0.0", *second)
    audit = kd.collect(kd.helm("yard", chart="chart")).audit()
    space.sh("helm upgrade yard chart")
    after, by_change = allowed(), {change: covered(rows) for change, rows in audit.permissions.groupby("change")}
    assert by_change["gained"] == after - before != set()
    assert by_change["same"] == after & before
    assert by_change["lost"] - by_change["same"] == before - after
    assert len(json.loads(audit.to_json())["permissions"]) == len(audit.permissions)


@pytest.mark.parametrize(("field", "restarts"), [("template", True), ("jobTemplate", False)])
def test_a_pod_template_inside_a_custom_resource(space, field, restarts):
    def bell(image):
        pod = {"spec": {"containers": [{"name": "main", "image": image}]}}
        return obj("Bell", "it", "$NS.test.example/v1", spec={field: pod})

    space.provide(definition("", **{field: {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}))
    space.wait("kubectl get bells.$NS.test.example")
    space.deploy(bell("app:1"))
    space.declare(bell("app:2"))
    audit = space.audit()
    assert (audit.drift["topic"].item(), audit.resources["restarts"].item()) == ("image", restarts)
    assert audit.containers["image"].tolist() == ["app:2", "app:1"]
