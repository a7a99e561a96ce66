"""What a release has beside its manifest. Helm does not keep these objects up to date, so they are not compared."""

import contextlib
from collections.abc import Iterator

from kdrift_nb.errors import KdriftError
from kdrift_nb.model.location import Location
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded
from kdrift_nb.sources.helm.revisions import objects_of


def hooks_and_crds(release: Json, location: Location) -> Loaded:
    hooks = [hook for _, hook in members(release.get("hooks"))]
    files = [str(dig(file, "name")) for _, file in members(release["chart"].get("files"))]
    crds = [name for name in files if name.startswith("crds/") and name.endswith((".yaml", ".yml", ".json"))]
    counts = []
    if hooks:
        counts.append("1 hook or test" if len(hooks) == 1 else f"{len(hooks)} hooks and tests")
    if crds:
        counts.append("1 file in crds/" if len(crds) == 1 else f"{len(crds)} files in crds/")
    if not counts:
        return Loaded()
    warning = Loaded.warning(Code.NOT_COMPARED, f"Release {location.name}: not compared are {', and '.join(counts)}.")
    return warning._replace(unaudited=list(_secrets_among(hooks, location)))


def _secrets_among(hooks: list[Json], location: Location) -> Iterator[Json]:
    for hook in hooks:
        if dig(hook, "kind") == "Secret":
            with contextlib.suppress(KdriftError):
                yield from objects_of({"manifest": str(hook.get("manifest"))}, location)
