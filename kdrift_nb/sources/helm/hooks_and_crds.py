"""What a release has beside its manifest: the hooks that an operation runs, and the objects of crds/."""

import base64
import contextlib
import re
from collections.abc import Iterable, Iterator

from kdrift_nb.deployers.helm import hook_events, is_deleted_first
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.records import DeploySettings, LeftAlone, Location, Planned
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.sources.base import Desired, ref_of
from kdrift_nb.sources.helm.revisions import objects_of

_HOLD_DATA = ("persistentvolumeclaim", "persistentvolume", "statefulset.apps", "namespace")
_OF_CRDS = LeftAlone(
    "Helm never upgrades what is in a chart's crds/",
    "Apply the chart's own with `helm show crds CHART | kubectl apply --server-side -f -`.",
)


def hooks_of(release: Json, location: Location) -> list[Json]:
    found = []
    for _, hook in members(release.get("hooks")):
        with contextlib.suppress(KdriftError):  # Helm reads a hook only when it runs it, and may never do so.
            found += objects_of({"manifest": str(dig(hook, "manifest"))}, location)
    return found


def crds_of(release: Json, location: Location) -> list[Json]:
    """Those in the chart's own crds/. A record does not hold a subchart's."""
    files = (file for _, file in members(release["chart"].get("files")))
    own = (file for file in files if re.fullmatch(r"crds/.*\.(ya?ml|json)", str(dig(file, "name"))))
    texts = (base64.b64decode(dig(file, "data") or "").decode(errors="replace") for file in own)
    return [body for text in texts for body in objects_of({"manifest": text}, location)]


def desired_hooks(
    hooks: Iterable[Json], operation: str, location: Location, namespace: str, deploy: DeploySettings
) -> Iterator[Desired]:
    """Helm creates each anew. That is a replacement worth telling only of one that holds data."""
    for body in hooks:
        if hook_events(body) & {f"pre-{operation}", f"post-{operation}"} and body["metadata"].get("name"):
            may_be_there = is_deleted_first(body) or deploy.server_side  # An apply on the server takes it as it is.
            own = deploy.replaced(is_hook=True, planned=Planned.ADOPT if may_be_there else Planned.CREATE)
            if is_deleted_first(body) and ref_of(body).gvk.group_kind in _HOLD_DATA:
                own = deploy.replaced(planned=Planned.REPLACE, planned_because="it is a hook, which Helm makes anew")
            yield Desired.of(body, location, namespace, deploy=own, is_fallback=True)


def desired_crds(
    crds: Iterable[Json], location: Location, namespace: str, deploy: DeploySettings, *, is_install: bool
) -> Iterator[Desired]:
    """An install creates those that are absent, and one on the server applies the others too.

    Any other source that declares one counts for more, since CRDs are often kept up to date apart from their chart.
    """
    if not (is_install and deploy.server_side):
        deploy = deploy.replaced(left_alone=_OF_CRDS.replaced(is_created=is_install))
    return (Desired.of(body, location, namespace, deploy=deploy, is_fallback=True) for body in crds)
