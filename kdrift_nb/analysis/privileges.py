"""The fields that raise a Pod's privileges, in any kind that holds a Pod's spec."""

from kdrift_nb.analysis.leaf import Leaf

_HOST_NAMESPACES = ("hostNetwork", "hostPID", "hostIPC")


def is_pod_security_label(leaf: Leaf) -> bool:
    """On a Namespace, such a label says which privileges its Pods may have."""
    path = leaf.trail.path
    return path[1:2] == ("labels",) and str(path[-1]).startswith("pod-security.kubernetes.io/enforce")


def raises_privileges(leaf: Leaf) -> bool:
    names = tuple(step for step in leaf.trail.path if isinstance(step, str))
    if not leaf.live or names[0] == "metadata":
        return False
    if leaf.live is True:
        return names[-1] in _HOST_NAMESPACES or names[-2:] == ("securityContext", "privileged")
    return names[-3:] in (("securityContext", "capabilities", "add"), ("volumes", "hostPath", "path"))
