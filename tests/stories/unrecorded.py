"""Writes for which the server records no manager: to an object with no managedFields, and to undeclared replicas."""

import kdrift_nb as kd
from tests.harness import APPLY, CLIENT_SIDE, CONTAINER, MAIN, obj, service, workload
from tests.stories.story import Story, patch

CLEAR = patch("-f app.json", {"metadata": {"managedFields": [{}]}})
SCALED = {"spec.replicas": ("extra", None, "unknown")}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def autoscaler(name="it"):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    spec = {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 9}
    return obj("HorizontalPodAutoscaler", api="autoscaling/v2", spec=spec)


def autoscaled(deployed, then="", **more):
    wait = "kubectl wait deploy/it --for=jsonpath='{.spec.replicas}'=3 --timeout=100s"
    return Story(deployed, f"{wait}\n{then}", provided=(autoscaler(),), **more)


STORIES = {
    "undeclared replicas scaled to zero": Story(
        workload(), "kubectl scale deploy/it --replicas=0", SCALED, "none", why={"spec.replicas": "no autoscaler"}
    ),
    "undeclared replicas scaled beside the autoscaler of another workload": Story(
        workload(), "kubectl scale deploy/it --replicas=4", SCALED, "none", provided=(autoscaler("other"),)
    ),
    "undeclared replicas scaled where the rules ignore all subresources": Story(
        workload(),
        "kubectl scale deploy/it --replicas=4",
        action="none",
        rules=kd.Rules(subresources="all"),
        ignored={"spec.replicas": "subresource"},
    ),
    "undeclared replicas of an autoscaler": autoscaled(
        workload(), action="none", ignored={"spec.replicas": "subresource"}
    ),
    "scaled to zero, where an autoscaler stops": autoscaled(
        workload(), "kubectl scale deploy/it --replicas=0", drift=SCALED, action="none"
    ),
    "replicas that the source drops for an autoscaler": autoscaled(
        workload(replicas=2),
        source=workload(),
        how=CLIENT_SIDE,
        drift={"spec.replicas": ("changed", "kube-controller-manager", "source")},
        modes=("server",),
    ),
    "replicas that the source changes under an autoscaler": autoscaled(
        workload(replicas=2),
        source=workload(replicas=1),
        how=CLIENT_SIDE,
        drift={"spec.replicas": ("changed", "kube-controller-manager", "source")},
    ),
    "declared replicas scaled by an unknown manager": Story(
        workload(replicas=2),
        patch("deploy/it", {"spec": {"replicas": 4}}, "--subresource=scale --field-manager=tidy"),
        {"spec.replicas": ("changed", "tidy", "cluster")},
    ),
    "a label on a Namespace that is declared by name alone": Story(
        obj("Namespace", "$NS-own"),
        "kubectl label ns $NS-own pod-security.kubernetes.io/enforce=privileged",
        {'metadata.labels["pod-security.kubernetes.io/enforce"]': ("extra", None, "unknown")},
        "none",
    ),
    "an untouched Namespace that is declared by name alone": Story(obj("Namespace", "$NS-own"), action="none"),
    "an untouched Deployment with its managedFields cleared": Story(
        workload(),
        f"kubectl wait deploy/it --for=jsonpath='{{.status.observedGeneration}}'\n{CLEAR}",
        action="none",
    ),
    "an untouched Service with its managedFields cleared": Story(service(type="NodePort"), CLEAR, action="none"),
    "an untouched claim with its managedFields cleared": Story(
        obj("PersistentVolumeClaim", spec=CLAIM), CLEAR, action="none"
    ),
    "a command added after managedFields were cleared": Story(
        workload(),
        f"{CLEAR}\n" + patch("deploy/it", [{"op": "add", "path": f"{CONTAINER}/command", "value": ["sh"]}]),
        {f"{MAIN}.command[0]": ("extra", None, "unknown")},
        "none",
        why={f"{MAIN}.command[0]": "recorded no writer"},
    ),
    "a label added while there were no managedFields, and an apply after that": Story(
        workload(),
        f"{CLEAR}\nkubectl label deploy/it x=y\n{APPLY} app.json",
        {"metadata.labels.x": ("extra", "before-first-apply", "unknown")},
        "none",
    ),
}
