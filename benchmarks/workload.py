"""A seeded workload: teams of 50 objects, 2% of them edited by hand."""

import base64
import itertools
import random
import re
from concurrent.futures import ThreadPoolExecutor

import yaml

from kdrift_nb.deployers.kubectl import CLIENT_SIDE_MANAGER, with_last_applied
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.sandbox.control_plane import wait_for

GROUP = "bench.example"
RBAC = "rbac.authorization.k8s.io"
SERVICES = ["gateway", "ledger", "catalog", "basket", "pricing", "stock", "notify", "exports", "profile"]
EDITS = {
    "Deployment": {"spec": {"replicas": 17}},
    "Service": {"spec": {"selector": {"component": "maintenance"}}},
    "ConfigMap": {"data": {"LOG_FORMAT": "text"}},
    "Secret": {"stringData": {"token": "rotated-by-hand"}},
    "Alert": {"spec": {"routing": {"quiet": True}}},
}
ANY_EDIT = {"metadata": {"labels": {"team": "nobody"}}}
TEXT = {"type": "string"}
RULE = {"name": TEXT, "query": TEXT, "severity": TEXT | {"default": "page"}}
ALERT = {
    "rules": {
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
        "items": {"type": "object", "required": ["name"], "properties": RULE},
    },
    "routing": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
}
SCHEMA = {"openAPIV3Schema": {"type": "object", "properties": {"spec": {"type": "object", "properties": ALERT}}}}
CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": f"alerts.{GROUP}"},
    "spec": {
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"kind": "Alert", "plural": "alerts"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": SCHEMA}],
    },
}


def container(name, rng):
    peers = rng.sample(SERVICES, rng.randint(3, 9))
    return {
        "name": name,
        "image": f"images.example/{name}:{rng.randrange(90)}.{rng.randrange(9)}",
        "command": ["/app/run", "--listen=:8000", "--settings=/conf/app.ini"],
        "ports": [{"name": "api", "containerPort": 8000}, {"name": "admin", "containerPort": 8001}],
        "env": [
            {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
            {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": name, "key": "token"}}},
            *({"name": f"{peer.upper()}_URL", "value": f"http://{peer}"} for peer in peers),
        ],
        "resources": {"requests": {"cpu": "0.25", "memory": "200Mi"}, "limits": {"cpu": 2, "memory": "2048Mi"}},
        "startupProbe": {"tcpSocket": {"port": "api"}, "failureThreshold": 20},
        "readinessProbe": {"httpGet": {"path": "/up", "port": "admin"}},
        "securityContext": {"runAsNonRoot": True, "privileged": False, "capabilities": {"drop": ["NET_RAW"]}},
        "volumeMounts": [{"name": "conf", "mountPath": "/conf"}],
    }


def team(number):
    """Yields (file, object), the Namespace first."""
    rng, namespace = random.Random(number), f"bench-{number:04}"

    def make(api_version, kind, name, **body):
        metadata = {"name": name, "labels": {"team": namespace, "component": name, "tier": rng.choice("abc")}}
        metadata |= {} if kind == "Namespace" else {"namespace": namespace}
        file = f"{namespace}/{name if name in SERVICES else '0-team'}.yaml"
        return file, {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}

    yield make("v1", "Namespace", namespace)
    yield make("v1", "ServiceAccount", "runner")
    yield make(f"{RBAC}/v1", "Role", "runner", rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}])
    role, subject = {"apiGroup": RBAC, "kind": "Role", "name": "runner"}, {"kind": "ServiceAccount", "name": "runner"}
    yield make(f"{RBAC}/v1", "RoleBinding", "runner", roleRef=role, subjects=[subject])
    yield make("networking.k8s.io/v1", "NetworkPolicy", "closed", spec={"ingress": [{"ports": [{"port": 8000}]}]})
    for name in SERVICES:
        containers = [container(name, rng), *[{"name": "proxy", "image": "images.example/proxy:3"}] * rng.randint(0, 1)]
        volumes = [{"name": "conf", "configMap": {"name": name}}]
        pod = {"serviceAccountName": "runner", "containers": containers, "volumes": volumes}
        template = {"metadata": {"labels": {"component": name, "team": namespace}}, "spec": pod}
        spec = {"replicas": rng.randint(1, 6), "selector": {"matchLabels": {"component": name}}, "template": template}
        yield make("apps/v1", "Deployment", name, spec=spec)
        ports = [{"name": "api", "port": 80, "targetPort": "api"}, {"name": "admin", "port": 8001}]
        yield make("v1", "Service", name, spec={"selector": {"component": name}, "ports": ports})
        settings = "".join(f"limit_{n} = {rng.getrandbits(14)}\n" for n in range(rng.randint(15, 55)))
        yield make("v1", "ConfigMap", name, data={"LOG_FORMAT": "json", "WORKERS": "4", "app.ini": settings})
        yield make("v1", "Secret", name, data={"token": base64.b64encode(rng.randbytes(12).hex().encode()).decode()})
        rules = [{"name": rule, "query": f"rate({name}_{rule}[5m]) > 1"} for rule in ("errors", "timeouts")]
        yield make(f"{GROUP}/v1", "Alert", name, spec={"rules": rules, "routing": {"quiet": False, "to": ["chat"]}})


def ref(obj):
    return Ref(Gvk.of(obj["apiVersion"], obj["kind"]), obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


def url(obj):
    gvk, namespace, name = ref(obj)
    plural = re.sub("y$", "ie", gvk.kind.lower()) + "s"
    return f"{gvk.url}{f'/namespaces/{namespace}' if namespace else ''}/{plural}/{name}"


def fill(sandbox, folder, count, *, client_side=False):
    """Writes the files, deploys them and edits some by hand. Returns the edited objects."""

    def apply(obj):
        if (
            client_side
        ):  # The request that kubectl apply sends for a new object. The program itself sends one at a time.
            collection = url(obj).rpartition("/")[0]
            sandbox.request("POST", f"{collection}?fieldManager={CLIENT_SIDE_MANAGER}", with_last_applied(obj))
        else:
            sandbox.request("PATCH", f"{url(obj)}?fieldManager=deployer", obj, "application/apply-patch+yaml")

    apply(CRD)
    wait_for(lambda: f"apis/{GROUP}/v1" in sandbox.request("GET", "/openapi/v3")["paths"], "the CRD")
    entries = list(itertools.islice(itertools.chain.from_iterable(map(team, itertools.count())), count))
    for file, group in itertools.groupby(entries, lambda entry: entry[0]):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(yaml.dump_all((obj for _, obj in group), Dumper=yaml.CSafeDumper))
    objects = [obj for _, obj in entries]
    with ThreadPoolExecutor(8) as pool:
        for is_namespace in (True, False):
            list(pool.map(apply, [obj for obj in objects if (obj["kind"] == "Namespace") == is_namespace]))
    tampered = random.Random(count).sample(objects, count // 50)
    for obj in tampered:
        edit = EDITS.get(obj["kind"], ANY_EDIT)
        sandbox.request("PATCH", f"{url(obj)}?fieldManager=kubectl-edit", edit, "application/merge-patch+json")
    return tampered


def edit_again(sandbox, objects, number):
    edit = {"metadata": {"labels": {"tier": f"edit-{number}"}}}
    for obj in objects:
        sandbox.request("PATCH", f"{url(obj)}?fieldManager=kubectl-edit", edit, "application/merge-patch+json")
