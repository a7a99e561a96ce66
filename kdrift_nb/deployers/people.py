"""Which field managers are a person's tool, the control plane or another controller.

A client that names no manager gets the start of its user agent. For a Go program that is its file name.
"""

import re
from functools import lru_cache


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_PERSONS_TOOLS = _any_of(
    r"kubectl.*|(oc|k9s|flux|argocd)(\.exe)?",
    # Consoles.
    r"argocd-server|(open|free)?lens|headlamp|octant|Mozilla|(kubernetes-)?dashboard(-api)?|portainer",
    r"GoogleCloudConsole|openshift-console",
)
# The default names of libraries. Most operators name themselves, and a script does not.
_LIBRARIES = _any_of(
    r"Go-http-client|OpenAPI-Generator|Swagger-Codegen|python(-requests|-urllib3?|-httpx)?|curl|Wget|HTTPie",
    r"node|node-fetch|axios|Ruby|rest-client|PostmanRuntime",
    r"okhttp|Java|fabric8-kubernetes-client|Kubernetes Java Client",
)
# These put back at once what they wrote, also over a declared field. k3s runs them all in one program.
_RECONCILERS = ("kube-controller-manager", "clusterrole-aggregation-controller", "k3s")
_API_SERVER = _any_of(r"kube-apiserver|api-priority-and-fairness-config-.*")
_CONTROL_PLANE = _any_of(
    *_RECONCILERS,
    _API_SERVER.pattern,
    r"kube-scheduler|kubelet|(.*-)?cloud-controller-manager",
)
# Those whose names do not say what they are.
_OPERATORS = _any_of(
    r"cert-manager.*|cainjector|trust-manager|kube-webhook-certgen|service-ca",
    r"external-secrets.*|sealed-secrets.*|external-dns|Reloader",
    r"keda(-adapter)?|vpa-(recommender|updater)|cluster-autoscaler|karpenter",
    r"istiod|pilot-discovery|linkerd.*|cilium-agent|calico-node|metallb.*",
    r"glbc|admissionsenforcer",
    r"csi-(provisioner|resizer|attacher|snapshotter)",
    r"kyverno.*|gatekeeper|flagger",
    r"crossplane.*|provider|longhorn-manager|rook|velero(-server)?|Patroni|kube-vip|kuma-cp|consul-k8s.*|ovnkube.*",
    r"cluster-proportional-autoscaler|pod_nanny|kubernetes-replicator|olm|catalog|rancher|fleetagent",
    # What sets a cluster up, and keeps its add-ons.
    r"kubeadm|k3s-.*|rke2.*|(deploy|supervisor)@.*|k0s|talos|machined|eks|eks-.*|cluster-bootstrap|openshift-apiserver",
)
_CONTROLLER_WORDS = _any_of(r"(.*[^a-z])?(controller|operator|injector|webhook|reconciler)s?([^a-z].*)?", "manager")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
# With no slash after it, a name needs a group's usual ending: deploy.sh and jane.doe have a dot too.
_STARTS_WITH_API_GROUP = re.compile(r"([a-z0-9-]+\.)+([a-z0-9-]+/.*|(io|dev|com|org|net|cloud|aws)([^a-z].*)?)")


def is_persons_tool(manager: str) -> bool:
    return _PERSONS_TOOLS.fullmatch(manager) is not None or is_library(manager)


def is_library(manager: str) -> bool:
    return _LIBRARIES.fullmatch(manager) is not None


def is_control_plane(manager: str) -> bool:
    return _CONTROL_PLANE.fullmatch(manager) is not None


def is_api_server(manager: str) -> bool:
    return _API_SERVER.fullmatch(manager) is not None


def writes_back_at_once(manager: str) -> bool:
    return manager in _RECONCILERS


@lru_cache(maxsize=1024)
def is_named_as_a_controller(manager: str) -> bool:
    """It is a well-known operator, or its name says what it is."""
    has_the_word = _CONTROLLER_WORDS.fullmatch(_WORD_START.sub("-", manager))
    return bool(has_the_word or _OPERATORS.fullmatch(manager) or _STARTS_WITH_API_GROUP.fullmatch(manager))
