"""kubectl apply, on the client or on the server, and kubectl create."""

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.model.inventory_items import InventoryItem, KnownReleases
from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.values import Json, go_escaped, members, to_json

CREATE_MANAGER = "kubectl-create"
CLIENT_SIDE_MANAGER = "kubectl-client-side-apply"
_APPLY_SET_MANAGER = "kubectl-applyset"
APPLY_SET_LABEL = "applyset.kubernetes.io/part-of"
ANNOTATION_BYTES = 2**18  # The most that the server takes in all annotations of an object.
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


class Kubectl(Deployer):
    tool = "kubectl"
    manager_pattern = f"kubectl|{CLIENT_SIDE_MANAGER}|{CREATE_MANAGER}"
    mark_labels = (APPLY_SET_LABEL,)
    mark_annotations = (LAST_APPLIED, "kubernetes.io/change-cause")

    def claim_to(self, item: InventoryItem, maker: str | None, releases: KnownReleases) -> str | None:
        """kubectl itself makes the Secret that is an ApplySet's parent, so no file declares that Secret."""
        return "ApplySet" if maker == _APPLY_SET_MANAGER else None

    def why_deletions_are_unseen(self) -> str:
        return (
            "It is in an ApplySet, and kubectl deletes the members that the files drop. "
            "Finding them takes the list permission on the set's parent and on the kinds that it contains."
        )


def with_last_applied(body: Json) -> Json:
    """With the annotation in which a client-side apply keeps the object. One that is too large fails the apply."""
    annotations = body["metadata"].get("annotations") or {}
    if not isinstance(annotations, dict):
        return body

    def annotated(found: Json) -> Json:
        return body | {"metadata": body["metadata"] | {"annotations": found}}

    return annotated(annotations | {LAST_APPLIED: go_escaped(to_json(annotated(annotations))) + "\n"})


def fits_in_last_applied(body: Json) -> bool:
    annotations = members(with_last_applied(body)["metadata"].get("annotations"))
    return sum(len(f"{key}{value}".encode()) for key, value in annotations) <= ANNOTATION_BYTES
