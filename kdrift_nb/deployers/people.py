"""Which field managers are a person's tool, the control plane or a well-known operator.

A client that names no manager gets the start of its user agent. For a Go program that is its file name.
"""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_PERSONS_TOOLS = _any_of(
    r"kubectl.*|(oc|k9s|flux|argocd)(\.exe)?",
    # Consoles.
    r"argocd-server|(open|free)?lens|headlamp|octant|Mozilla|(kubernetes-)?dashboard(-api)?|portainer",
    r"GoogleCloudConsole|openshift-console",
    # The default names of libraries. An operator names itself, and a script does not.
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
    r"before-first-apply",  # The server's name for whoever wrote an object that had no managedFields.
)
_OPERATORS = _any_of(
    r"cert-manager.*|cainjector|trust-manager|kube-webhook-certgen|service-ca(-operator)?",
    r"external-secrets.*|sealed-secrets.*|external-dns|Reloader",
    r"keda(-operator|-adapter)?|vpa-(recommender|updater)|cluster-autoscaler|karpenter",
    r"istiod|pilot-discovery|linkerd.*|cilium-(agent|operator).*|calico-(node|kube-controllers)|metallb.*",
    r"aws-load-balancer-controller|glbc|admissionsenforcer|openshift-controller-manager|openshift\.io/.*",
    r"csi-(provisioner|resizer|attacher|snapshotter)|snapshot-controller",
    r"kyverno.*|gatekeeper|PrometheusOperator|rollouts-controller|flagger",
    r"(source|notification|image-reflector|image-automation|argocd-applicationset|argocd-notifications)-controller",
)


def is_persons_tool(manager: str) -> bool:
    return _PERSONS_TOOLS.fullmatch(manager) is not None


def is_control_plane(manager: str) -> bool:
    return _CONTROL_PLANE.fullmatch(manager) is not None


def is_api_server(manager: str) -> bool:
    return _API_SERVER.fullmatch(manager) is not None


def writes_back_at_once(manager: str) -> bool:
    return manager in _RECONCILERS


def is_well_known_operator(manager: str) -> bool:
    return _OPERATORS.fullmatch(manager) is not None
