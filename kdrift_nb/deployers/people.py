"""Which field managers are a person's tool, and which are the control plane."""

import re

from kdrift_nb.deployers.kubectl import CREATE_MANAGER

CONTROL_PLANE = ("kube-controller-manager", "clusterrole-aggregation-controller")
_PERSONS_TOOLS = re.compile(
    r"kubectl([-.].*)?|k9s(\.exe)?|node-fetch|(open|free)?lens|headlamp|octant|Mozilla|(kubernetes-)?dashboard(-api)?",
    re.IGNORECASE,
)


def is_persons_tool(manager: str) -> bool:
    """kubectl create is left out, since it also owns the server's defaults."""
    return manager != CREATE_MANAGER and _PERSONS_TOOLS.fullmatch(manager) is not None
