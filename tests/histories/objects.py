"""Random objects. Each kind is a table of optional parts, so that a new version can change a few of them."""

import base64
import copy

from tests.harness import config_map, job, obj, service, workload

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
PART = {"type": "object", "required": ["id"], "properties": {"id": TEXT, "size": NUMBER | {"default": 3}, "note": TEXT}}
GIZMO_PROPERTIES = {
    "mode": TEXT,
    "level": NUMBER | {"default": 1},
    "keyed": {"type": "array", "items": PART, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]},
    "plain": {"type": "array", "items": PART},
    "tags": {"type": "array", "items": TEXT, "x-kubernetes-list-type": "set"},
    "settings": {"type": "object", "additionalProperties": TEXT},
    "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
}


def variables(*names, value="1"):
    return [{"name": name, "value": value} for name in names]


def rule(resource, *verbs):
    return {"apiGroups": [""], "resources": [resource], "verbs": list(verbs)}


def encoded(text):
    return base64.b64encode(text.encode()).decode()


METADATA = {
    "labels": [{"a": "1"}, {"a": "2", "b": "1"}, {}, None],
    "annotations": [{"x": "1"}, {"x": "2", "y": "<&>"}],
}
CONTAINER = {
    "image": ["app:1", "app:2"],
    "args": [["a", "b", "c"], ["a", "c"], ["z", "a", "b", "c"], []],
    "env": [
        variables("A", "B"),
        variables("B", "A"),
        variables("A", "C", value="2"),
        [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        None,
    ],
    "ports": [
        [{"name": "web", "containerPort": 80}],
        [{"name": "web", "containerPort": 81}],
        [{"name": "web", "containerPort": 80}, {"name": "quic", "containerPort": 80, "protocol": "UDP"}],
    ],
    "readinessProbe": [
        {"httpGet": {"port": 80}},
        {"tcpSocket": {"port": 80}},
        {"httpGet": {"port": 80}, "periodSeconds": 3},
    ],
    "resources": [{"limits": {"cpu": "0.5"}}, {"limits": {"cpu": 1, "memory": "1024Mi"}}, {}],
    "securityContext": [{"runAsUser": 7}, {"privileged": False, "runAsUser": 0}],
}
POD = {
    "volumes": [
        [{"name": "v", "emptyDir": {}}],
        [{"name": "v", "configMap": {"name": "c"}}],
        [{"name": "v", "emptyDir": {}}, {"name": "w", "secret": {"secretName": "s"}}],
    ],
    "nodeSelector": [{"a": "b"}, {"a": "c", "d": "e"}, None],
    "tolerations": [[{"key": "a", "value": "b"}], [{"key": "c", "operator": "Exists"}, {"key": "a", "value": "b"}]],
    "serviceAccountName": ["one", "two"],
    "hostIPC": [False, True],
}
DEPLOYMENT = {
    "strategy": [{"type": "Recreate"}, {"type": "RollingUpdate"}, {"rollingUpdate": {"maxSurge": 2}}],
    "revisionHistoryLimit": [2, 10],
}
SERVICE = {
    "ports": [
        [{"name": "web", "port": 80}],
        [{"name": "web", "port": 8080, "targetPort": 80}],
        [{"name": "web", "port": 80, "targetPort": "web"}, {"name": "admin", "port": 81}],
    ],
    "selector": [{"app": "x"}, {"app": "x", "b": "c"}],
    "sessionAffinity": ["ClientIP", "None"],
    "publishNotReadyAddresses": [True, False],
}
DATA = {"a": ["1", "2", "", None], "b": ["1", "two\nlines"], "c": ["1"]}
SECRET = {
    "data": [{"a": encoded("one")}, {"a": encoded("two"), "b": encoded("three")}, None],
    "stringData": [{"c": "four"}, {"d": "five"}],
}
ROLE = {
    "rules": [
        [rule("pods", "get"), rule("services", "list"), rule("nodes", "watch")],
        [rule("secrets", "*"), rule("pods", "get"), rule("services", "list"), rule("nodes", "watch")],
        [rule("pods", "get", "list"), rule("nodes", "watch")],
    ]
}
GIZMO = {
    "mode": ["a", "b", None],
    "level": [1, 5],
    "keyed": [[{"id": "a"}], [{"id": "a", "note": "n"}, {"id": "b", "size": 1}], [{"id": "c"}]],
    "plain": [[{"id": "a"}, {"id": "b"}], [{"id": "b"}], [{"id": "z", "size": 9}, {"id": "a"}, {"id": "b"}], None],
    "tags": [["x"], ["x", "y"], ["z"]],
    "settings": [{"a": "1"}, {"a": "2", "b": "1"}, {}],
    "free": [{"a": {"b": 1}}, {"a": {"c": [1, 2]}, "d": True}, {"a": "text"}],
}
JOB = {"backoffLimit": [1, 6], "activeDeadlineSeconds": [5000, 9000], "completions": [2]}


def _deployment(name, group, parts):
    return workload(name=name, container=parts["container"], pod=parts["pod"], replicas=0, paused=True, **parts["spec"])


# For each kind: its plural, the tables of its parts, and what builds the object from them.
KINDS = {
    "Deployment": ("deployments", {"container": CONTAINER, "pod": POD, "spec": DEPLOYMENT}, _deployment),
    "Service": ("services", {"spec": SERVICE}, lambda name, group, parts: service(name, **parts["spec"])),
    "ConfigMap": (
        "configmaps",
        {"data": DATA},
        lambda name, group, parts: config_map(name, fixed="1", **parts["data"]),
    ),
    "Secret": ("secrets", {"top": SECRET}, lambda name, group, parts: obj("Secret", name, **parts["top"])),
    "Role": (
        "roles",
        {"top": ROLE},
        lambda name, group, parts: obj("Role", name, "rbac.authorization.k8s.io/v1", **parts["top"]),
    ),
    "Job": (
        "jobs",
        {"spec": JOB},
        lambda name, group, parts: job(suspend=True, **parts["spec"]) | {"metadata": {"name": name}},
    ),
    "Gizmo": (
        "gizmos",
        {"spec": GIZMO},
        lambda name, group, parts: obj("Gizmo", name, f"{group}/v1", spec=parts["spec"]),
    ),
}
WEIGHTS = {"Deployment": 5, "Gizmo": 4, "Service": 2}


def random_kind(rng):
    return rng.choices(list(KINDS), [WEIGHTS.get(kind, 1) for kind in KINDS])[0]


def random_parts(rng, kind, earlier=None, changes=0):
    """With `earlier`, the same parts but for that many, which are drawn again."""
    tables = KINDS[kind][1] | {"metadata": METADATA}
    places = [(table, key) for table in tables for key in tables[table]]
    parts = copy.deepcopy(earlier) if earlier else {table: {} for table in tables}
    for table, key in rng.sample(places, min(changes, len(places))) if earlier else places:
        parts[table].pop(key, None)
        if rng.random() < 0.6:
            parts[table][key] = copy.deepcopy(rng.choice(tables[table][key]))
    return parts


def build(kind, name, group, parts, *, allows_null):
    """A server-side apply refuses a null in most places, so those deployers get none."""
    body = KINDS[kind][2](name, group, parts)
    body["metadata"] |= parts["metadata"]
    return body if allows_null else without_nulls(body)


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return value
