"""A person changed or removed a declared field."""

from tests.harness import CLIENT_SIDE, CONTAINER, MAIN, POD, config_map, obj, workload
from tests.stories.story import Story, env, network_policy, patch, remove

STORIES = {
    "an edited image": Story(
        workload(), "kubectl set image deploy/it main=app:2", {f"{MAIN}.image": ("changed", "kubectl-set", "cluster")}
    ),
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
        network_policy(**{"from": [{"namespaceSelector": {}, "podSelector": {}}]}),
        remove("networkpolicy/it", "/spec/ingress/0/from/0/namespaceSelector"),
        {"spec.ingress[0].from[0].namespaceSelector": ("missing", "kubectl-patch", "cluster")},
    ),
    "a removed empty text": Story(
        config_map(a="", b="1"), remove("cm/it", "/data/a"), {"data.a": ("missing", None, "unknown")}
    ),
    "an edit beside a default in an atomic list": Story(
        network_policy(ports=[{"port": 80}]),
        """kubectl patch networkpolicy/it --type=merge -p '{"spec": {"ingress": [{"ports": [{"port": 81}]}]}}'""",
        {"spec.ingress[0].ports[0].port": ("changed", "kubectl-patch", "cluster")},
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
    "a removed variable is drift at each of its fields": Story(
        workload(container=env("A", "B", "C")),
        "kubectl set env deploy/it B-",
        {
            f'{MAIN}.env[name="B"].name': ("missing", None, "unknown"),
            f'{MAIN}.env[name="B"].value': ("missing", None, "unknown"),
        },
        values={f'{MAIN}.env[name="B"].name': ("B", None), f'{MAIN}.env[name="B"].value': ('"1"', None)},
    ),
    "a repeated key makes the list positional": Story(
        workload(container=env("A", "B", "A")),
        patch("deploy/it", [{"op": "replace", "path": f"{CONTAINER}/env/1/value", "value": "2"}]),
        {f"{MAIN}.env[1].value": ("changed", "kubectl-patch", "cluster")},
        how=CLIENT_SIDE,
        modes=("local",),  # The server gives no dry-run of such an object.
    ),
}
