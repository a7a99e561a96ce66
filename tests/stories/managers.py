"""Whether a difference is drift depends on the field manager that wrote it."""

import json

import kdrift_nb as kd
from tests.harness import (
    APPLY,
    CLIENT_SIDE,
    CONTAINER,
    MAIN,
    POD,
    config_map,
    obj,
    service,
    workload,
)
from tests.stories.story import Story, patch


def added_by(manager, **expected):
    return Story(
        config_map(a="1"), patch("cm/it", {"data": {"b": "1"}}, f"--field-manager={manager}"), action="none", **expected
    )


def by_person(manager, **more):
    return added_by(manager, drift={"data.b": ("extra", manager, "cluster")}, why={"data.b": "a person"}, **more)


def by_controller(manager, **more):
    return added_by(manager, ignored={"data.b": "controller"}, **more)


def by_unknown(manager):
    drift = {"data.b": ("extra", manager, "cluster")}
    return added_by(manager, drift=drift, why={"data.b": "an unknown manager"}, warnings=("unknown-manager",))


def adds_and_writes_status(manager, **expected):
    status = {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}}
    script = [
        patch("svc/it", {"spec": {"externalIPs": ["192.0.2.7"]}}, f"--field-manager={manager}"),
        patch("svc/it", status, f"--field-manager={manager} --subresource=status"),
    ]
    expected = expected or {"ignored": {"spec.externalIPs[0]": "controller"}}
    return Story(service(type="LoadBalancer"), "\n".join(script), action="none", **expected)


PRIVILEGES = {
    "volumes": [{"name": "root", "hostPath": {"path": "/"}}],
    "containers": [{"name": "main", "securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}],
}
STORIES = {
    "a key added by a versioned kubectl": by_person("kubectl1.34.3"),
    "a key added by a script": by_person("python-requests"),
    "a key added in the console of Argo CD": by_person("argocd-server"),
    "a key added by a well-known operator": by_controller("cert-manager-cainjector"),
    "a key added by an unknown manager": by_unknown("tidy"),
    "a key added by a script with a dot in its name": by_unknown("deploy.sh"),
    "a key added by a manager that only contains the word": by_unknown("cooperator"),
    "a key added by a manager that is named as an operator": by_controller("shop-operator"),
    "a key added by a manager that has the word in camel case": by_controller("CertificateReconciler"),
    "a key added by the default name of an operator's program": by_controller("manager"),
    "a key added by a manager that starts with an API group": by_controller("sync.example.com/shop"),
    "a field added by an unknown manager that writes the status": adds_and_writes_status("porter"),
    "a field added by a library that writes the status": adds_and_writes_status("Go-http-client"),
    "a field added by a person who writes the status": adds_and_writes_status(
        "kubectl-patch", drift={"spec.externalIPs[0]": ("extra", "kubectl-patch", "cluster")}
    ),
    "pod security lifted by an unknown manager": Story(
        obj("Namespace", "$NS-own", metadata={"labels": {"team": "shop"}}),
        "kubectl label ns $NS-own pod-security.kubernetes.io/enforce=privileged --field-manager=tidy",
        {'metadata.labels["pod-security.kubernetes.io/enforce"]': ("extra", "tidy", "cluster")},
        "none",
        warnings=("unknown-manager",),
    ),
    "the defaults of an object that an unknown manager made": Story(
        workload(container={"image": "app"}), action="none", how="kubectl create --field-manager=pipeline -f"
    ),
    "a key added by a manager that the rules call both": by_controller(
        "curl", rules=kd.Rules(people=["*"], controllers=["c*"])
    ),
    "a key added by an operator in the strict mode": by_person("cainjector", rules=kd.Rules(people=["*"])),
    "a key added by the control plane in the strict mode": by_controller("k3s", rules=kd.Rules(people=["*"])),
    "a label with no value added by hand": Story(
        config_map(a="1"),
        "kubectl label cm/it x=",
        {"metadata.labels.x": ("extra", "kubectl-label", "cluster")},
        "none",
    ),
    "the keys of Argo CD in its own Secret": Story(
        obj("Secret", "argocd-secret", type="Opaque"),
        patch("secret/argocd-secret", {"stringData": {"k": "v"}}, "--field-manager=argocd-server"),
        action="none",
        ignored={"data.k": "controller"},
    ),
    "privileges raised by a controller that the rules name": Story(
        workload(),
        f"kubectl patch deploy/it --field-manager=bot -p '{json.dumps({'spec': {'template': {'spec': PRIVILEGES}}})}'",
        {
            f'{POD}.volumes[name="root"].hostPath.path': ("extra", "bot", "cluster"),
            f"{MAIN}.securityContext.capabilities.add[0]": ("extra", "bot", "cluster"),
        },
        "none",
        rules=kd.Rules(controllers=["bot"]),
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
    "another tool took over from kubectl": Story(workload(), f"{APPLY} app.json", action="none", how=CLIENT_SIDE),
    "a controller applied a key of its own": Story(
        config_map(a="1"),
        f'sed \'s/"a"/"b"/\' app.json | {APPLY} - --field-manager=an-operator',
        action="none",
        how="kubectl create -f",
        ignored={"data.b": "controller"},
    ),
    "a label added by a script that the rules call a person": Story(
        workload(),
        "kubectl label deploy/it x=y --field-manager=my-script",
        {"metadata.labels.x": ("extra", "my-script", "cluster")},
        "none",
        rules=kd.Rules(people=["my-*"]),
    ),
    "scaled by hand where the rules ignore all subresources": Story(
        workload(replicas=1),
        "kubectl scale deploy/it --replicas=2",
        rules=kd.Rules(subresources="all"),
        ignored={"spec.replicas": "subresource"},
    ),
}
