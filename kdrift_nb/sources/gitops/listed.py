"""Objects that a tool lists or marks, and whose desired values are not at hand."""

from kdrift_nb.model.keys import Ref
from kdrift_nb.model.location import Location
from kdrift_nb.model.records import DeploySettings, Intent, Planned
from kdrift_nb.model.vocabulary import Origin
from kdrift_nb.sources.base import Desired, Loaded, Unchecked


def missing(ref: Ref, location: Location, deploy: DeploySettings, origin: Origin) -> Loaded:
    return Loaded([Desired(ref, location, intent=Intent.GONE, deploy=deploy._replace(redeployed_origin=origin))])


def without_values(ref: Ref, location: Location, why: str) -> Loaded:
    """Another source may have them."""
    error = f"The cluster does not keep its desired values. {why}"
    return Loaded(unchecked=[Unchecked(ref, location, error, is_fallback=True)])


def orphan(ref: Ref, location: Location, deploy: DeploySettings, *, is_pruned: bool) -> Desired:
    return Desired(
        ref, location, intent=Intent.DROPPED, deploy=deploy._replace(planned=None if is_pruned else Planned.ABANDON)
    )
