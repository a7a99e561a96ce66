"""Which sources an Application is audited with, and at which commits."""

from itertools import zip_longest
from typing import NamedTuple

from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.gitops.application import Application
from kdrift_nb.sources.gitops.export import Export
from kdrift_nb.sources.gitops.repositories import Repositories


class Checkout(NamedTuple):
    """One source of an Application."""

    source: Json
    synced: str  # The commit that was last synced, or a chart's version. Empty if there is none.
    revision: str | None = None  # The Git ref that is previewed.

    @property
    def url(self) -> str:
        return str(self.source.get("repoURL") or "")

    def export(self, repositories: Repositories) -> Export:
        return repositories.export(self.url, self.synced, self.revision)


def last_synced(application: Application) -> list[Checkout]:
    """With the settings of that sync. `status.sync` is about the commit last compared, which may be a later one."""
    history = application.status.get("history")
    return _checkouts(history[-1], history[-1]) if history else []


def last_compared(application: Application) -> list[Checkout]:
    """What `status.resources` is about."""
    return _checkouts(dig(application.status, "sync", "comparedTo") or {}, application.status.get("sync") or {})


def as_set_today(application: Application) -> list[Checkout]:
    """The sources of its spec, each with the commit of its repository that was last synced."""
    synced, checkouts = last_synced(application), []
    sources = sources_in(application.spec) or [checkout.source for checkout in synced]  # The hydrator has its own.
    for position, source in enumerate(sources):
        url = str(source.get("repoURL") or "")
        same_repository = (one.synced for one in [*synced[position : position + 1], *synced] if one.url == url)
        checkouts.append(Checkout(source, next(same_repository, "")))
    return checkouts


def previewed(application: Application, repositories: Repositories) -> list[Checkout]:
    """With today's settings. There are none unless a revision was asked for one of its repositories."""
    checkouts = [
        one if one.source.get("chart") else one._replace(revision=repositories.previewed(one.url, one.synced))
        for one in as_set_today(application)
    ]
    return checkouts if any(checkout.revision for checkout in checkouts) else []


def sources_in(holder: Json) -> list[Json]:
    return list(holder.get("sources") or filter(None, [holder.get("source")]))


def _checkouts(with_sources: Json, with_revisions: Json) -> list[Checkout]:
    sources = sources_in(with_sources)
    revisions = with_revisions.get("revisions") or [with_revisions.get("revision")]
    return [Checkout(source, revision or "") for source, revision in zip_longest(sources, revisions[: len(sources)])]
