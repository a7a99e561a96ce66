"""kubectl apply, on the client or on the server, and kubectl create."""

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.model.keys import LAST_APPLIED

CREATE_MANAGER = "kubectl-create"
CLIENT_SIDE_MANAGER = "kubectl-client-side-apply"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


class Kubectl(Deployer):
    tool = "kubectl"
    manager_pattern = "kubectl"
    mark_annotations = (LAST_APPLIED, "kubernetes.io/change-cause")
