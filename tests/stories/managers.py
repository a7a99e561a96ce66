"""Whether a difference is drift depends on the field manager that wrote it."""

import kdrift_nb as kd
from tests.harness import (
    APPLY,
    CLIENT_SIDE,
    CONTAINER,
    MAIN,
    config_map,
    workload,
)
from tests.stories.story import Story, patch

STORIES = {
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
        f'sed \'s/"a"/"b"/\' app.json | {APPLY} - --field-manager=agent',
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
