"""Finds the applications that a previewed commit adds or deletes, and loads each as the commit leaves it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from kdrift_nb.deployers.registry import BY_APPLICATION_KIND
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.records import Intent
from kdrift_nb.model.values import Json
from kdrift_nb.sources.gitops.applications import Application, Fate, LoadedApplication, Workspace
from kdrift_nb.sources.gitops.tool import Tool


def with_fates(
    outcomes: list[LoadedApplication], tool: Tool, is_wanted: Callable[[Ref], bool]
) -> list[LoadedApplication]:
    """A deleted application is loaded again, as it is deployed. An added one joins if it is wanted, and renders."""
    in_parallel, deleted = tool.workspace.reader.in_parallel, deleted_by(outcomes, tool.workspace)

    def as_left(outcome: LoadedApplication) -> LoadedApplication:
        if str(outcome.application.ref) not in deleted:
            return outcome
        return LoadedApplication.of(tool.load, outcome.application._replace(fate=Fate.DELETED))

    found = newest = in_parallel(as_left, outcomes)
    seen = {str(outcome.application.ref) for outcome in found}
    while new := {str(one.ref): one for one in _declared_by(newest) if is_wanted(one.ref) and str(one.ref) not in seen}:
        seen |= new.keys()
        newest = list(filter(None, in_parallel(lambda one: _rendered(one, tool), new.values())))
        found = [*found, *newest]
    return found


def deleted_by(outcomes: Iterable[LoadedApplication], workspace: Workspace) -> set[str]:
    """The keys of the applications that these prune, and of those that go with them in turn."""
    dropped = (one for outcome in outcomes for one in outcome.previewed_objects if _is_application(one.ref))
    waiting = [(one.ref, body) for one in dropped if (body := workspace.pruned(one))]
    found = set()
    while waiting:
        ref, body = waiting.pop()
        if str(ref) not in found:
            found.add(str(ref))
            waiting += _applications_taken_along(ref, body, workspace)
    return found


def _applications_taken_along(ref: Ref, body: Json, workspace: Workspace) -> Iterator[tuple[Ref, Json]]:
    deployer = BY_APPLICATION_KIND[ref.gvk.group_kind]
    cascade = deployer.cascade_of(body)
    for member in filter(_is_application, deployer.members_of(body)):
        with contextlib.suppress(Unreadable):  # The safety net says so.
            if (live := workspace.get(member)) and cascade.takes(member, live["metadata"]):
                yield member, live


def _is_application(ref: Ref) -> bool:
    return ref.gvk.group_kind in BY_APPLICATION_KIND


def _declared_by(outcomes: Iterable[LoadedApplication]) -> Iterator[Application]:
    for desired in (one for outcome in outcomes for one in outcome.previewed_objects):
        if desired.intent is Intent.DECLARED and desired.body and _is_application(desired.ref):
            metadata = desired.body["metadata"] | {"namespace": desired.ref.namespace}
            yield Application(desired.ref, desired.body | {"metadata": metadata, "status": {}}, Fate.ADDED)


def _rendered(application: Application, tool: Tool) -> LoadedApplication | None:
    """None unless the commit itself has all that it deploys. The safety net makes an error of such an application.

    No server has checked its settings yet, so they may have any shape.
    """
    with contextlib.suppress(KdriftError, OSError, TypeError, AttributeError, LookupError):
        followed, repositories = tool.followed(application), tool.workspace.repositories
        if followed and all(repositories.moves_with_the_merge(*one) for one in followed):
            outcome = tool.load(application)
            return outcome if outcome.after is not None else None
    return None
