"""What argocd-cm says about rendering, tracking and comparing, and which sources and commits an Application has."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import zip_longest
from typing import Any, NamedTuple, Self

from kdrift_nb.deployers.argocd import IN_CLUSTER, INSTANCE
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded, Reader
from kdrift_nb.sources.gitops.applications import Application, Fate
from kdrift_nb.sources.gitops.git import Export
from kdrift_nb.sources.gitops.repositories import Repositories

_NEVER_WATCHED = (
    {"apiGroups": ["events.k8s.io", "metrics.k8s.io"]},
    {"apiGroups": [""], "kinds": ["Event"]},
    {"apiGroups": ["coordination.k8s.io"], "kinds": ["Lease"]},
)
_CUSTOMIZATIONS = "resource.customizations"
_IGNORES = f"{_CUSTOMIZATIONS}.ignoreDifferences."
_ALTERS_OUTPUT = re.compile(
    r"(kustomize|helm|jsonnet)\..*|configManagementPlugins|installationID|resource\.(ex|in)clusions"
    r"|application\.(instanceLabelKey|resourceTrackingMethod)|resource\.customizations(\.ignoreDifferences\..*)?"
)


def settings_ref(namespace: str) -> Ref:
    return Ref(Gvk("", "v1", "ConfigMap"), namespace, "argocd-cm")


def alters_output(key: str) -> bool:
    """Whether this key of the ConfigMap has a say in what a sync writes."""
    return _ALTERS_OUTPUT.fullmatch(key) is not None


class Installation(NamedTuple):
    exclusions: tuple[Json, ...] = ()
    inclusions: tuple[Json, ...] = ()
    ignore_differences: tuple[Json, ...] = ()  # In the form that an Application has them.
    tracking_label: str | None = None  # Where it tracks by a label.
    installation_id: str = ""  # Where it is set, a mark counts only beside this.
    build_options: str = ""  # For kustomize.
    problem: Loaded = Loaded()

    @classmethod
    def read(cls, reader: Reader, namespace: str) -> Self:
        try:
            return cls._of(dig(reader.get(settings_ref(namespace)), "data") or {})
        except KdriftError as error:
            message = (
                f"Argo CD's exclusions, ignore settings and tracking label in {namespace}/argocd-cm are not known, "
                f"so none are applied. {error}"
            )
            return cls(problem=Loaded.warning(Code.NOT_COMPARED, message))

    @classmethod
    def _of(cls, data: dict[str, str]) -> Self:
        has_label = "label" in data.get("application.resourceTrackingMethod", "")
        return cls(
            exclusions=_maps(_parsed(data, "resource.exclusions")),
            inclusions=_maps(_parsed(data, "resource.inclusions")),
            ignore_differences=tuple(_ignore_differences(data)),
            tracking_label=(data.get("application.instanceLabelKey") or INSTANCE) if has_label else None,
            installation_id=data.get("installationID", ""),
            build_options=data.get("kustomize.buildOptions", ""),
        )

    def excludes(self, gvk: Gvk) -> bool:
        """Argo CD neither applies nor compares such a kind."""
        if any(_selects(entry, gvk) for entry in (*_NEVER_WATCHED, *self.exclusions)):
            return True
        inclusions = [entry for entry in self.inclusions if _matches(entry.get("clusters"), IN_CLUSTER)]
        return bool(inclusions) and not any(_selects(entry, gvk) for entry in inclusions)


def _parsed(data: dict[str, Any], key: str) -> Any:
    documents = parse_documents(str(data.get(key) or "").encode(), key)
    return documents[0].value if documents else None


def _maps(value: Any) -> tuple[Json, ...]:
    return tuple(item for _, item in members(value) if isinstance(item, dict))


def _selects(entry: Json, gvk: Gvk) -> bool:
    wanted = (("apiGroups", gvk.group), ("kinds", gvk.kind), ("clusters", IN_CLUSTER))
    return all(_matches(entry.get(key), value) for key, value in wanted)


def _matches(globs: Any, value: str) -> bool:
    return not globs or any(fnmatchcase(value, str(glob)) for _, glob in members(globs))


def _ignore_differences(data: dict[str, str]) -> Iterator[Json]:
    """There is a key for each kind, `GROUP_KIND` or `all`. Older installations have one map, by `GROUP/KIND`."""
    by_kind = {
        key.removeprefix(_IGNORES).replace("_", "/"): _parsed(data, key) for key in data if key.startswith(_IGNORES)
    }
    older = {
        key: _parsed(value, "ignoreDifferences")
        for key, value in members(_parsed(data, _CUSTOMIZATIONS))
        if isinstance(value, dict)
    }
    for name, setting in (older | by_kind).items():
        group, _, kind = ("*/*" if name == "all" else str(name)).rpartition("/")
        if isinstance(setting, dict):
            yield setting | {"group": group, "kind": kind}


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
    if application.fate is Fate.DELETED:
        return []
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
