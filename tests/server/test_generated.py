"""Seeded random objects and edits, on a real server."""

import copy
import random

import pytest

import kdrift_nb as kd
from tests.harness import APPLY, config_map, obj, records, service, workload

WAYS = [APPLY, "kubectl apply -f", "kubectl create -f"]
COUNT = 8


def some(rng, **options):
    """A few of the fields, each with one of its values."""
    return {key: copy.deepcopy(rng.choice(values)) for key, values in options.items() if rng.random() < 0.5}


def generated(rng, name):
    labels = some(rng, a=["", "x"], **{"example.com/b": ["y", "z"]})
    variables = [{"name": name, **some(rng, value=["", "1", "on"])} for name in "ABC" if rng.random() < 0.7]
    field = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    container = some(
        rng,
        image=["app:1", "app:2"],
        args=[[], ["a"], ["a", "", "b"]],
        env=[variables, [field, *variables]],
        tty=[False, True],
        ports=[[{"containerPort": 53}], [{"containerPort": 53, "protocol": "UDP"}, {"containerPort": 54, "name": "b"}]],
        resources=[{}, {"limits": some(rng, cpu=[1, "0.25", "1500m"], memory=["0.5Gi", 1e9])}],
        securityContext=[some(rng, privileged=[False], runAsUser=[0, 7], readOnlyRootFilesystem=[False, True])],
        readinessProbe=[{"httpGet": {"port": 53}, **some(rng, periodSeconds=[0, 10, 3], initialDelaySeconds=[0, 2])}],
    )
    pod = some(
        rng,
        hostIPC=[False, True],
        automountServiceAccountToken=[False, True],
        nodeSelector=[{}, {"a": "b"}, {"a": "c", "d": "e"}],
        tolerations=[[], [{"operator": "Exists"}], [{"key": "a", "value": "b"}, {"key": "c", "operator": "Exists"}]],
        volumes=[[{"name": "v", "emptyDir": {}}], [{"name": "w", "configMap": {"name": "c"}}]],
        terminationGracePeriodSeconds=[0, 30, 5],
    )
    peers = [[{"podSelector": {}}], [{"namespaceSelector": {}, "podSelector": {"matchLabels": {"a": "b"}}}]]
    rules = [
        some(rng, ports=[[{"port": 80}], [{"port": 81}, {"port": "dns", "protocol": "UDP"}]], **{"from": peers})
        for _ in range(rng.randint(0, 2))
    ]
    found = [
        workload(
            name=name,
            container=container,
            pod=pod,
            **some(rng, minReadySeconds=[0, 5], revisionHistoryLimit=[0, 10, 2]),
            paused=True,
            replicas=0,
        ),
        service(
            name,
            **some(
                rng,
                ports=[
                    [{"port": 80, "targetPort": 8080}],
                    [{"port": 80, "name": "a", "targetPort": 80}, {"port": 81, "name": "b"}],
                ],
                selector=[{"app": "x", "b": "c"}],
                publishNotReadyAddresses=[False, True],
            ),
        ),
        config_map(name, fixed="1", **some(rng, a=["", "1", "two\nlines "], **{"b.conf": ["x", "y"]})),
        obj(
            "NetworkPolicy",
            name,
            "networking.k8s.io/v1",
            spec={"podSelector": {}, "policyTypes": ["Ingress"], "ingress": rules},
        ),
    ]
    for body in found:
        body["metadata"]["labels"] = labels | {"fixed": "1"}
    return found


def many(rng):
    return [body for n in range(COUNT) for body in generated(rng, f"o{n}")]


def summary(audit):
    """The verdicts, and the drift in declared fields. Only a dry-run knows all the defaults of the rest."""
    assert set(audit.warnings["code"]) <= {"not-reverted"}, records(audit.warnings)
    rows = {
        (row["resource"], row["path"], row["change"]) for row in records(audit.drift) if row["declared"] is not None
    }
    return audit.resources["status"].to_dict(), rows


def edit_by_hand(space, objects):
    """A merge patch of another generated object changes, adds and removes at random."""
    for body in objects:
        group = "api/v1" if body["apiVersion"] == "v1" else f"apis/{body['apiVersion']}"
        plural = body["kind"].lower().replace("policy", "policie") + "s"
        url = f"/{group}/namespaces/{space.name}/{plural}/{body['metadata']['name']}?fieldManager=kubectl-edit"
        space.sandbox.request("PATCH", url, body, "application/merge-patch+json")


@pytest.mark.parametrize(("seed", "how"), list(enumerate(WAYS * 2)))
def test_an_object_just_applied_has_no_drift(space, seed, how):
    space.deploy(*many(random.Random(seed)), how=how)
    for compare in ("server", "local"):
        audit = space.audit(compare=compare)
        assert records(audit.drift) == []
        assert set(audit.resources["action"]) == {"none"}


@pytest.mark.parametrize(("seed", "how"), list(enumerate(WAYS * 2)))
def test_the_local_comparison_agrees_with_the_server_on_edits(space, seed, how):
    rng = random.Random(seed)
    space.deploy(*many(rng), how=how)
    edit_by_hand(space, rng.sample(many(rng), 3 * COUNT))
    by_server = space.audit(compare="server")
    assert len(by_server.drift) > COUNT
    (statuses, rows), (local_statuses, local_rows) = summary(by_server), summary(space.audit(compare="local"))
    assert local_rows == rows
    assert local_statuses == statuses


@pytest.mark.parametrize(("seed", "how"), list(enumerate(WAYS[:2] * 2)))
def test_the_local_comparison_agrees_with_the_server_on_a_new_source(space, seed, how):
    rng = random.Random(seed)
    space.deploy(*many(rng), how=how)
    space.declare(*many(rng))
    assert summary(space.audit(compare="local"))[1] == summary(space.audit(compare="server"))[1]


@pytest.mark.parametrize(("seed", "how"), list(enumerate(WAYS[:2])))
def test_the_revert_script_undoes_generated_edits(space, seed, how):
    rng = random.Random(seed)
    space.deploy(*many(rng), how=how)
    edit_by_hand(space, many(rng))
    space.write("revert.sh", space.audit().revert_script())
    space.sh("bash revert.sh")
    assert records(space.audit().drift) == []
    space.sh(f"{how} app.json")


@pytest.mark.parametrize("seed", range(2))
def test_suggested_rules_quiet_exactly_the_chosen_rows(space, seed):
    rng = random.Random(seed)
    variables = [{"name": "A", "value": "1"}, {"name": "B", "value": "1"}]
    odd = obj("Role", "a*[b]", "rbac.authorization.k8s.io/v1")
    space.deploy(
        *many(rng),
        workload(container={"env": variables}),
        config_map("gone"),
        odd,
        obj("Role", "ab", odd["apiVersion"]),
    )
    edit_by_hand(space, [*many(rng), workload(container={"env": [{"name": "B", "value": "2"}, variables[0]]})])
    space.sh("kubectl delete cm gone; kubectl label role --all y=n --field-manager='kubectl-[x]'")
    audit = space.audit()
    keys = list(audit.drift.index)
    order = [key for key in keys if key[1].endswith(".env")]
    assert order
    for chosen in [
        keys,
        order,
        keys[-1:],
        keys[-2:-1],
        *(rng.sample(keys, rng.randint(0, len(keys))) for _ in range(15)),
    ]:
        rules = audit.suggest_rules(audit.drift.loc[chosen])
        rules.to_file("rules.yaml")
        assert kd.Rules.from_file("rules.yaml") == rules
        after = audit.snapshot.audit(kd.Rules.from_file("rules.yaml"))
        assert set(after.drift.index) == set(keys) - set(chosen)
        assert (after.fields["ignored_as"] == "rule").sum() == len(chosen)
        assert set(after.warnings["code"]) <= {"not-reverted"}
