"""What a deployer that patches would do, which is not what a server-side apply does."""

from tests.harness import CLIENT_SIDE, CONTAINER, MAIN, POD, config_map, gizmo, merged, obj, service, workload
from tests.stories.story import Story, env, patch

KUBECTL = "kubectl-client-side-apply"
ARGO = "kubectl apply --field-manager=argocd-controller -f"
RESTARTED = 'spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]'
KEYED = {
    "type": "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["id"],
    "items": {"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}}},
}
TCP, UDP = {"name": "tcp", "port": 53, "protocol": "TCP"}, {"name": "udp", "port": 53, "protocol": "UDP"}


def restarted_at(day):
    annotations = {"kubectl.kubernetes.io/restartedAt": f"2026-01-0{day}T00:00:00Z"}
    return merged(workload(), {"spec": {"template": {"metadata": {"annotations": annotations}}}})


def labelled(body, **labels):
    return merged(body, {"metadata": {"labels": labels}})


def from_source(change, *paths):
    return dict.fromkeys(paths, (change, KUBECTL if change == "extra" else None, "source"))


STORIES = {
    "a volume of another type": Story(
        workload(pod={"volumes": [{"name": "v", "emptyDir": {}}]}),
        source=workload(pod={"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]}),
        how=CLIENT_SIDE,
        drift=from_source("extra", f'{POD}.volumes[name="v"].emptyDir')
        | from_source("missing", f'{POD}.volumes[name="v"].persistentVolumeClaim.claimName'),
    ),
    "a probe with another handler": Story(
        workload(container={"livenessProbe": {"tcpSocket": {"port": 1}}}),
        source=workload(container={"livenessProbe": {"exec": {"command": ["x"]}}}),
        how=CLIENT_SIDE,
        drift=from_source("extra", f"{MAIN}.livenessProbe.tcpSocket.port")
        | from_source("missing", f"{MAIN}.livenessProbe.exec.command[0]"),
    ),
    "a null that erases what a controller wrote": Story(
        obj("Secret", data=None),
        patch("secret/it", {"stringData": {"k": "v"}}, "--field-manager=app"),
        {"data.k": ("extra", "app", "cluster")},
        how=CLIENT_SIDE,
        why={"data.k": "next apply removes"},
    ),
    "an empty data line that the source drops, which erases the keys of stringData": Story(
        obj("Secret", data=None, stringData={"a": "1"}),
        drift={"data.a": ("extra", "kubectl-client-side-apply", "source")},
        source=obj("Secret"),
        how=CLIENT_SIDE,
        why={"data.a": "next apply removes"},
    ),
    "a key that came as stringData, which a patch does not remove": Story(
        obj("Secret", stringData={"a": "1", "b": "2"}),
        source=obj("Secret", stringData={"a": "1"}),
        how=CLIENT_SIDE,
        drift=from_source("extra", "data.b"),
        action="none",
        why={"data.b": "left in a Secret"},
    ),
    "a merge patch that overwrites a keyed list": Story(
        gizmo(parts=[{"id": "a"}]),
        patch("-f app.json", {"spec": {"parts": [{"id": "a"}, {"id": "b"}]}}, "--field-manager=bot"),
        {'spec.parts[id="b"].id': ("extra", "bot", "cluster")},
        how=CLIENT_SIDE,
        crd={"parts": KEYED},
    ),
    "a null in a custom resource": Story(gizmo(parts=None), action="none", how=CLIENT_SIDE, crd={"parts": KEYED}),
    "a port that a patch takes for another": Story(
        service(ports=[TCP]),
        source=service(ports=[TCP, UDP]),
        how=CLIENT_SIDE,
        drift=from_source("missing", *(f'spec.ports[port=53,protocol="UDP"].{key}' for key in UDP)),
        action="none",
    ),
    "a union whose other field the patch clears": Story(
        workload(strategy={"type": "RollingUpdate"}),
        patch("deploy/it", {"spec": {"strategy": {"rollingUpdate": {"maxSurge": 3}}}}, "--field-manager=bot"),
        {"spec.strategy.rollingUpdate.maxSurge": ("changed", "bot", "cluster")},
        how=CLIENT_SIDE,
        modes=("server",),
        why={"spec.strategy.rollingUpdate.maxSurge": "resets it"},
    ),
    "a variable dropped after kubectl create": Story(
        workload(container=env("A")),
        source=workload(),
        how="kubectl create -f",
        drift={f'{MAIN}.env[name="A"].{key}': ("extra", "kubectl-create", "source") for key in ("name", "value")},
        action="none",
        why={f'{MAIN}.env[name="A"].name': "left over"},
    ),
    "a pull policy left over from the tag latest": Story(
        workload(container={"image": "app:latest"}),
        f"sed -i s/app:latest/app:1/ app.json; {CLIENT_SIDE} app.json",
        {f"{MAIN}.imagePullPolicy": ("extra", KUBECTL, "cluster")},
        "none",
        workload(),
        how=CLIENT_SIDE,
    ),
    "a service account that outlives a server-side apply": Story(
        workload(pod={"serviceAccountName": "admin"}),
        """sed -i 's/, "serviceAccountName": "admin"//' app.json
        kubectl apply --server-side --field-manager=ci -f app.json""",
        {f"{POD}.{key}": ("extra", None, "unknown") for key in ("serviceAccount", "serviceAccountName")},
        "none",
        workload(),
    ),
    "a key that a former deployer left": Story(
        config_map(a="1", b="1"),
        """sed -i 's/, "b": "1"//' app.json; kubectl apply --server-side --field-manager=ci -f app.json""",
        {"data.b": ("extra", "helm", "cluster")},
        "none",
        config_map(a="1"),
        how="kubectl create --field-manager=helm -f",
        why={"data.b": "former deployer"},
    ),
    "a hotfix applied over Argo CD": Story(
        config_map(a="1", b="1", c="1"),
        f"""sed 's/"1"/"2"/; s/"1"/"2"/' app.json | {CLIENT_SIDE} -""",
        {f"data.{key}": ("changed", KUBECTL, "cluster") for key in "ab"},
        how=ARGO,
    ),
    "the marks of kapp": Story(
        merged(labelled(service(), **{"kapp.k14s.io/app": "1"}), {"spec": {"selector": {"kapp.k14s.io/app": "1"}}}),
        source=service(),
        action="none",
        how="kubectl create --field-manager=kapp -f",
        ignored={'spec.selector["kapp.k14s.io/app"]': "bookkeeping"},
    ),
    "the mark of Tanka": Story(
        labelled(config_map(a="1"), **{"tanka.dev/environment": "x"}),
        source=config_map(a="1"),
        action="none",
        how=CLIENT_SIDE,
    ),
    "a recommended label that the source dropped": Story(
        labelled(config_map(a="1"), **{"app.kubernetes.io/instance": "x"}),
        source=config_map(a="1"),
        drift=from_source("extra", 'metadata.labels["app.kubernetes.io/instance"]'),
        how=CLIENT_SIDE,
    ),
    "a restart time that the source changed": Story(
        restarted_at(1), source=restarted_at(2), drift={RESTARTED: ("changed", KUBECTL, "source")}, how=CLIENT_SIDE
    ),
    "a declared restart time after a restart by hand": Story(
        restarted_at(1), "kubectl rollout restart deploy/it", ignored={RESTARTED: "bookkeeping"}, how=CLIENT_SIDE
    ),
    "an argument removed from the middle": Story(
        workload(container={"args": ["a", "b", "c", "d"]}),
        patch("deploy/it", [{"op": "remove", "path": f"{CONTAINER}/args/1"}]),
        {f"{MAIN}.args[1]": ("missing", "kubectl-patch", "cluster")},
        values={f"{MAIN}.args[3]": ("d", "d")},
    ),
    "an argument put first": Story(
        workload(container={"args": ["a", "b"]}),
        patch("deploy/it", [{"op": "add", "path": f"{CONTAINER}/args/0", "value": "z"}]),
        {f"{MAIN}.args[+0]": ("extra", "kubectl-patch", "cluster")},
        how=CLIENT_SIDE,
    ),
    "an argument that the source dropped from the middle": Story(
        workload(container={"args": ["a", "b", "c", "d"]}),
        source=workload(container={"args": ["a", "c", "d"]}),
        drift=from_source("extra", f"{MAIN}.args[+1]"),
        how=CLIENT_SIDE,
    ),
    "amounts that an operator respelled in a free-form field": Story(
        gizmo(free={"limits": {"cpu": "2000m"}}),
        patch("-f app.json", {"spec": {"free": {"limits": {"cpu": "2"}}}}, "--field-manager=bot"),
        action="none",
        crd={"free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
    ),
    "an autoscaler edited through another version": Story(
        obj(
            "HorizontalPodAutoscaler",
            api="autoscaling/v1",
            spec={
                "scaleTargetRef": {"kind": "Deployment", "name": "x", "apiVersion": "apps/v1"},
                "maxReplicas": 2,
                "targetCPUUtilizationPercentage": 50,
            },
        ),
        patch("hpa/it", [{"op": "add", "path": "/spec/metrics/0/resource/target/averageUtilization", "value": 90}]),
        {"spec.targetCPUUtilizationPercentage": ("changed", "kubectl-patch", "cluster")},
    ),
}
